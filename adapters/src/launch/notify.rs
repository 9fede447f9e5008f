//! Tells the operator of an attention entry, by the config's command or on the desktop.
//!
//! An entry carries an agent's words. They reach a command only as its input or in a variable, and
//! so are never read as shell.

use std::{
    io::{self, Seek, Write},
    process::Stdio,
    sync::atomic::AtomicBool,
};

use gc_core::{attention::Entry, limits::NOTIFY_LIMIT};

use super::{
    Env, Launcher,
    shell::{self, Job},
};
use crate::runtime::child::Leftovers;

const ON_LINUX: &str = r#"notify-send --app-name gc -- "$GC_NOTICE_TITLE" "$GC_NOTICE_TEXT""#;
const ON_MACOS: &str = r#"osascript -e 'on run words' -e 'display notification (item 2 of words) with title (item 1 of words)' -e 'end run' "$GC_NOTICE_TITLE" "$GC_NOTICE_TEXT""#;
/// A desktop shows no more.
const DESKTOP_LETTERS: usize = 500;

impl Launcher {
    /// Runs `notify.command` in the city's directory, with `json` as its input.
    pub(crate) fn notify(
        &self,
        command: &str,
        json: &str,
        cancel: &AtomicBool,
    ) -> Result<(), String> {
        // A file cannot fill up as a pipe does, if the command does not read.
        let input = || -> io::Result<Stdio> {
            let mut file = tempfile::tempfile_in(self.city.state_dir())?;
            writeln!(file, "{json}")?;
            file.rewind()?;
            Ok(file.into())
        };
        let input = input().map_err(|error| format!("cannot write its input: {error}"))?;
        self.run_notifier(command, self.inherited.clone(), input, cancel)
    }

    pub(crate) fn notify_desktop(&self, entry: &Entry, cancel: &AtomicBool) -> Result<(), String> {
        let plain = |text: &str| {
            let letters = text.chars().take(DESKTOP_LETTERS);
            String::from_iter(letters.map(|letter| if letter.is_control() { ' ' } else { letter }))
        };
        let (command, text) = match cfg!(target_os = "macos") {
            true => (ON_MACOS, plain(&entry.message)),
            false => (ON_LINUX, without_markup(&plain(&entry.message))),
        };
        let title = plain(&format!("gc {}: {}", self.config().name(), entry.kind));
        let mut env = self.inherited.clone();
        env.insert("GC_NOTICE_TITLE".into(), title.into());
        env.insert("GC_NOTICE_TEXT".into(), text.into());
        self.run_notifier(command, env, Stdio::null(), cancel)
    }

    fn run_notifier(
        &self,
        command: &str,
        mut env: Env,
        input: Stdio,
        cancel: &AtomicBool,
    ) -> Result<(), String> {
        self.put_gc_on_path(&mut env)?;
        let job = Job { command, dir: self.city.root(), env: &env, limit: NOTIFY_LIMIT, cancel };
        let ran = shell::run_fed(&job, input, Leftovers::Stay(self.mark));
        ran.map(drop).map_err(|error| error.to_string())
    }
}

/// `notify-send` reads backslashes in a body as escapes, and the desktop then reads it as markup.
fn without_markup(text: &str) -> String {
    text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
