//! The wall clock.

use std::time::Instant;

use gc_core::{limits::CLOCK_JUMP, time::Timestamp};

/// The time now.
pub fn now() -> Timestamp {
    Timestamp(jiff::Timestamp::now().as_millisecond())
}

/// `time` in RFC 3339, in UTC.
pub fn rfc3339(time: Timestamp) -> String {
    let nearest = if time.0 < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    format!("{:.3}", jiff::Timestamp::from_millisecond(time.0).unwrap_or(nearest))
}

/// The wall clock beside the monotonic one, which nobody sets and which stands still while the
/// machine sleeps.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) time: Timestamp,
    taken: Instant,
}

impl Reading {
    pub(crate) fn take() -> Self {
        Self { time: now(), taken: Instant::now() }
    }

    /// What the wall clock says now, unless it has jumped since.
    pub(crate) fn carried_forward(self) -> Timestamp {
        self.time.after(self.taken.elapsed())
    }

    /// Reads the clocks again, and says whether there was a jump in between.
    pub(crate) fn renew(&mut self) -> bool {
        let earlier = std::mem::replace(self, Self::take());
        let expected = earlier.time.after(self.taken - earlier.taken);
        self.time.since(expected).max(expected.since(self.time)) > CLOCK_JUMP
    }
}
