//! The times of a cron schedule.

use croner::{
    errors::CronError,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use gc_core::time::Timestamp;
use jiff::tz::TimeZone;

/// The zone of this name, or else this machine's.
pub(crate) fn zone(name: Option<&str>) -> Result<TimeZone, String> {
    name.map_or_else(|| Ok(TimeZone::system()), TimeZone::get).map_err(|error| error.to_string())
}

/// The first time of `schedule` after `after`, if it has one. A fixed time of day comes once on the
/// day when summer time skips or repeats it.
pub fn next_time(
    schedule: &str,
    zone_name: Option<&str>,
    after: Timestamp,
) -> Result<Option<Timestamp>, String> {
    let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed);
    let parser = parser.fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
    let cron = parser.parse(schedule).map_err(|error| error.to_string())?;
    let after = jiff::Timestamp::from_second(after.0.div_euclid(1000))
        .map_err(|error| error.to_string())?;
    match cron.find_next_occurrence(&after.to_zoned_datetime(zone(zone_name)?), false) {
        Ok(next) => Ok(Some(Timestamp(next.timestamp().as_millisecond()))),
        Err(CronError::TimeSearchLimitExceeded) => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(schedule: &str, from: &str, count: usize) -> Vec<String> {
        let first = Timestamp(from.parse::<jiff::Timestamp>().unwrap().as_millisecond());
        let next = |after: &Timestamp| next_time(schedule, Some("Europe/Berlin"), *after).unwrap();
        let times = std::iter::successors(next(&first), next).take(count);
        times.map(|it| jiff::Timestamp::from_millisecond(it.0).unwrap().to_string()).collect()
    }

    #[test]
    fn a_time_that_summer_time_skips_or_repeats_comes_once() {
        assert_eq!(
            times("30 2 * * *", "2026-03-28T12:00:00Z", 2),
            ["2026-03-29T01:00:00Z", "2026-03-30T00:30:00Z"]
        );
        assert_eq!(
            times("30 2 * * *", "2026-10-24T12:00:00Z", 2),
            ["2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"]
        );
        // A run that was late must not bring the repeated hour's time on.
        assert_eq!(times("30 2 * * *", "2026-10-25T01:10:00Z", 1), ["2026-10-26T01:30:00Z"]);
    }

    #[test]
    fn the_next_time_is_later_even_within_the_second_of_the_last() {
        assert_eq!(times("*/15 * * * *", "2026-06-01T10:15:00.400Z", 1), ["2026-06-01T10:30:00Z"]);
        assert!(times("0 0 31 2 *", "2026-06-01T10:15:00Z", 1).is_empty());
    }
}
