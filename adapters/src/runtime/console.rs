//! What the agent controller needs of a runtime besides starting and stopping: eyes and hands.

use std::path::PathBuf;

use gc_core::{
    agent::{Input, Opening},
    runtime::Launch,
    time::Timestamp,
};

use super::{Runtime, RuntimeError};
use crate::screen::Picture;

/// What one run shows at one instant. What could not be found out is left at its default.
#[derive(Clone, Debug, Default)]
pub(crate) struct Glance {
    pub(crate) has_terminal: bool,
    /// Its screen, if that could be read.
    pub(crate) picture: Option<Picture>,
    /// Whether that lacks the line that is being written, and so can show a menu but no prompt.
    pub(crate) is_partial: bool,
    /// The title that its program has given its terminal.
    pub(crate) title: String,
    /// When it last showed output.
    pub(crate) output_at: Option<Timestamp>,
    /// When a person last pressed a key, if one is attached.
    pub(crate) touched_at: Option<Timestamp>,
    pub(crate) is_scrolled: bool,
    pub(crate) has_unread_input: bool,
    /// The processes that have one of its `process_names`, oldest first.
    pub(crate) pids: Vec<i32>,
    pub(crate) is_missing: bool,
    pub(crate) is_frozen: bool,
    /// Why its terminal cannot be reached.
    pub(crate) out_of_reach: Option<String>,
}

/// A runtime whose sessions can be looked at and typed into.
pub(crate) trait Console: Runtime {
    /// A glance at each of these runs, or `None` for one that is not this runtime's.
    fn glance(&self, openings: &[&Opening]) -> Vec<Option<Glance>>;

    /// Gives a run this input, whatever it shows.
    fn give(&self, launch: &Launch, input: &Input) -> Result<(), RuntimeError>;

    /// The file of a run's terminal, if it has one on this machine.
    fn terminal_of(&self, _: &Launch) -> Option<PathBuf> {
        None
    }

    /// From now on, counts a run as ended once the process of its agent has gone.
    fn follow_agent(&self, _: &Launch) -> Result<(), RuntimeError> {
        Ok(())
    }
}
