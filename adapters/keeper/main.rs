//! The keeper: it leads one session, runs its command, keeps its log and writes down how it ended.
//!
//! It is called as `keeper DIRECTORY LAUNCH RECORD`, where the last two are files in the first. Its
//! status is 0 only if it ran nothing, which tells tmux whether to keep the pane. `build.rs` compiles
//! it by itself, so it uses no crate.
//!
//! There is one for each session, and most of a small program's memory is what the C library writes
//! as it starts. So it stands on one of two modules with the same items: `bare`, which needs no
//! library but knows only Linux on x86-64, and `hosted`, for every other system.

#![no_std]
#![no_main]

#[cfg(not(bare))]
extern crate std;

#[cfg_attr(bare, path = "bare/mod.rs")]
#[cfg_attr(not(bare), path = "hosted.rs")]
mod system;

mod protocol;
mod text;

use core::{
    convert::Infallible,
    ffi::{CStr, c_char, c_int},
};

use self::{
    protocol::{GATE, LOG, OLD_LOG, PUMP, STATUS},
    system::{Error, File},
    text::{Line, Strings},
};

/// The size at which a log is renamed.
const FULL_LOG: u64 = 4 << 20;
const CHUNK: usize = 4096;
/// How many chunks a pipe can hold. More than that come from a process that still runs.
const PIPE_CHUNKS: usize = 256;
/// What the command takes over from a terminal that has started the keeper. Under a terminal the launch
/// has none of them, and without one the keeper has none.
const TERMINAL_VARIABLES: [&str; 3] = ["TERM", "TMUX", "TMUX_PANE"];
/// A shell's status for a command that it cannot start.
const CANNOT_START: i32 = 126;

/// What a file is opened for.
#[derive(Clone, Copy)]
enum Purpose {
    Read,
    ReadAndWrite,
    /// It is created if need be, for its owner alone.
    Append,
    Erase,
}

/// # Safety
///
/// The lists are those that the system gives to a program.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
unsafe extern "C" fn main(
    _count: c_int,
    arguments: *const *const c_char,
    environment: *const *const c_char,
) -> c_int {
    // SAFETY: the system ends both lists with a null, and they last as long as the process.
    let (arguments, environment) = unsafe { (Strings::at(arguments), Strings::at(environment)) };
    let mut arguments = arguments.skip(1);
    let [Some(dir), Some(launch), Some(record), None] = [(); 4].map(|()| arguments.next()) else {
        return 0;
    };
    let (Ok(launch), Ok(record)) = (launch.to_str(), record.to_str()) else { return 0 };
    let Ok(gate) = system::enter(dir).and_then(|()| open_gate()) else { return 0 };
    wait_at(&gate);
    // The launch is named for one start, so a successor's record is not taken for ours.
    if !(system::exists(record) && system::exists(launch)) {
        return 0;
    }
    let status = keep(launch, environment).unwrap_or_else(|error| {
        let log = system::exists(LOG).then(|| File::open(LOG, Purpose::Append).ok()).flatten();
        complain(&error, log.as_ref());
        CANNOT_START
    });
    write_number(STATUS, status);
    wait_at(&gate);
    1
}

/// To open a FIFO for reading waits for a writer, so this is one for that moment.
fn open_gate() -> Result<File, Error> {
    let _writer = File::open(GATE, Purpose::ReadAndWrite)?;
    File::open(GATE, Purpose::Read)
}

fn wait_at(gate: &File) {
    let _ = gate.read(&mut [0]);
}

/// Runs the command to its end, and gives its status.
fn keep(launch: &str, environment: Strings) -> Result<i32, Error> {
    let has_log = system::exists(LOG);
    let bell = system::outlast_signals(!has_log)?;
    let (mut output, writer) = has_log.then(system::pipe).transpose()?.unzip();
    let Some(child) = system::split()? else {
        let Err(error) = become_command(launch, environment, writer.as_ref());
        complain(&error, writer.as_ref());
        system::exit(CANNOT_START)
    };
    drop(writer);
    let status = loop {
        if let Some(status) = system::status_of(child) {
            break status;
        }
        let [is_rung, has_output] = system::readable([Some(&bell), output.as_ref()], true);
        if is_rung {
            let _ = bell.read(&mut [0; system::RING]);
        }
        if has_output {
            output = output.filter(copy_chunk);
        }
    };
    if let Some(output) = output {
        finish_log(&output);
    }
    Ok(status)
}

/// The launch holds the directory, the command and then each `NAME=VALUE`, with a NUL after each.
/// Only the child reads it, so that the keeper holds neither its pages nor its secrets.
fn become_command(
    launch: &str,
    environment: Strings,
    output: Option<&File>,
) -> Result<Infallible, Error> {
    let bytes = File::open(launch, Purpose::Read)?.read_whole()?;
    File::open(launch, Purpose::Erase)?;
    let fields = bytes.split_inclusive(|byte| *byte == 0);
    let mut fields = fields.filter_map(|field| CStr::from_bytes_with_nul(field).ok());
    let (dir, line) = fields.next().zip(fields.next()).ok_or_else(system::invalid_data)?;
    system::enter(dir)?;
    let is_terminals = |entry: &&CStr| {
        let name = entry.to_bytes().split(|byte| *byte == b'=').next();
        TERMINAL_VARIABLES.iter().any(|variable| Some(variable.as_bytes()) == name)
    };
    system::become_shell(line, environment.filter(is_terminals).chain(fields), output)
}

/// Tells `log`, or else the terminal.
fn complain(error: &Error, log: Option<&File>) {
    let complaint = Line::of(format_args!("gc: cannot run the session's command: {error}\n"));
    let _ = match log {
        Some(log) => log.write_all(complaint.bytes()),
        None => system::write_error(complaint.bytes()),
    };
}

/// Says whether more may come. Output that cannot be written is dropped, or the session would block.
// Inlined, its buffer would cost a page to every keeper, also that of a session with no log.
#[inline(never)]
fn copy_chunk(output: &File) -> bool {
    let mut chunk = [0; CHUNK];
    let Ok(length @ 1..) = output.read(&mut chunk) else { return false };
    let written = append(LOG, &chunk[..length]).and_then(|log| log.length());
    if written.is_ok_and(|length| length >= FULL_LOG) {
        let _ = system::rename(LOG, OLD_LOG);
    }
    true
}

/// Copies what the command has left in the pipe. If a process that it has left behind still has the
/// pipe, a *pump* stays to serve that, since the keeper's own end is what says that the session is over.
fn finish_log(output: &File) {
    for _ in 0..PIPE_CHUNKS {
        if system::readable([Some(output)], false) == [false] {
            break;
        } else if !copy_chunk(output) {
            return;
        }
    }
    match system::split() {
        Ok(Some(pump)) => write_number(PUMP, pump),
        Ok(None) => {
            system::go_on_outlasting();
            while copy_chunk(output) {}
            system::exit(0)
        }
        Err(_) => {}
    }
}

fn write_number(name: &str, number: i32) {
    let _ = append(name, Line::of(format_args!("{number}\n")).bytes());
}

/// The file is opened anew each time, so that one which has been renamed or deleted is let go.
fn append(name: &str, bytes: &[u8]) -> Result<File, Error> {
    let file = File::open(name, Purpose::Append)?;
    file.write_all(bytes)?;
    Ok(file)
}
