//! `gc costs`.

use clap::Args;
use gc_adapters::objects::{Costs, Group};
use gc_core::{
    city::Grouping,
    time::Timestamp,
    usage::{Cost, Level, Standing},
};

use super::times::{local, parse_time};
use crate::{
    context::Context,
    output::{Ran, cell, cells, cut, line, table},
};

const LONGEST_LABEL: usize = 50;

#[derive(Args)]
pub(crate) struct Show {
    /// What to add up by: agent, rig, item or session
    #[arg(long, default_value = "agent", value_parser = parse_grouping)]
    by: Grouping,
    /// From this time on, to the minute: an age such as 10m or 2d, a local date and time, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
}

fn parse_grouping(text: &str) -> Result<Grouping, String> {
    Grouping::parse(text).ok_or_else(|| format!("write one of {}", cells(Grouping::ALL)))
}

impl Show {
    pub(super) fn run(self, context: &Context) -> Ran {
        let costs = context.view_city(|view| Costs::of(view, self.by, self.since))?;
        context.out.answer(&costs, || {
            let parts = [spending(&costs), budgets(&costs), gaps(&costs)];
            Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
        })
    }
}

fn spending(costs: &Costs) -> String {
    if costs.groups.is_empty() {
        return "No usage has been recorded.".into();
    }
    let row = |name: String, cost: &Cost| {
        let tokens = cost.tokens;
        let [input, output, read, written, all] =
            [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write, tokens.total()]
                .map(|count| count.to_string());
        [name, input, output, read, written, all, cost.money_in_words()]
    };
    let name = |group: &Group| match (&group.name, &group.label) {
        (Some(name), Some(label)) => format!("{name} {}", cut(label, LONGEST_LABEL)),
        (Some(name), None) => name.to_string(),
        (None, _) => format!("(no {})", costs.by),
    };
    let rows = costs.groups.iter().map(|group| row(name(group), &group.usage.cost));
    let headings = [
        &costs.by.to_uppercase(),
        "INPUT",
        "OUTPUT",
        "CACHE READ",
        "CACHE WRITE",
        "TOKENS",
        "COST",
    ];
    table(headings, rows.chain([row("total".into(), &costs.total.cost)]), "")
}

fn budgets(costs: &Costs) -> String {
    let row = |Standing { budget, cost, ends_at, .. }: &Standing| {
        [
            budget.scope.to_string(),
            budget.period.to_string(),
            budget.limit.share_in_words(cost),
            cell(ends_at.map(|at| local(at, "%F %R"))),
            cell(Some(budget.limit.level(cost)).filter(|level| *level != Level::Fine)),
        ]
    };
    table(
        ["BUDGET", "PERIOD", "USED", "BEGINS ANEW", "NOTES"],
        costs.budgets.iter().map(|it| row(&it.standing)),
        "",
    )
}

/// What the figures leave out.
fn gaps(costs: &Costs) -> String {
    let unpriced = costs.total.cost.unpriced.iter().map(|model| {
        line(format_args!(
            "Tokens of {model} lack a price; set it under [prices.{model:?}] in city.toml."
        ))
    });
    let unread = (!costs.incomplete.is_empty()).then(|| {
        line(format_args!(
            "{} may have spent more: a transcript was not found, or could not be read.",
            cells(&costs.incomplete)
        ))
    });
    Vec::from_iter(unpriced.chain(unread)).join("\n")
}
