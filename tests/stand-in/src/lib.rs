//! A scripted terminal program that tests run in place of a coding agent.
//!
//! It behaves as Claude Code does: it puts its terminal in raw mode, asks for bracketed paste, shows
//! the same prompt and dialogs, takes what precedes Enter as one message, and keeps a transcript
//! under `CLAUDE_CONFIG_DIR`. Without a terminal, each line of input is a message.
//! The message `/exit` ends it with status 0.
//!
//! ```text
//! let stand_in = StandIn::at(city_root);
//! let claude = stand_in.install("claude");  // <city>/stand-in/bin/claude: a command, or for PATH
//! stand_in.cue(Cue::Dialogs(&[Dialog::Trust]));
//! // … start the session `mayor` …
//! let starts = stand_in.starts("mayor");    // arguments, environment and messages of each start
//! ```
//!
//! It finds its cues, and keeps its records, through `GC_CITY` and `GC_SESSION_NAME`. Cues hold for
//! every session of the city until they are lifted.

pub mod servers;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

/// A program that locks the file on its standard input for as long as that stays open, or fails.
pub const LOCK: &str = concat!(env!("OUT_DIR"), "/lock");

/// A library for `LD_PRELOAD`, which adds the seconds in the file `$CLOCK_OFFSET_FILE` to the wall clock.
pub const WRONG_CLOCK: &str = concat!(env!("OUT_DIR"), "/wrong_clock.so");

/// The stand-ins of one city.
pub struct StandIn {
    home: PathBuf,
}

/// Something for the program to do.
#[derive(Clone, Copy, Debug)]
pub enum Cue<'a> {
    /// A start shows no prompt, and throws its input away, until this is lifted.
    Loading,
    /// It shows "esc to interrupt" below its prompt until this is lifted.
    Busy,
    /// A start shows these before its prompt.
    Dialogs(&'a [Dialog]),
    /// It opens these at once, one after the other, and lifts this cue itself.
    Interruption(&'a [Dialog]),
    /// A start loses the prompt on its command line.
    LosePrompt,
    /// A start with `--resume` exits with status 1: this many times, or always.
    RejectResume(Option<usize>),
}

/// A menu, worked with the arrow keys and Enter. "No, exit" ends the program with status 1.
#[derive(Clone, Copy, Debug)]
pub enum Dialog {
    /// Whether to trust the folder.
    Trust,
    /// Whether to accept running without permission checks.
    Bypass,
    /// Whether to use the API key in the environment.
    ApiKey,
    /// What to do about a usage limit.
    Limit,
    /// Whether to run a command. That is for a person to answer.
    Permission,
}

/// What one start of the program has recorded so far.
#[derive(Clone, Debug)]
pub struct Start {
    /// Its process.
    pub pid: i32,
    /// Its arguments, without its own name.
    pub args: Vec<String>,
    /// Its environment.
    pub env: BTreeMap<String, String>,
    /// The option that was chosen in each dialog.
    pub answers: Vec<String>,
    /// The messages that it received.
    pub messages: Vec<String>,
}

impl StandIn {
    /// The stand-ins of the city at `city`.
    pub fn at(city: &Path) -> Self {
        let home = city.join("stand-in");
        fs::create_dir_all(home.join("bin")).unwrap();
        Self { home }
    }

    /// The directory that [`install`](Self::install) fills, for `PATH`.
    pub fn bin_dir(&self) -> PathBuf {
        self.home.join("bin")
    }

    /// Makes the program available as `name`, which is then also the name of its process.
    pub fn install(&self, name: &str) -> PathBuf {
        let link = self.bin_dir().join(name);
        if !link.exists() {
            symlink(concat!(env!("OUT_DIR"), "/stand-in"), &link).unwrap();
        }
        link
    }

    /// Gives a cue, in place of any of its kind.
    pub fn cue(&self, cue: Cue) {
        let text = match cue {
            Cue::Loading | Cue::Busy | Cue::LosePrompt | Cue::RejectResume(None) => String::new(),
            Cue::RejectResume(Some(times)) => times.to_string(),
            Cue::Dialogs(dialogs) | Cue::Interruption(dialogs) => {
                dialogs.iter().map(|dialog| format!("{dialog:?} ")).collect()
            }
        };
        fs::write(self.home.join("cue.draft"), text).unwrap();
        fs::rename(self.home.join("cue.draft"), self.file(cue)).unwrap();
    }

    /// Takes a cue back.
    pub fn lift(&self, cue: Cue) {
        fs::remove_file(self.file(cue)).unwrap();
    }

    fn file(&self, cue: Cue) -> PathBuf {
        self.home.join(match cue {
            Cue::Loading => "loading",
            Cue::Busy => "busy",
            Cue::Dialogs(_) => "dialogs",
            Cue::Interruption(_) => "interruption",
            Cue::LosePrompt => "lose-prompt",
            Cue::RejectResume(_) => "reject-resume",
        })
    }

    /// The starts under one runtime name, oldest first.
    pub fn starts(&self, session_name: &str) -> Vec<Start> {
        let dir = self.home.join("sessions").join(session_name);
        (1..).map_while(|number| Start::read(&dir.join(number.to_string()))).collect()
    }

    /// The messages of all those starts.
    pub fn messages(&self, session_name: &str) -> Vec<String> {
        self.starts(session_name).into_iter().flat_map(|start| start.messages).collect()
    }
}

impl Start {
    /// Each entry of a record ends in NUL, so one that is half written is left out.
    fn read(dir: &Path) -> Option<Self> {
        let entries = |file| -> Vec<String> {
            let bytes = fs::read(dir.join(file)).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let whole = text.split_inclusive('\0').filter_map(|entry| entry.strip_suffix('\0'));
            whole.map(String::from).collect()
        };
        let pair = |entry: &String| entry.split_once('=').map(|(k, v)| (k.into(), v.into()));
        Some(Self {
            pid: entries("pid").first()?.parse().ok()?,
            args: entries("args"),
            env: entries("env").iter().filter_map(pair).collect(),
            answers: entries("answers"),
            messages: entries("messages"),
        })
    }
}
