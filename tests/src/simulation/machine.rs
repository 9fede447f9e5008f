//! A scripted machine: runtimes, scripts and terminals that do exactly what a test tells them.

use std::collections::BTreeMap;

use gc_core::{
    names::{AgentId, BeadId},
    runtime::{Condition, Delivery, Effect, Exit, Launch, Observation, Report, Sighting, Stop},
    time::Timestamp,
};

/// How a kind of effect behaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Behaviour {
    /// It lands at once.
    #[default]
    Ok,
    /// It fails at once.
    Fail,
    /// It lands when it is told to.
    Hang,
    /// It finds its session unable to take a message.
    Busy,
}

/// Everything outside the store.
#[derive(Debug, Default)]
pub struct Machine {
    /// The runtimes, and the remains of those that have exited.
    pub runtimes: Vec<Sighting>,
    /// How starts behave.
    pub starts: Behaviour,
    /// How stops behave.
    pub stops: Behaviour,
    /// How deliveries behave.
    pub nudges: Behaviour,
    /// Whether the runtimes cannot be listed.
    pub blind: bool,
    /// What each `scale_check` gives. One that is not here hangs.
    pub checks: BTreeMap<AgentId, Result<String, String>>,
    /// Every start that was issued.
    pub launched: Vec<Launch>,
    /// The bead of every stop that was issued for a live runtime.
    pub stopped: Vec<BeadId>,
    /// What was typed into each bead's runtimes.
    pub typed: BTreeMap<BeadId, Vec<String>>,
    /// The `session_live` commands that were run for each bead.
    pub refreshed: BTreeMap<BeadId, Vec<String>>,
    /// Whether every effect that reports waits until it is [landed](Self::end_effect).
    pub by_hand: bool,
    hanging: Vec<Hanging>,
    /// Each with the seat of the controller that is to hear it.
    reports: Vec<(usize, Report)>,
}

#[derive(Debug)]
struct Hanging {
    effect: Effect,
    issued_at: Timestamp,
    /// The seat of the controller that issued it, while that is there to hear how it ends.
    owner: Option<usize>,
}

const SUCCEEDS: &str = "succeeds";
const FAILS: &str = "fails";
const BUSY: &str = "busy";
const ALIVE: Condition = Condition::Alive { last_activity: None, attached: false };

impl Machine {
    /// What a listing gives.
    pub fn observe(&self) -> Observation {
        if self.blind {
            Observation::Unknown("listing failed".into())
        } else {
            Observation::Listed(self.runtimes.clone())
        }
    }

    /// The live runtimes.
    pub fn live(&self) -> impl Iterator<Item = &Sighting> {
        self.runtimes.iter().filter(|runtime| matches!(runtime.condition, Condition::Alive { .. }))
    }

    /// The condition of a bead's live runtime.
    pub fn condition_of(&mut self, bead: &str) -> Result<&mut Condition, String> {
        let conditions = self
            .runtimes
            .iter_mut()
            .filter(|runtime| runtime.tag.bead.as_str() == bead)
            .map(|runtime| &mut runtime.condition);
        conditions
            .into_iter()
            .find(|condition| !matches!(condition, Condition::Exited(_)))
            .ok_or(format!("{bead} has no live runtime"))
    }

    /// Ends a bead's runtime, as if by itself.
    pub fn exit(&mut self, bead: &str, status: i32) -> Result<(), String> {
        *self.condition_of(bead)? =
            Condition::Exited(Exit { status: Some(status), output: String::new() });
        Ok(())
    }

    pub(super) fn issue(&mut self, seat: usize, effect: Effect, now: Timestamp) {
        let behaviour = match &effect {
            Effect::Start(launch) => {
                self.launched.push(Launch::clone(launch));
                self.starts
            }
            Effect::Stop(stop) if self.live().any(|runtime| runtime.tag == stop.tag) => {
                self.stopped.push(stop.tag.bead.clone());
                self.stops
            }
            Effect::Stop(_) | Effect::Refresh(_) => Behaviour::Ok,
            Effect::Type(_) => self.nudges,
            Effect::Check(_) => Behaviour::Hang,
        };
        let reports = !matches!(&effect, Effect::Type(typing) if typing.receipt.is_none());
        if behaviour == Behaviour::Hang || (self.by_hand && reports) {
            self.hanging.push(Hanging { effect, issued_at: now, owner: Some(seat) });
        } else {
            let report = self.perform(effect, behaviour);
            self.reports.extend(report.map(|report| (seat, report)));
        }
    }

    /// Ends the oldest hanging start or stop of a bead.
    pub fn land(&mut self, bead: &str, succeeds: bool) -> Result<(), String> {
        let position = self.hanging.iter().position(|hanging| match &hanging.effect {
            Effect::Start(launch) => launch.tag.bead.as_str() == bead,
            Effect::Stop(stop) => stop.tag.bead.as_str() == bead,
            Effect::Check(_) | Effect::Type(_) | Effect::Refresh(_) => false,
        });
        self.end_at(
            position.ok_or(format!("no start or stop of {bead} hangs"))?,
            if succeeds { SUCCEEDS } else { FAILS },
        );
        Ok(())
    }

    /// Ends the effect of this label that `owner` issued, if there is one. A check prints `outcome`.
    pub fn end_effect(&mut self, owner: Option<usize>, label: &str, outcome: &str) {
        let is_it = |hanging: &Hanging| hanging.owner == owner && hanging.effect.label() == label;
        if let Some(position) = self.hanging.iter().position(is_it) {
            self.end_at(position, outcome);
        }
    }

    /// Lets effects land by themselves again, beginning with those that wait.
    pub fn let_go(&mut self) {
        self.by_hand = false;
        while let Some(position) =
            self.hanging.iter().position(|hanging| !matches!(hanging.effect, Effect::Check(_)))
        {
            self.end_at(position, SUCCEEDS);
        }
    }

    fn end_at(&mut self, position: usize, outcome: &str) {
        let Hanging { effect, owner, .. } = self.hanging.remove(position);
        let report = match effect {
            Effect::Check(script) if outcome == FAILS => {
                Some(Report::Checked(script.template, Err("scripted failure".into())))
            }
            Effect::Check(script) => Some(Report::Checked(script.template, Ok(outcome.into()))),
            effect if outcome == FAILS => self.perform(effect, Behaviour::Fail),
            effect if outcome == BUSY => self.perform(effect, Behaviour::Busy),
            effect => self.perform(effect, Behaviour::Ok),
        };
        self.reports.extend(owner.zip(report));
    }

    fn perform(&mut self, effect: Effect, behaviour: Behaviour) -> Option<Report> {
        let succeeds = behaviour == Behaviour::Ok;
        let mut result = if succeeds { Ok(()) } else { Err("scripted failure".to_owned()) };
        match effect {
            Effect::Start(launch) => {
                let Launch { tag, name, .. } = *launch;
                if self.live().any(|runtime| runtime.name == name) {
                    result = Err("the name is taken".into());
                } else if succeeds {
                    self.runtimes.retain(|remains| remains.name != name);
                    self.runtimes.push(Sighting { tag: tag.clone(), name, condition: ALIVE });
                }
                Some(Report::Started(tag, result))
            }
            Effect::Stop(Stop { tag, .. }) => {
                self.runtimes.retain(|runtime| !succeeds || runtime.tag != tag);
                Some(Report::Stopped(tag, result))
            }
            Effect::Type(typing) => {
                let delivery = if !self.live().any(|runtime| runtime.tag == typing.tag) {
                    Delivery::Failed("it is not running".into())
                } else if behaviour == Behaviour::Busy {
                    Delivery::Deferred("it is busy".into())
                } else if let Err(error) = result {
                    Delivery::Failed(error)
                } else {
                    let typed = self.typed.entry(typing.tag.bead.clone()).or_default();
                    typed.push(typing.text.clone());
                    Delivery::Done
                };
                typing.report(delivery)
            }
            Effect::Refresh(launch) => {
                let ran = self.refreshed.entry(launch.tag.bead.clone()).or_default();
                ran.extend(launch.process.session_live.into_iter().map(|live| live.command));
                Some(Report::Refreshed(launch.tag))
            }
            Effect::Check(_) => None,
        }
    }

    /// Ends the checks that have an answer or have run out of time.
    pub(super) fn end_checks(&mut self, now: Timestamp) {
        self.hanging.retain(|hanging| {
            let Effect::Check(script) = &hanging.effect else { return true };
            let late =
                (hanging.issued_at.after(script.limit) <= now).then(|| Err("timed out".to_owned()));
            let Some(output) = self.checks.get(&script.template).cloned().or(late) else {
                return true;
            };
            self.reports.extend(
                hanging.owner.map(|seat| (seat, Report::Checked(script.template.clone(), output))),
            );
            false
        });
    }

    /// Those reports for the controller in `seat` that it is to hear now.
    pub(super) fn take_reports(
        &mut self,
        seat: usize,
        hears: impl Fn(&Report) -> bool,
    ) -> Vec<Report> {
        self.reports
            .extract_if(.., |(owner, report)| *owner == seat && hears(report))
            .map(|(_, report)| report)
            .collect()
    }

    pub(super) fn lose_controller(&mut self, seat: usize) {
        self.reports.retain(|(owner, _)| *owner != seat);
        self.hanging
            .iter_mut()
            .for_each(|hanging| _ = hanging.owner.take_if(|owner| *owner == seat));
    }

    pub(super) fn reboot(&mut self) {
        self.runtimes.clear();
        self.hanging.clear();
    }
}
