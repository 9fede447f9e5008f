//! `gc order …`.

use std::{collections::BTreeSet, sync::Arc};

use clap::Subcommand;
use gc_adapters::{
    clock,
    config::{self, Orders},
    cron, launch,
    objects::workflows,
};
use gc_core::{
    city::{DetailKey, client::Directive},
    client::Presence,
    config::{OrderSpec, Task},
    error::{Code, Error},
    likeness::nearest,
    names::Token,
    time::Timestamp,
    workflow::{Phase, Run, Schedule},
};
use serde_json::{Value, json};

use super::times::local;
use crate::{
    context::Context,
    output::{Ran, cell, fields, line, table},
};

const TIME: &str = "%F %T";

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// List the orders, each with its last run and its next time
    List,
    /// Show one order
    Show {
        /// Its name
        #[arg(value_name = "ORDER")]
        name: String,
    },
    /// List the orders whose time has come; exit 1 if there are none
    Check,
    /// List the latest runs, oldest first
    History {
        /// Only those of this order
        #[arg(value_name = "ORDER")]
        name: Option<String>,
    },
    /// Have an order fire now, or once its present run has ended
    Run {
        /// Its name
        #[arg(value_name = "ORDER")]
        name: String,
    },
}

/// One order of the city's files, with its record.
struct Listed {
    name: Token,
    spec: Option<OrderSpec>,
    schedule: Arc<Schedule>,
    /// `on`, `running`, `off`, `skipped` or `faulty`.
    state: &'static str,
    fault: Option<String>,
    next: Option<Timestamp>,
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        let (mut all, now) = (every_order(context)?, clock::now());
        match self {
            Self::List => {
                if all.iter().any(|order| order.state == "off") {
                    context.out.warning(
                        "orders are off in this city",
                        "set `enabled = true` under [orders]",
                    );
                }
                list(
                    context,
                    &all,
                    "No orders. They are the files orders/NAME.toml of the city and its packs.",
                    true,
                )
            }
            Self::Check => {
                all.retain(|order| order.next.is_some_and(|next| next <= now));
                list(context, &all, "No order is due by the clock.", !all.is_empty())
            }
            Self::Show { name } => show(context, find(context, &all, &name)?),
            Self::History { name: None } => history(context, all.iter()),
            Self::History { name: Some(name) } => {
                history(context, [find(context, &all, &name)?].into_iter())
            }
            Self::Run { name } => {
                let name = &find(context, &all, &name)?.name;
                context.direct(|_| Directive::RunOrder(name.clone()))?;
                if context.presence()? == Presence::Absent {
                    context
                        .out
                        .warning("no controller runs", "it fires at `gc start` or `gc reconcile`");
                }
                let words = || {
                    line(format_args!(
                        "{name} is to fire; `gc order history {name}` shows how that goes."
                    ))
                };
                context.out.answer(&json!({"name": name}), words)
            }
        }
    }
}

/// Those in force, and those that only the files have.
fn every_order(context: &Context) -> Result<Vec<Listed>, Error> {
    let written = config::load_orders(context.city.root()).unwrap_or_else(|fault| {
        context.out.warning(fault.summary(), "only the orders that are in force are shown");
        Orders::default()
    });
    let (config, now) = (context.config()?, clock::now());
    let in_force = &config.conventions().orders;
    let names = in_force
        .keys()
        .chain(written.sound.keys())
        .chain(written.faulty.keys())
        .chain(&written.left_out);
    context.view_city(|view| {
        let read = |name: &Token| {
            let stored = view.get::<Schedule>(&DetailKey::Schedule(name.clone()))?;
            let schedule = stored.unwrap_or_else(|| Schedule::new(name.clone()).into());
            let fault = written.faulty.get(name).map(|it| format!("{}; {}", it.summary(), it.hint));
            let state = match in_force.contains_key(name) {
                _ if schedule.phase != Phase::Idle => "running",
                true => "on",
                false if fault.is_some() => "faulty",
                false if written.left_out.contains(name) => "skipped",
                false => "off",
            };
            let next = in_force.get(name).filter(|_| state == "on").and_then(|spec| {
                schedule.next_time(&spec.occasion, now, |cron, zone, after| {
                    cron::next_time(cron, zone, after).ok()?
                })
            });
            let spec = in_force.get(name).or(written.sound.get(name)).cloned();
            Ok(Listed { name: name.clone(), spec, schedule, state, fault, next })
        };
        BTreeSet::from_iter(names).into_iter().map(read).collect()
    })
}

/// In a rig, a bare name is that rig's order if it has one.
fn find<'a>(context: &Context, all: &'a [Listed], name: &str) -> Result<&'a Listed, Error> {
    let mut candidates =
        context.rig()?.map(|rig| format!("{rig}/{name}")).into_iter().chain([name.into()]);
    candidates.find_map(|name| all.iter().find(|order| order.name.as_str() == name)).ok_or_else(
        || {
            let names = all.iter().map(|order| order.name.as_str());
            let in_a_rig = names.clone().find(|it| it.ends_with(&format!("/{name}")));
            let meant = in_a_rig.or(nearest(name, names).first().copied());
            let hint = meant.map_or("`gc order list` shows them".into(), |meant| {
                format!("did you mean `{meant}`?")
            });
            Error::new(Code::InvalidInput, format!("there is no order `{name}`"), hint)
        },
    )
}

impl Listed {
    fn object(&self) -> Value {
        let mut object = self.spec.as_ref().map_or_else(|| json!({}), workflows::order);
        (object["name"], object["state"], object["fault"]) =
            (json!(self.name), json!(self.state), json!(self.fault));
        object["next_at"] = json!(self.next.map(clock::rfc3339));
        object["last_run"] =
            json!(self.schedule.runs.last().map(|run| workflows::run(self.name.as_str(), run)));
        object
    }

    fn last_run(&self) -> Option<String> {
        let run = self.schedule.runs.last()?;
        Some(format!("{} {}", local(run.began, TIME), workflows::run("", run)["outcome"].as_str()?))
    }
}

fn list(context: &Context, all: &[Listed], none: &str, is_found: bool) -> Ran {
    let row = |order: &Listed| {
        let (spec, next) = (order.spec.as_ref(), order.next.map(|next| local(next, TIME)));
        let task = order.fault.clone().or(spec.map(|it| it.task.to_string()));
        [
            order.name.to_string(),
            order.state.into(),
            cell(spec.map(|it| &it.occasion)),
            cell(order.last_run()),
            cell(next),
            cell(task),
        ]
    };
    context.out.verdict(is_found, &Vec::from_iter(all.iter().map(Listed::object)), || {
        table(["NAME", "STATE", "TRIGGER", "LAST", "NEXT", "DOES"], all.iter().map(row), none)
    })
}

fn show(context: &Context, order: &Listed) -> Ran {
    let (spec, log) = (order.spec.as_ref(), launch::log_of_order(&context.city, &order.name));
    let has_log = spec.is_some_and(|it| matches!(it.task, Task::Command(_))) && log.exists();
    context.out.answer(&order.object(), || {
        fields([
            ("name", Some(order.name.to_string())),
            ("state", Some(order.state.into())),
            ("fault", order.fault.clone()),
            ("description", spec.map(|it| it.description.clone()).filter(|it| !it.is_empty())),
            ("trigger", spec.map(|it| it.occasion.to_string())),
            ("does", spec.map(|it| it.task.to_string())),
            ("from", spec.map(|it| it.file.clone())),
            ("last run", order.last_run()),
            ("its output", has_log.then(|| log.display().to_string())),
            ("next", order.next.map(|next| local(next, TIME))),
        ])
    })
}

fn history<'a>(context: &Context, orders: impl Iterator<Item = &'a Listed>) -> Ran {
    let mut runs = Vec::from_iter(
        orders.flat_map(|it| it.schedule.runs.iter().map(|run| (it.name.as_str(), run))),
    );
    runs.sort_by_key(|(_, run)| run.began);
    let row = |(name, run): &(&str, &Run)| {
        let outcome = run.end.as_ref().map_or("running".into(), |(_, ending)| ending.to_string());
        [(*name).into(), local(run.began, TIME), cell(run.root.as_ref()), outcome]
    };
    let objects = Vec::from_iter(runs.iter().map(|(name, run)| workflows::run(name, run)));
    context.out.answer(&objects, || {
        table(["ORDER", "BEGAN", "WORKFLOW", "OUTCOME"], runs.iter().map(row), "No runs.")
    })
}
