//! How much of a budget is used.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use super::{Cost, Spend, Tally};
use crate::{
    base::{limits::WARNING_PERCENT, time::Timestamp},
    session::config::{Budget, Limit, Oversight, Period},
};

spelled_enum! {
    /// How near spending is to its limit.
    #[non_exhaustive]
    pub enum Level {
        /// It is well below.
        Fine = "fine",
        /// It is near enough to warn a person.
        Warning = "warning",
        /// It has reached it.
        Spent = "spent",
    }
}

impl Limit {
    /// How near `cost` is to this limit. What has no price cannot count toward one in money.
    pub fn level(&self, cost: &Cost) -> Level {
        let level = |used: u64, limit: u64| {
            if used >= limit {
                Level::Spent
            } else if u128::from(used) * 100 >= u128::from(limit) * u128::from(WARNING_PERCENT) {
                Level::Warning
            } else {
                Level::Fine
            }
        };
        let in_money = self.usd.map(|limit| level(cost.known.0, limit.0));
        let in_tokens = self.tokens.map(|limit| level(cost.tokens.total(), limit));
        in_money.max(in_tokens).unwrap_or(Level::Fine)
    }

    /// How much of it `cost` is, such as `$8.10 of $10.00`.
    pub fn share_in_words(&self, cost: &Cost) -> String {
        let in_money = self.usd.map(|limit| format!("{} of {limit}", cost.money_in_words()));
        let in_tokens =
            self.tokens.map(|limit| format!("{} of {limit} tokens", cost.tokens.total()));
        Vec::from_iter(in_money.into_iter().chain(in_tokens)).join(" and ")
    }
}

/// One budget in the present stretch of its period.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// The budget.
    pub budget: Budget,
    /// What has been spent.
    pub cost: Cost,
    /// When the count begins anew, if it ever does.
    pub ends_at: Option<Timestamp>,
}

impl Standing {
    /// How near it is to its limit.
    pub fn level(&self) -> Level {
        self.budget.limit.level(&self.cost)
    }

    /// Its name, such as `the day budget of rig web`.
    pub fn name(&self) -> String {
        format!("the {} budget of {}", self.budget.period, self.budget.scope)
    }
}

/// The standing of each budget, apart from those of single items.
pub fn standings(oversight: &Oversight, tallies: &[Arc<Tally>], now: Timestamp) -> Vec<Standing> {
    let standing = |budget: &Budget| {
        let mut spend = Spend::default();
        let within = tallies.iter().filter(|tally| budget.scope.holds(&tally.template));
        within.filter_map(|tally| tally.spent(budget.period, now)).for_each(|it| spend.add(it));
        let (cost, ends_at) = (spend.cost(&oversight.prices), budget.period.around(now).1);
        Standing { budget: budget.clone(), cost, ends_at }
    };
    oversight.budgets.iter().filter(|budget| budget.period != Period::Item).map(standing).collect()
}
