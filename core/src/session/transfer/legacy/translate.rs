//! Sorts Gas City's beads by what they are, and turns work, mail and bindings into ours.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use super::{LegacyBead, session};
use crate::{
    base::{
        error::Error,
        names::{AgentId, BeadId, HUMAN, RigName, Token, WorkId, base_name, qualify},
    },
    session::{
        config::Config,
        records::{
            bead::Bead,
            delivery::{Binding, Mail},
            work::{Work, WorkStatus},
        },
        resolve::TEMPLATE_PREFIX,
        store::{Record, transaction::Transaction},
        transfer::outcome::{occurs_twice, tally},
    },
};

/// Types of bead that Gas City never offers as work.
const NOT_WORK: [&str; 10] = [
    "agent",
    "convoy",
    "event",
    "gate",
    "merge-request",
    "molecule",
    "rig",
    "role",
    "wait",
    "wisp",
];
const BLOCKING: [&str; 3] = ["blocks", "conditional-blocks", "waits-for"];

enum Kind<'a> {
    Session,
    Mail,
    Binding,
    Work,
    Other(&'a str),
}

impl LegacyBead {
    /// Empty text means unset.
    pub(super) fn field(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn labelled(&self, prefix: &str) -> Option<&str> {
        self.labels.iter().find_map(|label| label.strip_prefix(prefix))
    }

    fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|own| own == label)
    }

    pub(super) fn is_closed(&self) -> bool {
        ["closed", "tombstone"].contains(&self.status.as_str())
    }

    fn kind(&self) -> Kind<'_> {
        match self.issue_type.as_str() {
            _ if self.status == "tombstone" => Kind::Other("deleted record"),
            "session" => Kind::Session,
            "" if self.has_label("gc:session") => Kind::Session,
            "message" => Kind::Mail,
            _ if self.has_label("gc:extmsg-binding") => Kind::Binding,
            _ if self.labelled("gc:extmsg-").is_some() => Kind::Other("external message record"),
            _ if self.has_label("gc:nudge") => Kind::Other("nudge"),
            _ if self.has_label("order-tracking") => Kind::Other("order"),
            kind if NOT_WORK.contains(&kind) => Kind::Other(kind),
            _ => Kind::Work,
        }
    }
}

pub(crate) fn translate(
    txn: &mut Transaction<'_>,
    legacy: &[LegacyBead],
    rig: Option<&RigName>,
    skipped: &mut BTreeMap<String, u64>,
) -> Result<Vec<Record>, Error> {
    let sessions = legacy.iter().filter(|bead| matches!(bead.kind(), Kind::Session));
    let mut beads: BTreeMap<BeadId, Bead> = sessions
        .map(|bead| (bead.id.as_str().into(), session::translate(bead, &txn.config, txn.now)))
        .collect();
    let mut finished = BTreeMap::new();
    for bead in legacy {
        if finished.insert(bead.id.as_str(), bead.is_closed()).is_some() {
            return Err(occurs_twice(&bead.id));
        }
    }
    let addresses = addresses(&beads);
    let mut records = Vec::new();
    for bead in legacy {
        match bead.kind() {
            Kind::Session => {}
            Kind::Work => records.push(work(txn, bead, rig, &finished)?.into()),
            Kind::Mail => records.push(mail(bead, &addresses).into()),
            Kind::Binding => {
                match bead.field("session_id").and_then(|id| beads.get_mut(&id.into())) {
                    Some(session) if session.is_open() && !bead.is_closed() => {
                        session.bindings.insert(bead.title.as_str().into());
                        records.push(
                            Binding {
                                conversation: bead.title.as_str().into(),
                                bead: session.id.clone(),
                                seen: Vec::new(),
                            }
                            .into(),
                        );
                    }
                    _ => tally(skipped, "ended binding"),
                }
            }
            Kind::Other(kind) => tally(skipped, kind),
        }
    }
    records.extend(beads.into_values().map(Record::from));
    Ok(records)
}

/// An agent config's name in its canonical form, if the config makes that unique; otherwise as it
/// was.
pub(super) fn canonical_config(config: &Config, token: &str, rig: Option<&str>) -> AgentId {
    let token = token.strip_prefix(TEMPLATE_PREFIX).unwrap_or(token);
    let ids = || config.templates().map(|template| &template.id);
    let exact = [token.into(), qualify(rig, token)]
        .into_iter()
        .find_map(|name| config.template(name.as_str()));
    // A record of one rig never reaches into another.
    let mut unqualified = ids().filter(|id| rig.is_none() && base_name(id.as_str()) == token);
    match (exact, unqualified.next(), unqualified.next()) {
        (Some(template), ..) => template.id.clone(),
        (None, Some(only), None) => only.clone(),
        _ => token.into(),
    }
}

fn work(
    txn: &mut Transaction<'_>,
    bead: &LegacyBead,
    rig: Option<&RigName>,
    finished: &BTreeMap<&str, bool>,
) -> Result<Work, Error> {
    let route = |key| {
        bead.field(key).map(|token| canonical_config(&txn.config, token, rig.map(RigName::as_str)))
    };
    let mut work = Work {
        description: bead.description.clone(),
        status: WorkStatus::parse(&bead.status).unwrap_or(WorkStatus::Open),
        assignee: bead.assignee.as_deref().filter(|assignee| !assignee.is_empty()).map(Token::from),
        routed_to: route("gc.routed_to"),
        execution_routed_to: route("gc.execution_routed_to"),
        rig: rig.cloned(),
        ..Work::new(bead.id.as_str().into(), bead.title.clone(), bead.created_at)
    };
    for (_, blocker) in
        bead.dependencies.iter().filter(|(kind, _)| BLOCKING.contains(&kind.as_str()))
    {
        let stored =
            txn.by_id::<Work>(blocker.as_str().into())?.map(|blocker| !blocker.is_unfinished());
        let id = WorkId::from(blocker.as_str());
        // A blocker that nobody knows is not known to be finished.
        if stored.or_else(|| finished.get(blocker.as_str()).copied()) != Some(true) {
            work.waiting_for.insert(id.clone());
        }
        work.blocked_by.insert(id);
    }
    Ok(work)
}

/// The mailbox behind each name that Gas City addressed mail to. Later entries win: current names
/// over former ones, and open beads over closed ones.
fn addresses(beads: &BTreeMap<BeadId, Bead>) -> BTreeMap<Token, Token> {
    let mut addresses = BTreeMap::new();
    let mailbox =
        |bead: &Bead| bead.identity().map_or_else(|| bead.id.token(), |identity| identity.token());
    // Inside a rig, mail was addressed to the bare alias. That counts where one session has it.
    let mut bare = BTreeMap::<_, Vec<_>>::new();
    for bead in beads.values() {
        let aliases = bead.alias.iter().chain(&bead.alias_history);
        aliases.for_each(|it| bare.entry(base_name(it.as_str())).or_default().push(mailbox(bead)));
    }
    bare.retain(|_, mailboxes| mailboxes.windows(2).all(|pair| pair[0] == pair[1]));
    addresses
        .extend(bare.into_iter().filter_map(|(name, mut all)| Some((name.into(), all.pop()?))));
    for bead in beads.values() {
        addresses.extend(bead.alias_history.iter().map(|former| (former.token(), mailbox(bead))));
    }
    for open in [false, true] {
        for bead in beads.values().filter(|bead| bead.is_open() == open) {
            let names =
                bead.alias.iter().map(|alias| alias.token()).chain([bead.session_name.token()]);
            addresses.extend(names.map(|name| (name, mailbox(bead))));
        }
    }
    addresses.extend(
        beads
            .values()
            .filter_map(Bead::identity)
            .map(|identity| (identity.token(), identity.token())),
    );
    addresses
}

fn mail(bead: &LegacyBead, addresses: &BTreeMap<Token, Token>) -> Mail {
    let address = |name: Option<&str>| {
        let name = name.filter(|name| !name.is_empty()).unwrap_or(HUMAN).trim_end_matches('/');
        addresses.get(name).cloned().unwrap_or_else(|| name.into())
    };
    Mail {
        id: bead.id.as_str().into(),
        from: address(bead.from.as_deref().or(bead.field("from"))),
        to: address(bead.assignee.as_deref()),
        subject: bead.title.clone(),
        body: bead.description.clone(),
        reply_to: bead.labelled("reply-to:").map(Into::into),
        read: bead.has_label("read"),
        archived: bead.is_closed(),
        created_at: bead.created_at,
    }
}
