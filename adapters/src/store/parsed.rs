//! Records by their stored text, so that a pass parses only what has changed since the last.

use std::{cell::RefCell, collections::HashMap};

use gc_core::store::Record;

/// Keeps nothing unless it is [enabled](Self::enable), since a command reads most records once.
#[derive(Default)]
pub(super) struct Parsed(Option<RefCell<Generations>>);

#[derive(Default)]
struct Generations {
    current: HashMap<Box<str>, Record>,
    previous: HashMap<Box<str>, Record>,
}

impl Parsed {
    pub(super) fn enable(&mut self) {
        self.0.get_or_insert_default();
    }

    /// Forgets what has not been read since the last call.
    pub(super) fn age(&mut self) {
        if let Some(Generations { current, previous }) = self.0.as_mut().map(RefCell::get_mut) {
            previous.clear();
            std::mem::swap(current, previous);
        }
    }

    pub(super) fn parse(&self, text: &str) -> serde_json::Result<Record> {
        let Some(generations) = &self.0 else { return serde_json::from_str(text) };
        let Generations { current, previous } = &mut *generations.borrow_mut();
        let (text, record) = match previous.remove_entry(text) {
            Some(known) => known,
            None => match current.get(text) {
                Some(record) => return Ok(record.clone()),
                None => (text.into(), serde_json::from_str(text)?),
            },
        };
        current.insert(text, record.clone());
        Ok(record)
    }
}
