//! The directory, the children and the stopwatch that every measurement shares.

use std::{
    env, fs,
    os::unix::net::UnixDatagram,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant, SystemTime},
};

use gc_benches::Fallible;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Lets what one sample set going come to an end before the next.
pub(crate) const BREATH: Duration = Duration::from_millis(150);

/// A place for one supervisor, with the socket that its children report to.
pub(crate) struct Bench {
    dir: TempDir,
    socket: UnixDatagram,
}

impl Bench {
    pub(crate) fn new() -> Fallible<Self> {
        let dir = tempfile::tempdir()?;
        let socket = UnixDatagram::bind(dir.path().join("births"))?;
        socket.set_read_timeout(Some(Duration::from_secs(120)))?;
        Ok(Self { dir, socket })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> Fallible<PathBuf> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().ok_or("no parent")?)?;
        fs::write(&path, text)?;
        Ok(path)
    }

    /// The command line of a child.
    pub(crate) fn child(&self) -> Fallible<String> {
        Ok(format!("{} {}", sibling("child")?.display(), self.path("births").display()))
    }

    /// Waits for the next child to come alive.
    pub(crate) fn birth(&self) -> Fallible<Pid> {
        let mut pid = [0; 4];
        self.socket.recv(&mut pid).map_err(|error| format!("no child came up: {error}"))?;
        Ok(Pid::from_raw(i32::from_ne_bytes(pid)).ok_or("no process ID")?)
    }

    /// From the kill of a child to the life of its replacement.
    pub(crate) fn replacement(&self, child: Pid) -> Fallible<Duration> {
        thread::sleep(BREATH);
        let began = Instant::now();
        kill_process(child, Signal::KILL)?;
        self.birth()?;
        Ok(began.elapsed())
    }

    /// From the launch of a command to the life of the child that it brings about.
    pub(crate) fn launch(&self, command: &mut Command) -> Fallible<Duration> {
        thread::sleep(BREATH);
        let began = Instant::now();
        let mut running = command.stdout(Stdio::null()).spawn()?;
        self.birth()?;
        let took = began.elapsed();
        running.wait()?.success().then_some(took).ok_or(format!("{command:?} failed").into())
    }
}

/// A program that was built beside this one.
pub(crate) fn sibling(name: &str) -> Fallible<PathBuf> {
    Ok(env::current_exe()?.with_file_name(name))
}

/// How long a command takes to succeed.
pub(crate) fn run(command: &mut Command) -> Fallible<Duration> {
    let began = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    status.success().then(|| began.elapsed()).ok_or(format!("{command:?} failed").into())
}

/// The median of `count` samples of each of `N` things, which take turns so that all meet the same noise.
pub(crate) fn medians<const N: usize>(
    count: usize,
    mut sample: impl FnMut(usize) -> Fallible<[Duration; N]>,
) -> Fallible<[Duration; N]> {
    let rounds = (0..count).map(&mut sample).collect::<Fallible<Vec<_>>>()?;
    Ok(std::array::from_fn(|which| {
        let mut samples = Vec::from_iter(rounds.iter().map(|round| round[which]));
        *samples.select_nth_unstable(count / 2).1
    }))
}

/// The number after `label` in a file of a process under `/proc`.
pub(crate) fn proc_number(pid: u32, file: &str, label: &str) -> Fallible<u64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label));
    Ok(rest.and_then(|rest| rest.split_whitespace().next()).ok_or("no such line")?.parse()?)
}

/// The processes whose parent is `pid`.
pub(crate) fn children_of(pid: u32) -> Fallible<Vec<u32>> {
    let listed = Command::new("pgrep").args(["-P", &pid.to_string()]).output()?.stdout;
    Ok(String::from_utf8(listed)?.lines().map(str::parse).collect::<Result<_, _>>()?)
}

/// When anything in or under `path` was last written. The kernel's count of a process's written
/// bytes would not do: it includes the access times of what is read.
pub(crate) fn last_write(path: &Path) -> Fallible<SystemTime> {
    let metadata = fs::symlink_metadata(path)?;
    let mut latest = metadata.modified()?;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            latest = latest.max(last_write(&entry?.path())?);
        }
    }
    Ok(latest)
}
