//! Sessions in tmux, on a server of the city's own.
//!
//! No user's text is ever an argument of tmux, which would parse `;` and expand `#`: commands,
//! variables, paths and messages all travel in files.

mod client;
mod glance;
mod socket;
mod tty;

use std::{
    collections::HashSet,
    env,
    ffi::OsString,
    fs,
    io::{self, ErrorKind},
    process::Command,
    thread,
    time::Duration,
};

use gc_core::{agent::Keystroke, names::SessionName, runtime::Condition};
use rustix::process::{Signal, kill_process_group};

use super::{
    Glance,
    child::last_lines,
    input::{self, ENTER_DELAY},
    keeper::Keeper,
    process::{Process, wait_until},
    registry::{Lock, Pane, Record, Registry, Run, if_present, write_private},
    sessions::{Host, Launched, REMAINS_LINES},
};

const HISTORY_LINES: usize = 10_000;
/// How long to wait for a server or session that is on its way out.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
/// What a guarded call prints when its pane is not there.
const NO_PANE: &str = "gc-no-such-pane";
/// A pane's first program. It gives `TMUX` the path that [`socket::path`] does, and becomes the keeper.
/// A failure before that ends with status 0, so that tmux keeps no pane that nobody would clear.
const ENTRY: &str = r#"trap 'exit 0' EXIT
TMUX=${4:-/proc/$PPID/cwd}/$TMUX
[ -x "$1" ] && exec "./$1" "$PWD/$0" "$2" "$3"
"#;

pub(super) struct Tmux {
    registry: Registry,
}

impl Tmux {
    pub(super) fn new(registry: Registry) -> Self {
        Self { registry }
    }

    /// Runs the tmux commands in `script` if the record's pane is still there, with `%` standing
    /// for it. Pane numbers start over with each server, so the server is checked too.
    fn on_pane(&self, record: &Record, script: &str) -> io::Result<String> {
        let Pane { server, id, .. } = pane(record)?;
        let gone = || io::Error::new(ErrorKind::NotFound, "its tmux pane is gone");
        if server.is_gone() {
            return Err(gone());
        }
        let pane = format!("%{id}");
        // `if-shell` does not fail when its target is missing.
        let ours = format!("#{{==:#{{pid}}/#{{pane_id}},{}/{pane}}}", server.pid);
        let (then, otherwise) = (script.replace('%', &pane), format!("display -p {NO_PANE}"));
        let call = ["if-shell", "-F", "-t", &pane, &ours, &then, &otherwise];
        match client::call(&self.registry, &call)? {
            answer if answer.trim_end() == NO_PANE => Err(gone()),
            answer => Ok(answer),
        }
    }

    /// Sends `text` straight to the pane's program. Copy mode is left, since it hides that the
    /// program has asked for bracketed paste.
    fn send(&self, run: &Run, text: &str, flags: &str) -> io::Result<()> {
        let (file, name) = (run.dir.join("message"), &run.name);
        write_private(&file, text.as_bytes())?;
        let buffer = format!("-b gc-{name}");
        // Pasting into a dead pane crashes the server in tmux 3.3.
        let script = format!(
            "copy-mode -q -t % ; load-buffer {buffer} './{name}/message' ; if-shell -F -t % '#{{pane_dead}}' \
             'delete-buffer {buffer} ; display -p {NO_PANE}' 'paste-buffer -d {flags} {buffer} -t %'"
        );
        let pasted = self.on_pane(&run.record, &script);
        pasted.and(fs::remove_file(file))
    }

    fn is_used(&self, server: Process) -> io::Result<bool> {
        let uses = |run: Run| run.record.pane.is_some_and(|pane| pane.server == server);
        Ok(self.registry.runs()?.any(|run| run.map_or(true, uses)))
    }
}

impl Host for Tmux {
    const VARIABLES: &[&str] = &["TERM", "TMUX", "TMUX_PANE", "GC_TMUX_SOCKET"];
    const HAS_SCREEN: bool = true;
    /// The panes that a terminal is attached to.
    type Survey = io::Result<HashSet<String>>;

    fn launch(&self, name: &SessionName, _: &Lock, keeper: &Keeper) -> io::Result<Launched> {
        let history = HISTORY_LINES.to_string();
        let ([launch, record], shortcut) = (&keeper.arguments, socket::shortcut(&self.registry)?);
        let call = [
            &["set", "-g", "history-limit", &history, ";"][..],
            &["set", "-gq", "remain-on-exit-format", "", ";"],
            &["set", "-s", "escape-time", "10", ";"],
            &["new-session", "-d", "-s", name.as_str(), "-n", name.as_str()],
            &["-x", "200", "-y", "50"],
            &["-P", "-F", "#{pid} #{pane_pid} #{pane_id} #{pane_tty}"],
            &["/bin/sh", "-c", ENTRY, name.as_str(), &keeper.program, launch, record],
            &[shortcut.as_deref().unwrap_or(""), ";"],
            &["set", "-p", "remain-on-exit", "failed"],
        ]
        .concat();
        // A server that has just lost its last session, and a keeper whose starter was killed, both
        // leave by themselves.
        let mut answer = client::call(&self.registry, &call);
        let passing = [ErrorKind::NotConnected, ErrorKind::AlreadyExists];
        let settled = |answer: &io::Result<String>| {
            !answer.as_ref().is_err_and(|error| passing.contains(&error.kind()))
        };
        if !settled(&answer) {
            // With libutempter, tmux can miss a pane's SIGCHLD, and keeps the pane until the next.
            let _ = client::call(&self.registry, &["run-shell", "-b", "true"]);
            wait_until(EXIT_LIMIT, || {
                answer = client::call(&self.registry, &call);
                settled(&answer)
            });
        }
        let answer = answer?;
        let (server, keeper, id, tty) = parse_launch(&answer).ok_or_else(|| unexpected(&answer))?;
        let pane = Pane { server: Process::find(server)?, id, tty: tty.into() };
        Ok(Launched { keeper: Process::find(keeper)?, is_child: false, pane: Some(pane) })
    }

    fn survey(&self) -> Self::Survey {
        if socket::is_unattended(&self.registry) {
            return Ok(HashSet::new());
        }
        let call = ["list-panes", "-a", "-f", "#{session_attached}", "-F", "#{pane_id}"];
        Ok(client::call(&self.registry, &call)?.lines().map(String::from).collect())
    }

    fn alive(&self, run: &Run, survey: &Self::Survey) -> io::Result<Condition> {
        let Pane { server, id, tty } = pane(&run.record)?;
        let attended = survey.as_ref().map_err(|error| match error.kind() {
            ErrorKind::NotConnected => io::Error::other(format!(
                "{error}, yet `{}` runs; if the socket was deleted, `kill -USR1 {}` restores it",
                run.name, server.pid
            )),
            _ => io::Error::other(error.to_string()),
        })?;
        let attached = attended.contains(&format!("%{id}"));
        // The terminal goes with its pane, a moment before the keeper does.
        Ok(if_present(tty::last_output(tty))?.map_or(Condition::Unknown, |at| Condition::Alive {
            last_activity: Some(at),
            attached,
        }))
    }

    fn last_output(&self, run: &Run) -> String {
        self.peek(run, REMAINS_LINES).unwrap_or_default()
    }

    fn clear(&self, run: &Run, lock: &Lock) -> io::Result<()> {
        let server = pane(&run.record)?.server;
        let reached = match self.on_pane(&run.record, "kill-session -t %") {
            Ok(_) => true,
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Err(error) if error.kind() == ErrorKind::NotConnected => false,
            Err(error) => return Err(error),
        };
        lock.empty()?;
        // A server exits with its last session, unless a lost socket kept us from removing that.
        if !reached && !self.is_used(server)? {
            server.signal(Signal::TERM);
        }
        wait_until(EXIT_LIMIT, || server.is_gone() || self.is_used(server).unwrap_or(true));
        Ok(())
    }

    fn nudge(&self, run: &Run, text: &str) -> io::Result<()> {
        if !text.is_empty() {
            self.paste(run, text)?;
            thread::sleep(ENTER_DELAY);
        }
        self.press(run, Keystroke::Enter)
    }

    fn paste(&self, run: &Run, text: &str) -> io::Result<()> {
        let text = input::encode(text, tty::flush_key(&pane(&run.record)?.tty)?);
        // As a bracketed paste if the program asks for those, with line feeds unchanged.
        // From 3.7 on, tmux spells control bytes out unless it gets `-S`, which earlier ones refuse.
        let is_raw_needed = text.contains(|it: char| it.is_control() && !"\n\t".contains(it))
            && offers_raw_paste(&self.on_pane(&run.record, "list-commands paste-buffer")?);
        self.send(run, &text, if is_raw_needed { "-p -r -S" } else { "-p -r" })
    }

    fn press(&self, run: &Run, key: Keystroke) -> io::Result<()> {
        if key != Keystroke::Enter {
            let script = format!("copy-mode -q -t % ; send-keys -t % {key}");
            return self.on_pane(&run.record, &script).map(drop);
        }
        // Without `-r`, tmux turns the line feed into the carriage return that Enter sends.
        self.send(run, "\n", "")?;
        // With no terminal attached, some programs read no input until a signal wakes them.
        if let Some(group) = run.record.keeper.id().filter(|_| !run.record.keeper.is_gone()) {
            let _ = kill_process_group(group, Signal::WINCH);
        }
        Ok(())
    }

    fn peek(&self, run: &Run, lines: usize) -> io::Result<String> {
        // Wrapped rows are joined, so a line may take several.
        let rows = lines.saturating_mul(8).min(HISTORY_LINES);
        let screen = self.on_pane(&run.record, &format!("capture-pane -p -J -S -{rows} -t %"))?;
        let trimmed: Vec<_> = screen.lines().map(str::trim_end).collect();
        Ok(last_lines(without_obituary(&trimmed.join("\n")), lines))
    }

    fn attach(&self, run: &Run) -> io::Result<Command> {
        let target = self.on_pane(&run.record, "display -p -t % '#{session_id}'")?;
        let mut command = client::command(&self.registry)?;
        let ours = format!("{},{},", socket::name(&self.registry)?, pane(&run.record)?.server.pid);
        // `-E` keeps our variables out of the session.
        if env::var_os("TMUX").is_some_and(|around| around.to_string_lossy().contains(&ours)) {
            // Nested in its own server, a session could end up showing itself without end.
            command.args(["switch-client", "-E", "-t", target.trim()]);
        } else {
            // With `TMUX` set, tmux may refuse to nest.
            command.args(["attach-session", "-E", "-t", target.trim()]).env_remove("TMUX");
        }
        Ok(command)
    }

    fn glance(&self, runs: &[&Run]) -> Vec<Glance> {
        glance::all(&self.registry, runs)
    }

    fn address(&self, run: &Run) -> Option<[OsString; 2]> {
        let Pane { server, id, .. } = pane(&run.record).ok()?;
        let mut address = socket::path(&self.registry, server.pid).ok()?.into_os_string();
        address.push(format!(",{},0", server.pid));
        Some([address, format!("%{id}").into()])
    }
}

fn pane(record: &Record) -> io::Result<&Pane> {
    record.pane.as_ref().ok_or_else(|| io::Error::other("its record names no tmux pane"))
}

/// tmux 3.2 cannot be kept from writing a last line at the foot of a dead pane, far below what the
/// program printed.
fn without_obituary(screen: &str) -> &str {
    match screen.trim_end().rsplit_once('\n') {
        Some((above, last)) if last.starts_with("Pane is dead (") => above,
        Some(_) | None => screen,
    }
}

/// Whether the usage line of `paste-buffer` has `-S`.
fn offers_raw_paste(usage: &str) -> bool {
    usage
        .split("[-")
        .nth(1)
        .and_then(|rest| rest.split(']').next())
        .is_some_and(|it| it.contains('S'))
}

fn parse_launch(answer: &str) -> Option<(i32, i32, u32, &str)> {
    let [server, keeper, id, tty] = Vec::from_iter(answer.split_whitespace())[..] else {
        return None;
    };
    Some((server.parse().ok()?, keeper.parse().ok()?, id.strip_prefix('%')?.parse().ok()?, tty))
}

fn unexpected(answer: &str) -> io::Error {
    io::Error::other(format!("tmux answered {answer:?}; gc needs tmux 3.2 or later"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_pasting_is_asked_for_only_where_tmux_has_it() {
        let usage =
            |flags| format!("paste-buffer (pasteb) [-{flags}] [-s separator] [-b buffer-name]");
        assert!(offers_raw_paste(&usage("dprS")));
        assert!(!offers_raw_paste(&usage("dpr")));
    }

    #[test]
    fn the_line_that_an_old_tmux_adds_to_a_dead_pane_is_no_output() {
        let screen = format!("boom{}Pane is dead (status 1, Mon Jan  1)\n", "\n".repeat(49));
        assert_eq!(last_lines(without_obituary(&screen), REMAINS_LINES), "boom");
        assert_eq!(without_obituary("Pane is dead (a)\nboom"), "Pane is dead (a)\nboom");
    }
}
