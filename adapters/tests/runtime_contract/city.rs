//! A city in a temporary directory, and ways to look at it from outside.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use gc_adapters::runtime::{self, Runtime, Spawn};
use gc_core::{
    config::RuntimeKind,
    runtime::{Condition, Exit, Stop, Tag},
};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub(crate) const STORE: &str = "store/1";
/// Longer than any test may take, so a stop with this grace must not need its KILL.
pub(crate) const FOREVER: Duration = Duration::from_secs(3600);
const HELPER_DIR: &str = "GC_TEST_HELPER_DIR";

pub(crate) struct City {
    pub(crate) kind: RuntimeKind,
    pub(crate) dir: PathBuf,
    pub(crate) runtime: Arc<dyn Runtime>,
    test: &'static str,
    /// `None` in a helper process, which borrows its parent's city.
    owned: Option<TempDir>,
}

pub(crate) fn run(kind: RuntimeKind, test: &'static str, case: fn(&City)) {
    match env::var_os(HELPER_DIR) {
        Some(dir) => case(&City::at(kind, test, dir.into(), None)),
        None => case(&City::new(kind, test)),
    }
}

impl City {
    /// Every city's path is awkward, and too long for a socket.
    pub(crate) fn new(kind: RuntimeKind, test: &'static str) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path().join(format!("città 'x' #{{pid}} $y {};", "long".repeat(30)));
        fs::create_dir(&dir).unwrap();
        Self::at(kind, test, dir, Some(temp))
    }

    fn at(kind: RuntimeKind, test: &'static str, dir: PathBuf, owned: Option<TempDir>) -> Self {
        Self { kind, runtime: open(kind, &dir.join(".gc"), STORE), dir, test, owned }
    }

    pub(crate) fn is_helper(&self) -> bool {
        self.owned.is_none()
    }

    /// Runs this same test in another process, after the shell commands in `setup`.
    pub(crate) fn helper(&self, setup: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &format!("{setup}\nexec \"$0\" \"$@\"")])
            .arg(env::current_exe().unwrap());
        command.args([self.test, "--exact", "--include-ignored", "--nocapture"]);
        command.env(HELPER_DIR, &self.dir).stdout(Stdio::null());
        command
    }

    pub(crate) fn spawn(&self, name: &str, epoch: u32, command: &str) -> Spawn {
        Spawn {
            tag: Tag { bead: format!("../é \"{name}\";\n#").into(), epoch },
            name: name.into(),
            command: command.into(),
            work_dir: self.dir.clone(),
            env: [("PATH".into(), "/usr/bin:/bin".into())].into(),
            pod: None,
        }
    }

    pub(crate) fn start(&self, name: &str, epoch: u32, command: &str) -> Spawn {
        let spawn = self.spawn(name, epoch, command);
        self.runtime.start(&spawn).unwrap();
        spawn
    }

    /// Starts an agent that sleeps, and gives its pid.
    pub(crate) fn sleeper(&self, name: &str, epoch: u32) -> (Spawn, i32) {
        let file = format!("{name}.{epoch}");
        (self.start(name, epoch, &format!("echo $$ >./{file}; exec sleep 600")), self.pid(&file))
    }

    pub(crate) fn stop(&self, spawn: &Spawn, grace: Duration) {
        self.runtime
            .stop(&Stop { tag: spawn.tag.clone(), name: spawn.name.clone(), grace })
            .unwrap();
    }

    pub(crate) fn condition(&self, spawn: &Spawn) -> Option<Condition> {
        let mut sightings = self.runtime.observe().unwrap().into_iter();
        sightings
            .find(|seen| seen.tag == spawn.tag && seen.name == spawn.name)
            .map(|seen| seen.condition)
    }

    pub(crate) fn is_alive(&self, spawn: &Spawn) -> bool {
        matches!(self.condition(spawn), Some(Condition::Alive { .. }))
    }

    pub(crate) fn exit(&self, spawn: &Spawn) -> Exit {
        eventually("an exit", || match self.condition(spawn)? {
            Condition::Exited(exit) => Some(exit),
            Condition::Alive { .. } | Condition::Starting | Condition::Unknown => None,
        })
    }

    /// Waits for an agent to write a whole line to `file`.
    pub(crate) fn line(&self, file: &str) -> String {
        let read = || fs::read_to_string(self.dir.join(file)).ok();
        eventually(file, || Some(read()?.strip_suffix('\n')?.to_owned()))
    }

    pub(crate) fn pid(&self, file: &str) -> i32 {
        self.line(file).parse().unwrap()
    }

    /// Everything in the state directory, but for directories and the keeper's program.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        fn below(path: &Path) -> Vec<PathBuf> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| below(&entry.unwrap().path())).collect(),
                Err(_) => vec![path.into()],
            }
        }
        let is_program =
            |file: &PathBuf| file.file_name().unwrap().to_string_lossy().starts_with("keeper.");
        below(&self.dir.join(".gc")).into_iter().filter(|file| !is_program(file)).collect()
    }

    pub(crate) fn file(&self, extension: &str) -> PathBuf {
        let mut files = self.files().into_iter();
        files.find(|file| file.extension().is_some_and(|found| found == extension)).unwrap()
    }

    /// Runs `tmux` on the city's server, as a user might.
    pub(crate) fn tmux(&self, args: &[&str]) -> String {
        let socket = self.file("sock");
        let mut tmux = Command::new("tmux");
        tmux.current_dir(socket.parent().unwrap()).arg("-uS").arg(socket.file_name().unwrap());
        let output = tmux.args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    /// Attaches to `agent` from a pane of another city's tmux, until that city is dropped.
    pub(crate) fn attach(&self, agent: &Spawn) -> Self {
        let outer = Self::new(RuntimeKind::Tmux, "");
        let attach = self.runtime.attach(&agent.tag, &agent.name).unwrap();
        let words: Vec<_> = attach.get_args().map(|word| format!("'{}'", word.display())).collect();
        let unset: Vec<_> = attach.get_envs().map(|(name, _)| name.display().to_string()).collect();
        let command = format!("unset {}; exec tmux {}", unset.join(" "), words.join(" "));
        let mut terminal = outer.spawn("terminal", 1, &command);
        terminal.work_dir = attach.get_current_dir().unwrap().into();
        terminal.env.insert("PATH".into(), env::var_os("PATH").unwrap());
        outer.runtime.start(&terminal).unwrap();
        eventually("the attachment", || self.is_attached(agent).then_some(()));
        outer
    }

    pub(crate) fn is_attached(&self, spawn: &Spawn) -> bool {
        matches!(self.condition(spawn), Some(Condition::Alive { attached: true, .. }))
    }

    pub(crate) fn stop_all(&self) {
        for seen in self.runtime.observe().unwrap_or_default() {
            let _ =
                self.runtime.stop(&Stop { tag: seen.tag, name: seen.name, grace: Duration::ZERO });
        }
    }
}

impl Drop for City {
    fn drop(&mut self) {
        if !self.is_helper() {
            self.stop_all();
        }
    }
}

/// Whether a process can be followed once it has left both its parent and its session.
pub(crate) fn has_marks() -> bool {
    cfg!(target_os = "linux") && env::var_os("GC_PORTABLE").is_none()
}

pub(crate) fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// One column of `ps` for `pid`; empty if there is no such process.
pub(crate) fn ps(column: &str, pid: i32) -> String {
    let ps =
        Command::new("ps").args(["-o", &format!("{column}="), "-p", &pid.to_string()]).output();
    String::from_utf8(ps.unwrap().stdout).unwrap().trim().into()
}

/// A zombie does only while it has threads left, which `ps` marks with `l`.
pub(crate) fn runs(pid: i32) -> bool {
    let state = ps("stat", pid);
    state.starts_with(|first| first != 'Z') || state.contains('l')
}

pub(crate) fn signal(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

pub(crate) fn open(kind: RuntimeKind, state_dir: &Path, store_id: &str) -> Arc<dyn Runtime> {
    let open = if kind == RuntimeKind::Tmux { runtime::tmux } else { runtime::subprocess };
    open(state_dir, store_id)
}
