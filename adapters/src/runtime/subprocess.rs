//! Sessions as plain processes: input from a FIFO, output to a log.

use std::{
    fs::{File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    process::Command,
    time::SystemTime,
};

use gc_core::{agent::Keystroke, names::SessionName, runtime::Condition, time::Timestamp};
use rustix::{
    io::ioctl_fionread,
    pipe::PIPE_BUF,
    process::{Signal, kill_process},
};

use super::{
    child::last_lines,
    input,
    keeper::{Keeper, make_fifo},
    log,
    process::{self, Process},
    registry::{Lock, Run},
    sessions::{Host, Launched, REMAINS_LINES},
};
use crate::screen::Picture;

const INPUT: &str = "input";
/// How much of the log's end a peek reads.
const PEEK_BYTES: u64 = 1 << 20;
/// How much of the log's end the remains are taken from.
const REMAINS_BYTES: u64 = 16 << 10;
/// How many of its last lines stand for a screen.
const SCREEN_LINES: usize = 50;

pub(super) struct Subprocess;

impl Host for Subprocess {
    const VARIABLES: &[&str] = &[];
    const HAS_SCREEN: bool = false;
    type Survey = ();

    fn launch(&self, _: &SessionName, lock: &Lock, keeper: &Keeper) -> io::Result<Launched> {
        make_fifo(&lock.dir.join(INPUT))?;
        // The session is a writer of its own input, which therefore never ends.
        let input = File::options().read(true).write(true).open(lock.dir.join(INPUT))?;
        log::begin(&lock.dir)?;
        let ([launch, record], dir) = (&keeper.arguments, lock.dir.canonicalize()?);
        let arguments = [dir.as_ref(), launch.as_ref(), record.as_ref()];
        let child =
            process::system().spawn(&dir.with_file_name(&keeper.program), &arguments, &input)?;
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
        send(run, &format!("{text}\n"))
    }

    fn press(&self, run: &Run, key: Keystroke) -> io::Result<()> {
        send(run, input::sequence(key).unwrap_or("\n"))
    }

    fn printed(&self, run: &Run) -> Option<Picture> {
        let output = log::tail(&run.dir, REMAINS_BYTES).ok()?;
        Some(Picture::of_lines(&last_lines(&String::from_utf8_lossy(&output), SCREEN_LINES)))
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

fn send(run: &Run, message: &str) -> io::Result<()> {
    let open = |options: &mut OpenOptions| {
        options.custom_flags(libc::O_NONBLOCK).open(run.dir.join(INPUT))
    };
    // macOS counts nothing as unread on a descriptor that can also write.
    let reader = open(File::options().read(true))?;
    let mut input = open(File::options().write(true))?;
    let unread = usize::try_from(ioctl_fionread(&reader)?).unwrap_or(usize::MAX);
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
