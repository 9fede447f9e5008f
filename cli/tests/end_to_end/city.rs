//! A city in a temporary directory, which is stopped when the test ends. Whatever its controllers did
//! is then played back through `gc-core`, under the model's safety properties.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use gc_adapters::controller::{RECORD_CITY_VARIABLE, RECORD_VARIABLE};
use gc_core::tape::Frame;
use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

/// Records its start, then lives until it is stopped and records what it is told.
const STAND_IN: &str =
    r#"echo "$GC_SESSION_ID $$" >> "$GC_CITY/starts"; exec cat >> "$GC_CITY/heard-$GC_SESSION_ID""#;

/// One agent, `helper`, behind an `always` session named `mayor`.
pub(crate) const MAYOR: &str = "
[[agent]]
name = 'helper'

[[named_session]]
name = 'mayor'
template = 'helper'
mode = 'always'
";

/// The same, on demand. The agent comes last, so that keys can be appended to it.
pub(crate) const SCRIBE: &str = "
[[named_session]]
name = 'scribe'
template = 'helper'

[[agent]]
name = 'helper'
";

pub(crate) struct City {
    pub(crate) root: PathBuf,
    /// Lines that come before the body of every config.
    pub(crate) preamble: String,
    /// What every command has in its environment.
    pub(crate) env: Vec<(&'static str, String)>,
    runtime: &'static str,
    dir: TempDir,
}

/// Waits until `look` finds something. The limit only turns a hang into a failure.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "never came true: {what}");
        thread::sleep(Duration::from_millis(15));
    }
}

#[track_caller]
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// A zombie is dead, since not every init reaps. But one that `ps` marks with `l` has threads left, and
/// those hold its ports and the space of its deleted files.
pub(crate) fn is_alive(pid: i32) -> bool {
    let state =
        Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|first| *first != b'Z' || state.contains(&b'l'))
}

pub(crate) fn signal(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl City {
    pub(crate) fn new(body: &str) -> Self {
        Self::under("subprocess", body)
    }

    pub(crate) fn under(runtime: &'static str, body: &str) -> Self {
        let city = Self::empty(runtime);
        city.configure(body);
        city
    }

    /// The path has a space and a letter beyond ASCII, as people's do.
    pub(crate) fn empty(runtime: &'static str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("my café");
        fs::create_dir(&root).unwrap();
        Self { root, preamble: String::new(), env: Vec::new(), runtime, dir }
    }

    /// Unless `body` says otherwise there is no patrol to speak of, so every test shows that events suffice.
    pub(crate) fn configure(&self, body: &str) {
        let patrol =
            if body.contains("patrol_interval") { "" } else { "daemon.patrol_interval = '1h'" };
        let head = format!(
            "workspace.name = 'test'\nworkspace.start_command = '{STAND_IN}'\nsession.provider = '{}'",
            self.runtime
        );
        self.write("city.toml", &format!("{head}\n{patrol}\n{}{body}", self.preamble));
    }

    /// Writes in one step, so that no agent or script reads half a file.
    pub(crate) fn write(&self, path: &str, text: &str) {
        let (draft, path) = (self.root.join(".draft"), self.root.join(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, text).unwrap();
        fs::rename(draft, path).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    pub(crate) fn copy_in(&self, from: &Path) {
        assert!(
            Command::new("cp")
                .arg("-R")
                .arg(from.join("."))
                .arg(&self.root)
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_gc"), args)
    }

    /// Runs in the city, outside any session, and any controller that it starts is recorded.
    pub(crate) fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.root).stdin(Stdio::null());
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GC_"))
        {
            command.env_remove(name);
        }
        // No test may reach a cluster that it has not set up.
        command.env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST");
        command.env("XDG_STATE_HOME", self.dir.path().join("state"));
        command.env("CLAUDE_CONFIG_DIR", self.root.join("stand-in/claude"));
        command.env(RECORD_CITY_VARIABLE, self.dir.path().join("city-tapes"));
        command.env(RECORD_VARIABLE, self.tapes()).envs(self.env.clone());
        // A test of the real program asks for its usual directory by an empty value.
        if self.env.contains(&("CLAUDE_CONFIG_DIR", String::new())) {
            command.env_remove("CLAUDE_CONFIG_DIR");
        }
        command
    }

    /// The store, behind the back of `gc`.
    pub(crate) fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.root.join(".gc/store.db")).unwrap();
        database.busy_timeout(Duration::from_secs(90)).unwrap();
        database
    }

    pub(crate) fn assert_store_is_sound(&self) {
        let verdict = self.database().query_row("PRAGMA integrity_check", [], |row| row.get(0));
        assert_eq!(verdict, Ok(String::from("ok")));
    }

    /// The store's file, and those of SQLite's own that lie beside it now.
    pub(crate) fn store_files(&self) -> Vec<PathBuf> {
        let files = ["", "-wal", "-shm"].map(|end| self.root.join(format!(".gc/store.db{end}")));
        files.into_iter().filter(|file| file.exists()).collect()
    }

    /// The process of the tmux server, from the record of a session that runs in it.
    pub(crate) fn tmux_server(&self) -> i32 {
        let files = walkdir::WalkDir::new(self.root.join(".gc/runtimes")).into_iter().flatten();
        let mut records = files.filter(|file| file.path().extension() == Some("json".as_ref()));
        let record = fs::read(records.next().unwrap().path()).unwrap();
        let record: Value = serde_json::from_slice(&record).unwrap();
        record["pane"]["server"]["pid"].as_i64().unwrap().try_into().unwrap()
    }

    /// Returns once the detached controller has logged `words`.
    #[track_caller]
    pub(crate) fn logs(&self, words: &str) {
        until(words, || self.read(".gc/controller.log").contains(words));
    }

    fn tapes(&self) -> PathBuf {
        self.dir.path().join("tapes")
    }

    /// What each controller so far has recorded. One that was killed may have left half a line.
    pub(crate) fn recordings(&self) -> Vec<Vec<Frame>> {
        recordings_in(&self.tapes())
    }

    /// Runs tmux on the city's own server, as a person who has attached could.
    pub(crate) fn tmux(&self, arguments: &[&str]) {
        let files = walkdir::WalkDir::new(self.root.join(".gc/runtimes")).into_iter().flatten();
        let mut sockets = files.filter(|file| file.path().extension() == Some("sock".as_ref()));
        let socket = sockets.next().unwrap();
        let mut tmux = Command::new("tmux");
        tmux.current_dir(socket.path().parent().unwrap()).arg("-S").arg(socket.file_name());
        assert!(tmux.args(arguments).status().unwrap().success());
    }

    /// The command of the words of `line`. One that has a quote is split as a shell would.
    fn command_of(&self, line: &str) -> Command {
        let words = shlex::split(line).filter(|_| line.contains(['\'', '"']));
        let words = words.unwrap_or_else(|| line.split(' ').map(String::from).collect());
        self.command(&Vec::from_iter(words.iter().map(String::as_str)))
    }

    pub(crate) fn run(&self, line: &str) -> Output {
        self.command_of(line).output().unwrap()
    }

    #[track_caller]
    pub(crate) fn gc(&self, line: &str) -> Value {
        succeed(&mut self.command_of(line))
    }

    /// The message and hint of a command that must fail with `code`.
    #[track_caller]
    pub(crate) fn refused(&self, line: &str, code: &str) -> String {
        let output = self.run(&format!("{line} --json"));
        let error = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["error"];
        assert_eq!(
            (output.status.code(), error["code"].as_str()),
            (Some(1), Some(code)),
            "{}",
            text(&output.stdout)
        );
        assert!(text(&output.stderr).contains(&format!("error[{code}]: ")));
        assert_ne!(error["hint"], "");
        text(&output.stderr)
    }

    pub(crate) fn start(self) -> Self {
        self.gc("start");
        self
    }

    /// The same, once `mayor` runs.
    pub(crate) fn start_with_mayor(self) -> Self {
        let city = self.start();
        city.once("mayor", "active");
        city.start_number(1);
        city
    }

    pub(crate) fn sessions(&self) -> Vec<Value> {
        self.gc("session list --state all").as_array().unwrap().clone()
    }

    /// The session that `target` names, once it is in `state`.
    #[track_caller]
    pub(crate) fn once(&self, target: &str, state: &str) -> Value {
        eventually(&format!("{target} is {state}"), || {
            let output = self.run(&format!("session show {target} --json"));
            serde_json::from_slice::<Value>(&output.stdout)
                .ok()
                .filter(|session| session["state"] == state && session["stopping"].is_null())
        })
    }

    pub(crate) fn config_status(&self, name: &str) -> Value {
        self.gc("status")["configs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|config| config["name"] == name)
            .unwrap()
            .clone()
    }

    /// The process of each start of the stand-in so far.
    pub(crate) fn starts(&self) -> Vec<i32> {
        self.read("starts")
            .lines()
            .map(|line| line.split_once(' ').unwrap().1.parse().unwrap())
            .collect()
    }

    /// The process of start number `count`, once there have been that many.
    #[track_caller]
    pub(crate) fn start_number(&self, count: usize) -> i32 {
        eventually(&format!("{count} starts"), || self.starts().get(count - 1).copied())
    }

    pub(crate) fn controller(&self) -> i32 {
        self.gc("status")["controller"]["pid"].as_i64().unwrap().try_into().unwrap()
    }

    /// Checks that `mayor`, the first session to start, answers and has never been restarted.
    #[track_caller]
    pub(crate) fn assert_mayor_is_unharmed(&self) {
        let mayor = self.gc("session wake mayor");
        assert!(mayor["epoch"] == 1 && is_alive(self.start_number(1)), "{mayor}");
        self.gc("session nudge mayor still-there");
        until("the mayor hears", || self.read("heard-gc-1").contains("still-there"));
    }

    /// Ends the controller and leaves the sessions running, with the whole store in its one file.
    pub(crate) fn leave_unattended(&self) {
        let pid = self.controller();
        self.gc("stop --keep-sessions");
        until("the controller is gone", || !is_alive(pid));
        until("the store is one file", || {
            self.database().execute_batch("PRAGMA wal_checkpoint").unwrap();
            self.store_files().len() == 1
        });
    }

    pub(crate) fn kill_controller(&self) {
        let pid = self.controller();
        signal(pid, Signal::KILL);
        until("the controller is dead", || {
            !is_alive(pid) && self.gc("status")["controller"]["running"] == false
        });
    }

    /// Returns once the controller has made a whole pass that began after this call, and started `target`.
    pub(crate) fn pass(&self, target: &str) {
        self.gc(&format!("session wake {target}"));
    }
}

fn recordings_in<T: DeserializeOwned>(dir: &Path) -> Vec<Vec<T>> {
    let frames = |tape: String| {
        tape.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    };
    let tapes = fs::read_dir(dir).into_iter().flatten();
    tapes.map(|tape| frames(text(&fs::read(tape.unwrap().path()).unwrap()))).collect()
}

#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert!(output.status.success(), "{:?}: {}", command.get_args(), text(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

impl Drop for City {
    fn drop(&mut self) {
        let stopped = self.run("stop");
        if thread::panicking() {
            eprintln!("{}", self.read(".gc/controller.log"));
        } else {
            assert!(stopped.status.success(), "{}", text(&stopped.stderr));
            assert_eq!(
                Vec::from_iter(self.starts().into_iter().filter(|pid| is_alive(*pid))),
                [0; 0],
                "left running"
            );
            for tape in self.recordings() {
                gc_model::replay(&tape).unwrap();
            }
            for tape in recordings_in(&self.dir.path().join("city-tapes")) {
                gc_core::city::tape::replay(tape).unwrap();
            }
        }
    }
}

/// A shell command that waits until the test creates `file` in the city, after creating `<file>.asked`.
pub(crate) fn gate(file: &str) -> String {
    format!(
        r#"touch "$GC_CITY/{file}.asked"; while [ -d "$GC_CITY" ] && [ ! -e "$GC_CITY/{file}" ]; do sleep 0.02; done"#
    )
}

impl City {
    pub(crate) fn wait_at_gate(&self, file: &str) {
        until("something waits at the gate", || self.root.join(format!("{file}.asked")).exists());
    }
}
