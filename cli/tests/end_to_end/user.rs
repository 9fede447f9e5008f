//! A person's terminal, which is a pane of 80 by 24 in a tmux server of their own.

use std::{env, ffi::OsString, path::Path, process::Output, thread};

use crate::city::{City, eventually, text};

pub(crate) const PROMPT: &str = "ready>";

pub(crate) struct User<'a>(&'a City);

/// A `PATH` on which `gc` is the one under test.
pub(crate) fn path_with_gc() -> OsString {
    let own = Path::new(env!("CARGO_BIN_EXE_gc")).parent().unwrap().to_owned();
    env::join_paths([own].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())))
        .unwrap()
}

impl<'a> User<'a> {
    pub(crate) fn running(city: &'a City, program: &[&str]) -> Self {
        let user = Self(city);
        let new = [&["new-session", "-d", "-x", "80", "-y", "24"], program].concat();
        assert!(user.tmux(&new).status.success());
        user
    }

    pub(crate) fn attach(city: &'a City, target: &str) -> Self {
        let user = Self::running(city, &["gc", "session", "attach", target]);
        user.sees(&format!("[{target}] 0:"));
        user
    }

    pub(crate) fn at_prompt(city: &'a City) -> Self {
        let user = Self::running(city, &["env", &format!("PS1={PROMPT} "), "sh", "-i"]);
        user.sees(PROMPT);
        user
    }

    pub(crate) fn tmux(&self, args: &[&str]) -> Output {
        let mut tmux = self.0.program("tmux", &["-u", "-f", "/dev/null", "-S", "outer"]);
        tmux.args(args).env("PATH", path_with_gc()).env("HOME", &self.0.root);
        tmux.env_remove("TMUX").output().unwrap()
    }

    /// Each of `keys` is the name of a key, or else text.
    pub(crate) fn presses(&self, keys: &[&str]) {
        assert!(self.tmux(&[&["send-keys", "--"], keys].concat()).status.success());
    }

    pub(crate) fn screen(&self) -> String {
        text(&self.tmux(&["capture-pane", "-p"]).stdout)
    }

    /// The screen, once it `holds`.
    #[track_caller]
    pub(crate) fn sees_that(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        eventually(what, || Some(self.screen()).filter(|screen| holds(screen)))
    }

    /// The screen, once it shows these words with any spaces between them.
    #[track_caller]
    pub(crate) fn sees(&self, words: &str) -> String {
        let squeezed =
            |text: &str| Vec::from_iter(text.split(' ').filter(|it| !it.is_empty())).join(" ");
        self.sees_that(words, |screen| squeezed(screen).contains(&squeezed(words)))
    }

    pub(crate) fn is_there(&self) -> bool {
        self.tmux(&["has-session"]).status.success()
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.screen());
        }
        self.tmux(&["kill-server"]);
    }
}
