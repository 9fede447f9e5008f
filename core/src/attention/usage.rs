//! What providers and budgets need a person for.

use alloc::{format, string::String, vec::Vec};

use super::{Entry, Kind};
use crate::{
    agent::Refusal,
    base::phrase::word,
    session::{
        config::{Config, Limit},
        records::bead::Bead,
    },
    usage::{Cost, Level, Outage, OutageStage, Standing},
};

pub(crate) fn of_outage(outage: &Outage, config: &Config) -> Option<Entry> {
    if !matches!(outage.stage, OutageStage::Waiting(_) | OutageStage::Probing) {
        return None;
    }
    let users = config.templates().filter(|it| it.process.account() == outage.account);
    let user = users.min_by_key(|template| template.implicit)?;
    let retry = format!("gc agent retry {} --no-rig", word(user.id.as_str()));
    let (kind, remedy) = match outage.refusal {
        Refusal::Credentials => {
            (Kind::Credentials, format!("log in or renew the key, then run {retry}"))
        }
        Refusal::Limit => (Kind::Limited, format!("wait; or try it now with {retry}")),
        Refusal::Down => (Kind::Outage, format!("wait; or try it now with {retry}")),
    };
    let next = outage.probed_at().map_or("one session may try it now".into(), |at| {
        format!("its sessions wait until {}", at.in_words())
    });
    let message = format!("{}, and {next}: {}", outage.in_words(), outage.cause);
    Some(Entry::new(kind, outage.account.clone(), message, remedy).begun(outage.since))
}

pub(crate) fn of_budget(standing: &Standing) -> Vec<Entry> {
    let Standing { budget, cost, ends_at } = standing;
    let (name, share) = (standing.name(), budget.limit.share_in_words(cost));
    let until =
        ends_at.map(|at| format!("; it begins anew at {}", at.in_words())).unwrap_or_default();
    let nearness = match standing.level() {
        Level::Fine => None,
        Level::Warning => Some((Kind::BudgetWarning, format!("{name} is at {share}{until}"))),
        Level::Spent => Some((
            Kind::Budget,
            format!("{name} is spent, with {share}, so nothing runs on it{until}"),
        )),
    };
    let stretch = ends_at.map_or(0, |at| at.0);
    let entry = nearness.map(|(kind, message)| Entry {
        occasion: format!("{}:{stretch}:{}", budget.period, occasion_of(&budget.limit)),
        ..Entry::new(
            kind,
            format!("{}", budget.scope).into(),
            message,
            "raise it under [[budget]] in city.toml".into(),
        )
    });
    entry.into_iter().chain(of_unpriced(&budget.limit, cost)).collect()
}

/// A budget that has been raised, and is then used up again, is news.
pub(super) fn occasion_of(limit: &Limit) -> String {
    format!("{}:{}", limit.usd.map_or(0, |usd| usd.0), limit.tokens.unwrap_or(0))
}

pub(super) fn of_unpriced(limit: &Limit, cost: &Cost) -> Option<Entry> {
    let model = cost.unpriced.first().filter(|_| limit.usd.is_some())?;
    let message =
        format!("a budget in money cannot count the tokens of {model}, which lack a price");
    let remedy = format!(
        "set input, output, cache_read and cache_write under [prices.{model:?}] in city.toml"
    );
    Some(Entry::new(Kind::UnknownCost, model.as_str().into(), message, remedy))
}

/// The entry for a session under a budget whose usage cannot be read, for this reason.
pub(crate) fn of_unmetered(bead: &Bead, why: &str) -> Entry {
    let message = format!("no budget can count what {} spends: {why}", bead.handle());
    let remedy = format!("gc agent suspend {} --no-rig", word(bead.template.as_str()));
    Entry::new(Kind::UnknownCost, bead.id.token(), message, remedy)
}
