//! Time stands still, and any timer that a decision asks about may have fired.

use std::{cell::RefCell, collections::BTreeSet};

use gc_core::{
    names::Token,
    time::{Clock, Timer, TimerKind, Timestamp},
};

/// The only instant there is.
pub const NOW: Timestamp = Timestamp(0);

/// The timers that are due during one decision.
pub type Due = BTreeSet<(TimerKind, Token)>;

struct Recording<'a> {
    due: &'a Due,
    asked: RefCell<Due>,
}

impl Clock for Recording<'_> {
    fn now(&self) -> Timestamp {
        NOW
    }

    fn is_due(&self, timer: &Timer) -> bool {
        let name = (timer.kind, timer.subject.clone());
        let due = self.due.contains(&name);
        self.asked.borrow_mut().insert(name);
        due
    }
}

/// The result of `decide` under every set of timers that it asks about and that `may_fire`, the
/// empty set first. One timer's firing can make it ask about another.
pub(crate) fn under_every_clock<T>(
    may_fire: impl Fn(TimerKind) -> bool,
    decide: impl Fn(&dyn Clock) -> T,
) -> Vec<(Due, T)> {
    let (mut sets, mut results) = (vec![Due::new()], Vec::new());
    while let Some(due) = sets.get(results.len()).cloned() {
        let clock = Recording { due: &due, asked: RefCell::default() };
        let result = decide(&clock);
        for timer in clock.asked.into_inner().into_iter().filter(|(kind, _)| may_fire(*kind)) {
            let mut more = due.clone();
            more.insert(timer);
            if !sets.contains(&more) {
                sets.push(more);
            }
        }
        results.push((due, result));
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timer_behind_another_is_found() {
        let is_due = |clock: &dyn Clock, kind| {
            clock.is_due(&Timer { kind, subject: "gc-1".into(), at: NOW })
        };
        let results = under_every_clock(
            |kind| kind != TimerKind::Retention,
            |clock| {
                [TimerKind::Idle, TimerKind::Drain, TimerKind::Retention]
                    .into_iter()
                    .take_while(|kind| is_due(clock, *kind))
                    .count()
            },
        );
        assert_eq!(results.iter().map(|(_, fired)| *fired).collect::<Vec<_>>(), [0, 1, 2]);
    }
}
