//! Sessions in tmux, on a server of the city's own.
//!
//! No user's text is ever an argument of tmux, which would parse `;` and expand `#`: commands,
//! variables, paths and messages all travel in files.

mod client;

use std::{
    collections::HashMap,
    fs,
    io::{self, ErrorKind},
    process::Command,
    thread,
    time::Duration,
};

use gc_core::{names::SessionName, runtime::Condition, time::Timestamp};
use rustix::process::Signal;

use super::{
    child::last_lines,
    keeper::Keeper,
    process::{Process, wait_until},
    registry::{Lock, Pane, Record, Registry, Run, write_private},
    sessions::{Host, Launched, REMAINS_LINES},
};

const HISTORY_LINES: usize = 10_000;
/// How long to wait for a server or session that is on its way out.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
/// The pause before Enter. Full-screen programs take a key that comes with a paste as part of it.
const ENTER_DELAY: Duration = Duration::from_millis(200);
/// What a guarded call prints when its pane is not there.
const NO_PANE: &str = "gc-no-such-pane";
/// A pane's first program. It drops the server's environment, and makes the socket's path absolute
/// so that `tmux` works inside the session.
const ENTRY: &str = r#"TMUX="$PWD/$TMUX" && cd "./$0" &&
exec /usr/bin/env -i TERM="$TERM" TMUX="$TMUX" TMUX_PANE="$TMUX_PANE" /bin/sh "$@""#;

pub(super) struct Tmux {
    registry: Registry,
}

/// What the server says of one pane.
pub(super) struct PaneState {
    activity: Timestamp,
    attached: bool,
}

impl Tmux {
    pub(super) fn new(registry: Registry) -> Self {
        Self { registry }
    }

    /// Runs the tmux commands in `script` if the record's pane is still there, with `%` standing
    /// for it. Pane numbers start over with each server, so the server is checked too.
    fn on_pane(&self, record: &Record, script: &str) -> io::Result<String> {
        let Pane { server, id } = pane(record)?;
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

    /// Sends `text` straight to the pane's program, even while a user scrolls in copy mode.
    fn paste(&self, run: &Run, text: &str, flags: &str) -> io::Result<()> {
        let (file, name) = (run.dir.join("message"), &run.name);
        write_private(&file, text.as_bytes())?;
        let buffer = format!("-b gc-{name}");
        // Pasting into a dead pane crashes the server in tmux 3.3.
        let script = format!(
            "load-buffer {buffer} './{name}/message' ; if-shell -F -t % '#{{pane_dead}}' \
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
    const VARIABLES: &[&str] = &["TERM", "TMUX", "TMUX_PANE"];
    /// The panes, by number and keeper's pid.
    type Survey = io::Result<HashMap<(u32, i32), PaneState>>;

    fn launch(&self, name: &SessionName, _: &Lock, keeper: &Keeper) -> io::Result<Launched> {
        let history = HISTORY_LINES.to_string();
        let [script, record_file] = &keeper.arguments;
        let call = [
            &["set", "-g", "history-limit", &history, ";"][..],
            &["set", "-gq", "remain-on-exit-format", "", ";"],
            &["set", "-s", "escape-time", "10", ";"],
            &[
                "new-session",
                "-d",
                "-s",
                name.as_str(),
                "-n",
                name.as_str(),
                "-x",
                "200",
                "-y",
                "50",
            ],
            &["-P", "-F", "#{pid} #{pane_pid} #{pane_id}"],
            &["/bin/sh", "-c", ENTRY, name.as_str(), script, record_file],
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
            wait_until(EXIT_LIMIT, || {
                answer = client::call(&self.registry, &call);
                settled(&answer)
            });
        }
        let answer = answer?;
        let (server, keeper, id) = parse_launch(&answer).ok_or_else(|| unexpected(&answer))?;
        let pane = Pane { server: Process::find(server)?, id };
        Ok(Launched { keeper: Process::find(keeper)?, child: None, pane: Some(pane) })
    }

    /// Only now may the pane outlast its program: an unrecorded one would never be cleared.
    fn recorded(&self, record: &Record) -> io::Result<()> {
        self.on_pane(record, "set -p -t % remain-on-exit on").map(drop)
    }

    fn survey(&self) -> Self::Survey {
        let format = "#{pane_id} #{pane_pid} #{window_activity} #{session_attached}";
        let answer = client::call(&self.registry, &["list-panes", "-a", "-F", format])?;
        answer.lines().map(|line| parse_pane(line).ok_or_else(|| unexpected(line))).collect()
    }

    fn alive(&self, run: &Run, survey: &Self::Survey) -> io::Result<Condition> {
        let Pane { server, id } = pane(&run.record)?;
        let panes = survey.as_ref().map_err(|error| match error.kind() {
            ErrorKind::NotConnected => io::Error::other(format!(
                "{error}, yet `{}` runs; if the socket was deleted, `kill -USR1 {}` restores it",
                run.name, server.pid
            )),
            _ => io::Error::other(error.to_string()),
        })?;
        Ok(panes.get(&(id, run.record.keeper.pid)).map_or(Condition::Unknown, |pane| {
            Condition::Alive { last_activity: Some(pane.activity), attached: pane.attached }
        }))
    }

    fn last_output(&self, run: &Run, survey: &Self::Survey) -> String {
        let output = survey.as_ref().ok().and_then(|_| self.peek(run, REMAINS_LINES).ok());
        output.unwrap_or_default()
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
            // As a bracketed paste if the program asks for those, with line feeds unchanged.
            self.paste(run, &without_keys(text), "-p -r")?;
            thread::sleep(ENTER_DELAY);
        }
        // Without `-r`, tmux turns the line feed into the carriage return that Enter sends.
        self.paste(run, "\n", "")
    }

    fn peek(&self, run: &Run, lines: usize) -> io::Result<String> {
        // Wrapped rows are joined, so a line may take several.
        let rows = lines.saturating_mul(8).min(HISTORY_LINES);
        let screen = self.on_pane(&run.record, &format!("capture-pane -p -J -S -{rows} -t %"))?;
        let trimmed: Vec<_> = screen.lines().map(str::trim_end).collect();
        Ok(last_lines(&trimmed.join("\n"), lines))
    }

    fn attach(&self, run: &Run) -> io::Result<Command> {
        let target = self.on_pane(&run.record, "display -p -t % '#{session_id}'")?;
        let mut command = client::command(&self.registry)?;
        // With `TMUX` set, tmux may refuse to nest. `-E` keeps our variables out of the session.
        command.args(["attach-session", "-E", "-t", target.trim()]).env_remove("TMUX");
        Ok(command)
    }
}

fn pane(record: &Record) -> io::Result<Pane> {
    record.pane.ok_or_else(|| io::Error::other("its record names no tmux pane"))
}

/// `text` with its control characters spelled out. A terminal would take them as keys, such as
/// Ctrl-C, or as the end of the paste.
fn without_keys(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        if letter.is_control() && !matches!(letter, '\n' | '\t') {
            plain.extend(letter.escape_default());
        } else {
            plain.push(letter);
        }
    }
    plain
}

fn parse_launch(answer: &str) -> Option<(i32, i32, u32)> {
    let mut fields = answer.split_whitespace();
    let (server, keeper, id) = (fields.next()?, fields.next()?, fields.next()?);
    Some((server.parse().ok()?, keeper.parse().ok()?, id.strip_prefix('%')?.parse().ok()?))
}

fn parse_pane(line: &str) -> Option<((u32, i32), PaneState)> {
    let mut fields = line.strip_prefix('%')?.split(' ');
    let key = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let activity = Timestamp(fields.next()?.parse::<i64>().ok()?.saturating_mul(1000));
    Some((key, PaneState { activity, attached: fields.next()? != "0" }))
}

fn unexpected(answer: &str) -> io::Error {
    io::Error::other(format!("tmux answered {answer:?}; gc needs tmux 3.2 or later"))
}
