//! What an item is to the workflow that it belongs to.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::names::{AgentId, Token, WorkId};

/// An item's place in a workflow.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// The item that stands for the whole workflow.
    pub root: WorkId,
    /// The ID of its step in the formula, or for the root the formula's name.
    pub name: String,
    /// Its place among the steps, each of which comes after all that it needs.
    pub position: u32,
    /// Whether the formula is of version 2, whose steps are given out and whose failures end it.
    pub is_driven: bool,
    /// What it does there.
    pub role: Role,
}

/// What an item does in a workflow.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// It stands for the workflow, which is about this item if about any.
    Root(Option<WorkId>),
    /// It is a step that an agent does once.
    Task,
    /// It is a step that passes once its children have.
    Join,
    /// It is a step that lands the branches of all that it needs.
    Land,
    /// It is a step that may take several attempts. What needs it waits for this item.
    Repeat(Repetition),
    /// It is one attempt at this step.
    Attempt(WorkId),
}

/// The attempts at one step.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repetition {
    /// How an attempt is judged.
    pub judge: Judge,
    /// How many there may be.
    pub most: u32,
    /// Those that there have been, oldest first.
    pub attempts: Vec<WorkId>,
    /// The owner of each new one.
    pub assignee: Option<Token>,
    /// Or else its route.
    pub route: Option<AgentId>,
    /// Why the check cannot be run, while it cannot.
    pub obstacle: Option<String>,
}

/// How an attempt is judged.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Judge {
    /// By the outcome that its agent reports. With `true`, the step passes even if all fail.
    Outcome(bool),
    /// By the script at this path, which gets this long.
    Script(String, Duration),
}

impl Part {
    /// Whether the item is no agent's to do.
    pub fn is_control(&self) -> bool {
        match self.role {
            Role::Root(_) => self.is_driven,
            Role::Join | Role::Land | Role::Repeat(_) => true,
            Role::Task | Role::Attempt(_) => false,
        }
    }

    /// Whether it is the root.
    pub fn is_root(&self) -> bool {
        matches!(self.role, Role::Root(_))
    }

    /// Its attempts, if it may have several.
    pub fn repetition(&self) -> Option<&Repetition> {
        if let Role::Repeat(repetition) = &self.role { Some(repetition) } else { None }
    }

    /// Whether it is the controller that must act once the item waits for nothing.
    pub(crate) fn needs_controller(&self) -> bool {
        self.role == Role::Land
            || self.repetition().is_some_and(|it| matches!(it.judge, Judge::Script(..)))
    }
}
