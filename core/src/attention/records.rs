//! What needs a person among the session model's records, and fits none of `doctor`'s fixed kinds.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use super::{Entry, Kind};
use crate::{
    base::{error::Error, limits::FREE_SHORT_RUNS, phrase::word, time::Timestamp},
    session::{
        config::{Config, ShortNames},
        records::{
            bead::Bead,
            city::Pool,
            delivery::Binding,
            pace::{Lineage, Pace},
            work::{Work, WorkStatus},
        },
        report::why::stall::{Stall, StallKind, stalls},
        rules::cycle::cycles,
        store::{ALL, Index, Key, Snapshot, Stored, Unreadable},
    },
};

/// How much of a long queue is searched for items that wait in vain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// What the oldest thousand open items wait for. Stuck items become the oldest in time.
    Quick,
    /// Every open item.
    Full,
}

pub(crate) fn of_records(
    store: &dyn Snapshot,
    search: Search,
    now: Timestamp,
) -> Result<Vec<Entry>, Error> {
    let pools = store.values::<Pool>(&Index::Pools)?;
    let mut entries = Vec::from_iter(pools.iter().filter_map(|pool| short_runs(pool)));
    for binding in store.values::<Binding>(&Index::Bindings)? {
        let bead = store.value::<Bead>(&Key::Id(binding.bead.token()))?;
        entries.extend(bead.filter(|bead| !bead.eligible).map(|_| stranded(&binding)));
    }
    let limit = if search == Search::Quick { 1000 } else { ALL };
    let open = store.scan(&Index::Work(WorkStatus::Open), limit)?.into_iter().filter_map(Work::of);
    let open = Vec::from_iter(open);
    if let Some(config) = store.value::<Config>(&Key::Config)? {
        let beads = store.values::<Bead>(&Index::WorkingSet)?;
        let short_names = config.short_names();
        entries.extend(beads.iter().filter_map(|bead| hidden_name(bead, &short_names)));
        entries.extend(stalls(store, &open, now)?.into_iter().map(of_stall));
    }
    for (item, blocker) in cycles(store, &open)? {
        let message = format!("{item} waits for {blocker}, and by way of that for itself");
        let remedy = format!("gc work requeue {}", word(item.as_str()));
        entries.push(Entry::new(Kind::BlockerCycle, item.token(), message, remedy));
    }
    Ok(entries)
}

/// Each session whose name would collide with something in `config`, or hide it.
pub fn name_clashes(store: &dyn Snapshot, config: &Config) -> Result<Vec<Entry>, Unreadable> {
    let short_names = config.short_names();
    let clash = |bead: &Arc<Bead>| {
        let mut reservers = bead.claims().filter_map(|name| config.reserver(&name));
        let reserver = reservers.find(|owner| bead.identity().is_none_or(|own| own != *owner));
        let named = reserver.map(|identity| format!("the named session `{identity}`"));
        let agent = || bead.shadowed_template(config).map(|id| format!("the agent config `{id}`"));
        match named.or_else(agent).filter(|_| bead.identity().is_none()) {
            Some(what) => Some(name_entry(bead, format!("has the name of {what}"))),
            None => hidden_name(bead, &short_names),
        }
    };
    Ok(store.values::<Bead>(&Index::WorkingSet)?.iter().filter_map(clash).collect())
}

fn of_stall(Stall { kind, subject, message, remedy }: Stall) -> Entry {
    let kind = match kind {
        StallKind::CannotStart => Kind::CannotStart,
        StallKind::Backoff => Kind::Backoff,
        StallKind::Unworkable => Kind::Unworkable,
        StallKind::Stranded => Kind::Stranded,
        StallKind::Suspended => Kind::Suspended,
    };
    Entry::new(kind, subject, message, remedy)
}

fn hidden_name(bead: &Bead, short_names: &ShortNames<'_>) -> Option<Entry> {
    let alias = bead.alias.as_ref().filter(|_| bead.identity().is_none() && bead.eligible)?;
    let hidden = short_names.hidden_by(alias.as_str())?;
    Some(name_entry(bead, format!("has an alias that hides the named session `{hidden}`")))
}

fn name_entry(bead: &Bead, fault: String) -> Entry {
    let message = format!("session {} ({}) {fault}", bead.handle(), bead.id);
    let remedy = format!("gc session alias {} NEW", word(bead.id.as_str()));
    Entry::new(Kind::HiddenName, bead.id.token(), message, remedy)
}

/// A person is told once the waits are long enough to be worth reading about.
fn short_runs(annex: &Pool) -> Option<Entry> {
    let (lineage, pace) = (Lineage::paced_by(annex)?, Pace::read(annex));
    pace.wait_until.filter(|_| pace.short_runs >= 2 * FREE_SHORT_RUNS)?;
    let name = word(lineage.token().as_str());
    let (who, flag) = match &lineage {
        Lineage::Name(identity) => (format!("{identity}"), "session"),
        Lineage::Pool(template) => (format!("the workers of {template}"), "template"),
        Lineage::Manual(template) => (format!("the manual sessions of {template}"), "template"),
    };
    let message = format!(
        "{} runs in a row of {who} were short and finished nothing, so the next one waits",
        pace.short_runs
    );
    let remedy = format!("see how they end in gc events --{flag} {name} --no-rig");
    Some(Entry::new(Kind::ShortRuns, lineage.token(), message, remedy))
}

fn stranded(binding: &Binding) -> Entry {
    let Binding { conversation, bead, .. } = binding;
    let message =
        format!("conversation `{conversation}` is bound to session {bead}, which never runs again");
    let remedy = format!("gc session close {}, then bind it anew", word(bead.as_str()));
    Entry::new(Kind::StrandedBinding, bead.token(), message, remedy)
}
