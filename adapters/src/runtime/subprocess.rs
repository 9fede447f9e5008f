//! Sessions as plain processes: input from a FIFO, output to a log.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    process::Command,
    time::SystemTime,
};

use gc_core::{names::SessionName, runtime::Condition, time::Timestamp};
use rustix::{
    io::ioctl_fionread,
    pipe::PIPE_BUF,
    process::{Signal, kill_process},
};

use super::{
    child::last_lines,
    keeper::{Keeper, make_fifo},
    log,
    process::{self, Process},
    registry::{Lock, Run},
    sessions::{Host, Launched, REMAINS_LINES},
};

const ENTRY: &str = r#"cd "$1" && shift && . "./$0""#;
const INPUT: &str = "input";
/// How much of the log's end a peek reads.
const PEEK_BYTES: u64 = 1 << 20;
/// How much of the log's end the remains are taken from.
const REMAINS_BYTES: u64 = 16 << 10;

pub(super) struct Subprocess;

impl Host for Subprocess {
    const VARIABLES: &[&str] = &[];
    const HAS_SCREEN: bool = false;
    type Survey = ();

    fn launch(&self, _: &SessionName, lock: &Lock, keeper: &Keeper) -> io::Result<Launched> {
        make_fifo(&lock.dir.join(INPUT))?;
        // The session is a writer of its own input, which therefore never ends.
        let input = File::options().read(true).write(true).open(lock.dir.join(INPUT))?;
        log::prepare(&lock.dir)?;
        let [script, record_file] = keeper.arguments.each_ref().map(OsStr::new);
        let path = env::var_os("PATH").unwrap_or_default();
        let arguments =
            ["-c".as_ref(), ENTRY.as_ref(), script, lock.dir.as_ref(), record_file, &path];
        let child = process::spawn_shell(&arguments, &input)?;
        let keeper = Process::find(child.as_raw_pid()).inspect_err(|_| {
            let _ = kill_process(child, Signal::KILL);
            process::reap(child);
        })?;
        Ok(Launched { keeper, is_child: true, pane: None })
    }

    fn survey(&self) {}

    fn alive(&self, run: &Run, (): &()) -> io::Result<Condition> {
        let timestamp = |time: SystemTime| {
            Timestamp(0).after(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
        };
        let last_activity = log::modified(&run.dir)?.map(timestamp);
        Ok(Condition::Alive { last_activity, attached: false })
    }

    fn last_output(&self, run: &Run) -> String {
        tail(run, REMAINS_LINES, REMAINS_BYTES).unwrap_or_default()
    }

    fn clear(&self, _: &Run, lock: &Lock) -> io::Result<()> {
        lock.empty()
    }

    fn nudge(&self, run: &Run, text: &str) -> io::Result<()> {
        let message = format!("{text}\n");
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NONBLOCK);
        let mut input = options.open(run.dir.join(INPUT))?;
        let unread = usize::try_from(ioctl_fionread(&input)?).unwrap_or(usize::MAX);
        let full = || {
            let length = message.len();
            io::Error::other(format!(
                "its input has no room for {length} bytes, with {unread} unread; \
                 send less, or wait until it reads"
            ))
        };
        // A short write is all or nothing by itself. A long one is begun only if it will fit.
        if message.len() > PIPE_BUF && !make_room(&input, unread, message.len()) {
            return Err(full());
        }
        input.write_all(message.as_bytes()).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => full(),
            _ => error,
        })
    }

    fn peek(&self, run: &Run, lines: usize) -> io::Result<String> {
        tail(run, lines, PEEK_BYTES)
    }

    fn attach(&self, run: &Run) -> io::Result<Command> {
        Err(io::Error::other(format!(
            "the `subprocess` runtime has no terminal; read its output with `gc session peek {}`, or set `session.provider = \"tmux\"`",
            run.name
        )))
    }
}

fn tail(run: &Run, lines: usize, bytes: u64) -> io::Result<String> {
    log::drain(&run.dir);
    Ok(last_lines(&String::from_utf8_lossy(&log::tail(&run.dir, bytes)?), lines))
}

#[cfg(target_os = "linux")]
fn make_room(pipe: &File, unread: usize, length: usize) -> bool {
    use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};
    // A pipe is a ring of pages. Unread ones may be half empty, and the first and last emptier.
    let taken = if unread == 0 { 0 } else { 2 * (unread + rustix::param::page_size()) };
    let needed = taken + length;
    fcntl_getpipe_size(pipe).is_ok_and(|size| size >= needed)
        || needed <= 2 * gc_core::limits::MAX_TEXT_BYTES && fcntl_setpipe_size(pipe, needed).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn make_room(_pipe: &File, unread: usize, length: usize) -> bool {
    /// What a FIFO holds on macOS.
    const CAPACITY: usize = 8192;
    unread == 0 && length <= CAPACITY
}
