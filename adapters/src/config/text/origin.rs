//! Where each value was written.

use std::collections::BTreeMap;

use super::diagnostic::Place;

/// Where a declaration and each of its keys were written. Keys may come from different files.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) place: Place,
    pub(crate) keys: BTreeMap<&'static str, Place>,
    /// The entries of maps such as `env`, by key and name.
    pub(crate) members: BTreeMap<(&'static str, String), Place>,
    /// What added to a list after it was set.
    pub(crate) additions: Vec<(&'static str, Place)>,
}

impl Origin {
    pub(crate) fn new(place: Place) -> Self {
        Self { place, keys: BTreeMap::new(), members: BTreeMap::new(), additions: Vec::new() }
    }

    /// The place of a key, or of the declaration if it leaves the key out.
    pub(crate) fn of(&self, key: &str) -> &Place {
        self.keys.get(key).unwrap_or(&self.place)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    /// Every place that contributed to a key. There is none for a default.
    pub(crate) fn all_of(&self, key: &str) -> Vec<&Place> {
        let additions = self.additions.iter().filter(|(to, _)| *to == key);
        self.keys.get(key).into_iter().chain(additions.map(|(_, place)| place)).collect()
    }

    /// Records that the keys of `later` have replaced these.
    pub(crate) fn absorb(&mut self, later: &Self) {
        self.additions.retain(|(key, _)| !later.has(key));
        self.keys.extend(later.keys.clone());
        self.members.extend(later.members.clone());
    }
}
