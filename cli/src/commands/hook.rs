//! `gc hook` and `gc runtime …`: what agents run inside their sessions.

use std::sync::Arc;

use clap::Subcommand;
use gc_adapters::{launch, objects, query::Offer};
use gc_core::{
    command::{Command, Outcome},
    error::{Code, Error},
    runtime::Script,
    work::Work,
};
use serde_json::json;

use crate::{
    context::{Context, unexpected},
    output::{Ran, line},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Exit 0 if the calling session is surplus or being stopped
    DrainCheck,
    /// Say that the calling session is done, and may be stopped
    DrainAck,
    /// Have the calling session restarted, with a new conversation
    RequestRestart,
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        let command = match self {
            Self::DrainCheck => Command::DrainCheck,
            Self::DrainAck => Command::DrainAck,
            Self::RequestRestart => Command::RequestRestart,
        };
        match context.run(command)? {
            Outcome::Draining(draining) => {
                context.out.verdict(draining, &json!({"draining": draining}), || "")
            }
            Outcome::Session(bead) => context.out.answer(&objects::session(&bead), || ""),
            other => Err(unexpected(&other)),
        }
    }
}

pub(super) fn run(context: &Context, claim: bool) -> Ran {
    match context.run(Command::Hook { claim })? {
        Outcome::Items(items) => report(context, &items),
        Outcome::Query(script) => run_custom(context, &script, claim),
        other => Err(unexpected(&other)),
    }
}

fn run_custom(context: &Context, script: &Script, claim: bool) -> Ran {
    let output = launch::run_query(&context.city, script).map_err(|cause| {
        Error::new(
            Code::RuntimeFailed,
            format!("the work_query of {} failed: {cause}", script.template),
            "correct that command in the config",
        )
    })?;
    let offer = Offer::parse(&output);
    if !claim {
        let found = !offer.items.is_empty();
        return context.out.verdict(found, &offer.items, || if found { output.trim() } else { "" });
    }
    match context.run(Command::ClaimFirst(offer.ids()))? {
        Outcome::Items(items) => report(context, &items),
        other => Err(unexpected(&other)),
    }
}

/// One line an item, with its ID first.
fn report(context: &Context, items: &[Arc<Work>]) -> Ran {
    let objects: Vec<_> = items.iter().map(|work| objects::work(work)).collect();
    let text = || {
        items
            .iter()
            .map(|work| line(format_args!("{} {}", work.id, work.title)) + "\n")
            .collect::<String>()
    };
    context.out.verdict(!items.is_empty(), &objects, text)
}
