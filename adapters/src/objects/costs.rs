//! Tokens and money.

use gc_core::{
    bead::Bead,
    city::{self, CityView, Grouping},
    config::{Limit, Money},
    error::Error,
    names::{BeadId, Token},
    store::Key,
    time::Timestamp,
    usage::{Cost, Standing},
    work::Work,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::system::clock::{self, rfc3339};

/// What has been spent. No token is of two kinds.
#[derive(Serialize, ToSchema)]
pub struct Usage {
    /// All kinds together.
    tokens: u64,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    /// The cost in US dollars; `null` unless every token has a price.
    usd: Option<f64>,
    /// The models that lack a price.
    unpriced_models: Vec<String>,
    /// The same figures, for a caller that words them itself.
    #[serde(skip)]
    pub cost: Cost,
}

impl Usage {
    pub(super) fn of(cost: &Cost) -> Self {
        Self {
            tokens: cost.tokens.total(),
            input_tokens: cost.tokens.input,
            output_tokens: cost.tokens.output,
            cache_read_tokens: cost.tokens.cache_read,
            cache_write_tokens: cost.tokens.cache_write,
            usd: cost.money().map(Money::dollars),
            unpriced_models: cost.unpriced.clone(),
            cost: cost.clone(),
        }
    }
}

/// The most that may be spent.
#[derive(Serialize, ToSchema)]
pub(super) struct Allowance {
    max_usd: Option<f64>,
    max_tokens: Option<u64>,
}

impl Allowance {
    pub(super) fn of(limit: Limit) -> Self {
        Self { max_usd: limit.usd.map(Money::dollars), max_tokens: limit.tokens }
    }
}

/// What a city has spent.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct Costs {
    /// `agent`, `rig`, `item` or `session`.
    pub by: &'static str,
    /// From when it is counted; `null` is from the beginning.
    #[schema(format = DateTime)]
    pub since: Option<String>,
    /// All of it.
    pub total: Usage,
    /// The dearest first.
    pub groups: Vec<Group>,
    /// Each in its own period.
    pub budgets: Vec<Budget>,
    /// The sessions that may have spent more, because a transcript was not found or not read.
    #[schema(value_type = Vec<String>)]
    pub incomplete: Vec<BeadId>,
}

/// What one agent config, rig, item or session has spent.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct Group {
    /// Its name or ID; `null` for what belongs to no rig, or to no item.
    #[schema(value_type = Option<String>)]
    pub name: Option<Token>,
    /// An item's title, or a session's handle.
    pub label: Option<String>,
    /// What it has spent.
    #[serde(flatten)]
    pub usage: Usage,
}

/// One budget, and how much of it is used.
#[derive(Serialize, ToSchema)]
pub struct Budget {
    scope: String,
    period: String,
    #[serde(flatten)]
    allowance: Allowance,
    /// `fine`, `warning` or `spent`.
    level: &'static str,
    /// When the count begins anew.
    #[schema(format = DateTime)]
    ends_at: Option<String>,
    usage: Usage,
    /// The same figures, for a caller that words them itself.
    #[serde(skip)]
    pub standing: Standing,
}

impl Costs {
    /// What the city in `view` has spent from `since` on.
    pub fn of(view: CityView<'_>, by: Grouping, since: Option<Timestamp>) -> Result<Self, Error> {
        let costs = city::costs(view, by, since, clock::now())?;
        let mut groups = Vec::new();
        for (name, cost) in costs.groups {
            let label = match (by, name.clone().map(Key::Id)) {
                (Grouping::Item, Some(key)) => {
                    view.sessions.value::<Work>(&key)?.map(|it| it.title.clone())
                }
                (Grouping::Session, Some(key)) => {
                    view.sessions.value::<Bead>(&key)?.map(|it| it.handle().into())
                }
                _ => None,
            };
            groups.push(Group { name, label, usage: Usage::of(&cost) });
        }
        Ok(Self {
            by: by.as_str(),
            since: since.map(rfc3339),
            total: Usage::of(&costs.total),
            groups,
            budgets: costs.budgets.into_iter().map(budget).collect(),
            incomplete: costs.incomplete,
        })
    }
}

fn budget(standing: Standing) -> Budget {
    Budget {
        scope: standing.budget.scope.to_string(),
        period: standing.budget.period.to_string(),
        allowance: Allowance::of(standing.budget.limit),
        level: standing.level().as_str(),
        ends_at: standing.ends_at.map(rfc3339),
        usage: Usage::of(&standing.cost),
        standing,
    }
}
