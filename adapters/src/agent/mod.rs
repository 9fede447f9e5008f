//! Performs what the agent controller orders: looks at agents, reads their transcripts, and uses
//! their terminals.

mod gaze;
mod output;
mod transcript;
mod watcher;

pub use self::transcript::{Deed, Ledger, Logbook, Step, written_since};
pub(crate) use self::watcher::Watcher;
