//! A counterexample, in the design's words.

use std::fmt;

use gc_core::{
    bead::Bead,
    controller::Request,
    runtime::{Condition, Delivery, Effect, Observation, Report},
};

use crate::{
    case::{self, Moral},
    clock::Due,
    ledger::{is_quarantined, name_of},
    state::{Call, State},
    step::{Action, Sight, Step, Turn},
    system::System,
    world::Fault,
};

/// A run that breaks a property.
#[derive(Clone, Debug)]
pub struct Story {
    /// The city at first.
    pub opening: Vec<String>,
    /// The shortest way to the state at fault.
    pub steps: Vec<String>,
    /// That state.
    pub ending: Vec<String>,
    /// For a goal that is never met, the steps that can then repeat for ever.
    pub cycle: Option<Vec<String>>,
    /// The run as a case of the matrix, which fails for as long as the run ends so.
    pub case: String,
}

impl Story {
    pub(crate) fn new(
        system: &System,
        property: &str,
        steps: &[(State, Action)],
        last: &State,
        cycle: Option<&[(State, Action)]>,
    ) -> Self {
        let told = |steps: &[(State, Action)]| {
            steps
                .iter()
                .map(|(state, action)| system.advance(state, action, |step, _| tell(step)).1)
                .collect()
        };
        let moral = cycle.map_or(Moral::Forbidden, |_| Moral::ForbiddenForEver);
        Self {
            opening: describe(steps.first().map_or(last, |(first, _)| first)),
            steps: told(steps),
            ending: describe(last),
            cycle: cycle.map(told),
            case: case::write(
                system,
                steps,
                moral,
                &format!("This run does not break {property}."),
            ),
        }
    }
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "At first: {}", self.opening.join("\n          "))?;
        for (number, step) in (1..).zip(&self.steps) {
            writeln!(f, "{number:>4}. {step}")?;
        }
        writeln!(f, "Now:      {}", self.ending.join("\n          "))?;
        match self.cycle.as_deref() {
            None => Ok(()),
            Some([]) => writeln!(f, "Nothing more can happen."),
            Some(cycle) => writeln!(f, "For ever: {}", cycle.join("\n          ")),
        }
    }
}

fn list(items: impl IntoIterator<Item = String>, otherwise: &str) -> String {
    let items: Vec<_> = items.into_iter().collect();
    if items.is_empty() { otherwise.into() } else { items.join("; ") }
}

fn describe(state: &State) -> Vec<String> {
    let store = &state.store;
    let work = store.work.iter().map(|work| {
        let owner = work.assignee.as_ref().map_or("nobody", |owner| owner.as_str());
        format!("item {} is {}, owned by {owner}", work.id, work.status)
    });
    let live =
        state.runtimes.live().map(|runtime| format!("{} as `{}`", runtime.tag, runtime.name));
    store
        .beads()
        .map(describe_bead)
        .chain(work)
        .chain([format!("live runtimes: {}", list(live, "none"))])
        .collect()
}

fn describe_bead(bead: &Bead) -> String {
    let kind = match name_of(bead).zip(bead.generation()) {
        Some((name, generation)) => format!("{name}, generation {generation}"),
        None => format!("{} {}", bead.origin.as_str(), bead.template),
    };
    let marks = [
        (!bead.eligible, ", ineligible"),
        (bead.closing, ", closing"),
        (bead.held, ", held"),
        (bead.pinned, ", pinned"),
        (bead.wake_pending, ", with a pending wake"),
        (is_quarantined(bead), ", quarantined"),
    ];
    let marks: String =
        marks.into_iter().filter_map(|(is_set, mark)| is_set.then_some(mark)).collect();
    let stopping =
        bead.stopping().map(|reason| format!(", stopping ({reason})")).unwrap_or_default();
    format!("{} ({kind}) is {} at epoch {}{marks}{stopping}", bead.id, bead.state, bead.epoch)
}

/// One step, in a line.
pub(crate) fn tell(step: &Step<'_>) -> String {
    match step.action {
        Action::Begin => "the city is as it was seeded".into(),
        Action::Give(_) => tell_client(step, "is given and reads the store"),
        Action::Client(_, due) if step.commit().is_none() => {
            tell_client(step, &format!("waits or reads again{}", timers(due)))
        }
        Action::Client(..) => tell_client(step, &commit(step)),
        Action::Controller(seat, turn) => {
            let who = if *seat == 0 { "the controller" } else { "the second controller" };
            let ends = if step.after.seats[*seat].is_none() { ", and ends" } else { "" };
            format!("{who} {}{ends}", tell_turn(step, *seat, turn))
        }
        Action::Land(_, landing, Some(_)) => format!("{} fails", effect(landing)),
        Action::Land(_, landing, None) => match &**landing {
            Effect::Start(launch) if step.after.runtimes.find(&launch.tag).is_none() => {
                format!("{} is refused: its name is in use", effect(landing))
            }
            _ => format!("{} lands", effect(landing)),
        },
        Action::Befall(tag, Fault::Terminal) => {
            format!("a terminal is attached to or detached from {tag}")
        }
        Action::Befall(tag, Fault::CleanExit) => format!("runtime {tag} exits with status 0"),
        Action::Befall(tag, Fault::Vanishing) => format!("runtime {tag} vanishes"),
        Action::Befall(tag, _) => format!("runtime {tag} dies"),
        Action::Strike(Fault::Reboot) => "the machine reboots, and a controller starts".into(),
        Action::Strike(Fault::Takeover) => "another controller starts".into(),
        Action::Strike(Fault::Relief) => "a standby takes over".into(),
        Action::Strike(Fault::Stranger) => "a controller starts on another host".into(),
        Action::Strike(_) => "the controller crashes, and a new one starts".into(),
        Action::Start => "`gc start` starts a controller".into(),
        Action::Answer(Some(answer)) => format!("the scale_check answers {answer} from now on"),
        Action::Answer(None) => "the scale_check fails from now on".into(),
        Action::Quiesce => "commands, edits and faults end".into(),
    }
}

fn tell_client(step: &Step<'_>, does: &str) -> String {
    let errand = step.errand();
    let words = errand
        .and_then(|errand| step.world.orders.get(errand.order))
        .map_or("", |order| &order.words);
    let caller = errand.and_then(|errand| errand.client.invocation().caller.as_ref());
    let from = caller.map(|caller| format!(" from {}", caller.bead)).unwrap_or_default();
    let end = match step.outcome() {
        None => String::new(),
        Some(Ok(_)) => "; it succeeds".into(),
        Some(Err(error)) => format!("; it fails with {}", error.code),
    };
    format!("`{words}`{from} {does}{end}")
}

fn tell_turn(step: &Step<'_>, seat: usize, turn: &Turn) -> String {
    let next = step.after.seats[seat].as_deref();
    match turn {
        Turn::Wake(_) => {
            let heard = step.before.calls.iter().filter(|call| !step.after.calls.contains(call));
            let heard = heard.filter_map(|call| {
                if let Call::Ended(_, heard) = call { Some(report(heard)) } else { None }
            });
            format!("wakes and hears {}", list(heard, "nothing"))
        }
        Turn::Observe(Sight::Blind) => "cannot list the runtimes".into(),
        Turn::Observe(Sight::Clear | Sight::UnsureOf(_) | Sight::Starting(_)) => {
            let sightings = match next.and_then(|seat| seat.observed.as_ref()) {
                Some(Observation::Listed(sightings)) => sightings.as_slice(),
                Some(Observation::Unknown(_)) | None => &[],
            };
            let seen = sightings.iter().map(|sighting| match sighting.condition {
                Condition::Alive { .. } => format!("{} alive", sighting.tag),
                Condition::Starting => format!("{} still starting", sighting.tag),
                Condition::Exited(_) => format!("{} ended", sighting.tag),
                Condition::Unknown => format!("{} in an unknown condition", sighting.tag),
            });
            format!("observes {}", list(seen, "no runtime"))
        }
        Turn::Read(due) => {
            let planned = match next.map(|seat| seat.controller.request()) {
                Some(Request::Commit(commits)) => commits.len(),
                _ => 0,
            };
            format!("reads the store{} and plans {planned} commit(s)", timers(due))
        }
        Turn::Commit => commit(step),
        Turn::CommitFails { reached: true } => {
            format!("gets a store error, though it {}", commit(step))
        }
        Turn::CommitFails { reached: false } => {
            "gets a store error, and its commit is not tried".into()
        }
        Turn::Issue => format!("issues {}", list(step.issued().iter().map(effect), "nothing")),
    }
}

fn commit(step: &Step<'_>) -> String {
    let events = list(
        step.commit().into_iter().flat_map(|commit| &commit.events).map(ToString::to_string),
        "no event",
    );
    if step.applied() {
        format!("commits [{events}]")
    } else {
        format!("loses its commit [{events}]")
    }
}

fn timers(due: &Due) -> String {
    due.iter()
        .map(|(kind, subject)| format!(", with the {kind:?} timer of {subject} due,"))
        .collect()
}

fn effect(effect: &Effect) -> String {
    match effect {
        Effect::Start(launch) => format!("the start of {}", launch.tag),
        Effect::Stop(stop) => format!("the stop of {}", stop.tag),
        Effect::Check(script) => format!("the scale_check of {}", script.template),
        Effect::Type(typing) => format!("a nudge to {}", typing.tag),
        Effect::Refresh(launch) => format!("the session_live of {}", launch.tag),
    }
}

fn report(report: &Report) -> String {
    let how = |result: &Result<(), String>| if result.is_ok() { "succeeded" } else { "failed" };
    match report {
        Report::Started(tag, result) => format!("that the start of {tag} {}", how(result)),
        Report::Stopped(tag, result) => format!("that the stop of {tag} {}", how(result)),
        Report::Typed(receipt, delivery) => {
            let how = match delivery {
                Delivery::Done => "succeeded",
                Delivery::Deferred(_) => "was deferred",
                Delivery::Failed(_) => "failed",
            };
            format!("that nudge {} {how}", receipt.nudge)
        }
        Report::ReminderDeferred(tag) => format!("that a reminder to {tag} was deferred"),
        Report::Refreshed(tag) => format!("that the session_live of {tag} has run"),
        Report::Checked(template, Ok(output)) => {
            format!("that the scale_check of {template} answered {output}")
        }
        Report::Checked(template, Err(_)) => format!("that the scale_check of {template} failed"),
    }
}
