//! Finds ownership, routing and identity that only an operator can put right. It never writes.

use alloc::{
    collections::BTreeMap,
    format,
    string::{String, ToString},
    sync::Arc,
    vec::Vec,
};

use serde::Serialize;

use crate::{
    base::{
        error::{Code, Error},
        names::{AgentId, NamedId, Token, base_name, qualifier, qualify},
        phrase::word,
        time::Timestamp,
    },
    session::{
        config::Config,
        records::{
            bead::Bead,
            delivery::Mail,
            work::{Work, WorkStatus},
        },
        resolve::{Owner, Resolved, TEMPLATE_PREFIX, surface},
        rules::{
            fleet::{Conflicts, Fleet},
            gate::Blocker,
            projection::Projection,
            sessions::Position,
        },
        store::{Index, Key, Snapshot, transaction::Transaction},
    },
};

spelled_enum! {
    /// What is wrong.
    pub enum Kind {
        /// An assignee denotes nothing.
        MissingBeadOwner = "missing-bead-owner",
        /// An assignee is a closed bead.
        ClosedBeadOwner = "closed-bead-owner",
        /// A legacy assignee could be several sessions, or cannot be read without a rig.
        AmbiguousLegacySessionToken = "ambiguous-legacy-session-token",
        /// A legacy assignee names an agent config, which cannot own work.
        LegacyTokenMatchesConfigOnly = "legacy-token-matches-config-only",
        /// A bead's legacy fields contradicted its canonical ones.
        CanonicalLegacyDivergence = "canonical-legacy-divergence",
        /// A route leads to no agent config.
        StaleRoutedConfig = "stale-routed-config",
        /// A bead holds a name that the config reserves for a named session.
        ConfiguredNamedConflict = "configured-named-conflict",
        /// An assignee is a bead that may never run again.
        RetiredBeadOwner = "retired-bead-owner",
        /// An assignee is only a former alias.
        HistoricalAliasOwner = "historical-alias-owner",
        /// An assignee is kept from running, by a blocker or by a dependency that cannot start.
        BlockedOwner = "blocked-owner",
        /// Unread mail lies on a closed bead.
        ClosedBeadMail = "closed-bead-mail",
        /// A named identity has several eligible beads.
        DuplicateCanonical = "duplicate-canonical",
        /// A manual alias is also the name of an agent config.
        AliasConfigConflict = "alias-config-conflict",
        /// A bead's agent config does not exist.
        MissingTemplate = "missing-template",
        /// Several beads hold one alias or runtime name.
        DuplicateName = "duplicate-name",
        /// An item waits for something that is not unfinished work of this city.
        MissingBlocker = "missing-blocker",
    }
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// What is wrong.
    pub kind: Kind,
    /// The work item, bead or mail.
    pub object: Token,
    /// The field at fault.
    pub field: String,
    /// Its value.
    pub value: String,
    /// The named identity or agent config that it concerns.
    pub identity: Option<Token>,
    /// `city`, or the rig in which the value was read.
    pub scope: String,
    /// What the value could mean, or collides with.
    pub candidates: Vec<Token>,
    /// A command that would put it right.
    pub suggestion: String,
}

/// The findings in `snapshot`, by kind and object.
pub fn doctor(snapshot: &dyn Snapshot, now: Timestamp) -> Result<Vec<Finding>, Error> {
    let fleet = Fleet::read(snapshot, None, now)?;
    let conflicts = fleet.conflicts();
    let mut doctor = Doctor {
        snapshot,
        config: &fleet.config,
        fleet: &fleet,
        projection: Projection::as_stored(&fleet, &conflicts),
        conflicts,
        now,
        findings: Vec::new(),
    };
    for status in [WorkStatus::Open, WorkStatus::InProgress] {
        for work in snapshot.values::<Work>(&Index::Work(status))? {
            doctor.examine_owner(&work)?;
            doctor.examine_routes(&work);
            doctor.examine_blockers(&work)?;
        }
    }
    snapshot.values::<Bead>(&Index::OpenBeads)?.iter().for_each(|bead| doctor.examine_bead(bead));
    doctor.examine_names();
    doctor.examine_mail()?;
    let mut findings = doctor.findings;
    findings.sort_by_key(|finding| {
        (finding.kind.as_str(), finding.object.as_str().len(), finding.object.clone())
    });
    Ok(findings)
}

struct Doctor<'a> {
    snapshot: &'a dyn Snapshot,
    fleet: &'a Fleet,
    config: &'a Config,
    conflicts: Conflicts,
    projection: Projection,
    now: Timestamp,
    findings: Vec<Finding>,
}

impl Finding {
    fn new(
        kind: Kind,
        object: Token,
        (field, value): (&str, &str),
        scope: Option<&str>,
        suggestion: String,
    ) -> Self {
        let scope = scope.unwrap_or("city").into();
        Self {
            kind,
            object,
            field: field.into(),
            value: value.into(),
            identity: None,
            scope,
            candidates: Vec::new(),
            suggestion,
        }
    }

    fn of_bead(kind: Kind, bead: &Bead, fault: (&str, &str), suggestion: String) -> Self {
        Self {
            identity: Some(concern(bead)),
            ..Self::new(kind, bead.id.token(), fault, bead.scope(), suggestion)
        }
    }
}

fn concern(bead: &Bead) -> Token {
    bead.identity().map_or_else(|| bead.template.token(), |identity| identity.token())
}

fn close(bead: &Bead) -> String {
    format!("gc session close {}", word(bead.id.as_str()))
}

fn rename(bead: &Bead) -> String {
    format!("gc session alias {} <new alias>", word(bead.id.as_str()))
}

impl Doctor<'_> {
    fn examine_owner(&mut self, work: &Work) -> Result<(), Error> {
        let Some(assignee) = &work.assignee else { return Ok(()) };
        let (id, rig) = (word(work.id.as_str()), work.owners_rig());
        let requeue = format!("gc work requeue {id}");
        let assign = |to: &str| format!("gc work assign {id} {} --no-rig", word(to));
        let finding = |kind, identity, candidates, suggestion| Finding {
            identity,
            candidates,
            ..Finding::new(kind, work.id.token(), ("assignee", assignee.as_str()), rig, suggestion)
        };
        let mut txn = Transaction::with(
            self.snapshot,
            self.fleet.city.clone(),
            self.fleet.config.clone(),
            self.now,
        );
        let found = match txn.read_owner(&surface::DOCTOR, assignee.as_str(), rig) {
            Ok(Owner::Historical(bead)) => finding(
                Kind::HistoricalAliasOwner,
                Some(concern(&bead)),
                [bead.id.token()].into(),
                assign(bead.id.as_str()),
            ),
            Ok(Owner::Current(target)) => {
                let Resolved::Bead(bead) = target.into() else { return Ok(()) };
                let heir = bead
                    .identity()
                    .filter(|identity| self.config.named_session(identity.as_str()).is_some());
                let backing = bead.template_in(self.config).map(Arc::as_ref);
                let gate = self.fleet.gate_of_bead(&bead, backing, &self.conflicts);
                let blocker = gate.blockers().find(|blocker| *blocker != Blocker::CityStopped);
                match blocker {
                    None => {
                        let template = self.config.template(bead.template.as_str());
                        let Some(stuck) = template
                            .filter(|_| !bead.is_up())
                            .and_then(|it| self.projection.stuck_dependency(self.fleet, it))
                        else {
                            return Ok(());
                        };
                        finding(
                            Kind::BlockedOwner,
                            Some(concern(&bead)),
                            [stuck.dependency.id.token()].into(),
                            stuck.remedy.unwrap_or(requeue),
                        )
                    }
                    Some(Blocker::Ineligible) => {
                        let rivals = heir
                            .map(|heir| {
                                self.snapshot.values::<Bead>(&Index::Candidates(heir.clone()))
                            })
                            .transpose()?;
                        let rivals =
                            rivals.iter().flatten().map(|rival| rival.id.token()).collect();
                        finding(
                            Kind::RetiredBeadOwner,
                            Some(concern(&bead)),
                            rivals,
                            heir.map_or(requeue, |heir| assign(heir.as_str())),
                        )
                    }
                    Some(blocker) => finding(
                        Kind::BlockedOwner,
                        Some(concern(&bead)),
                        Vec::new(),
                        gate.remedy(blocker).unwrap_or(requeue),
                    ),
                }
            }
            Err(error) if error.code == Code::StoreFailed => return Err(error),
            Err(error) if error.code == Code::SessionClosed => {
                let bead = self.snapshot.value::<Bead>(&Key::Id(assignee.clone()))?;
                finding(Kind::ClosedBeadOwner, bead.as_deref().map(concern), Vec::new(), requeue)
            }
            Err(error) => {
                let name =
                    assignee.as_str().strip_prefix(TEMPLATE_PREFIX).unwrap_or(assignee.as_str());
                let configs: Vec<_> = [name.into(), qualify(rig, name)]
                    .iter()
                    .filter_map(|name| self.config.template(name.as_str()))
                    .collect();
                let sessions = self.lookalikes(assignee.as_str());
                match (sessions.first(), configs.first()) {
                    (Some(first), _) if error.code != Code::SessionNotFound => {
                        let named = sessions
                            .iter()
                            .find(|name| self.config.named_session(name.as_str()).is_some());
                        let named = self
                            .config
                            .named_session(name)
                            .map(|named| named.id.token())
                            .or(named.cloned());
                        finding(
                            Kind::AmbiguousLegacySessionToken,
                            named,
                            sessions.clone(),
                            assign(first.as_str()),
                        )
                    }
                    (_, Some(config)) => {
                        let sling = format!(
                            "{requeue} && gc sling {} {id} --no-rig",
                            word(&format!("{TEMPLATE_PREFIX}{}", config.id))
                        );
                        finding(
                            Kind::LegacyTokenMatchesConfigOnly,
                            Some(config.id.token()),
                            Vec::new(),
                            sling,
                        )
                    }
                    (_, None) => finding(Kind::MissingBeadOwner, None, Vec::new(), requeue),
                }
            }
        };
        self.findings.push(found);
        Ok(())
    }

    /// The sessions, in any rig, that a token that did not resolve may have been meant for. These
    /// are only reported: nothing is ever resolved by them.
    fn lookalikes(&self, token: &str) -> Vec<Token> {
        let fits = |name: &str| name == token || base_name(name) == token;
        let beads = self.fleet.sessions.iter().map(|session| &session.bead).filter(|bead| {
            bead.claims().any(|name| fits(name.as_str()))
                || bead.alias_history.iter().any(|former| fits(former.as_str()))
        });
        let beads: Vec<&Arc<Bead>> = beads.collect();
        let reserved = self.config.named_sessions().map(|named| &named.id);
        let reserved = reserved.filter(|id| {
            fits(id.as_str()) && !beads.iter().any(|bead| bead.candidate_for() == Some(id))
        });
        beads.iter().map(|bead| bead.id.token()).chain(reserved.map(|id| id.token())).collect()
    }

    /// The route of owned work is only provenance, but becomes the route again when it is requeued.
    fn examine_routes(&mut self, work: &Work) {
        let routes = [
            ("gc.routed_to", &work.routed_to, ""),
            ("gc.execution_routed_to", &work.execution_routed_to, " --execution"),
        ];
        for (field, route, flag) in routes {
            let Some(route) =
                route.as_ref().filter(|route| self.config.template(route.as_str()).is_none())
            else {
                continue;
            };
            let candidates = self.similar_configs(route);
            let target = candidates
                .first()
                .map_or_else(|| "<config>".into(), |config| word(config.as_str()));
            let suggestion =
                format!("gc work route {} {target}{flag} --no-rig", word(work.id.as_str()));
            let finding = Finding::new(
                Kind::StaleRoutedConfig,
                work.id.token(),
                (field, route.as_str()),
                work.ambient_rig(),
                suggestion,
            );
            self.findings.push(Finding { identity: Some(route.token()), candidates, ..finding });
        }
    }

    fn similar_configs(&self, missing: &AgentId) -> Vec<Token> {
        let ids = self.config.templates().map(|template| &template.id);
        ids.filter(|id| base_name(id.as_str()) == base_name(missing.as_str()))
            .map(AgentId::token)
            .collect()
    }

    fn examine_blockers(&mut self, work: &Work) -> Result<(), Error> {
        for blocker in work.open_blockers() {
            if self
                .snapshot
                .value::<Work>(&Key::Id(blocker.token()))?
                .is_none_or(|blocker| !blocker.is_unfinished())
            {
                let (fault, suggestion) = (
                    ("blocked_by", blocker.as_str()),
                    format!("gc work requeue {}", word(work.id.as_str())),
                );
                self.findings.push(Finding::new(
                    Kind::MissingBlocker,
                    work.id.token(),
                    fault,
                    work.ambient_rig(),
                    suggestion,
                ));
            }
        }
        Ok(())
    }

    fn examine_bead(&mut self, bead: &Bead) {
        for divergence in &bead.divergences {
            let fault = (divergence.field.as_str(), divergence.value.as_str());
            self.findings.push(Finding::of_bead(
                Kind::CanonicalLegacyDivergence,
                bead,
                fault,
                close(bead),
            ));
        }
        if let Some(config) = bead.shadowed_template(self.config) {
            let finding = Finding::of_bead(
                Kind::AliasConfigConflict,
                bead,
                ("alias", config.as_str()),
                rename(bead),
            );
            self.findings.push(Finding { identity: Some(config.token()), ..finding });
        }
        if bead.identity().is_none()
            && bead.is_in_working_set()
            && self.config.template(bead.template.as_str()).is_none()
        {
            let finding = Finding::of_bead(
                Kind::MissingTemplate,
                bead,
                ("template", bead.template.as_str()),
                close(bead),
            );
            self.findings
                .push(Finding { candidates: self.similar_configs(&bead.template), ..finding });
        }
    }

    fn examine_names(&mut self) {
        let candidates = self.fleet.candidates();
        let bead_at = |(_, position): &(NamedId, Position)| &self.fleet.sessions[*position].bead;
        for rivals in candidates.chunk_by(|left, right| left.0 == right.0) {
            for rival @ (identity, _) in rivals.iter().skip(1) {
                let loser = bead_at(rival);
                let fault = ("configured_named_identity", identity.as_str());
                let peers = rivals
                    .iter()
                    .map(bead_at)
                    .filter(|peer| peer.id != loser.id)
                    .map(|peer| peer.id.token());
                let finding = Finding::of_bead(
                    Kind::DuplicateCanonical,
                    loser,
                    fault,
                    "gc reconcile".to_string(),
                );
                self.findings.push(Finding { candidates: peers.collect(), ..finding });
            }
        }
        let mut holders = BTreeMap::<Token, Vec<&Bead>>::new();
        for session in self.fleet.sessions.iter() {
            session
                .bead
                .claims()
                .for_each(|name| holders.entry(name).or_default().push(&session.bead));
        }
        for (name, beads) in &holders {
            let reserver = self.config.reserver(name.as_str());
            for bead in beads.iter().filter(|bead| {
                reserver.map_or(beads.len() > 1, |owner| bead.identity() != Some(owner))
            }) {
                let by_alias =
                    bead.alias.as_ref().is_some_and(|alias| alias.as_str() == name.as_str());
                let fault = (if by_alias { "alias" } else { "session_name" }, name.as_str());
                let suggestion =
                    if by_alias && bead.identity().is_none() { rename(bead) } else { close(bead) };
                let kind = if reserver.is_some() {
                    Kind::ConfiguredNamedConflict
                } else {
                    Kind::DuplicateName
                };
                let mut finding = Finding::of_bead(kind, bead, fault, suggestion);
                finding.candidates = beads
                    .iter()
                    .filter(|peer| peer.id != bead.id)
                    .map(|peer| peer.id.token())
                    .collect();
                if let Some(owner) = reserver {
                    finding.identity = Some(owner.token());
                    finding.scope = qualifier(owner.as_str()).unwrap_or("city").into();
                }
                self.findings.push(finding);
            }
        }
    }

    fn examine_mail(&mut self) -> Result<(), Error> {
        for mail in self
            .snapshot
            .values::<Mail>(&Index::Mail)?
            .iter()
            .filter(|mail| !mail.read && !mail.archived)
        {
            if let Some(bead) = self
                .snapshot
                .value::<Bead>(&Key::Id(mail.to.clone()))?
                .filter(|bead| !bead.is_open())
            {
                let suggestion = format!("gc mail read {}", word(mail.id.as_str()));
                let finding = Finding::of_bead(
                    Kind::ClosedBeadMail,
                    &bead,
                    ("to", mail.to.as_str()),
                    suggestion,
                );
                self.findings.push(Finding { object: mail.id.token(), ..finding });
            }
        }
        Ok(())
    }
}
