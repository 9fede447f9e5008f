//! Why one session does or does not run.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use serde::Serialize;

use super::{Factor, View, some_of};
use crate::{
    base::{
        names::{AgentId, NamedId, Token},
        phrase::word,
    },
    session::{
        config::Template,
        records::{
            bead::{Bead, State},
            cause::Cause,
        },
        resolve::TEMPLATE_PREFIX,
        rules::{
            gate::{Gate, Obstacle},
            projection::{Assessment, Desired, Occupant},
            sessions::{Position, Session},
        },
    },
};

/// The assessment of one bead or reserved name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct SessionWhy {
    /// What it goes by.
    pub name: Token,
    /// Its agent config.
    pub template: AgentId,
    /// Its bead, unless it is only reserved.
    #[serde(skip)]
    pub bead: Option<Arc<Bead>>,
    /// What the controller wants of it.
    pub desired: Desired,
    /// Its reasons to run, in order of precedence.
    pub causes: Vec<Factor>,
    /// Its hard blockers, in order of precedence.
    pub blockers: Vec<Factor>,
    /// What its next start or stop waits for.
    pub waits: Vec<Factor>,
    /// The command that would change things.
    pub remedy: Option<String>,
}

impl SessionWhy {
    /// The one factor that most bears on it.
    pub fn foremost(&self) -> Option<&Factor> {
        self.blockers.iter().chain(&self.waits).chain(&self.causes).next()
    }

    /// That factor, in a line.
    pub fn reason(&self) -> &str {
        self.foremost().map_or("nothing asks for it", |factor| &factor.detail)
    }

    pub(super) fn closed(bead: &Arc<Bead>) -> Self {
        Self {
            name: bead.handle().into(),
            template: bead.template.clone(),
            bead: Some(bead.clone()),
            desired: Desired::Undesired,
            causes: Vec::new(),
            blockers: [Factor::new("closed", "it is closed, and never runs again")].into(),
            waits: Vec::new(),
            remedy: None,
        }
    }
}

/// A bead or reserved name, with what the projection says of it.
struct Subject<'a> {
    name: &'a str,
    template: &'a AgentId,
    identity: Option<&'a NamedId>,
    session: Option<&'a Session>,
    assessment: &'a Assessment,
    gate: Gate<'a>,
}

impl View<'_> {
    pub(super) fn bead(&self, position: Position) -> SessionWhy {
        let session = &self.fleet.sessions[position];
        let bead = &*session.bead;
        self.explain(&Subject {
            name: bead.identity().map_or(bead.handle(), NamedId::as_str),
            template: &bead.template,
            identity: bead.identity(),
            session: Some(session),
            assessment: &self.projection.sessions[position],
            gate: self.fleet.gate_of_session(session, &self.conflicts),
        })
    }

    pub(super) fn name(&self, identity: &NamedId) -> Option<SessionWhy> {
        let named = self.fleet.config.named_session(identity.as_str())?;
        Some(match self.projection.names.get(identity)? {
            Occupant::Session(position) => self.bead(*position),
            Occupant::Reserved(assessment) => self.explain(&Subject {
                name: identity.as_str(),
                template: &named.template,
                identity: Some(identity),
                session: None,
                assessment,
                gate: self.fleet.gate_of_name(named, &self.conflicts),
            }),
        })
    }

    fn explain(&self, subject: &Subject<'_>) -> SessionWhy {
        let Subject { assessment, session, .. } = *subject;
        let bead = session.map(|session| &session.bead);
        let causes: Vec<_> = assessment.causes.iter().map(|it| self.cause(subject, *it)).collect();
        let (mut blockers, mut pauses) = (Vec::new(), Vec::new());
        for obstacle in subject.gate.obstacles() {
            let is_hard = matches!(obstacle, Obstacle::Blocker(_));
            let factors = if is_hard { &mut blockers } else { &mut pauses };
            factors.push(self.obstacle(&subject.gate, subject.identity, &obstacle));
        }
        let waits = match (session, subject.gate.backing.template) {
            (Some(session), template) if session.bead.run.is_some() => {
                self.course_of_run(session, assessment, template).into_iter().collect()
            }
            (_, Some(template)) if !causes.is_empty() => {
                [pauses, self.delays(subject, template)].concat()
            }
            _ => Vec::new(),
        };
        let command = |verb| {
            let target = bead.map_or(subject.name, |bead| bead.id.as_str());
            Some(format!("gc session {verb} {}", word(target)))
        };
        let is_up = bead.is_some_and(|bead| bead.is_up());
        let remedy = match (blockers.first(), assessment.causes.as_slice()) {
            (Some(blocker), _) => blocker.remedy.clone(),
            (None, []) if is_up => command("pin"),
            (None, []) => command("wake"),
            (None, [Cause::Pin]) if is_up => command("unpin"),
            (None, _) if is_up => command("suspend"),
            (None, _) => waits.iter().find_map(|wait| wait.remedy.clone()),
        };
        SessionWhy {
            name: subject.name.into(),
            template: subject.template.clone(),
            bead: bead.cloned(),
            desired: assessment.desired(session),
            causes,
            blockers,
            waits,
            remedy,
        }
    }

    fn cause(&self, subject: &Subject<'_>, cause: Cause) -> Factor {
        let detail = match cause {
            Cause::Always => "its named session has mode = \"always\"".into(),
            Cause::Pin => "an operator pinned it".into(),
            Cause::Work => {
                let work = subject.session.iter().flat_map(|session| &session.work);
                let actionable = work.filter(|work| work.is_actionable());
                format!("it owns {}", some_of(actionable.map(|work| work.id.as_str())))
            }
            Cause::Dependency => format!("it is needed by {}", self.dependents(subject.template)),
            Cause::OneShot => "it was woken or interrupted, and has not started since".into(),
        };
        Factor::new(cause.as_str(), detail)
    }

    /// What puts off the start of a session that has a cause, once its gate is open.
    fn delays(&self, subject: &Subject<'_>, template: &Template) -> Vec<Factor> {
        let mut delays = Vec::from_iter(self.missing_dependency(template));
        if subject.assessment.needs_room(subject.session) {
            delays.extend(self.full_caps(template));
        }
        delays
    }

    /// What is next for a session that has a run.
    fn course_of_run(
        &self,
        session: &Session,
        assessment: &Assessment,
        template: Option<&Template>,
    ) -> Option<Factor> {
        let (bead, run) = (&session.bead, session.bead.run.as_ref()?);
        let timed = |kind, detail, until| Some(Factor { until, ..Factor::new(kind, detail) });
        if let Some(reason) = run.stopping {
            let then = if reason.restarts() { ", and then starts again" } else { "" };
            timed("stopping", format!("it is being stopped ({reason}){then}"), None)
        } else if bead.state == State::Creating {
            timed("starting", format!("start {} is under way", bead.epoch), Some(run.lease))
        } else if run.drain_at.is_some() {
            timed("surplus", "it drains unless demand returns".into(), run.drain_at)
        } else if !assessment.causes.is_empty() {
            None
        } else if bead.is_supply() {
            let demand = self.projection.demand.get(&bead.template)?;
            let target = demand.target().map_or("an unknown number".into(), |it| format!("{it}"));
            let detail = format!(
                "{} has {} and is asked for {target}; only a surplus drains",
                bead.template,
                demand.supplied()
            );
            let more =
                format!("gc session why {}", word(&format!("{TEMPLATE_PREFIX}{}", bead.template)));
            Some(Factor::new("supply", detail).remedied(more))
        } else {
            let detail = match bead.idle_period(template?) {
                Some(period) => {
                    format!("it sleeps after {}s with no output or terminal", period.as_secs_f64())
                }
                None => "it has no sleep_after_idle, so it runs until it is stopped".into(),
            };
            Some(Factor::new("idle", detail))
        }
    }
}
