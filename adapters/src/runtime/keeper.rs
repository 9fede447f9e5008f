//! The keeper: a shell that leads a session, runs its command and writes down how it ended.
//!
//! It waits at a gate, a FIFO, for as long as anyone holds that open. The starter holds it until
//! the record is written, and the keeper runs the command only if it then finds the record. So a
//! starter that is killed at any point leaves either a listed session or none.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::ffi::OsStrExt,
    path::Path,
    time::SystemTime,
};

use nix::{sys::stat::Mode, unistd::mkfifo};

use super::{Spawn, process::Mark, registry::write_private};

/// Runs in the session's directory. `$1` is the record's file, and `$2` a `PATH` for the pump of a
/// [log](super::log), if there is one. Its own script (`$0`) is named for one start, so that it does
/// not take a successor's record for its own. Its status is 0 only if it ran nothing, which tells
/// tmux whether to keep the pane.
const SCRIPT: &str = r#"exec 4<>gate 3<gate 4>&- 5>&2 2>/dev/null
read -r line <&3
[ -e "$1" ] && [ -e "$0" ] || exit 0
trap - EXIT
trap : INT QUIT TERM
if [ -p output ]; then
    (exec 3<&- 5>&-; PATH=$PATH:$2; . ./pump) <output &
    echo $! >pump.pid
    (exec >output 2>&1 3<&- 5>&-; . ./launch)
else
    (exec 2>&5 3<&- 5>&-; . ./launch)
fi
echo $? >status
read -r line <&3
exit 1
"#;

/// Keeps the keeper from starting its command, or from exiting after it, until dropped.
pub(super) struct Gate {
    _writer: File,
}

impl Gate {
    pub(super) fn hold(dir: &Path) -> io::Result<Self> {
        Ok(Self { _writer: File::options().read(true).write(true).open(dir.join("gate"))? })
    }
}

/// A keeper that is ready to be run by `/bin/sh`, in its directory, with an empty environment.
pub(super) struct Keeper {
    pub(super) arguments: [String; 2],
    _gate: Gate,
}

impl Keeper {
    /// Writes the keeper's files. The variables in `terminal` keep the keeper's values.
    pub(super) fn prepare(
        dir: &Path,
        spawn: &Spawn,
        terminal: &[&str],
        mark: Mark,
        record_file: &str,
    ) -> io::Result<Self> {
        let script = format!("keeper-{:x}", mark.0);
        write_private(&dir.join("launch"), &launch_script(spawn, terminal)?)?;
        write_private(&dir.join(&script), SCRIPT.as_bytes())?;
        make_fifo(&dir.join("gate"))?;
        Ok(Self { arguments: [script, record_file.into()], _gate: Gate::hold(dir)? })
    }
}

/// The script that sets the environment and becomes the command. The braces make the shell read
/// it whole, so that its first act can be to erase the secrets in it.
fn launch_script(spawn: &Spawn, terminal: &[&str]) -> io::Result<Vec<u8>> {
    let mut script = b"{\n: >launch\ncd ".to_vec();
    quote(&mut script, spawn.work_dir.as_os_str(), "the directory")?;
    script.extend(b" || exit\nunset OLDPWD\n{ :\n");
    for (name, value) in &spawn.env {
        let Some(name) = name.to_str().filter(|name| is_variable(name) && !terminal.contains(name))
        else {
            continue;
        };
        // With `command`, a variable that the shell reserves does not end the script.
        script.extend(format!("command export {name}=").bytes());
        quote(&mut script, value, name)?;
        script.push(b'\n');
    }
    script.extend(b"} 2>/dev/null\nexec /bin/sh -c ");
    quote(&mut script, spawn.command.as_ref(), "the command")?;
    script.extend(b"\n}\n");
    Ok(script)
}

/// Whether a shell can hold a variable of this name. `sh -c` need not pass on any other.
fn is_variable(name: &str) -> bool {
    name.starts_with(|letter: char| !letter.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn quote(script: &mut Vec<u8>, text: &OsStr, what: &str) -> io::Result<()> {
    script.push(b'\'');
    for byte in text.as_bytes() {
        match byte {
            0 => return Err(io::Error::other(format!("{what} holds a NUL byte; remove it"))),
            b'\'' => script.extend(br"'\''"),
            _ => script.push(*byte),
        }
    }
    script.push(b'\'');
    Ok(())
}

pub(super) fn make_fifo(path: &Path) -> io::Result<()> {
    Ok(mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?)
}

/// The command's exit status, if the keeper lived to see it.
pub(super) fn status(dir: &Path) -> Option<i32> {
    fs::read_to_string(dir.join("status")).ok()?.trim().parse().ok()
}

/// When the command ended, if the keeper lived to see it.
pub(super) fn ended_at(dir: &Path) -> Option<SystemTime> {
    fs::metadata(dir.join("status")).ok()?.modified().ok()
}
