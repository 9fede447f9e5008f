//! The agent controller: what the program inside one running session is doing, and what may be
//! typed into it.
//!
//! The session model knows only whether a runtime lives. This module is told a [`Look`] at the
//! program's screen and transcript, and answers with the next [`AgentRecord`] and at most one
//! [`Order`]. The record is stored before the order is given, so the next controller goes on from
//! wherever this one died.
//!
//! A look can be late or wrong. Each order that touches the terminal therefore names the
//! [`Scene`] that it is meant for, and an adapter drops it if the terminal shows anything else.

mod answer;
mod deadline;
mod look;
mod manner;
mod order;
mod record;
mod recovery;
mod step;

pub(crate) use self::{
    deadline::Alarm,
    manner::has_stages,
    step::{Duty, Grace, Leave, Memory, Situation, Step, Verdict, step},
};
pub use self::{
    deadline::{Deadline, DeadlineClock, DeadlineKind},
    look::{Decided, Look, Menu, Scene, Screen, Topic, Transcript, Trouble},
    manner::{Manner, Opening, Program, chooses_its_key, delivery},
    order::{Act, Input, Interest, Keystroke, Order, Outcome},
    record::{
        Activity, AgentRecord, Answer, Conversation, Hindrance, Message, Note, Progress, Purpose,
        Question, Stage,
    },
    recovery::{Recovery, Refusal, Reminded},
};
