//! Sessions as plain processes: input from a FIFO, output to a log.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    process::Command,
};

use gc_core::{names::SessionName, runtime::Condition, time::Timestamp};
use rustix::{io::ioctl_fionread, pipe::PIPE_BUF};

use super::{
    child::{detach, last_lines},
    keeper::{Keeper, make_fifo},
    process::Process,
    registry::{Lock, Run, if_present},
    sessions::{Host, Launched, REMAINS_LINES},
};

const INPUT: &str = "input";
const LOG: &str = "log";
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
        let log = File::options().append(true).create(true).mode(0o600).open(lock.dir.join(LOG))?;
        let mut command = Command::new("/bin/sh");
        command.args(&keeper.arguments).current_dir(&lock.dir).env_clear();
        let mut child =
            detach(command.stdin(input).stdout(log.try_clone()?).stderr(log)).spawn()?;
        let keeper = Process::find(child.id().cast_signed())
            .inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))?;
        Ok(Launched { keeper, child: Some(child), pane: None })
    }

    fn survey(&self) {}

    fn alive(&self, run: &Run, (): &()) -> io::Result<Condition> {
        let log = if_present(fs::metadata(run.dir.join(LOG)))?.filter(|log| log.len() > 0);
        let millis =
            |log: fs::Metadata| log.mtime().saturating_mul(1000) + log.mtime_nsec() / 1_000_000;
        Ok(Condition::Alive { last_activity: log.map(millis).map(Timestamp), attached: false })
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
            "the `subprocess` runtime has no terminal; read its output with `gc session peek {}`",
            run.name
        )))
    }
}

fn tail(run: &Run, lines: usize, bytes: u64) -> io::Result<String> {
    let mut log = File::open(run.dir.join(LOG))?;
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(bytes)))?;
    let mut end = Vec::new();
    log.take(bytes).read_to_end(&mut end)?;
    Ok(last_lines(&String::from_utf8_lossy(&end), lines))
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
