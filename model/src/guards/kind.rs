//! Sorts commits and their guards into kinds.

use std::fmt;

use gc_core::{
    bead::StopReason,
    journal::Reason,
    store::{Commit, Guard, Key, Record, Write},
};

/// Who has decided a commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    Command,
    Controller,
}

/// One kind of guard, on one kind of commit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Kind {
    /// What the commit does.
    pub commit: &'static str,
    /// What the guard is on.
    pub guard: String,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.commit, self.guard)
    }
}

impl Kind {
    pub(super) fn of(commit: &Commit, author: Author, guard: &Guard) -> Self {
        Self { commit: of_commit(commit, author), guard: of_guard(commit, guard) }
    }
}

/// A controller's commit is told by the first reason that it gives. All commands are one kind,
/// since one transaction turns whatever they read into guards.
fn of_commit(commit: &Commit, author: Author) -> &'static str {
    let is_rewrite = commit.events.iter().any(|it| matches!(it.reason, Reason::OwnerNormalized(_)));
    if author == Author::Command || is_rewrite {
        return "command, or rewrite of an owner";
    }
    let Some(event) = commit.events.first() else { return "election, or leaving home" };
    match &event.reason {
        Reason::ControllerElected => "election, or leaving home",
        Reason::Minted => "wave",
        Reason::Materialized => "materialization",
        Reason::Starting(_) | Reason::Restarting(_) => "start",
        Reason::Stopping(StopReason::Idle | StopReason::ScaleDown) => "stop of the unneeded",
        Reason::Stopped(_)
        | Reason::Exited(_)
        | Reason::Failed(_)
        | Reason::StartLost
        | Reason::Interrupted => "end of a run",
        Reason::LostTo(_) | Reason::Repaired | Reason::Drifted => "repair",
        Reason::Retired | Reason::RetentionOver => "retirement",
        Reason::RetainedDemandDropped => "drop of retained demand",
        Reason::NudgeDelivered | Reason::NudgeDeferred(_) | Reason::NudgeFailed(_) => "nudge",
        _ if matches!(commit.writes[..], [Write::Put(Record::Bead(_))]) => "other change of a bead",
        _ => "other change of a pool",
    }
}

fn of_guard(commit: &Commit, guard: &Guard) -> String {
    let family = |name: String| name.split(':').next().unwrap_or_default().to_owned();
    let (key, record) = match guard {
        Guard::Get(key, record) => (key, record),
        Guard::Scan(index, ..) | Guard::Count(index, ..) => {
            let family = family(index.to_string());
            return format!(
                "index `{}`",
                if family.ends_with("slots") { "slots" } else { &family }
            );
        }
    };
    let is_written = commit.writes.iter().any(|write| match write {
        Write::Put(record) => record.key() == *key,
        Write::Delete(deleted) => deleted == key,
    });
    match (key, record) {
        (Key::Id(_), None) => "a free ID".into(),
        (_, Some(Record::Bead(_))) if is_written => "its own bead".into(),
        (_, Some(Record::Bead(_))) => "another bead".into(),
        (_, Some(Record::Work(_))) => "record `work`".into(),
        (_, Some(Record::Mail(_))) => "record `mail`".into(),
        (_, Some(Record::Nudge(_))) => "record `nudge`".into(),
        _ => format!("record `{}`", family(key.to_string())),
    }
}
