//! Writes a controller's tapes as JSON Lines: [the session model's](gc_core::tape), and [the whole
//! city's](gc_core::city::tape). It reads the whole store at every step, so it is for tests and for
//! chasing a fault.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File, OpenOptions},
    io::Write as _,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use gc_core::{
    city::{CityCommit, CityView, Detail, DetailKey, tape::Frame},
    config::Fingerprint,
    controller::Role,
    error::Error,
    home::Home,
    store::{Key, Record, Unreadable, Verdict, Write},
    tape::Frame as SessionFrame,
    transfer::export,
};
use serde::Serialize;

use super::{RECORD_CITY_VARIABLE, RECORD_VARIABLE};
use crate::system::{clock, io_error};

/// Records, or does nothing. A recording that fails ends, and the controller goes on.
pub(super) struct Recorder {
    sessions: Tape,
    city: Tape,
    /// The store as the tapes have it.
    records: BTreeMap<Key, Record>,
    details: BTreeMap<DetailKey, Detail>,
}

#[derive(Default)]
struct Tape {
    file: Option<File>,
    fault: Option<String>,
}

impl Recorder {
    /// Begins each tape that the environment asks for.
    pub(super) fn begin(role: Role, host: Fingerprint, home: Option<Home>) -> Result<Self, Error> {
        let (mut sessions, mut city) =
            (Tape::at(RECORD_VARIABLE)?, Tape::at(RECORD_CITY_VARIABLE)?);
        sessions.append(|| SessionFrame::Began(role, host, home.clone()));
        city.append(|| Frame::Began(role, host, home));
        Ok(Self { sessions, city, records: BTreeMap::new(), details: BTreeMap::new() })
    }

    pub(super) fn is_on(&self) -> bool {
        self.sessions.file.is_some() || self.city.file.is_some()
    }

    pub(super) fn frame(&mut self, frame: impl FnOnce() -> Frame) {
        self.city.append(frame);
    }

    pub(super) fn session_frames(&mut self, frames: Vec<SessionFrame>) {
        frames.into_iter().for_each(|frame| self.sessions.append(|| frame));
    }

    /// Records what others have written to the store.
    pub(super) fn store(&mut self, view: CityView<'_>) {
        if !self.is_on() {
            return;
        }
        match self.catch_up(view) {
            Ok((writes, details)) => {
                if !writes.is_empty() {
                    self.sessions.append(|| SessionFrame::Store(writes.clone()));
                }
                if !(writes.is_empty() && details.is_empty()) {
                    self.city.append(|| Frame::Store(writes, details));
                }
            }
            Err(error) => self.end(&error),
        }
    }

    pub(super) fn end(&mut self, cause: &impl std::fmt::Display) {
        self.sessions.end(cause);
        self.city.end(cause);
    }

    fn catch_up(&mut self, view: CityView<'_>) -> Result<(Vec<Write>, Vec<Detail>), Unreadable> {
        let snapshot = view.sessions;
        // The whole city record comes last, and so replaces the part that an export has.
        let records = export(snapshot)?
            .into_iter()
            .chain(snapshot.get(&Key::Config)?)
            .chain(snapshot.get(&Key::City)?);
        let current: BTreeMap<_, _> = records.map(|record| (record.key(), record)).collect();
        let gone = self.records.keys().filter(|key| !current.contains_key(key));
        let changed = current.iter().filter(|(key, record)| self.records.get(key) != Some(record));
        let puts = changed.map(|(_, record)| Write::Put(record.clone()));
        let writes = gone.cloned().map(Write::Delete).chain(puts).collect();
        self.records = current;
        let mut details = view.every_detail()?;
        details.retain(|detail| self.details.get(&detail.key()) != Some(detail));
        self.details.extend(details.iter().map(|detail| (detail.key(), detail.clone())));
        Ok((writes, details))
    }

    pub(super) fn committed(&mut self, commits: &[CityCommit], verdicts: &[Verdict]) {
        if !self.is_on() {
            return;
        }
        let applied = commits.iter().zip(verdicts).filter(|(_, it)| **it == Verdict::Applied);
        for (commit, _) in applied {
            for write in &commit.sessions.writes {
                match write {
                    Write::Put(record) => self.records.insert(record.key(), record.clone()),
                    Write::Delete(key) => self.records.remove(key),
                };
            }
            self.details.extend(commit.changes.iter().map(|it| (it.after.key(), it.after.clone())));
        }
        self.city.append(|| Frame::Committed(commits.to_vec(), verdicts.to_vec()));
    }

    pub(super) fn take_faults(&mut self) -> impl Iterator<Item = String> + use<> {
        self.sessions.fault.take().into_iter().chain(self.city.fault.take())
    }
}

impl Tape {
    /// A new tape in the directory that `variable` names, if it names one. A tape holds mail and
    /// declared environments, so it is private.
    fn at(variable: &str) -> Result<Self, Error> {
        let Some(dir) = env::var_os(variable).filter(|dir| !dir.is_empty()) else {
            return Ok(Self::default());
        };
        let dir = Path::new(&dir);
        let path = dir.join(format!("{}-{}.jsonl", clock::now().0, std::process::id()));
        let file = fs::create_dir_all(dir)
            .and_then(|()| OpenOptions::new().write(true).create_new(true).mode(0o600).open(path));
        Ok(Self {
            file: Some(file.map_err(|error| io_error("record in", dir, error))?),
            fault: None,
        })
    }

    fn append<T: Serialize>(&mut self, frame: impl FnOnce() -> T) {
        let Some(file) = &mut self.file else { return };
        let line = serde_json::to_string(&frame()).map_err(std::io::Error::from);
        if let Err(error) = line.and_then(|line| file.write_all((line + "\n").as_bytes())) {
            self.end(&error);
        }
    }

    fn end(&mut self, cause: &impl std::fmt::Display) {
        if self.file.take().is_some() {
            self.fault = Some(format!("the recording has ended: {cause}"));
        }
    }
}
