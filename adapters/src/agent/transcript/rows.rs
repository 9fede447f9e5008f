//! A file of JSON Lines that another program appends to.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::Path,
};

use gc_core::time::Timestamp;
use serde_json::Value;

/// What has been made of the rows of one file so far.
#[derive(Default)]
pub(super) struct Rows<T> {
    offset: u64,
    pub(super) digest: T,
}

impl<T: Default> Rows<T> {
    /// Gives `add` each new row. A file that has become shorter is read anew.
    pub(super) fn catch_up(
        &mut self,
        path: &Path,
        mut add: impl FnMut(&mut T, &Value),
    ) -> io::Result<()> {
        let mut file = BufReader::new(File::open(path)?);
        if file.get_ref().metadata()?.len() < self.offset {
            *self = Self::default();
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut line = Vec::new();
        // A last line without its end is still being written.
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            if let Ok(row) = serde_json::from_slice(&line) {
                add(&mut self.digest, &row);
            }
            line.clear();
        }
        Ok(())
    }
}

/// When a row was written, if it says so.
pub(super) fn time_of(row: &Value) -> Option<Timestamp> {
    let time: jiff::Timestamp = row["timestamp"].as_str()?.parse().ok()?;
    Some(Timestamp(time.as_millisecond()))
}

/// The text of a message, which is a string or a list of parts.
pub(super) fn text_of(content: &Value) -> String {
    let texts = parts_of(content).filter_map(|part| part["text"].as_str());
    Vec::from_iter(content.as_str().into_iter().chain(texts)).join("\n")
}

/// The members of a list. Anything else has none.
pub(super) fn parts_of(content: &Value) -> impl Iterator<Item = &Value> {
    content.as_array().into_iter().flatten()
}

/// A number of tokens. Programs leave out the kinds that an answer has none of.
pub(super) fn count_of(tokens: &Value) -> u64 {
    tokens.as_u64().unwrap_or(0)
}
