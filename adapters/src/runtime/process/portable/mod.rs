//! Processes on a system that has no marks and no exit descriptors, and whose table can fail.

#[cfg_attr(target_os = "linux", path = "imitation.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod table;

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::SystemTime,
};

use rustix::process::Pid;

use super::{DELETED, Inquiry, Mark, Process, Row, System, names_of};
use crate::runtime::{child::detach, keeper::LAUNCH_PREFIX};

/// How often a reading is tried before its failure is passed on.
const TRIES: usize = 10;

pub(super) struct Portable;

impl System for Portable {
    fn boot_id(&self) -> Option<String> {
        table::boot_id()
    }

    fn row(&self, pid: i32) -> io::Result<Option<Row>> {
        patiently(|| table::row(pid))
    }

    fn list(&self, inquiries: &[Inquiry]) -> io::Result<Vec<Vec<Row>>> {
        Ok(vec![patiently(table::rows)?; inquiries.len()])
    }

    fn names(&self, pid: i32) -> io::Result<Vec<String>> {
        patiently(|| Ok(names_of(&table::name(pid)?, &table::arguments(pid)?)))
    }

    /// They are known by their arguments. A directory that has been renamed still has the launch file.
    fn keepers(&self) -> io::Result<Vec<(Row, Mark, PathBuf)>> {
        let mut keepers = Vec::new();
        for row in patiently(table::rows)?.into_iter().filter(|it| it.session == it.process.pid) {
            let arguments = patiently(|| table::arguments(row.process.pid))?;
            let [_, first_dir, launch, _] = &arguments[..] else { continue };
            let launch = String::from_utf8_lossy(launch);
            let digits = launch.strip_prefix(LAUNCH_PREFIX);
            let Some(Ok(mark)) = digits.map(|it| u64::from_str_radix(it, 16)) else { continue };
            let first_dir = Path::new(OsStr::from_bytes(first_dir));
            let mut places = table::work_dir(row.process.pid).into_iter().chain([first_dir.into()]);
            let dir = places.find(|dir| !matches!(dir.join(&*launch).try_exists(), Ok(false)));
            let deleted = || format!("{}{DELETED}", first_dir.display()).into();
            keepers.push((row, Mark(mark), dir.unwrap_or_else(deleted)));
        }
        Ok(keepers)
    }

    fn spawn(&self, program: &Path, arguments: &[&OsStr], input: &File) -> io::Result<Pid> {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().stdin(input.try_clone()?);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Pid::from_child(&detach(&mut command, None).spawn()?))
    }

    fn started_before(&self, process: Process, time: SystemTime) -> bool {
        table::second_of_start(process).is_some_and(|start| start <= time)
    }
}

fn patiently<T>(read: impl Fn() -> io::Result<T>) -> io::Result<T> {
    (1..TRIES).fold(read(), |outcome, _| outcome.or_else(|_| read()))
}
