//! The starting records of a case.

use std::time::Duration;

use gc_adapters::transfer;
use gc_core::{
    bead::{Bead, Origin, Run, State, StopReason},
    config::{Config, Fingerprint},
    delivery::Mail,
    health::{Pause, PauseKind},
    limits::QUARANTINE,
    names::{AgentId, Alias, BeadId, HUMAN, MailId, NamedId, RigName, SessionName, Token, WorkId},
    runtime::{Condition, Sighting},
    store::Record,
    time::Timestamp,
    work::{Work, WorkStatus},
};
use serde::Deserialize;

use super::Case;
use crate::{Fallible, simulation::BEGINNING};

/// A starting bead.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BeadSeed {
    id: BeadId,
    template: AgentId,
    identity: Option<NamedId>,
    origin: Option<String>,
    state: Option<State>,
    generation: Option<u32>,
    eligible: Option<bool>,
    alias: Option<Alias>,
    #[serde(default)]
    alias_history: Vec<Alias>,
    session_name: Option<SessionName>,
    #[serde(default)]
    held: bool,
    #[serde(default)]
    pinned: bool,
    #[serde(default)]
    closing: bool,
    #[serde(default)]
    wake: bool,
    #[serde(default)]
    quarantined: bool,
    #[serde(default)]
    failed_resumes: u8,
    #[serde(default)]
    created: u64,
    running: Option<bool>,
}

/// A starting work item.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkSeed {
    id: WorkId,
    status: Option<WorkStatus>,
    assignee: Option<Token>,
    routed_to: Option<AgentId>,
    execution_routed_to: Option<AgentId>,
    #[serde(default)]
    blocked_by: Vec<WorkId>,
    rig: Option<RigName>,
}

/// Starting mail.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MailSeed {
    id: MailId,
    to: Token,
    #[serde(default)]
    body: String,
}

/// The records that a case starts with, and the runtimes.
pub(super) fn seed(
    case: &Case,
    config: &Config,
    host: Fingerprint,
) -> Fallible<(Vec<Record>, Vec<Sighting>)> {
    let (mut records, mut runtimes) = (Vec::new(), Vec::new());
    for seed in &case.beads {
        let bead = seed.bead(config, host)?;
        if seed.running.unwrap_or(bead.state == State::Active) {
            let condition = Condition::Alive { last_activity: None, attached: false };
            runtimes.push(Sighting { tag: bead.tag(), name: bead.session_name.clone(), condition });
        }
        records.push(bead.into());
    }
    records.extend(case.work.iter().map(|seed| seed.work(&case.work).into()));
    records.extend(case.mail.iter().map(|seed| seed.mail().into()));
    if !case.lines.is_empty() {
        records.extend(transfer::parse("lines", &case.lines.join("\n"))?.native);
    }
    Ok((records, runtimes))
}

impl BeadSeed {
    fn bead(&self, config: &Config, host: Fingerprint) -> Fallible<Bead> {
        let origin = match (self.origin.as_deref(), self.identity.clone()) {
            (None | Some("named"), Some(identity)) => {
                Origin::Named { identity, generation: self.generation.unwrap_or(1) }
            }
            (None | Some("manual"), None) => Origin::Manual,
            (Some("ephemeral"), None) => Origin::Ephemeral,
            _ => {
                return Err(
                    format!("bead {}: `origin` does not go with `identity`", self.id).into()
                );
            }
        };
        let long_ago = Timestamp::default().after(Duration::from_secs(self.created));
        let mut bead = Bead::new(self.id.clone(), self.template.clone(), origin, long_ago);
        bead.rested_at = BEGINNING;
        bead.state = self.state.unwrap_or(State::Asleep);
        bead.eligible = self.eligible.unwrap_or(true);
        bead.alias = self.alias.clone().or(bead.alias).filter(|alias| !alias.as_str().is_empty());
        bead.alias_is_generated = bead.origin == Origin::Ephemeral && bead.alias.is_some();
        bead.alias_history.clone_from(&self.alias_history);
        let unnamed = bead.identity().is_none().then(|| format!("s-{}", self.id).into());
        bead.session_name = self.session_name.clone().or(unnamed).unwrap_or(bead.session_name);
        (bead.held, bead.pinned, bead.closing, bead.wake_pending) =
            (self.held, self.pinned, self.closing, self.wake);
        bead.health.pause = self
            .quarantined
            .then(|| Pause { kind: PauseKind::Quarantine, until: BEGINNING.after(QUARANTINE) });
        if matches!(bead.state, State::Creating | State::Active) {
            let run =
                Run::new(BEGINNING, BEGINNING.after(config.settings().startup_timeout), Some(host));
            bead.run = Some(Run { stopping: self.closing.then_some(StopReason::Close), ..run });
        }
        if bead.run.is_some() || self.failed_resumes > 0 {
            bead.epoch = 1;
            bead.conversation = (bead.state != State::Creating).then_some(1);
            bead.failed_resumes = self.failed_resumes;
            bead.fingerprint =
                config.template(self.template.as_str()).map(|template| template.fingerprint);
        }
        Ok(bead)
    }
}

impl WorkSeed {
    fn work(&self, all: &[Self]) -> Work {
        let finished = |id: &WorkId| {
            all.iter().any(|other| other.id == *id && other.status == Some(WorkStatus::Closed))
        };
        Work {
            status: self.status.unwrap_or(WorkStatus::Open),
            assignee: self.assignee.clone(),
            routed_to: self.routed_to.clone(),
            execution_routed_to: self.execution_routed_to.clone(),
            rig: self.rig.clone(),
            blocked_by: self.blocked_by.iter().cloned().collect(),
            waiting_for: self.blocked_by.iter().filter(|id| !finished(id)).cloned().collect(),
            ..Work::new(self.id.clone(), format!("title of {}", self.id), BEGINNING)
        }
    }
}

impl MailSeed {
    fn mail(&self) -> Mail {
        Mail {
            id: self.id.clone(),
            from: HUMAN.into(),
            to: self.to.clone(),
            subject: self.body.clone(),
            body: self.body.clone(),
            reply_to: None,
            read: false,
            archived: false,
            created_at: BEGINNING,
        }
    }
}
