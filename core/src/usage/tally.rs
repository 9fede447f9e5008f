//! Spending by time: in detail for reports, and in sum for budgets.

use alloc::{sync::Arc, vec::Vec};
use core::time::Duration;

use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::Spend;
use crate::{
    base::{
        names::{AgentId, BeadId, WorkId},
        time::Timestamp,
    },
    session::config::{Oversight, Period},
};

/// The first Monday of 1970, at midnight.
const FIRST_MONDAY: i64 = 4 * 24 * 60 * 60 * 1000;

impl Period {
    /// When the stretch that holds `at` began, and when it ends if it ever does.
    pub fn around(self, at: Timestamp) -> (Timestamp, Option<Timestamp>) {
        let stretch = match self {
            Self::Every(length) => {
                let millis = Timestamp(0).after(length).0.max(1);
                let began = Timestamp(at.0 - at.0.saturating_sub(FIRST_MONDAY).rem_euclid(millis));
                Some((began, began.after(length)))
            }
            Self::Month => month_around(at),
            Self::Total | Self::Item => None,
        };
        stretch.map_or((Timestamp(0), None), |(began, ends)| (began, Some(ends)))
    }
}

fn month_around(at: Timestamp) -> Option<(Timestamp, Timestamp)> {
    let day = Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(at.0).ok()?).date();
    let midnight = |day: jiff::civil::Date| {
        Some(Timestamp(Offset::UTC.to_timestamp(day.at(0, 0, 0, 0)).ok()?.as_millisecond()))
    };
    midnight(day.first_of_month()).zip(midnight(day.last_of_month().tomorrow().ok()?))
}

/// What one session spent in one hour.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Slip {
    /// The session.
    pub bead: BeadId,
    /// When the hour began.
    pub hour: Timestamp,
    /// The session's agent config.
    pub template: AgentId,
    /// One line for each minute and item.
    pub lines: Vec<Line>,
}

/// What one session spent on one item in one minute.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Line {
    /// When the minute began.
    pub minute: Timestamp,
    /// The item, if it was at work on one.
    pub item: Option<WorkId>,
    /// What it spent.
    pub spend: Spend,
}

impl Slip {
    pub(crate) fn hour_of(at: Timestamp) -> Timestamp {
        Period::Every(Duration::from_secs(60 * 60)).around(at).0
    }

    /// When the minute began whose line has what was spent `at` this time.
    pub fn minute_of(at: Timestamp) -> Timestamp {
        Period::Every(Duration::from_secs(60)).around(at).0
    }

    pub(crate) fn add(&mut self, at: Timestamp, item: Option<&WorkId>, spend: &Spend) {
        let minute = Self::minute_of(at);
        match self.lines.iter_mut().find(|it| it.minute == minute && it.item.as_ref() == item) {
            Some(line) => line.spend.add(spend),
            None => self.lines.push(Line { minute, item: item.cloned(), spend: spend.clone() }),
        }
    }
}

/// What the sessions of one agent config have spent in the latest stretch of each period. The named
/// periods are always counted, so a budget that is added in the middle of one knows all of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// The agent config.
    pub template: AgentId,
    /// Each period, when its latest stretch began, and what has been spent since.
    sums: Vec<(Period, Timestamp, Spend)>,
}

impl Tally {
    pub(crate) fn new(template: AgentId) -> Self {
        Self { template, sums: Vec::new() }
    }

    pub(crate) fn add(&mut self, at: Timestamp, spend: &Spend, oversight: &Oversight) {
        let configured = oversight.budgets.iter().map(|budget| budget.period);
        let mut periods =
            Vec::from_iter(Period::NAMED.map(|it| it.1).into_iter().chain(configured));
        periods.retain(|period| *period != Period::Item);
        periods.sort_unstable();
        periods.dedup();
        let earlier = core::mem::take(&mut self.sums);
        for period in periods {
            let (began, _) = period.around(at);
            let known = earlier.iter().find(|(own, since, _)| *own == period && *since >= began);
            let (_, since, mut sum) = known.cloned().unwrap_or((period, began, Spend::default()));
            // A charge that is read late may belong to a stretch that is over.
            if since == began {
                sum.add(spend);
            }
            self.sums.push((period, since, sum));
        }
    }

    pub(crate) fn counts(&self, period: Period) -> bool {
        self.sums.iter().any(|(own, ..)| *own == period)
    }

    /// Takes up a period that it has not counted so far, with what `slips` have of its stretch.
    pub(crate) fn begin(&mut self, period: Period, slips: &[Arc<Slip>], now: Timestamp) {
        let (began, mut sum) = (period.around(now).0, Spend::default());
        let own = slips.iter().filter(|slip| slip.template == self.template);
        let lines = own.flat_map(|slip| &slip.lines).filter(|line| line.minute >= began);
        lines.for_each(|line| sum.add(&line.spend));
        self.sums.push((period, began, sum));
    }

    /// What has been spent in the stretch of `period` that holds `now`.
    pub(crate) fn spent(&self, period: Period, now: Timestamp) -> Option<&Spend> {
        let (began, _) = period.around(now);
        let sum = self.sums.iter().find(|(own, since, _)| *own == period && *since >= began);
        sum.map(|(_, _, spend)| spend)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_those_of_the_calendar() {
        let around = |name, at: &str| {
            let at = Timestamp(at.parse::<jiff::Timestamp>().unwrap().as_millisecond());
            let (began, ends) = Period::parse(name).unwrap().around(at);
            [began.in_words(), ends.unwrap().in_words()].join(" ")
        };
        let leap_day = "2028-02-29T23:59:59Z";
        assert_eq!(around("day", leap_day), "2028-02-29T00:00:00Z 2028-03-01T00:00:00Z");
        assert_eq!(around("week", leap_day), "2028-02-28T00:00:00Z 2028-03-06T00:00:00Z");
        assert_eq!(around("month", leap_day), "2028-02-01T00:00:00Z 2028-03-01T00:00:00Z");
        assert_eq!(
            around("month", "2026-12-01T00:00:00Z"),
            "2026-12-01T00:00:00Z 2027-01-01T00:00:00Z"
        );
    }
}
