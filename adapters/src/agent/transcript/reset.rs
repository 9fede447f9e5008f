//! Reads the end of a usage limit from a program's words.
//!
//! Only a time of day is read. A limit that ends on another day is left to the probes.

use std::{sync::LazyLock, time::Duration};

use gc_core::time::Timestamp;
use jiff::{civil::Time, tz::TimeZone};
use regex_lite::Regex;

const WORDS: &str = r"(?i)(?:again at|resets(?: at)?|automatically at) (\d\d?)(?::(\d\d))? ?([ap])m(?: \(([\w/+-]+)\))?";
/// Programs leave the seconds out, so the limit may last until the end of the minute.
const ROUNDING: Duration = Duration::from_secs(60);
/// A time that is no longer past than this is overdue, and is not that of the next day.
const LATENESS: Duration = Duration::from_secs(60 * 60);
/// A screen does not say when it was written. A time that is further off may be one that is past.
const FURTHEST_ON_SCREEN: Duration = Duration::from_secs(6 * 60 * 60);

/// The first instant after `written_at` that `message` can mean.
pub(super) fn named_in(message: &str, written_at: Timestamp) -> Option<Timestamp> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(WORDS).ok());
    let found = PATTERN.as_ref()?.captures(message)?;
    let hour =
        found[1].parse::<i8>().ok()? % 12 + if found[3].eq_ignore_ascii_case("p") { 12 } else { 0 };
    let minute = found.get(2).map_or(Some(0), |minute| minute.as_str().parse().ok())?;
    let time = Time::new(hour, minute, 0, 0).ok()?;
    let zone =
        found.get(4).map_or(Some(TimeZone::system()), |name| TimeZone::get(name.as_str()).ok())?;

    let today = zone.to_datetime(jiff::Timestamp::from_millisecond(written_at.0).ok()?).date();
    let on = |day: jiff::civil::Date| {
        let instant = zone.to_timestamp(day.to_datetime(time)).ok()?;
        Some(Timestamp(instant.as_millisecond()).after(ROUNDING))
    };
    let mut ends =
        [today.yesterday().ok()?, today, today.tomorrow().ok()?].into_iter().filter_map(on);
    ends.find(|end| end.after(LATENESS) > written_at).filter(|end| *end > written_at)
}

/// The same, for words that a screen shows `now`.
pub(in crate::agent) fn on_screen(message: &str, now: Timestamp) -> Option<Timestamp> {
    named_in(message, now).filter(|end| end.since(now) <= FURTHEST_ON_SCREEN)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::clock::rfc3339;

    #[test]
    fn a_time_of_day_is_the_next_one_after_it_was_written() {
        let noon =
            Timestamp("2026-06-01T12:00:30Z".parse::<jiff::Timestamp>().unwrap().as_millisecond());
        let end = |words| named_in(words, noon).map(rfc3339).unwrap_or_default();
        assert_eq!(end("You've hit your limit · resets 3pm (UTC)"), "2026-06-01T15:01:00.000Z");
        assert_eq!(end("or try again at 12:00 PM (UTC)."), "2026-06-01T12:01:00.000Z");
        assert_eq!(end("Continuing automatically at 12:30am (UTC)"), "2026-06-02T00:31:00.000Z");
        assert_eq!(end("try again at Jun 5th, 2026 3:53 PM"), "");
        assert_eq!(end("resets 11:58am (UTC)"), "");
        assert_eq!(end("resets 3:75pm (UTC)"), "");
        assert_eq!(on_screen("resets 10am (UTC)", noon), None);
    }
}
