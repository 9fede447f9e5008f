//! What a controller knows of the jobs that it has given to `git`. Losing that is safe.

use alloc::{boxed::Box, collections::BTreeMap};
use core::time::Duration;

use super::Pass;
use crate::{
    agent::DeadlineKind,
    base::{error::Error, names::Token, time::Timestamp},
    checkout::{Finding, Job},
    city::{CityCommit, controller::Effect},
};

/// Each lane has one job at a time, so that a long check holds up no removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Lane {
    Landing,
    Removal,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::city) struct Jobs {
    /// The job of each lane with its subject, and then how it has ended, until that is stored.
    calls: BTreeMap<Lane, (Token, Job, Option<Finding>)>,
    /// When the last job of each subject was blocked, if it was.
    blocked_at: BTreeMap<Token, Timestamp>,
}

impl Jobs {
    pub(in crate::city) fn hear(&mut self, job: &Job, finding: Finding, now: Timestamp) {
        let Some((subject, _, ended)) = self.calls.values_mut().find(|(_, own, _)| own == job)
        else {
            return;
        };
        match finding {
            Finding::Blocked(_) => self.blocked_at.insert(subject.clone(), now),
            _ => self.blocked_at.remove(subject),
        };
        *ended = Some(finding);
    }

    /// Whether a controller that is about to end should see something through first. A stop of the
    /// city does not wait for a check, and the next controller runs that again.
    pub(in crate::city) fn is_busy(&self, is_stop: bool) -> bool {
        self.calls.values().any(|(_, job, _)| !(is_stop && matches!(job, Job::Merge(_))))
    }

    pub(super) fn ended(&self, lane: Lane) -> Option<(Job, Finding)> {
        let (_, job, finding) = self.calls.get(&lane)?;
        Some((job.clone(), finding.clone()?))
    }
}

impl Pass<'_, '_> {
    /// Whether `lane` is free, and `subject` has had `gap` since it was last blocked.
    pub(super) fn is_job_due(&mut self, lane: Lane, subject: Token, gap: Duration) -> bool {
        let jobs = &self.memory.git;
        !jobs.calls.contains_key(&lane)
            && jobs.blocked_at.get(&subject).is_none_or(|at| {
                self.facts.is_lasting && self.alarm.has_passed(DeadlineKind::Git, subject, *at, gap)
            })
    }

    pub(super) fn give_job(&mut self, lane: Lane, subject: Token, job: Job) {
        self.plan.effects.push(Effect::Git(Box::new(job.clone())));
        self.memory.git.calls.insert(lane, (subject, job, None));
    }

    /// A finding is kept until a pass has nothing more to store of it. Another pass then follows at
    /// once, so a job is only ever decided from what is stored.
    pub(super) fn store_finding(&mut self, lane: Lane, commit: CityCommit) -> Result<(), Error> {
        if commit.is_empty() {
            self.memory.git.calls.remove(&lane);
            self.plan.is_unfinished = true;
        }
        self.submit(commit)
    }
}
