//! Tells the operator of each new entry on the attention list.
//!
//! That an entry is known, and what is to be told of it, is stored before anything is told. So no
//! controller tells it anew. Only one that dies between a notice and the record of that leaves the
//! notice to be repeated.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
};
use core::time::Duration;

use super::Pass;
use crate::{
    agent::DeadlineKind,
    attention::{Channel, Notice, Notices, Search},
    base::{
        error::Error,
        limits::{LONGEST_NOTIFY_GAP, RETRY, SURVEY_GAP},
        time::Timestamp,
    },
    city::{DetailKey, News, attention, controller::Effect},
    session::runtime::Observation,
};

/// More doublings than these would not lengthen the wait.
const MOST_DOUBLINGS: u8 = 9;

/// What a controller knows of its own telling.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::city) struct Telling {
    /// When it last searched the list, or else made its first pass.
    surveyed_at: Option<Timestamp>,
    /// Whether the store had notices to give when it was last read.
    has_pending: bool,
    /// The one notice that is under way, and then how it ended, until that is stored.
    call: Option<(Notice, Option<Result<(), String>>)>,
    /// When each notice that has failed last did, and how often its wait has been doubled.
    failures: BTreeMap<(String, Channel), (Timestamp, u8)>,
}

impl Telling {
    pub(in crate::city) fn hear(&mut self, result: Result<(), String>, now: Timestamp) {
        let Some((notice, outcome)) = &mut self.call else { return };
        if result.is_err() {
            let earlier = self.failures.get(&key_of(notice));
            let doublings = earlier.map_or(0, |(_, doublings)| MOST_DOUBLINGS.min(doublings + 1));
            self.failures.insert(key_of(notice), (now, doublings));
        }
        *outcome = Some(result);
    }

    pub(in crate::city) fn is_busy(&self) -> bool {
        self.call.is_some()
    }
}

fn key_of(notice: &Notice) -> (String, Channel) {
    (notice.entry.id(), notice.channel)
}

impl Pass<'_, '_> {
    pub(super) fn tell_the_operator(&mut self) -> Result<(), Error> {
        let is_survey = !self.facts.city.stopped && self.is_survey_due();
        let telling = &self.memory.telling;
        if !is_survey && !telling.has_pending && telling.call.is_none() {
            return Ok(());
        }
        let stored = self.facts.view.get::<Notices>(&DetailKey::Notices)?;
        let before = stored.clone().unwrap_or_default();
        let (mut after, mut commit) = (Notices::clone(&before), self.begin());
        if let Some((notice, Some(result))) = &telling.call {
            if before.pending.contains(notice) {
                after.note(notice, result);
            }
            // A failure need not be stored, since the notice is given again in any case.
            if after == *before || result.is_err() {
                self.memory.telling.call = None;
            }
        }
        if is_survey {
            self.memory.telling.surveyed_at = Some(self.now());
            let list = attention(self.facts.view, Search::Quick, self.now())?;
            for entry in after.survey(list, self.facts.config.oversight(), &mut self.alarm) {
                commit.tell(entry.subject.clone(), News::Attention(entry));
            }
        }
        self.memory.telling.has_pending = !before.pending.is_empty() || !after.pending.is_empty();
        if after == *before {
            self.give_next_notice(&before);
            return Ok(());
        }
        commit.replace(stored.as_ref(), after);
        self.submit(commit)
    }

    /// A search costs as much as a pass, so a busy controller does not make one in each.
    fn is_survey_due(&mut self) -> bool {
        let runs = match self.facts.observation {
            Observation::Listed(sightings) => sightings.len(),
            Observation::Unknown(_) => 0,
        };
        let gap = SURVEY_GAP + Duration::from_millis(runs as u64);
        let last = *self.memory.telling.surveyed_at.get_or_insert(self.facts.clock.now());
        !self.facts.is_lasting
            || self.alarm.has_passed(DeadlineKind::Survey, "city".into(), last, gap)
    }

    /// A notice that fails waits, and keeps no other waiting.
    fn give_next_notice(&mut self, notices: &Notices) {
        let telling = &mut self.memory.telling;
        if telling.call.is_some() || self.facts.city.stopped {
            return;
        }
        let pending = BTreeSet::from_iter(notices.pending.iter().map(key_of));
        telling.failures.retain(|key, _| pending.contains(key));
        let failure = |notice: &Notice| telling.failures.get(&key_of(notice)).copied();
        let fresh = notices.pending.iter().find(|notice| failure(notice).is_none());
        let is_due = |notice: &&Notice| {
            failure(notice).is_some_and(|(at, doublings)| {
                let wait = RETRY.saturating_mul(1 << doublings).min(LONGEST_NOTIFY_GAP);
                self.facts.is_lasting
                    && self.alarm.has_passed(
                        DeadlineKind::Notice,
                        notice.entry.subject.clone(),
                        at,
                        wait,
                    )
            })
        };
        if let Some(notice) = fresh.or_else(|| notices.pending.iter().find(is_due)) {
            let command = self.facts.config.oversight().notify_command.clone();
            self.plan.effects.push(Effect::Notify(notice.clone().into(), command));
            telling.call = Some((notice.clone(), None));
        }
    }
}
