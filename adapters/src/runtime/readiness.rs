//! Whether an agent can take input, for a driver that has no agent controller to ask.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use gc_core::{
    agent::{Keystroke, Menu, Screen},
    config::{Process as Program, Terminal},
    limits::{DIALOG_DELAY, INPUT_LIMIT, LONG_TYPING_PAUSE, STILLNESS, TYPING_PAUSE},
};

use super::{
    Readiness,
    agent::{self, Agent},
    process::{Process, wait_until},
    registry::Run,
    sessions::Host,
};
use crate::{screen::Reader, system::clock};

/// The pause between two looks at a screen. One look alone may fall between two frames.
const LOOK_GAP: Duration = Duration::from_millis(200);

/// One look at a terminal.
struct View {
    screen: Screen,
    /// The time since the last output.
    silence: Duration,
    /// The time since the last key, if a person is attached.
    pause: Option<Duration>,
    scrolling: bool,
}

fn look(host: &impl Host, run: &Run, terminal: &Terminal) -> io::Result<View> {
    let program = Program { terminal: terminal.clone(), ..Program::default() };
    let reader = Reader::new(&program, &[]).map_err(io::Error::other)?;
    let glance = host.glance(&[run]).pop().unwrap_or_default();
    let picture = glance.picture.ok_or_else(|| io::Error::other("its screen cannot be read"))?;
    Ok(View {
        screen: reader.read(&picture).screen,
        silence: glance.output_at.map_or(Duration::ZERO, |at| clock::now().since(at)),
        pause: glance.touched_at.map(|at| clock::now().since(at)),
        scrolling: glance.is_scrolled,
    })
}

/// The next key to press, if `menu` is a start-up dialog or offers to stop at a limit.
fn dialog_key(menu: &Menu) -> Option<Keystroke> {
    let is_limit = [&menu.text]
        .into_iter()
        .chain(&menu.options)
        .any(|text| text.contains("Usage limit reached") || text.contains("limit to reset"));
    let stop = menu.options.iter().position(|option| is_limit && option.starts_with("Stop"));
    menu.key_toward(menu.dialog.map(|dialog| dialog.option).or(stop)?)
}

/// The wait for one agent that has just been started.
pub(super) struct Wait<'a, H> {
    pub(super) host: &'a H,
    pub(super) run: &'a Run,
    pub(super) terminal: &'a Terminal,
    pub(super) began: Instant,
    pub(super) limit: Duration,
    pub(super) cancel: &'a AtomicBool,
}

impl<H: Host> Wait<'_, H> {
    pub(super) fn finish(&self) -> io::Result<Readiness> {
        let (names, mut agent) = (&self.terminal.process_names, None);
        let ready = self.await_process(&mut agent)? && self.await_screen();
        // Only now, so that a short-lived namesake in a wrapper is not mourned as the agent.
        if let Some(process) = agent {
            Agent::Running { process, names: names.clone() }.note(self.run)?;
        }
        Ok(match ready {
            _ if self.run.record.keeper.is_gone() => Readiness::Ended,
            true => Readiness::Ready,
            false => Readiness::Unready,
        })
    }

    /// Waits for `time`, and says whether the whole wait may go on.
    fn pause(&self, time: Duration) -> bool {
        !wait_until(time, || {
            self.cancel.load(Ordering::Relaxed)
                || self.began.elapsed() >= self.limit
                || self.run.record.keeper.is_gone()
        })
    }

    fn await_process(&self, agent: &mut Option<Process>) -> io::Result<bool> {
        while agent.is_none() && !self.terminal.process_names.is_empty() {
            if !self.pause((self.began.elapsed() / 2).min(LOOK_GAP)) {
                return Ok(false);
            }
            *agent = agent::find(self.run, &self.terminal.process_names)?;
        }
        Ok(true)
    }

    fn await_screen(&self) -> bool {
        let Terminal { ready_prompt, ready_delay, has_dialogs, .. } = self.terminal;
        if !H::HAS_SCREEN || (ready_prompt.is_none() && !has_dialogs) {
            return ready_prompt.is_some() || self.pause(*ready_delay);
        }
        let (mut clear_since, mut prompted) = (Instant::now(), false);
        let mut asked_since = None;
        while self.pause(LOOK_GAP) {
            // A server that cannot answer now may do so at the next look.
            let Ok(View { screen, .. }) = look(self.host, self.run, self.terminal) else {
                continue;
            };
            if let Screen::Menu(menu) = &screen {
                match dialog_key(menu).filter(|_| *has_dialogs) {
                    Some(key) if self.host.press(self.run, key).is_ok() => {
                        self.await_other(&screen)
                    }
                    // It is a question for a person, who can attach only once the start is over.
                    None if asked_since.get_or_insert_with(Instant::now).elapsed()
                        > DIALOG_DELAY =>
                    {
                        return false;
                    }
                    Some(_) | None => {}
                }
                (clear_since, prompted) = (Instant::now(), false);
            } else if ready_prompt.is_some() {
                let earlier = std::mem::replace(&mut prompted, screen != Screen::Unknown);
                if earlier && prompted {
                    return true;
                }
            } else if clear_since.elapsed() >= DIALOG_DELAY.max(*ready_delay) {
                return true;
            }
        }
        false
    }

    /// A key that is repeated too soon would answer the next dialog.
    fn await_other(&self, screen: &Screen) {
        let pressed = Instant::now();
        while pressed.elapsed() < INPUT_LIMIT
            && self.pause(LOOK_GAP / 4)
            && look(self.host, self.run, self.terminal).is_ok_and(|view| view.screen == *screen)
        {
        }
    }
}

/// Why the agent should not be typed into now, if there is a reason.
pub(super) fn obstacle<H: Host>(
    host: &H,
    run: &Run,
    terminal: &Terminal,
) -> io::Result<Option<String>> {
    let names = &terminal.process_names;
    let noted =
        matches!(Agent::of(run)?, Some(Agent::Running { process, .. }) if !process.is_gone());
    // Whatever else reads the input may be a shell.
    if !names.is_empty() && !noted && agent::find(run, names)?.is_none() {
        return Ok(Some(format!("none of its `process_names` ({}) runs", names.join(", "))));
    }
    if !H::HAS_SCREEN {
        return Ok(None);
    }
    let first = look(host, run, terminal)?.obstacle(terminal);
    if first.is_some() || *terminal == Terminal::default() {
        return Ok(first);
    }
    thread::sleep(LOOK_GAP);
    Ok(look(host, run, terminal)?.obstacle(terminal))
}

impl View {
    fn obstacle(&self, terminal: &Terminal) -> Option<String> {
        let prompt = terminal.ready_prompt.as_deref();
        let has_draft = matches!(&self.screen, Screen::Prompt(draft) if !draft.is_empty());
        let patience = if self.scrolling || has_draft { LONG_TYPING_PAUSE } else { TYPING_PAUSE };
        if self.pause.is_some_and(|pause| pause < patience) {
            Some("someone is using its terminal".into())
        } else if *terminal == Terminal::default() {
            None
        } else if matches!(self.screen, Screen::Menu(_)) {
            Some("it is asking a question; attach to answer it".into())
        } else if self.silence >= STILLNESS {
            None
        } else if self.screen == Screen::Working {
            Some("it is busy".into())
        } else {
            prompt
                .filter(|_| self.screen == Screen::Unknown)
                .map(|prompt| format!("it shows no `{prompt}`"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::screen::Picture;

    fn holds(screen: &str, silence: u64, pause: Option<u64>) -> bool {
        let terminal = Terminal { ready_prompt: Some("❯ ".into()), ..Terminal::default() };
        let (silence, pause) = (Duration::from_secs(silence), pause.map(Duration::from_secs));
        let program = Program { terminal: terminal.clone(), ..Program::default() };
        let screen = Reader::new(&program, &[]).unwrap().read(&Picture::of_lines(screen)).screen;
        let view = View { screen, silence, pause, scrolling: false };
        view.obstacle(&terminal).is_some()
    }

    #[test]
    fn a_still_screen_holds_a_message_back_only_with_a_menu() {
        for screen in ["it said esc to interrupt\n❯", "$ another prompt"] {
            assert!(holds(screen, 59, None) && !holds(screen, 60, None), "{screen}");
        }
        assert!(holds("❯ 1. Yes\n2. No", 3600, None));
    }

    #[test]
    fn a_person_is_waited_for_longer_with_a_draft_but_not_for_ever() {
        assert!(holds("❯", 0, Some(4)) && !holds("❯", 0, Some(5)));
        assert!(holds("❯ half", 0, Some(299)) && !holds("❯ half", 0, Some(300)));
        assert!(!holds("❯ Try this", 0, None));
    }
}
