//! Time as named timers. A decision arms a timer, and later only asks whether it is due, so a
//! model checker can replace the clock by "this timer fires".

use alloc::string::{String, ToString};
use core::time::Duration;

use serde::{Deserialize, Serialize};

use super::{limits::CLOCK_JUMP, names::Token};

/// Milliseconds since the Unix epoch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The instant `period` later.
    #[must_use]
    pub fn after(self, period: Duration) -> Self {
        Self(self.0.saturating_add(i64::try_from(period.as_millis()).unwrap_or(i64::MAX)))
    }

    /// The time since `earlier`, or zero if that is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    /// This instant in UTC, to the second, as RFC 3339 has it.
    pub(crate) fn in_words(self) -> String {
        jiff::Timestamp::from_second(self.0 / 1000).unwrap_or(jiff::Timestamp::MAX).to_string()
    }

    /// Whether the clock must have gone back since this was set, at most `period` ahead.
    pub(crate) fn is_beyond(self, period: Duration, now: Self) -> bool {
        self > now.after(period).after(CLOCK_JUMP)
    }

    /// The end of a wait of at most `longest`. One that the clock has drawn out ends now.
    pub(crate) fn within(self, longest: Duration, now: Self) -> Self {
        if self.is_beyond(longest, now) { now } else { self }
    }
}

spelled_enum! {
    /// What a timer measures.
    pub enum TimerKind {
        /// A start has had its time.
        Lease = "lease",
        /// A runtime has lived long enough to count as a successful start.
        Probation = "probation",
        /// Earlier failures are too old to count.
        FailureWindow = "failure-window",
        /// A backoff, rest or quarantine is over.
        Pause = "pause",
        /// A session has been idle for its idle period.
        Idle = "idle",
        /// A session that should be running has shown no activity for its `idle_timeout`.
        Stall = "stall",
        /// An ephemeral has been surplus for its `drain_timeout`.
        Drain = "drain",
        /// An on-demand named session has slept long enough to be drained.
        Dormancy = "dormancy",
        /// A retired bead has been kept long enough.
        Retention = "retention",
        /// A `scale_check` answer is old.
        Check = "check",
        /// A failed stop or observation may be tried again.
        Retry = "retry",
        /// A failed nudge may be tried again.
        NudgeRetry = "nudge-retry",
        /// A session may be reminded of waiting work again.
        Reminder = "reminder",
        /// A woken runtime has lasted long enough to report success.
        Confirmation = "confirmation",
        /// A command has waited long enough for its outcome.
        Patience = "patience",
    }
}

/// A deadline with a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timer {
    /// What it measures.
    pub kind: TimerKind,
    /// The bead or agent config that it belongs to.
    pub subject: Token,
    /// When it is due.
    pub at: Timestamp,
}

/// The time, as decisions see it.
pub trait Clock {
    /// The instant from which timers are armed.
    fn now(&self) -> Timestamp;
    /// Whether `timer` has fired.
    fn is_due(&self, timer: &Timer) -> bool;
}

/// An instant is the real clock: a timer is due once its time has come.
impl Clock for Timestamp {
    fn now(&self) -> Timestamp {
        *self
    }

    fn is_due(&self, timer: &Timer) -> bool {
        timer.at <= *self
    }
}

/// Text that is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a duration; write numbers with units (ms, s, m, h), such as \"90s\" or \"1h30m\""
)]
pub struct BadDuration(String);

/// Parses a duration in Go's syntax, such as `1h30m` or `1.5s`. A negative one is refused.
pub fn parse_duration(text: &str) -> Result<Duration, BadDuration> {
    nanoseconds(text).map(Duration::from_nanos).ok_or_else(|| BadDuration(text.into()))
}

fn nanoseconds(text: &str) -> Option<u64> {
    let in_number = |letter: char| letter.is_ascii_digit() || letter == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0u64;
    loop {
        let (number, tail) = rest.split_at(rest.find(|letter| !in_number(letter))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        total = total.checked_add(scaled(number, unit_nanoseconds(unit)?)?)?;
        if tail.is_empty() {
            return Some(total);
        }
        rest = tail;
    }
}

fn unit_nanoseconds(unit: &str) -> Option<u64> {
    Some(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    })
}

fn scaled(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let whole: u64 =
        if whole.is_empty() && !fraction.is_empty() { 0 } else { whole.parse().ok()? };
    let mut total = whole.checked_mul(unit)?;
    let mut place = unit;
    for digit in fraction.chars() {
        place /= 10;
        total = total.checked_add(u64::from(digit.to_digit(10)?) * place)?;
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_durations_parse() {
        let millis = |text| parse_duration(text).map(|period| period.as_millis());
        assert_eq!(millis("0"), Ok(0));
        assert_eq!(millis("1h30m"), Ok(5_400_000));
        assert_eq!(millis("1.5h"), Ok(5_400_000));
        assert_eq!(millis(".25s"), Ok(250));
        assert_eq!(millis("+2000µs"), Ok(2));
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "5", "s", ".s", "1d", "-1s", "1.2.3s", "1 s", "9999999999h", "1s2"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
