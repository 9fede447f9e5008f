//! `gc top`: the terminal, and the loop that reads the city, draws it and takes keys.

mod draw;
mod scene;
mod view;

use std::{
    io,
    path::Path,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use gc_adapters::city::io_error;
use gc_core::{
    city::client::{self, Answering, Directive},
    command::{Action, Command},
    config::RuntimeKind,
    error::{Code, Error},
    names::Token,
};
use ratatui::{
    DefaultTerminal,
    crossterm::{
        event::{self, DisableBracketedPaste, EnableBracketedPaste},
        execute, terminal,
    },
};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

use self::{
    scene::Scene,
    view::{Mode, Request, View},
};
use super::session::{bead_of, has_terminal, runtimes};
use crate::{
    context::Context,
    output::{Ran, cannot_print, screen},
};

const REFRESH: Duration = Duration::from_millis(500);
const PEEKED_LINES: usize = 200;

pub(super) fn run(context: &Context) -> Ran {
    if !has_terminal(context) {
        let hint = "scripts can use `gc status --json` and `gc events --follow --json`";
        return Err(Error::new(Code::InvalidInput, "`gc top` needs a terminal", hint));
    }
    let context = context.without_rig();
    let view = View::new(Scene::read(&context)?);
    let terminal = ratatui::try_init().map_err(cannot_print)?;
    let ended = Top { context, terminal, view, is_away: Arc::default() }.watch();
    leave_screen().map_err(cannot_print)?;
    ended.map(|()| ExitCode::SUCCESS)
}

/// Pasted text then arrives as one event, and not as keys that suspend sessions.
fn enter_screen() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen, EnableBracketedPaste)
}

fn leave_screen() -> io::Result<()> {
    execute!(io::stdout(), DisableBracketedPaste, ratatui::crossterm::cursor::Show)?;
    ratatui::try_restore()
}

struct Top {
    context: Context<'static>,
    terminal: DefaultTerminal,
    view: View,
    /// While the screen is left there is nothing to restore, so a signal ends even a long wait.
    is_away: Arc<AtomicBool>,
}

impl Top {
    fn watch(&mut self) -> Result<(), Error> {
        // A hang-up needs no handler: there is no terminal left to restore.
        let signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, self.is_away.clone())
                .and_then(|_| flag::register(signal, signalled.clone()))
                .map_err(|error| io_error("handle signals for", self.context.city.root(), error))?;
        }
        execute!(io::stdout(), EnableBracketedPaste).map_err(cannot_print)?;
        let mut read_at = Instant::now();
        while !signalled.load(Ordering::Relaxed) {
            self.terminal.draw(|frame| draw::draw(frame, &mut self.view)).map_err(cannot_print)?;
            let patience = REFRESH.saturating_sub(read_at.elapsed());
            let event = event::poll(patience).and_then(|ready| ready.then(event::read).transpose());
            let key = event.map_err(cannot_print)?.and_then(|event| event.as_key_press_event());
            let request = key.and_then(|key| self.view.press(key));
            let is_stale = request.is_some() || read_at.elapsed() >= REFRESH;
            match request {
                Some(Request::Quit) => break,
                Some(Request::Act(action, target)) => self.act(action, target)?,
                Some(Request::Answer(session, question, number)) => {
                    self.view.notice = Some(self.answer(session, question, number));
                }
                Some(Request::Retry(item)) => {
                    let retried =
                        self.context.direct(|_| Directive::RetryItem(item.as_str().into()));
                    self.view.notice =
                        Some(retried.map(|_| format!("{item} has its route again.")));
                }
                Some(Request::Refresh) | None => {}
            }
            if is_stale {
                self.refresh();
                read_at = Instant::now();
            }
        }
        Ok(())
    }

    /// A city that cannot be read just now keeps its last picture, marked as old.
    fn refresh(&mut self) {
        self.view.show(Scene::read(&self.context));
        if let Mode::Peek { target, output, .. } = &mut self.view.mode {
            let peeked = self.context.run(Command::Session(Action::Peek, target.clone()));
            let peeked = peeked
                .and_then(bead_of)
                .and_then(|bead| runtimes(&self.context)?.peek(&bead, PEEKED_LINES));
            *output = peeked.map(|text| screen(&text));
        }
    }

    fn act(&mut self, action: Action, target: Token) -> Result<(), Error> {
        let done = if action == Action::Attach {
            leave_screen().map_err(cannot_print)?;
            self.is_away.store(true, Ordering::Relaxed);
            let attached = self.attach(target);
            self.is_away.store(false, Ordering::Relaxed);
            enter_screen().map_err(cannot_print)?;
            attached
        } else {
            self.context.run(Command::Session(action, target.clone())).map(|_| {
                let verb = if action == Action::Wake { "Waking" } else { "Suspending" };
                format!("{verb} {target}.")
            })
        };
        self.view.notice = Some(done);
        // The command may have printed a warning over the screen.
        let size = self.terminal.size().map_err(cannot_print)?;
        self.terminal.resize(size.into()).map_err(cannot_print)
    }

    fn answer(&self, session: Token, question: String, number: char) -> Result<String, Error> {
        let mut answering = Answering::new(session.clone(), number.into());
        answering.question = Some(question);
        self.context.run_in_city(
            Command::Session(Action::Show, session.clone()),
            |invocation| {
                answering.caller = invocation.caller;
                client::Command::Answer(answering)
            },
        )?;
        Ok(format!("Answering {session} with {number}."))
    }

    fn attach(&self, target: Token) -> Result<String, Error> {
        let config = self.context.view(|snapshot| Ok(snapshot.city_and_config()?.1))?;
        // Before the wake, which would lift a hold for nothing.
        if config.settings().runtime == RuntimeKind::Subprocess {
            let message = "the `subprocess` runtime has no terminal to attach to";
            return Err(Error::new(Code::RuntimeFailed, message, "peek at its output instead"));
        }
        let woken = self.context.run_waiting(Command::Session(Action::Attach, target), true)?;
        let bead = bead_of(woken)?;
        let mut command = runtimes(&self.context)?.attach(&bead)?;
        let status = command.status();
        let status = status.map_err(|it| io_error("run", Path::new(command.get_program()), it))?;
        if status.success() {
            return Ok(format!("Back from {}.", bead.handle()));
        }
        let hint = format!("`gc session attach {}` shows why", bead.id);
        Err(Error::new(Code::RuntimeFailed, format!("attaching failed ({status})"), hint))
    }
}
