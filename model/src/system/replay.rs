//! Plays back what a real controller was told, and holds what it did to the safety properties.
//!
//! Commands show on a tape only by what they left in the store, so it is the controller's own steps
//! that are judged.

use std::{cell::RefCell, collections::BTreeSet};

use gc_core::{
    bead,
    config::Process,
    controller::{Controller, Reply, Request},
    runtime::{Condition, Observation, Tag},
    store::{Commit, MemoryStore, Snapshot, Unreadable, Verdict, Write},
    tape::Frame,
    time::{Clock, Timer, TimerKind, Timestamp},
};

use super::System;
use crate::{
    clock::Due,
    history::{History, Wake},
    ledger::Ledger,
    runtimes::{Runtime, Runtimes},
    safety,
    state::{Call, Seat, State},
    step::{Action, Turn},
    story,
    world::World,
};

/// Checks that `gc-core`, told the same, decides what `tape` says that it did; that the store gave
/// each commit the reference store's verdict; and that no step breaks a safety property. Returns
/// the number of steps judged.
pub fn replay(tape: &[Frame]) -> Result<usize, String> {
    let [Frame::Began(role, host, home), Frame::Store(writes), rest @ ..] = tape else {
        // A controller can be killed before its first read.
        return if tape.len() < 2 {
            Ok(0)
        } else {
            Err("the tape does not begin as one does".into())
        };
    };
    let mut store = MemoryStore::default();
    writes.iter().for_each(|write| store.write(write));
    let (_, config) = (&store as &dyn Snapshot).city_and_config().map_err(|error| error.message)?;
    // A real city may hold imported duplicates.
    let system = System::new(World { damaged: true, ..World::new("recording", config) });
    let mut player =
        Player { state: system.seed(&[]), system, promoted: BTreeSet::new(), judged: 0 };
    player.edit_seat(|seat| seat.controller = Controller::new(*role, *host).at(home.clone()));
    player.set_store(store);
    for (frame, line) in rest.iter().zip(3..) {
        player.play(frame).map_err(|fault| format!("line {line}: {fault}"))?;
    }
    Ok(player.judged)
}

struct Player {
    system: System,
    state: State,
    promoted: BTreeSet<Tag>,
    judged: usize,
}

/// The real clock, which notes the idle timers that were due.
struct Noting(Timestamp, RefCell<Due>);

impl Clock for Noting {
    fn now(&self) -> Timestamp {
        self.0
    }

    fn is_due(&self, timer: &Timer) -> bool {
        let due = self.0.is_due(timer);
        if due && timer.kind == TimerKind::Idle {
            self.1.borrow_mut().insert((timer.kind, timer.subject.clone()));
        }
        due
    }
}

impl Player {
    fn play(&mut self, frame: &Frame) -> Result<(), String> {
        let seat = self.state.seats[0].clone().ok_or("the controller had ended")?;
        match (frame, seat.controller.request()) {
            (Frame::Store(writes), _) => self.write(writes),
            (Frame::Jumped(now), _) => self.edit_seat(|seat| seat.controller.note_jump(*now)),
            (Frame::Resigned, _) => self.edit_seat(|seat| seat.controller.resign()),
            (Frame::Observed(observation), Request::Observe) => self.observe(observation),
            (Frame::Read(now), Request::Read) => {
                let (clock, store) = (Noting(*now, RefCell::default()), self.state.store.clone());
                self.edit_seat(|seat| {
                    seat.controller.reply(Reply::Read(&store.memory, &clock));
                    seat.idled = clock.1.take();
                });
            }
            (Frame::Committed(commits, verdicts), Request::Commit(decided))
                if commits == decided =>
            {
                commits
                    .iter()
                    .zip(verdicts)
                    .try_for_each(|(commit, verdict)| self.commit(commit, *verdict))?;
            }
            (Frame::Issued(effects), Request::Issue(decided)) if effects == decided => {
                self.judge(Turn::Issue)?
            }
            (Frame::Woken(reports, now), Request::Wait(_)) => {
                self.state.calls.retain(|call| !matches!(call, Call::Pending(_, effect) if reports.iter().any(|report| report.label() == effect.label())));
                self.edit_seat(|seat| seat.wake(reports.clone(), *now));
            }
            (Frame::Failed(cause, now), Request::Read | Request::Commit(_)) => {
                self.edit_seat(|seat| {
                    seat.controller.reply(Reply::Failed(Unreadable(cause.clone()), *now))
                });
            }
            (recorded, decided) => {
                return Err(format!("the tape has {recorded:?}, but gc-core asks for {decided:?}"));
            }
        }
        Ok(())
    }

    fn commit(&mut self, commit: &Commit, recorded: Verdict) -> Result<(), String> {
        if commit.verdict(&self.state.store.memory) != Ok(recorded) {
            return Err(format!("the reference store would not answer {recorded:?} to {commit:?}"));
        }
        self.judge(Turn::Commit)
    }

    fn judge(&mut self, turn: Turn) -> Result<(), String> {
        let (after, told) =
            self.system
                .advance(&self.state, &Action::Controller(0, turn), |step, _| story::tell(step));
        let mut broken =
            safety::all().enumerate().filter(|(bit, _)| after.broken & (1 << bit) != 0);
        // The limit on epochs follows from a world's budgets, and a real city has none.
        if let Some((_, property)) =
            broken.find(|(_, property)| !property.name.starts_with("limit"))
        {
            return Err(format!("{} is violated when {told}", property.name));
        }
        self.state = after;
        self.judged += 1;
        self.note_promotions();
        Ok(())
    }

    fn edit_seat(&mut self, edit: impl FnOnce(&mut Seat)) {
        if let Some(seated) = &mut self.state.seats[0] {
            let mut seat = Seat::clone(seated);
            edit(&mut seat);
            *seated = self.system.seat(seat);
        }
    }

    fn write(&mut self, writes: &[Write]) {
        let mut store = self.state.store.memory.clone();
        writes.iter().for_each(|write| store.write(write));
        self.set_store(store);
    }

    /// Every wake that is pending was acknowledged to someone.
    fn set_store(&mut self, store: MemoryStore) {
        let store = Ledger::new(store, &self.state.store.config);
        let beads = store.beads().map(|bead| Wake::Bead(bead.id.clone()));
        let names = store.identities.iter().map(|identity| Wake::Successor(identity.id.clone()));
        let owed = beads.chain(names).filter(|wake| wake.is_pending(&store)).collect();
        self.state.history = self
            .system
            .tables
            .histories
            .intern(History { owed, ..History::clone(&self.state.history) });
        self.state.store = self.system.tables.stores.intern(store);
        self.note_promotions();
    }

    fn note_promotions(&mut self) {
        self.promoted.extend(
            self.state
                .store
                .beads()
                .filter(|bead| bead.state == bead::State::Active)
                .map(|bead| bead.tag()),
        );
    }

    fn observe(&mut self, observation: &Observation) {
        let mut runtimes = Runtimes::default();
        if let Observation::Listed(sightings) = observation {
            for sighting in sightings {
                let Condition::Alive { attached, .. } = sighting.condition else { continue };
                // No safety property reads what a runtime was launched with.
                let (template, process) = ("".into(), Process::default());
                let (tag, name, promoted) = (
                    sighting.tag.clone(),
                    sighting.name.clone(),
                    self.promoted.contains(&sighting.tag),
                );
                runtimes.add(Runtime {
                    tag,
                    name,
                    template,
                    process,
                    status: None,
                    attached,
                    promoted,
                });
            }
        }
        self.state.runtimes = self.system.tables.runtimes.intern(runtimes);
        self.edit_seat(|seat| {
            seat.observed = Some(observation.clone());
            seat.controller.reply(Reply::Observed(observation.clone()));
        });
    }
}
