//! The details that move with an export.

use alloc::{collections::BTreeSet, vec::Vec};

use super::{CityCommit, CityView, Detail, DetailChange, Detailed};
use crate::{
    base::{error::Error, time::Timestamp},
    session::store::{Guard, Key, Unreadable, Write},
    tracker::Card,
    workflow::{Phase, Schedule},
};

/// The details that make the city what it is. What a run is doing does not move with it, and
/// tallies follow from the slips.
pub fn export(view: CityView<'_>) -> Result<Vec<Detail>, Unreadable> {
    Ok(view.every_detail()?.iter().filter_map(portable).collect())
}

fn portable(detail: &Detail) -> Option<Detail> {
    match detail {
        Detail::Agent(record) => Some(record.ended().detail()),
        Detail::Meter(meter) => Some(meter.closed().detail()),
        Detail::Slip(_)
        | Detail::Outage(_)
        | Detail::Item(_)
        | Detail::Card(_)
        | Detail::Branch(_)
        | Detail::Notices(_) => Some(detail.clone()),
        // A move to another store may leave the city's directory, and its worktrees, where they are.
        Detail::Worktree(_) => Some(detail.clone()),
        // The journal and the fence stay behind, and with them whoever was running a command.
        Detail::Schedule(schedule) => {
            let mut schedule = Schedule { cursor: None, ..Schedule::clone(schedule) };
            if let Phase::Running(fence, _) = &mut schedule.phase {
                *fence = 0;
            }
            Some(schedule.detail())
        }
        Detail::Tally(_) | Detail::Overseer(_) => None,
    }
}

impl CityCommit {
    /// Adds to an import the details of each session and item that it creates, and those of the
    /// whole city that this store has none of.
    pub(super) fn import(
        &mut self,
        view: CityView<'_>,
        details: &[Detail],
        now: Timestamp,
    ) -> Result<(), Error> {
        let absent = self.sessions.guards.iter().filter_map(|guard| match guard {
            Guard::Get(key @ Key::Id(_), None) => Some(key.clone()),
            Guard::Get(..) | Guard::Scan(..) | Guard::Count(..) => None,
        });
        let absent = BTreeSet::from_iter(absent);
        let created = self.sessions.writes.iter().filter_map(|write| match write {
            Write::Put(record) => Some(record.key()).filter(|key| absent.contains(key)),
            Write::Delete(_) => None,
        });
        let (created, mut taken) = (BTreeSet::from_iter(created), BTreeSet::new());
        let (mut tallies, (_, config)) = (Self::default(), view.sessions.city_and_config()?);
        for detail in details.iter().filter_map(portable) {
            let key = detail.key();
            let is_wanted = match detail {
                Detail::Card(_) => false,
                Detail::Outage(_) | Detail::Schedule(_) | Detail::Notices(_) => {
                    view.details.detail(&key)?.is_none()
                }
                _ => created.contains(&Key::Id(key.name().into())),
            };
            if !is_wanted || !taken.insert(key.clone()) {
                continue;
            }
            if let Detail::Slip(slip) = &detail {
                for line in &slip.lines {
                    tallies.add_to_tally(
                        view,
                        config.oversight(),
                        &slip.template,
                        line.minute,
                        &line.spend,
                    )?;
                }
            }
            self.changes.push(DetailChange { before: view.details.detail(&key)?, after: detail });
        }
        self.changes.append(&mut tallies.changes);
        let cards = Vec::from_iter(details.iter().cloned().filter_map(Card::of));
        self.go_on(view, now, |board| board.import(cards))
    }
}
