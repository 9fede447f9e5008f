//! Times and ages, as people write and read them.

use std::time::Duration;

use gc_adapters::clock;
use gc_core::time::{Timestamp, parse_duration};
use jiff::tz::TimeZone;

/// A duration, which may also be a number of days.
pub(super) fn parse_age(text: &str) -> Result<Duration, String> {
    let days = text.strip_suffix('d').and_then(|days| parse_duration(&format!("{days}h")).ok());
    days.map_or_else(
        || parse_duration(text).map_err(|error| error.to_string()),
        |hours| Ok(hours.saturating_mul(24)),
    )
}

/// An age such as `10m`, an instant with its offset, or a local date with or without a time.
pub(super) fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    if let Ok(age) = parse_age(text) {
        let age = i64::try_from(age.as_millis()).unwrap_or(i64::MAX);
        return Ok(Timestamp(clock::now().0.saturating_sub(age)));
    }
    let local = || TimeZone::system().to_timestamp(text.parse().ok()?).ok();
    let instant = text.parse::<jiff::Timestamp>().ok().or_else(local);
    instant.map(|instant| Timestamp(instant.as_millisecond())).ok_or(
        "write an age such as 10m or 2d, or a time such as \"2026-04-01 09:30\" or 2026-04-01T07:30:00Z",
    )
}

/// `time` in this machine's zone, as `strftime` would write it.
pub(super) fn local(time: Timestamp, format: &str) -> String {
    let instant = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    instant.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

/// A time to wait for: `+2h`, `3d`, `tomorrow`, or a time as [`parse_time`] takes it. Empty is now.
pub(super) fn parse_future(text: &str) -> Result<Timestamp, &'static str> {
    let weeks = |text: &str| parse_age(&format!("{}d", text.strip_suffix('w')?)).ok();
    let wait = match text.trim_start_matches('+') {
        "" => Some(Duration::ZERO),
        "tomorrow" => parse_age("1d").ok(),
        wait => parse_age(wait).ok().or_else(|| Some(weeks(wait)?.saturating_mul(7))),
    };
    let time = wait.map_or_else(|| parse_time(text), |wait| Ok(clock::now().after(wait)));
    time.ok()
        .filter(|time| jiff::Timestamp::from_millisecond(time.0).is_ok())
        .ok_or("write a wait such as +2h, +3d or tomorrow, or a time such as \"2026-04-01 09:30\"")
}
