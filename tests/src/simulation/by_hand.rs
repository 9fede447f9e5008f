//! Single requests, answered exactly as a step says. This is how the model checker's runs are told.
//!
//! A turn that does not fit what the machine asks for does nothing, so that a recorded
//! counterexample can still be played once its cause has been put right.

use gc_adapters::store::Store;
use gc_core::{
    client::Client,
    controller::{Controller, Reply, Request, Role},
    runtime::{Condition, Observation},
    store::Unreadable,
    time::{Clock, Timer, Timestamp},
};

use super::{Simulation, home};
use crate::Fallible;

/// A clock under which only the timers named as `<kind>:<subject>` are due.
struct Fired<'a>(Timestamp, &'a [&'a str]);

impl Clock for Fired<'_> {
    fn now(&self) -> Timestamp {
        self.0
    }

    fn is_due(&self, timer: &Timer) -> bool {
        self.1.contains(&format!("{}:{}", timer.kind, timer.subject).as_str())
    }
}

impl<S: Store> Simulation<S> {
    /// Answers one request of a command's.
    pub fn client_turn(&mut self, client: &mut Client, timers: &[&str]) -> Fallible<()> {
        self.serve(client, &Fired(self.now, timers))
    }

    /// Answers one request of the controller in `seat`.
    pub fn controller_turn(&mut self, seat: usize, words: &[&str]) -> Fallible<()> {
        let (now, host) = (self.now, self.host());
        let place = self.seats.get_mut(seat).ok_or("the seats are 0 and 1")?;
        if let [verb @ ("starts" | "relieves"), at @ ..] = words {
            let role = if *verb == "starts" { Role::Serve } else { Role::Relieve };
            *place = Some(Controller::new(role, host).at(home(at)?));
            return Ok(());
        }
        let Some(mut controller) = place.take() else { return Ok(()) };
        let failed = || Reply::Failed(Unreadable("scripted failure".into()), now);
        match (words, controller.request()) {
            (["wakes", heard @ ..], Request::Wait(_)) => {
                let reports = self
                    .machine
                    .take_reports(seat, |report| heard.contains(&report.label().as_str()));
                controller.reply(Reply::Woken(reports, now));
            }
            (["observes", sight @ ..], Request::Observe) => {
                controller.reply(Reply::Observed(self.see(sight)?))
            }
            (["reads", timers @ ..], Request::Read) => self
                .store
                .read(|snapshot| controller.reply(Reply::Read(snapshot, &Fired(now, timers))))?,
            (["commits", "in-vain"], Request::Commit(_)) => controller.reply(failed()),
            (["commits"] | ["commits", "unconfirmed"], Request::Commit([first, ..])) => {
                let verdicts = self.apply(std::slice::from_ref(first))?;
                controller.reply(if words == ["commits"] {
                    Reply::Committed(&verdicts)
                } else {
                    failed()
                });
            }
            (["issues"], Request::Issue(effects)) => {
                effects.iter().for_each(|effect| self.machine.issue(seat, effect.clone(), now));
                controller.reply(Reply::Issued);
            }
            (["wakes" | "observes" | "reads" | "commits" | "issues", ..], _) => {}
            _ => return Err("there is no such turn; docs/matrix.md lists them".into()),
        }
        controller.take_fault();
        match controller.request() {
            Request::Exit(_) => self.vacate(seat),
            _ => self.seats[seat] = Some(controller),
        }
        Ok(())
    }

    fn see(&self, sight: &[&str]) -> Fallible<Observation> {
        let mut sightings = self.machine.runtimes.clone();
        match sight {
            [] => {}
            ["nothing"] => return Ok(Observation::Unknown("scripted failure".into())),
            [how @ ("all-but" | "starting"), bead] => {
                let condition =
                    if *how == "starting" { Condition::Starting } else { Condition::Unknown };
                let alive = sightings
                    .iter_mut()
                    .filter(|seen| matches!(seen.condition, Condition::Alive { .. }));
                alive
                    .filter(|seen| seen.tag.bead.as_str() == *bead)
                    .for_each(|seen| seen.condition = condition.clone());
            }
            _ => return Err("expected `nothing`, `all-but BEAD` or `starting BEAD`".into()),
        }
        Ok(Observation::Listed(sightings))
    }
}
