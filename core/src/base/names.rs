//! The identifiers of the model. Each is its own type, so that an agent config cannot stand in for
//! a session.

use alloc::{format, string::String};
use core::{cmp::Ordering, fmt};

use serde::{Deserialize, Serialize};

use super::text::Text;

/// The mail address of the operator. It is never a session.
pub const HUMAN: &str = "human";

const SERIAL_PREFIX: &str = "gc-";
/// The highest number that [`serial_of`] gives, and so the highest that a store keeps count of.
pub(crate) const LAST_COUNTED_SERIAL: u64 = 999_999_999_999_999;

macro_rules! text_type {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Text);

        impl $name {
            /// The text of this value.
            pub fn as_str(&self) -> &str {
                self.0.as_str()
            }

            /// This value as a plain token.
            pub fn token(&self) -> Token {
                Token(self.0.clone())
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                text.as_str().into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self.as_str(), f)
            }
        }
    };
}

/// Names sort as text, and can be looked up by text.
macro_rules! name_type {
    ($(#[$meta:meta])* $name:ident) => {
        text_type! {
            $(#[$meta])*
            #[derive(PartialOrd, Ord)]
            $name
        }

        impl core::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self.as_str()
            }
        }
    };
}

/// Record IDs sort shorter first, so that `gc-9` precedes `gc-10`.
macro_rules! id_type {
    ($(#[$meta:meta])* $name:ident) => {
        text_type! { $(#[$meta])* $name }

        impl $name {
            /// The ID that number `serial` of the city's sequence stands for.
            pub fn from_serial(serial: u64) -> Self {
                format!("{SERIAL_PREFIX}{serial}").into()
            }
        }

        impl From<&Token> for $name {
            fn from(token: &Token) -> Self {
                Self(token.0.clone())
            }
        }

        impl Ord for $name {
            #[inline]
            fn cmp(&self, other: &Self) -> Ordering {
                self.0.cmp_by_length(&other.0)
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }
    };
}

id_type! {
    /// The ID of a session bead.
    BeadId
}
id_type! {
    /// The ID of a work item.
    WorkId
}
id_type! {
    /// The ID of a mail message.
    MailId
}
id_type! {
    /// The ID of a queued nudge.
    NudgeId
}
name_type! {
    /// Text that has not been resolved: what a caller typed, or what a legacy record holds.
    Token
}
name_type! {
    /// The qualified identity of an agent config: `name` or `rig/name`.
    AgentId
}
name_type! {
    /// The qualified identity of a configured named session: `name` or `rig/name`.
    NamedId
}
name_type! {
    /// The name of a rig.
    RigName
}
name_type! {
    /// The qualified public handle of a session.
    Alias
}
name_type! {
    /// The name under which a runtime runs. A runtime provider refuses a second runtime under one name.
    SessionName
}
name_type! {
    /// The key of an external conversation that can be bound to a session.
    Conversation
}
name_type! {
    /// What a caller marks a request with, so that a retry of it is not taken for another.
    IdempotencyKey
}

impl NamedId {
    /// The runtime name that every start of this identity uses, in every generation.
    pub fn session_name(&self) -> SessionName {
        runtime_safe(self.as_str()).into()
    }

    /// The alias that mirrors this identity on its bead.
    pub fn alias(&self) -> Alias {
        Alias(self.0.clone())
    }
}

pub(crate) fn id_order(left: &str, right: &str) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

/// The number in an ID of the form `gc-<n>`, if it has at most 15 digits.
pub fn serial_of(id: &str) -> Option<u64> {
    let digits = id.strip_prefix(SERIAL_PREFIX)?;
    // An imported ID with a longer number must not be able to make the sequence overflow.
    let plain = digits.len() <= 15 && digits.bytes().all(|byte| byte.is_ascii_digit());
    plain.then(|| digits.parse().ok())?
}

/// The ID that comes after `id` in the city's sequence.
pub(crate) fn id_after(id: &str) -> Option<Token> {
    let serial: u64 = id.strip_prefix(SERIAL_PREFIX)?.parse().ok()?;
    Some(BeadId::from_serial(serial.checked_add(1)?).token())
}

/// What stands before the last `-` of a word that is shaped like one of Gas City's IDs, such as
/// `web-a1b2c` or `web-a1b2c.1`.
pub(crate) fn id_prefix(word: &str) -> Option<&str> {
    const LONGEST_SUFFIX: usize = 12;
    let (prefix, suffix) = word.rsplit_once('-')?;
    let is_id = (1..=LONGEST_SUFFIX).contains(&suffix.len())
        && suffix.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '.')
        && name_fault(prefix).is_none();
    is_id.then_some(prefix)
}

/// Whether `word` is one of our own IDs with a slip in it, such as `GC-12`, `gc-12,` or `gc12`.
pub(crate) fn resembles_an_id(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    let number = lower.trim_start_matches('#').strip_prefix("gc");
    number.map(|rest| rest.trim_start_matches(['-', '_'])).is_some_and(|rest| {
        rest.starts_with(|letter: char| letter.is_ascii_digit())
            && rest.chars().filter(|letter| !letter.is_ascii_digit()).count() <= 1
    })
}

/// Whether `name` ends as generated names do. No chosen name may, so the two never collide.
pub(crate) fn ends_like_an_id(name: &str) -> bool {
    let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
    let before = name.as_bytes()[..name.len() - digits].strip_suffix(SERIAL_PREFIX.as_bytes());
    digits > 0 && matches!(before, Some([] | [.., b'-']))
}

/// What precedes the last `/` of a qualified name.
pub fn qualifier(name: &str) -> Option<&str> {
    name.rsplit_once('/').map(|(qualifier, _)| qualifier)
}

/// What follows the last `/` of a qualified name.
pub fn base_name(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, base)| base)
}

/// `name` with `qualifier` in front, if there is one.
pub fn qualify(qualifier: Option<&str>, name: &str) -> String {
    qualifier.map_or_else(|| name.into(), |qualifier| format!("{qualifier}/{name}"))
}

/// `name` in the letters, digits, `_` and `-` that runtimes accept.
pub(crate) fn runtime_safe(name: &str) -> String {
    let mut safe = String::with_capacity(name.len());
    for letter in name.chars() {
        match letter {
            '/' => safe.push_str("--"),
            '.' => safe.push_str("__"),
            _ if is_name_letter(letter) => safe.push(letter),
            _ => safe.push_str(&format!("_{:x}", u32::from(letter))),
        }
    }
    safe
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

/// Why `name` cannot be the last part of an identity or alias, if it cannot.
pub(crate) fn name_fault(name: &str) -> Option<&'static str> {
    let well_formed = name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.chars().all(|letter| is_name_letter(letter) || letter == '.');
    if !well_formed {
        Some("a name is an ASCII letter or digit, then letters, digits, `_`, `-` or `.`")
    } else if name.len() > crate::base::limits::MAX_NAME_LENGTH {
        Some("a name has at most 64 characters")
    } else if ends_like_an_id(name) {
        Some("names that end in `gc-<number>` are kept for bead IDs")
    } else {
        None
    }
}

/// The same, for a name that mail can be sent to.
pub(crate) fn session_name_fault(name: &str) -> Option<&'static str> {
    name_fault(name).or((name == HUMAN).then_some("it is the operator's mail address"))
}
