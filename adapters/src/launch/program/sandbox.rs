//! What a sandboxed agent may write: its work and its commits, and nothing that names a command.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::Site;
use crate::config;

/// For each path, the entry with the longest path above it decides.
pub(super) type Access = BTreeMap<PathBuf, Mode>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Read,
    Write,
}

/// The directories in a git directory that hold commands, or the config of other repositories.
const CONTROL_DIRS: [&str; 3] = ["hooks", "modules", "worktrees"];
/// The files that do so, or say where that config is.
const CONTROL_FILES: [&str; 3] = ["config", "config.worktree", "commondir"];

/// Opens its working directory and, if that is in its rig's repository, lets it commit there.
pub(super) fn open_workplace(site: &Site, access: &mut Access) -> Result<(), String> {
    access.insert(site.work_dir.components().collect(), Mode::Write);
    // `gc` runs git there outside the sandbox, and this file says whose config that reads.
    let link = site.tree.as_ref().map(|tree| tree.path().join(".git"));
    access.extend(link.map(|link| (link, Mode::Read)));
    let Some(rig) = site.launch.rig.as_ref().and_then(|_| Repository::at(&site.home)) else {
        return Ok(());
    };
    // An agent may have left a `.git` in its directory that leads to any other repository.
    let is_of_rig = |own: &Repository| own.common == rig.common && own.dir.starts_with(&rig.common);
    match Repository::at(&site.work_dir).filter(is_of_rig) {
        Some(own) => {
            own.open(access).map_err(|it| format!("cannot protect {}: {it}", own.dir.display()))
        }
        None => Ok(()),
    }
}

/// Closes the city, and those of its packs and prompts that lie where the agent may write.
pub(super) fn protect_config(site: &Site, access: &mut Access) {
    access.insert(site.root.into(), Mode::Read);
    let (sources, config) = match config::load(site.root) {
        Ok(loaded) => (loaded.sources, Some(loaded.config)),
        Err(error) => (error.sources, None),
    };
    let packs = sources.iter().filter(|path| path.ends_with("pack.toml"));
    let mut paths = Vec::from_iter(packs.filter_map(|file| Some(file.parent()?.to_owned())));
    for process in config.iter().flat_map(|it| it.templates()).map(|it| &it.process) {
        let files = process.prompt.file.iter().chain(&process.setup_script);
        let named = files.chain(&process.overlays).chain(&process.prompt.fragment_dirs);
        paths.extend(named.map(|path| site.root.join(path)));
    }
    let Ok(work_dir) = site.work_dir.canonicalize() else { return };
    let real = paths.iter().chain(&sources).filter_map(|path| path.canonicalize().ok());
    let exposed = real.filter(|path| path.starts_with(&work_dir) && *path != work_dir);
    access.extend(exposed.map(|path| (path, Mode::Read)));
}

/// Where git keeps what belongs to one working tree.
struct Repository {
    dir: PathBuf,
    /// The same, unless it is a linked worktree.
    common: PathBuf,
    hooks: PathBuf,
}

impl Repository {
    /// Without git, or outside a repository, there is nothing to commit to.
    fn at(dir: &Path) -> Option<Self> {
        let mut git = Command::new("git");
        git.args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
        git.args(["--git-path", "hooks"]).current_dir(dir).stdin(Stdio::null());
        let answer = String::from_utf8(git.output().ok()?.stdout).ok()?;
        let [dir, common, hooks] = Vec::from_iter(answer.lines())[..] else { return None };
        Some(Self { dir: dir.into(), common: common.into(), hooks: hooks.into() })
    }

    fn open(&self, access: &mut Access) -> io::Result<()> {
        if self.dir == self.common {
            // A sandbox can protect only what exists, so these are made with no effect on git. The
            // slash is for libgit2, which takes a bare dot for the working directory.
            CONTROL_DIRS.iter().try_for_each(|name| fs::create_dir_all(self.dir.join(name)))?;
            if !self.dir.join("commondir").exists() {
                fs::write(self.dir.join("commondir"), "./\n")?;
            }
            access.extend(CONTROL_DIRS.map(|name| (self.dir.join(name), Mode::Read)));
        } else {
            let modules = self.dir.join("modules");
            fs::create_dir_all(&modules)?;
            access.extend([(modules, Mode::Read), (self.dir.join("gitdir"), Mode::Read)]);
            let shared = ["objects", "refs", "logs"].map(|name| self.common.join(name));
            access.extend(shared.into_iter().filter(|it| it.is_dir()).map(|it| (it, Mode::Write)));
        }
        // Codex puts a stand-in where a protected file is missing, and takes it away after each
        // command. A command of another session that begins just then would fail.
        File::options().create(true).append(true).open(self.dir.join("config.worktree"))?;
        access.insert(self.dir.clone(), Mode::Write);
        // A linked worktree has no `config`, and git would not read one.
        let files = CONTROL_FILES.map(|name| self.dir.join(name)).into_iter();
        access.extend(files.filter(|file| file.exists()).map(|file| (file, Mode::Read)));
        // `core.hooksPath` may lead into the working tree.
        access.extend(self.hooks.is_dir().then(|| (self.hooks.clone(), Mode::Read)));
        Ok(())
    }
}
