//! What a store holds: records under keys.

use alloc::sync::Arc;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    base::names::{AgentId, Conversation, IdempotencyKey, NamedId, Token, serial_of},
    session::{
        config::Config,
        records::{
            bead::Bead,
            city::{City, Identity, Pool},
            delivery::{Binding, Mail, Nudge},
            idempotency::Fulfilled,
            work::Work,
        },
    },
};

/// Where a record is stored. Its `Display` is unique to it, and stable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    /// The [`City`].
    City,
    /// The [`Config`] in force.
    Config,
    /// A bead, work item, mail or nudge. They share one space of IDs.
    Id(Token),
    /// An [`Identity`].
    Identity(NamedId),
    /// A [`Pool`].
    Pool(AgentId),
    /// A [`Binding`].
    Binding(Conversation),
    /// A [`Fulfilled`] request.
    Fulfilled(IdempotencyKey),
}

impl Key {
    /// The number that this key takes from the city's sequence.
    pub fn serial(&self) -> Option<u64> {
        matches!(self, Self::Id(_)).then(|| serial_of(self.name()))?
    }

    /// What tells this key from others of its kind.
    pub fn name(&self) -> &str {
        match self {
            Self::City | Self::Config => "",
            Self::Id(id) => id.as_str(),
            Self::Identity(identity) => identity.as_str(),
            Self::Pool(template) => template.as_str(),
            Self::Binding(conversation) => conversation.as_str(),
            Self::Fulfilled(key) => key.as_str(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::City => "city",
            Self::Config => "config",
            Self::Id(_) => "id",
            Self::Identity(_) => "identity",
            Self::Pool(_) => "pool",
            Self::Binding(_) => "binding",
            Self::Fulfilled(_) => "fulfilled",
        };
        write!(f, "{kind}:{}", self.name())
    }
}

/// A type that a [`Record`] can hold.
pub trait Stored: Sized + Clone + PartialEq {
    /// The value in `record`, if it is of this type.
    fn of(record: Record) -> Option<Arc<Self>>;
    /// `value` as a record.
    fn record(value: Arc<Self>) -> Record;
}

macro_rules! records {
    ($($kind:ident $value:pat => $key:expr,)+) => {
        /// One stored value.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Record {
            $(#[doc = concat!("A [`", stringify!($kind), "`].")] $kind(Arc<$kind>),)+
        }

        impl Record {
            /// Where it is stored.
            pub fn key(&self) -> Key {
                match self {
                    $(Self::$kind($value) => $key,)+
                }
            }
        }

        $(
            impl Stored for $kind {
                fn of(record: Record) -> Option<Arc<Self>> {
                    if let Record::$kind(value) = record { Some(value) } else { None }
                }

                fn record(value: Arc<Self>) -> Record {
                    Record::$kind(value)
                }
            }

            impl From<$kind> for Record {
                fn from(value: $kind) -> Self {
                    Self::$kind(Arc::new(value))
                }
            }
        )+
    };
}

records! {
    City _ => Key::City,
    Config _ => Key::Config,
    Bead bead => Key::Id(bead.id.token()),
    Work work => Key::Id(work.id.token()),
    Mail mail => Key::Id(mail.id.token()),
    Nudge nudge => Key::Id(nudge.id.token()),
    Identity identity => Key::Identity(identity.id.clone()),
    Pool pool => Key::Pool(pool.template.clone()),
    Binding binding => Key::Binding(binding.conversation.clone()),
    Fulfilled request => Key::Fulfilled(request.idempotency.key.clone()),
}
