//! The wall clock.

use gc_core::time::Timestamp;

/// The time now.
pub fn now() -> Timestamp {
    Timestamp(jiff::Timestamp::now().as_millisecond())
}

/// `time` in RFC 3339, in UTC.
pub fn rfc3339(time: Timestamp) -> String {
    let nearest = if time.0 < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    format!("{:.3}", jiff::Timestamp::from_millisecond(time.0).unwrap_or(nearest))
}
