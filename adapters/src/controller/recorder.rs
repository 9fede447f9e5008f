//! Writes a controller's [tape](gc_core::tape) as JSON Lines. It reads the whole store at every step,
//! so it is for tests and for chasing a fault.

use std::{
    collections::BTreeMap,
    error::Error,
    fs::{self, File, OpenOptions},
    io::Write as _,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use gc_core::{
    legacy::export,
    store::{Commit, Key, Record, Snapshot, Verdict, Write},
    tape::Frame,
};

use crate::clock;

type Fallible = Result<(), Box<dyn Error>>;

/// Records, or does nothing. A recording that fails ends, and the controller goes on.
#[derive(Default)]
pub(super) struct Recorder {
    file: Option<File>,
    /// The store as the tape has it.
    known: BTreeMap<Key, Record>,
    pub(super) fault: Option<String>,
}

impl Recorder {
    /// A tape holds mail and declared environments, so it is private.
    pub(super) fn create(dir: &Path) -> std::io::Result<Self> {
        fs::create_dir_all(dir)?;
        let path = dir.join(format!("{}-{}.jsonl", clock::now().0, std::process::id()));
        Ok(Self {
            file: Some(OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?),
            ..Self::default()
        })
    }

    pub(super) fn is_on(&self) -> bool {
        self.file.is_some()
    }

    pub(super) fn frame(&mut self, frame: impl FnOnce() -> Frame) {
        self.attempt(|recorder| recorder.append(&frame()));
    }

    pub(super) fn store(&mut self, snapshot: &dyn Snapshot) {
        self.attempt(|recorder| {
            // The whole city record comes last, and so replaces the part that an export has.
            let records = export(snapshot)?
                .into_iter()
                .chain(snapshot.get(&Key::Config)?)
                .chain(snapshot.get(&Key::City)?);
            let current: BTreeMap<_, _> = records.map(|record| (record.key(), record)).collect();
            let gone = recorder
                .known
                .keys()
                .filter(|key| !current.contains_key(key))
                .cloned()
                .map(Write::Delete);
            let changed =
                current.iter().filter(|(key, record)| recorder.known.get(key) != Some(record));
            let writes: Vec<_> =
                gone.chain(changed.map(|(_, record)| Write::Put(record.clone()))).collect();
            recorder.known = current;
            if writes.is_empty() { Ok(()) } else { recorder.append(&Frame::Store(writes)) }
        });
    }

    pub(super) fn committed(&mut self, commits: &[Commit], verdicts: &[Verdict]) {
        self.attempt(|recorder| {
            let applied =
                commits.iter().zip(verdicts).filter(|(_, verdict)| **verdict == Verdict::Applied);
            for write in applied.flat_map(|(commit, _)| &commit.writes) {
                match write {
                    Write::Put(record) => recorder.known.insert(record.key(), record.clone()),
                    Write::Delete(key) => recorder.known.remove(key),
                };
            }
            recorder.append(&Frame::Committed(commits.to_vec(), verdicts.to_vec()))
        });
    }

    fn append(&mut self, frame: &Frame) -> Fallible {
        let line = serde_json::to_string(frame)? + "\n";
        Ok(self.file.iter_mut().try_for_each(|file| file.write_all(line.as_bytes()))?)
    }

    fn attempt(&mut self, record: impl FnOnce(&mut Self) -> Fallible) {
        if self.file.is_some()
            && let Err(error) = record(self)
        {
            *self = Self {
                fault: Some(format!("the recording has ended: {error}")),
                ..Self::default()
            };
        }
    }
}
