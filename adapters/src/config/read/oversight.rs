//! Reads how a city looks after its agents: `[notify]`, `[[budget]]`, `[prices]`, and the keys of
//! `[daemon]` and of agents that go with them.

use std::time::Duration;

use gc_core::config::{IdleSleep, Limit, Money, Oversight, Period, Price, RigPolicy, RunLimits};

use super::declaration::read_idle_sleep;
use crate::config::text::{
    diagnostic::Diagnostic,
    table::{Origin, Table},
    unsupported,
};

const DOLLARS: &str = "a number of dollars, without quotes, such as 2.50";
const PERIOD: &str =
    "\"hour\", \"day\", \"week\", \"month\", \"total\", \"item\" or a duration, such as \"5h\"";
/// A wait that is shorter would keep the controller busy, and a period could not be told apart.
const SHORTEST: Duration = Duration::from_secs(1);

/// A city's oversight, as written.
pub(crate) struct OversightDecl {
    /// All of it but the budgets and the limits of agents, which need the agents to be known.
    pub(crate) plain: Oversight,
    pub(crate) notify_origin: Origin,
    pub(crate) budgets: Vec<BudgetDecl>,
    /// In the order of the prices.
    pub(crate) price_origins: Vec<Origin>,
}

/// A `[[budget]]` table.
pub(crate) struct BudgetDecl {
    pub(crate) agent: Option<String>,
    pub(crate) rig: Option<String>,
    pub(crate) period: Period,
    pub(crate) limit: Limit,
    pub(crate) origin: Origin,
}

impl OversightDecl {
    pub(crate) fn read(top: &mut Table<'_>, daemon: &mut Table<'_>) -> Result<Self, Diagnostic> {
        let mut plain = Oversight::default();
        let drain = daemon.duration("drift_drain_timeout");
        plain.drift_drain_timeout = or_warn(daemon, drain).unwrap_or(plain.drift_drain_timeout);
        plain.reminder_gap = read_gap(daemon, "reminder_gap")?.unwrap_or(plain.reminder_gap);
        plain.probe_gap = read_gap(daemon, "probe_gap")?.unwrap_or(plain.probe_gap);

        let mut notify = top.table("notify")?;
        plain.notify_command = notify.text("command")?;
        plain.notifies_desktop = notify.flag("desktop")?.unwrap_or(false);

        let mut price_origins = Vec::new();
        for (model, mut table) in top.named_tables("prices")? {
            plain.prices.insert(model, read_price(&mut table)?);
            price_origins.push(table.finish(&unsupported::NONE));
        }
        Ok(Self {
            plain,
            notify_origin: notify.finish(&unsupported::NONE),
            budgets: top.each("budget", BudgetDecl::read)?,
            price_origins,
        })
    }
}

impl BudgetDecl {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        // An empty name is no missing one, or the budget would be that of the whole city.
        let agent: Option<String> = table.value("agent", "text in quotes")?;
        let rig: Option<String> = table.value("rig", "text in quotes")?;
        if agent.is_some() && rig.is_some() {
            let hint = "name a rig's agent as \"rig/agent\", or write two budgets";
            return Err(table.refuse("rig", "cannot go with `agent`", hint));
        }
        let day = Period::Every(Duration::from_secs(24 * 60 * 60));
        let period = table.parsed("period", PERIOD, Period::parse)?.unwrap_or(day);
        if matches!(period, Period::Every(length) if length < SHORTEST) {
            return Err(table.refuse("period", "is under a second", &format!("write {PERIOD}")));
        }
        let usd = read_money(&mut table, "max_usd")?;
        let limit =
            Limit::new(usd, table.value("max_tokens", "a whole number from 0, without quotes")?);
        table.refuse_others("a budget has agent, rig, period, max_usd and max_tokens")?;
        let origin = table.finish(&unsupported::NONE);
        if limit == Limit::default() {
            return Err(origin
                .place
                .report("this budget has no limit", "set `max_usd` or `max_tokens`"));
        }
        Ok(Self { agent, rig, period, limit, origin })
    }
}

pub(crate) fn read_run_limits(table: &mut Table<'_>) -> Result<RunLimits, Diagnostic> {
    let period = |written| match written {
        IdleSleep::After(period) => Some(period).filter(|period| !period.is_zero()),
        IdleSleep::Off | IdleSleep::Default => None,
    };
    let mut limits = RunLimits::default();
    limits.max_attempts = table.count("max_attempts")?.unwrap_or(limits.max_attempts);
    limits.stuck_after = read_idle_sleep(table, "stuck_after")?.map_or(limits.stuck_after, period);
    let age = read_idle_sleep(table, "max_session_age");
    limits.max_session_age = or_warn(table, age).and_then(period);
    Ok(limits)
}

pub(crate) fn read_rig_policy(table: &mut Table<'_>) -> Result<RigPolicy, Diagnostic> {
    let mut policy = RigPolicy::default();
    policy.default_branch = table.text("default_branch")?;
    policy.setup = table.text("worktree_setup")?;
    policy.check = table.text("check")?;
    policy.check_timeout = read_gap(table, "check_timeout")?.unwrap_or(policy.check_timeout);
    policy.auto_land = table.flag("auto_land")?.unwrap_or(false);
    Ok(policy)
}

/// For a key that an earlier release accepted with any value, and so cannot be refused now.
pub(crate) fn or_warn<T>(table: &Table<'_>, value: Result<Option<T>, Diagnostic>) -> Option<T> {
    value.unwrap_or_else(|fault| {
        table.remarks.warn(fault);
        None
    })
}

fn read_gap(table: &mut Table<'_>, key: &'static str) -> Result<Option<Duration>, Diagnostic> {
    match table.duration(key)? {
        Some(gap) if gap < SHORTEST => {
            Err(table.refuse(key, "is under a second", "write \"1s\" or more"))
        }
        gap => Ok(gap),
    }
}

fn read_price(table: &mut Table<'_>) -> Result<Price, Diagnostic> {
    let mut price = Price::default();
    price.input = read_money(table, "input")?;
    price.output = read_money(table, "output")?;
    price.cache_read = read_money(table, "cache_read")?;
    price.cache_write = read_money(table, "cache_write")?;
    table.refuse_others("quote a model's name that has a dot in it, as in [prices.\"gpt-5.2\"]")?;
    Ok(price)
}

fn read_money(table: &mut Table<'_>, key: &'static str) -> Result<Option<Money>, Diagnostic> {
    let Some(dollars) = table.value::<f64>(key, DOLLARS)? else { return Ok(None) };
    let refusal =
        || table.refuse(key, &format!("cannot be {dollars}"), &format!("write {DOLLARS}"));
    Money::from_dollars(dollars).map(Some).ok_or_else(refusal)
}
