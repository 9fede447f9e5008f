//! Keeps what overlays and the setup put into a worktree out of its commits.

use std::{env, fs, path::PathBuf};

use super::{
    git::text,
    tree::{Note, Tree, failed},
};

impl Tree {
    /// Has git pass over these files of the rig's directory, and over what the setup has made. If
    /// there are any, gives the file that lists them after all that the user has git ignore.
    pub(crate) fn hide(&self, names: &[String]) -> Result<Option<PathBuf>, String> {
        let _lock = self.lock()?;
        let mut note = self.note()?.unwrap_or_default();
        let placed = names.iter().map(|name| Ok(text(&self.repository.prefix.join(name))?.into()));
        let placed = placed.collect::<Result<Vec<String>, String>>()?;
        if placed.is_empty() && note.supplies.is_empty() {
            return Ok(None);
        }
        let mut patterns = self.users_excludes()?;
        for path in placed.iter().chain(&note.supplies) {
            let escape = |letter| match letter {
                '\\' | '*' | '?' | '[' | ' ' => format!("\\{letter}"),
                _ => format!("{letter}"),
            };
            patterns.extend(format!("\n/{}", String::from_iter(path.chars().map(escape))).bytes());
        }
        let file = self.own_file("excludes");
        fs::write(&file, patterns).map_err(failed("write", &file))?;

        note.covered = self.mark(&placed, "--skip-worktree")?;
        for (path, copy) in self.copies(&note) {
            fs::copy(self.path.join(path), &copy).map_err(failed("write", &copy))?;
        }
        self.keep(&note)?;
        Ok(Some(file))
    }

    fn users_excludes(&self) -> Result<Vec<u8>, String> {
        let configured = self.repository.git().ask(&["config", "--path", "core.excludesFile"])?;
        let config_home = env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
        let usual =
            config_home.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".config")));
        let file = configured.map(PathBuf::from).or(usual.map(|dir| dir.join("git/ignore")));
        // Git too passes over a file that it cannot read.
        Ok(file.and_then(|file| fs::read(file).ok()).unwrap_or_default())
    }

    /// Each covered file, with the copy of what the overlay has made of it.
    fn copies<'a>(&self, note: &'a Note) -> impl Iterator<Item = (&'a String, PathBuf)> {
        note.covered
            .iter()
            .zip(0..)
            .map(|(path, at)| (path, self.own_file(&format!("covered-{at}"))))
    }

    /// Each of `paths` that is tracked, after the letter that `git ls-files -v` has for it.
    fn tracked(&self, paths: &[String]) -> Result<Vec<(char, String)>, String> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let mut arguments = vec!["--literal-pathspecs", "ls-files", "-v", "-z", "--"];
        arguments.extend(paths.iter().map(String::as_str));
        let row = |row: &str| Some((row.chars().next()?, row.get(2..)?.into()));
        Ok(self.git().run(&arguments)?.split('\0').filter_map(row).collect())
    }

    /// Sets or clears a flag on those of `paths` that are tracked, and gives these.
    fn mark(&self, paths: &[String], flag: &str) -> Result<Vec<String>, String> {
        let tracked = Vec::from_iter(self.tracked(paths)?.into_iter().map(|(_, path)| path));
        let mut arguments = vec!["update-index", flag, "--"];
        arguments.extend(tracked.iter().map(String::as_str));
        self.git().run(&arguments)?;
        Ok(tracked)
    }

    /// The covered files that the agent has edited. Git does not see that.
    pub(super) fn edited_covers(&self) -> Result<Vec<String>, String> {
        let note = self.note()?.unwrap_or_default();
        let is_edited = |(path, copy): &(&String, PathBuf)| {
            fs::read(self.path.join(path)).ok() != fs::read(copy).ok()
        };
        let edited =
            Vec::from_iter(self.copies(&note).filter(is_edited).map(|(path, _)| path.clone()));
        let hidden = self.tracked(&edited)?.into_iter().filter(|(letter, _)| *letter == 'S');
        Ok(hidden.map(|(_, path)| path).collect())
    }

    /// Runs `switch` with the covered files as they are committed, since it may have to change them.
    pub(super) fn while_uncovered<T>(
        &self,
        note: &Note,
        switch: impl FnOnce() -> Result<T, String>,
    ) -> Result<T, String> {
        if note.covered.is_empty() {
            return switch();
        }
        for path in self.mark(&note.covered, "--no-skip-worktree")? {
            self.git().run(&["checkout-index", "--force", "--index", "--", &path])?;
        }
        let switched = switch();
        for (path, copy) in self.copies(note) {
            let path = self.path.join(path);
            let restored = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::copy(copy, &path));
            restored.map_err(failed("write", &path))?;
        }
        self.mark(&note.covered, "--skip-worktree")?;
        switched
    }
}
