//! The keeper: it leads one session, runs its command, keeps its log and writes down how it ended.
//!
//! It is called as `keeper DIRECTORY LAUNCH RECORD`, where the last two are files in the first. Its
//! status is 0 only if it ran nothing, which tells tmux whether to keep the pane. `build.rs` compiles
//! it by itself, so it uses no crate.

// There is one for each session, and the standard start-up would cost each of them time and pages.
#![no_main]

mod protocol;
mod system;

use std::{
    env,
    ffi::{CStr, OsStr, c_char, c_int},
    fs::{self, File},
    io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::OpenOptionsExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::{self, Command},
};

use self::protocol::{GATE, LOG, OLD_LOG, PUMP, STATUS};

/// The size at which a log is renamed.
const FULL_LOG: u64 = 4 << 20;
const CHUNK: usize = 4096;
/// How many chunks a pipe can hold. More than that come from a process that still runs.
const PIPE_CHUNKS: usize = 256;
/// What the command takes over from a terminal that has started the keeper.
const TERMINAL_VARIABLES: [&str; 3] = ["TERM", "TMUX", "TMUX_PANE"];
/// A shell's status for a command that it cannot start.
const CANNOT_START: i32 = 126;

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn main(count: c_int, arguments: *const *const c_char) -> c_int {
    if count != 4 {
        return 0;
    }
    // SAFETY: the system passes so many strings, which last as long as the process.
    let argument = |at| OsStr::from_bytes(unsafe { CStr::from_ptr(*arguments.add(at)) }.to_bytes());
    let [dir, launch, record] = [1, 2, 3].map(argument).map(Path::new);
    let Ok(gate) = env::set_current_dir(dir).and_then(|()| open_gate()) else { return 0 };
    wait_at(&gate);
    // The launch is named for one start, so a successor's record is not taken for ours.
    if !(record.exists() && launch.exists()) {
        return 0;
    }
    let status = keep(launch).unwrap_or_else(|error| {
        let complaint = complaint(&error);
        let _ = if Path::new(LOG).exists() {
            append(LOG, complaint.as_bytes()).map(drop)
        } else {
            io::stderr().write_all(complaint.as_bytes())
        };
        CANNOT_START
    });
    let _ = append(STATUS, format!("{status}\n").as_bytes());
    wait_at(&gate);
    1
}

/// To open a FIFO for reading waits for a writer, so this is one for that moment.
fn open_gate() -> io::Result<File> {
    let _writer = File::options().read(true).write(true).open(GATE)?;
    File::open(GATE)
}

fn wait_at(mut gate: &File) {
    let _ = gate.read_exact(&mut [0]);
}

/// Runs the command to its end, and gives its status.
fn keep(launch: &Path) -> io::Result<i32> {
    let has_log = Path::new(LOG).exists();
    let mut bell = system::handle_signals(!has_log)?;
    let (mut output, writer) = has_log.then(io::pipe).transpose()?.unzip();
    let Some(child) = system::split()? else {
        let Err(error) = become_command(launch, writer.as_ref());
        let complaint = complaint(&error);
        let _ = match writer {
            Some(mut writer) => writer.write_all(complaint.as_bytes()),
            None => io::stderr().write_all(complaint.as_bytes()),
        };
        process::exit(CANNOT_START)
    };
    drop(writer);
    let status = loop {
        if let Some(status) = system::status_of(child) {
            break status;
        }
        let [is_rung, has_output] = system::readable([Some(&bell), output.as_ref()], true);
        if is_rung {
            let _ = bell.read(&mut [0; 64]);
        }
        if has_output {
            output = output.filter(copy_chunk);
        }
    };
    if let Some(output) = output {
        finish_log(&output);
    }
    Ok(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

/// The launch holds the directory, the command and then each `NAME=VALUE`, with a NUL after each.
/// Only the child reads it, so that the keeper holds neither its pages nor its secrets.
fn become_command(
    launch: &Path,
    output: Option<&PipeWriter>,
) -> io::Result<std::convert::Infallible> {
    let bytes = fs::read(launch)?;
    File::create(launch)?;
    let mut fields = bytes.split(|byte| *byte == 0).map(OsStr::from_bytes);
    let (dir, line) = fields.next().zip(fields.next()).ok_or(ErrorKind::InvalidData)?;
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line).current_dir(dir).env_clear().env("PWD", dir);
    command.envs(TERMINAL_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    for entry in fields {
        let mut parts = entry.as_bytes().splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
        command.envs(parts.next().zip(parts.next()));
    }
    if let Some(output) = output {
        command.stdout(output.try_clone()?).stderr(output.try_clone()?);
    }
    Err(command.exec())
}

fn complaint(error: &io::Error) -> String {
    format!("gc: cannot run the session's command: {error}\n")
}

/// Says whether more may come. Output that cannot be written is dropped, or the session would block.
fn copy_chunk(mut output: &PipeReader) -> bool {
    let mut chunk = [0; CHUNK];
    let length = match output.read(&mut chunk) {
        Ok(0) => return false,
        Ok(length) => length,
        Err(error) => return error.kind() == ErrorKind::Interrupted,
    };
    let written = append(LOG, &chunk[..length]).and_then(|log| log.metadata());
    if written.is_ok_and(|log| log.len() >= FULL_LOG) {
        let _ = fs::rename(LOG, OLD_LOG);
    }
    true
}

/// Copies what the command has left in the pipe. If a process that it has left behind still has the
/// pipe, a *pump* stays to serve that, since the keeper's own end is what says that the session is over.
fn finish_log(output: &PipeReader) {
    for _ in 0..PIPE_CHUNKS {
        if system::readable([Some(output)], false) == [false] {
            break;
        } else if !copy_chunk(output) {
            return;
        }
    }
    match system::split() {
        Ok(Some(pump)) => drop(append(PUMP, format!("{pump}\n").as_bytes())),
        Ok(None) => {
            system::become_survivor();
            while copy_chunk(output) {}
            process::exit(0)
        }
        Err(_) => {}
    }
}

/// The file is opened anew each time, so that one which has been renamed or deleted is let go.
fn append(name: &str, bytes: &[u8]) -> io::Result<File> {
    let mut file = File::options().append(true).create(true).mode(0o600).open(name)?;
    file.write_all(bytes)?;
    Ok(file)
}
