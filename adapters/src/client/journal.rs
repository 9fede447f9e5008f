//! Follows a store's journal. When to look again is up to the caller.

use gc_core::{
    error::{Code, Error},
    store::Unreadable,
};

use crate::store::{CityStore, Entry, Line};

/// The most events that are read at once, so that a reader far behind holds little.
const BATCH: u32 = 256;

/// A place in the journal. It yields each later event once, in order.
#[derive(Clone, Copy, Debug)]
pub struct Follower {
    position: i64,
}

impl Follower {
    /// A follower of what happens from now on.
    pub fn from_now(store: &CityStore) -> Result<Self, Unreadable> {
        Ok(Self { position: store.journal_end()? })
    }

    /// A follower of the events after number `sequence`. 0 is the oldest that is kept.
    pub fn after(store: &CityStore, sequence: u64) -> Result<Self, Error> {
        let end = store.journal_end()?;
        let oldest = store.lines_after(0, 1)?.first().map_or(1, |entry| entry.sequence);
        if sequence != 0 && sequence.saturating_add(1) < oldest.unsigned_abs() {
            let message = format!("the events before {oldest} are no longer kept");
            return Err(Error::new(Code::InvalidInput, message, "begin again from 0, or from now"));
        }
        let position = i64::try_from(sequence).ok().filter(|position| *position <= end);
        position.map(|position| Self { position }).ok_or_else(|| {
            let message = format!("there is no event {sequence}; the journal ends at {end}");
            let hint = "that number is another store's; begin again from 0, or from now";
            Error::new(Code::InvalidInput, message, hint)
        })
    }

    /// A follower that begins with the last `count` events that are `wanted`.
    pub fn from_last(
        store: &CityStore,
        count: usize,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Self, Unreadable> {
        Self::from_last_lines(store, count, |line| {
            line.clone().into_entry().is_some_and(|it| wanted(&it))
        })
    }

    /// The same, among the events of all controllers.
    pub fn from_last_lines(
        store: &CityStore,
        count: usize,
        wanted: impl Fn(&Line) -> bool,
    ) -> Result<Self, Unreadable> {
        let (mut position, mut missing) = (store.journal_end()?, count);
        while missing > 0 && position > 0 {
            let begin = (position - i64::from(BATCH)).max(0);
            let mut entries = store.lines_after(begin, BATCH)?;
            let has_earlier = entries.first().is_some_and(|first| first.sequence == begin + 1);
            entries.retain(|entry| entry.sequence <= position && wanted(entry));
            position = match entries.iter().nth_back(missing - 1) {
                Some(first) => first.sequence - 1,
                None if has_earlier => begin,
                None => 0,
            };
            missing = missing.saturating_sub(entries.len());
        }
        Ok(Self { position })
    }

    /// The next events of the session model. Otherwise it is as [`read_lines`](Self::read_lines).
    pub fn read(&mut self, store: &CityStore) -> Result<Vec<Entry>, Unreadable> {
        loop {
            let lines = self.read_lines(store)?;
            let has_caught_up = lines.is_empty();
            let entries = Vec::from_iter(lines.into_iter().filter_map(Line::into_entry));
            if has_caught_up || !entries.is_empty() {
                return Ok(entries);
            }
        }
    }

    /// The next events. There are none only when it has caught up. If the journal has dropped some
    /// that it had yet to yield, it says so once, and goes on from the oldest that is kept.
    pub fn read_lines(&mut self, store: &CityStore) -> Result<Vec<Line>, Unreadable> {
        let entries = store.lines_after(self.position, BATCH)?;
        let skipped = entries.first().map_or(self.position, |first| first.sequence - 1);
        if self.position != 0 && skipped > self.position {
            let first = std::mem::replace(&mut self.position, skipped) + 1;
            return Err(Unreadable(format!(
                "events {first} to {skipped} are no longer kept; begin again from 0, or from now"
            )));
        }
        self.position = entries.last().map_or(self.position, |entry| entry.sequence);
        Ok(entries)
    }
}
