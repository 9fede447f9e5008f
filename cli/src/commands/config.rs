//! `gc config …` and `gc reload`.

use clap::Subcommand;
use gc_adapters::config::{self, Section, Setting, Written};
use gc_core::command::Trigger;
use serde_json::json;

use super::audit;
use crate::{
    context::{Context, Warnings, invalid_config},
    output::{Ran, cells, fields, line},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Validate the config on disk, and list the keys that have no effect and the commands that would be refused
    Check,
    /// Print the resolved city, with the file and line that each value came from
    Show,
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        match self {
            Self::Check => check(context),
            Self::Show => show(context),
        }
    }
}

fn show(context: &Context) -> Ran {
    let sections = config::show(context.city.root())?;
    let remark = |from: &[Written]| if from.is_empty() { "default".into() } else { cells(from) };
    let section = |Section { kind, name, from, values }: &Section| {
        let heading = line(format_args!("[{kind} {name}]  # {from}"));
        let values = values.iter().map(|Setting { key, value, from }| {
            line(format_args!("{key} = {value}  # {}", remark(from)))
        });
        String::from_iter([heading].into_iter().chain(values).map(|line| line + "\n"))
    };
    context.out.answer(&sections, || Vec::from_iter(sections.iter().map(section)).join("\n"))
}

fn check(context: &Context) -> Ran {
    let loaded = context.load(Warnings::Show).map_err(|error| invalid_config(&error))?;
    let layers = config::load_with_layers(context.city.root()).map_err(|it| invalid_config(&it))?.1;
    let refused = audit::refused_commands(&context.city, &loaded.config, &layers)?;
    let agents = |implicit| {
        let templates = loaded.config.templates().filter(|template| template.implicit == implicit);
        templates.map(|template| template.id.as_str()).collect::<Vec<_>>()
    };
    let named: Vec<_> = loaded.config.named_sessions().map(|named| named.id.as_str()).collect();
    let mut warnings = Vec::from_iter(loaded.warnings.iter().map(|warning| warning.summary()));
    warnings.extend(super::prime::check_prompts(context, &loaded.config));
    for fault in super::formula::faults(context, &loaded.config)? {
        context.out.warning(&fault, "`gc formula show NAME` shows a formula as it is read");
        warnings.push(fault);
    }
    let report = json!({
        "agents": agents(false),
        "implicit_agents": agents(true),
        "named_sessions": named,
        "ignored_keys": loaded.ignored_keys,
        "warnings": warnings,
        "refused_commands": refused,
    });
    context.out.answer(&report, || {
        let lists = fields([
            ("agents", Some(cells(agents(false)))),
            ("providers", Some(agents(true)).filter(|agents| !agents.is_empty()).map(cells)),
            ("named sessions", Some(cells(&named))),
            ("not acted on", Some(&loaded.ignored_keys).filter(|keys| !keys.is_empty()).map(cells)),
        ]);
        format!("The config is valid.\n{lists}{}", audit::describe(&refused))
    })
}

pub(super) fn reload(context: &Context) -> Ran {
    let mut store = context.city.store()?;
    let (config, changed) = context.put_in_force(&mut store, Trigger::Explicit, Warnings::Show)?;
    context.warn_of_clashes(&mut store, &config)?;
    let text = if changed {
        "The config on disk is now in force."
    } else {
        "The config on disk was in force already."
    };
    context.out.answer(&json!({"changed": changed}), || text)
}
