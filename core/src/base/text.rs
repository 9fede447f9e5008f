//! Shared text that is quick to compare. A pass spends most of its time looking names up.

use alloc::sync::Arc;
use core::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Visitor};

const HEAD_BYTES: usize = 16;

/// It compares and hashes as its `str` does. Its first bytes are kept beside the pointer, as
/// numbers, and settle most comparisons.
#[derive(Clone)]
pub(crate) struct Text {
    head: (u64, u64),
    whole: Arc<str>,
}

impl Text {
    pub(crate) fn as_str(&self) -> &str {
        &self.whole
    }

    /// Shorter first, and then as text.
    #[inline]
    pub(crate) fn cmp_by_length(&self, other: &Self) -> Ordering {
        self.whole.len().cmp(&other.whole.len()).then_with(|| self.cmp(other))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        let mut head = [0; HEAD_BYTES];
        head.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
        let head = u128::from_be_bytes(head);
        Self { head: ((head >> 64) as u64, head as u64), whole: text.into() }
    }
}

impl Ord for Text {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.head.cmp(&other.head).then_with(|| {
            let (own, others) = (self.whole.len(), other.whole.len());
            // With equal heads, a text that fits in its head is a prefix of the other.
            if own.min(others) <= HEAD_BYTES {
                own.cmp(&others)
            } else {
                self.whole.cmp(&other.whole)
            }
        })
    }
}

impl PartialOrd for Text {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp_by_length(other).is_eq()
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.whole.hash(state);
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.whole)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor)
    }
}

/// A command reads thousands of names, and going by a `String` would copy each of them twice.
struct TextVisitor;

impl Visitor<'_> for TextVisitor {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<Text, E> {
        Ok(text.into())
    }
}

#[cfg(test)]
mod tests {
    use alloc::{format, vec::Vec};

    use super::*;

    #[test]
    fn texts_compare_as_their_bytes_do() {
        let endings = ["", "\0", "\0\0", "a", "a\0", "ab", "b", "é"];
        let stems = [0, 7, 8, 14, 15, 16, 17].map(|length| "x".repeat(length));
        let texts: Vec<_> =
            stems.iter().flat_map(|stem| endings.map(|end| format!("{stem}{end}"))).collect();
        for (left, right) in texts.iter().flat_map(|left| texts.iter().map(move |it| (left, it))) {
            let (own, other) = (Text::from(left.as_str()), Text::from(right.as_str()));
            assert_eq!((own.cmp(&other), own == other), (left.cmp(right), left == right));
        }
    }
}
