//! An outage belongs to an account, and not to any of its sessions.
//!
//! All of them wait. Then one gets a ticket, with which it may start or be told to go on. If that
//! one is served, more tickets follow, stage by stage. A refusal at any stage begins a longer wait.

use alloc::{format, string::String};
use core::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    agent::{Alarm, DeadlineKind, Refusal, Verdict},
    base::{
        limits::{LONGEST_PROBE_GAP, PROBE_LIMIT, STAGE_GAP, STAGE_SIZES},
        names::Token,
        time::Timestamp,
    },
    session::{config::Oversight, records::embargo::Embargo},
};

/// No provider's limit lasts longer. A later end comes from a wrong clock.
const LONGEST_LIMIT: Duration = Duration::from_secs(32 * 24 * 60 * 60);
/// More doublings than these would not lengthen the wait.
const MOST_DOUBLINGS: u8 = 6;
/// A probe gets no longer than this many times `probe_gap`.
const GAPS_OF_A_PROBE: u32 = 4;

/// The latest outage of one [account](crate::config::Process::account).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outage {
    /// The account.
    pub account: Token,
    /// The kind of its latest refusal.
    pub refusal: Refusal,
    /// The words of that.
    pub cause: String,
    /// When it began.
    pub since: Timestamp,
    /// How far it has come.
    pub stage: OutageStage,
    /// When that stage began.
    pub stage_began: Timestamp,
    /// Whether a session has been served since that refusal.
    pub has_served: bool,
    /// How often its wait has been doubled.
    doublings: u8,
}

/// How far an outage has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OutageStage {
    /// Everyone waits for this long.
    Waiting(Duration),
    /// One session may try.
    Probing,
    /// That one was not refused, and this many stages of others have been let go before the present one.
    Resuming(usize),
    /// All may go on.
    Over,
}

impl Outage {
    /// Whether it is not over.
    pub fn is_open(&self) -> bool {
        self.stage != OutageStage::Over
    }

    /// When its wait ends, if it is waiting.
    pub fn probed_at(&self) -> Option<Timestamp> {
        match self.stage {
            OutageStage::Waiting(wait) => Some(self.stage_began.after(wait)),
            OutageStage::Probing | OutageStage::Resuming(_) | OutageStage::Over => None,
        }
    }

    /// What is the matter, without the provider's words.
    pub fn in_words(&self) -> String {
        match self.refusal {
            Refusal::Down => format!("{} is down", self.account),
            Refusal::Limit => format!("{} is at its limit", self.account),
            Refusal::Credentials => format!("{} refuses its credentials", self.account),
        }
    }

    /// The embargo with which its present stage begins.
    pub(crate) fn embargo(&self) -> Option<Embargo> {
        let tickets = match self.stage {
            OutageStage::Waiting(_) => 0,
            OutageStage::Probing => 1,
            OutageStage::Resuming(stage) => *STAGE_SIZES.get(stage)?,
            OutageStage::Over => return None,
        };
        let key = Embargo::key_of_account(&self.account);
        Some(Embargo { key, tickets, why: self.in_words(), until: self.probed_at() })
    }

    /// What follows from an agent's verdict for the `open` outage of its account, if anything.
    pub(crate) fn after(
        open: Option<&Self>,
        account: &Token,
        verdict: &Verdict,
        oversight: &Oversight,
        now: Timestamp,
    ) -> Option<Self> {
        let Verdict::Refused(refusal, cause, resets_at) = verdict else {
            let open = open.filter(|open| !open.has_served)?;
            return Some(Self { has_served: true, ..open.entering(OutageStage::Resuming(0), now) });
        };
        let resets_at = resets_at.filter(|at| *at > now && *at < now.after(LONGEST_LIMIT));
        // The other sessions meet the same refusal, and add nothing unless they know its end.
        if let Some(probed_at) = open.and_then(Self::probed_at)
            && resets_at.is_none_or(|at| at <= probed_at)
        {
            return None;
        }
        let doublings = open.map_or(0, |open| MOST_DOUBLINGS.min(open.doublings + 1));
        let longest = LONGEST_PROBE_GAP.max(oversight.probe_gap);
        let backoff = oversight.probe_gap.saturating_mul(1 << doublings).min(longest);
        Some(Self {
            account: account.clone(),
            refusal: *refusal,
            cause: cause.clone(),
            since: open.map_or(now, |open| open.since),
            stage: OutageStage::Waiting(resets_at.map_or(backoff, |at| at.since(now))),
            stage_began: now,
            has_served: false,
            doublings,
        })
    }

    /// Its next stage, once the present one has had its time. `tickets` of this one are left.
    pub(crate) fn advanced(
        &self,
        tickets: u32,
        oversight: &Oversight,
        alarm: &mut Alarm<'_>,
    ) -> Option<Self> {
        let is_wanted = tickets == 0;
        let probe_limit = PROBE_LIMIT.min(oversight.probe_gap.saturating_mul(GAPS_OF_A_PROBE));
        let (length, next) = match self.stage {
            OutageStage::Waiting(wait) => (wait, OutageStage::Probing),
            // The probe has died or hangs, which may be the fault of its item. It would be the
            // next probe too, so others must get to try beside it.
            OutageStage::Probing if is_wanted => (probe_limit, OutageStage::Resuming(0)),
            // Credentials do not mend themselves, so a person is still needed.
            OutageStage::Probing if self.refusal == Refusal::Credentials => return None,
            OutageStage::Probing => (probe_limit, OutageStage::Over),
            OutageStage::Resuming(stage) => {
                let has_next = is_wanted && stage + 1 < STAGE_SIZES.len();
                let next =
                    if has_next { OutageStage::Resuming(stage + 1) } else { OutageStage::Over };
                (STAGE_GAP.min(oversight.probe_gap), next)
            }
            OutageStage::Over => return None,
        };
        let has_passed = length.is_zero()
            || alarm.has_passed(
                DeadlineKind::Outage,
                self.account.clone(),
                self.stage_began,
                length,
            );
        has_passed.then(|| self.entering(next, alarm.now()))
    }

    pub(crate) fn entering(&self, stage: OutageStage, now: Timestamp) -> Self {
        Self { stage, stage_began: now, ..self.clone() }
    }
}
