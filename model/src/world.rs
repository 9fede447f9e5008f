//! A bounded world: what exists at first, what may happen, and what the run must come across.

use std::sync::Arc;

use gc_core::{command::Invocation, config::Config, store::Record, time::TimerKind};

use crate::step::Step;

/// One world to check. Every property is checked in every world.
#[derive(Clone)]
pub struct World {
    /// Its name.
    pub name: &'static str,
    /// The config in force at first.
    pub config: Arc<Config>,
    /// The records of each starting state. An `active` bead is given a run and a live runtime.
    pub seeds: Vec<Vec<Record>>,
    /// Whether the seeds already hold duplicates, so that S1 only forbids adding to them.
    pub damaged: bool,
    /// The commands that may be given.
    pub orders: Vec<Order>,
    /// Whether one order may be given more than once.
    pub repeats: bool,
    /// How many commands may be under way at once.
    pub clients: usize,
    /// What may go wrong.
    pub faults: Vec<Fault>,
    /// What a `scale_check` may answer, beginning with the first. `None` is a failure.
    pub answers: Vec<Option<u32>>,
    /// How much the environment may do.
    pub budget: Budget,
    /// By how much the limit on starts and mints is multiplied, for a config that calls for many.
    pub size: u32,
    /// Whether the timers of an hour or more fire: dormancy, retention and the failure window.
    pub lasts_for_days: bool,
    /// Whether controllers on several hosts can reach the store, so that each has a home.
    pub shared: bool,
    /// A deliberate breach of an assumption, to show that the checker can fail.
    pub defect: Option<Defect>,
    /// The properties whose premise must be reached here, such as `S4` or `L2`.
    pub exercises: Vec<&'static str>,
    /// What else must be reached.
    pub witnesses: Vec<Witness>,
}

/// What the environment may still do. Nothing else bounds a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Budget {
    /// Commands, config edits among them. One that changes nothing is free.
    pub commands: u8,
    /// Faults, of any of the world's kinds.
    pub faults: u8,
    /// Changes of the `scale_check`'s answer.
    pub answers: u8,
    /// Runs of `gc start` after the controller has ended.
    pub starts: u8,
}

/// A command that may be given.
#[derive(Clone, Debug)]
pub struct Order {
    /// How it is told in a story.
    pub words: String,
    /// The command.
    pub invocation: Invocation,
    /// Whether any live runtime gives it, strays included, and not an operator.
    pub from_session: bool,
}

/// Something that may go wrong, or at least unplanned. Each occurrence costs one fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// A runtime exits with an error.
    Death,
    /// A runtime exits with status 0.
    CleanExit,
    /// A runtime ends and leaves no remains.
    Vanishing,
    /// A terminal is attached or detached.
    Terminal,
    /// A start returns an error.
    FailedStart,
    /// A lease expires while its start is under way. The start still lands.
    LateStart,
    /// A stop returns an error and ends nothing.
    FailedStop,
    /// A nudge cannot be typed.
    FailedNudge,
    /// A session cannot take a nudge when it is offered.
    Busy,
    /// A session shows no activity for its `idle_timeout`.
    Stall,
    /// The runtimes cannot be listed, or the condition of one is unknown.
    Blindness,
    /// A runtime that has not been promoted is listed as still starting.
    PendingPod,
    /// The controller gets an error for a commit, which may or may not have been applied.
    StoreError,
    /// The controller loses its memory. The effects that it issued still land.
    Crash,
    /// Every process ends, and a controller starts under a new boot.
    Reboot,
    /// A second controller starts while the first still runs.
    Takeover,
    /// A standby on the same host takes over while the first still runs.
    Relief,
    /// A controller starts on another host, where it neither sees nor collides with the first one's
    /// runtimes.
    Stranger,
}

impl Fault {
    /// The fault without which `timer` cannot fire: a slow start, or a silent session.
    pub(crate) fn behind(timer: TimerKind) -> Option<Self> {
        match timer {
            TimerKind::Lease => Some(Self::LateStart),
            TimerKind::Stall => Some(Self::Stall),
            _ => None,
        }
    }
}

/// An environment that breaks its contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// The store applies every commit.
    GuardsIgnored,
    /// The runtime starts a second runtime under one name.
    NamesShared,
    /// A stop reports success and ends nothing.
    StopsIgnored,
    /// A controller on another host gives the first host's name as its own.
    HostsAlike,
}

/// Steps that some run must take, in this order, with any others between them.
#[derive(Clone)]
pub struct Witness {
    /// What they show.
    pub claim: &'static str,
    /// A test for each.
    pub steps: Vec<fn(&Step<'_>) -> bool>,
}

impl World {
    /// An empty city under `config`, in which nothing may happen yet.
    pub fn new(name: &'static str, config: Arc<Config>) -> Self {
        Self {
            name,
            config,
            seeds: vec![Vec::new()],
            damaged: false,
            orders: Vec::new(),
            repeats: true,
            clients: 2,
            faults: Vec::new(),
            answers: Vec::new(),
            budget: Budget::default(),
            size: 1,
            lasts_for_days: false,
            shared: false,
            defect: None,
            exercises: Vec::new(),
            witnesses: Vec::new(),
        }
    }

    /// The most starts that one bead may have, and the most beads that may be minted. Each act of
    /// the environment explains two: a late start loses its own epoch and can take the next one's
    /// name. Only a runaway controller goes further, and that fails the run.
    pub(crate) fn limit(&self) -> u32 {
        let Budget { commands, faults, answers, starts } = self.budget;
        let acts: u32 = [commands, faults, answers, starts].into_iter().map(u32::from).sum();
        self.size.saturating_mul(2 + 2 * acts)
    }

    pub(crate) fn allows(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    pub(crate) fn fires(&self, timer: TimerKind) -> bool {
        match timer {
            TimerKind::Lease => self.allows(Fault::LateStart),
            TimerKind::Stall => self.allows(Fault::Stall),
            TimerKind::Dormancy | TimerKind::Retention | TimerKind::FailureWindow => {
                self.lasts_for_days
            }
            TimerKind::Probation
            | TimerKind::Pause
            | TimerKind::Idle
            | TimerKind::Drain
            | TimerKind::Check
            | TimerKind::Retry
            | TimerKind::NudgeRetry
            | TimerKind::Reminder
            | TimerKind::Confirmation
            | TimerKind::Patience => true,
        }
    }
}
