//! Many states share each store and each controller. Storing every distinct value once makes a
//! state a few words, and lets a call into `gc-core`, which is pure, be made once per input.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

use ahash::AHashMap;
use parking_lot::Mutex;

/// A value with a number that, within its table, exactly the equal values share.
pub struct Interned<T> {
    number: usize,
    value: Arc<T>,
}

impl<T> Clone for Interned<T> {
    fn clone(&self) -> Self {
        Self { number: self.number, value: self.value.clone() }
    }
}

impl<T> Deref for Interned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> PartialEq for Interned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl<T> Eq for Interned<T> {}

impl<T> Ord for Interned<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.number.cmp(&other.number)
    }
}

impl<T> PartialOrd for Interned<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Hash for Interned<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.number.hash(hasher);
    }
}

impl<T: fmt::Debug> fmt::Debug for Interned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Numbers values by their derived equality.
pub(crate) struct Table<T>(Mutex<AHashMap<Arc<T>, usize>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Eq + Hash> Table<T> {
    pub(crate) fn intern(&self, value: T) -> Interned<T> {
        let mut numbers = self.0.lock();
        let next = numbers.len();
        let entry = numbers.entry(Arc::new(value));
        Interned { value: entry.key().clone(), number: *entry.or_insert(next) }
    }
}

/// The results of a pure function.
pub(crate) struct Memo<K, V>(Mutex<AHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// `compute` is given nothing but the key, which must therefore hold its whole input.
    pub(crate) fn get(&self, key: K, compute: impl FnOnce(&K) -> V) -> V {
        self.0.lock().entry(key).or_insert_with_key(compute).clone()
    }
}
