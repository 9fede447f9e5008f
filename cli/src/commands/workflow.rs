//! `gc workflow …`, and `gc work why`.

use clap::{Args, Subcommand};
use gc_adapters::objects::workflows;
use gc_core::{
    city::{Progress, Stage, StepProgress},
    store::ALL,
    tracker::Listing,
    workflow::Change,
};
use serde_json::json;

use super::{
    graph::{self, Node},
    work,
};
use crate::{
    context::Context,
    output::{Ran, cell, line, table},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// List the workflows that are under way
    List {
        /// Those that have ended, too
        #[arg(long)]
        all: bool,
    },
    /// Draw a workflow, with each step's state, worker and cost
    Show {
        /// Its root, one of its steps, or the item that it is about
        id: String,
        /// Print its graph for Mermaid
        #[arg(long)]
        mermaid: bool,
    },
    /// End a workflow, and tell those who are at its steps to stop
    Cancel {
        /// Its root, or the item that it is about
        id: String,
    },
    #[command(flatten)]
    OfSource(SourceVerb),
}

/// Gas City has these under both `workflow` and `convoy`.
#[derive(Subcommand)]
pub(crate) enum SourceVerb {
    /// End the workflow that is about an item, if there is one
    DeleteSource(Source),
    /// The same, and leave the item open and without an owner
    ReopenSource(Source),
}

#[derive(Args)]
pub(crate) struct Source {
    /// The item
    id: String,
    /// Has no effect: the change is always made
    #[arg(long = "apply")]
    _apply: bool,
}

impl SourceVerb {
    pub(super) fn run(self, context: &Context) -> Ran {
        match self {
            Self::ReopenSource(source) => work::track(context, Change::Release(source.id.into())),
            Self::DeleteSource(Source { id, .. }) => {
                match context.view_item(&id, |_, item| Ok(item.clone()))? {
                    item if item.card.workflow().is_none() => work::print(context, &item),
                    _ => work::track(context, Change::Cancel(id.into())),
                }
            }
        }
    }
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        match self {
            Self::List { all } => list(context, all),
            Self::Show { id, mermaid } => show(context, &id, mermaid),
            Self::Cancel { id } => work::track(context, Change::Cancel(id.into())),
            Self::OfSource(verb) => verb.run(context),
        }
    }
}

fn list(context: &Context, has_ended_too: bool) -> Ran {
    let all = context.view_city(|view| {
        let mut all = Vec::new();
        for has_ended in [true, false].into_iter().filter(|it| has_ended_too || !it) {
            for root in view.listed(&Listing::Workflows(has_ended), ALL)? {
                let root = view.tracked(root)?;
                all.push((view.progress(&root)?, view.stage(&root)?));
            }
        }
        Ok(all)
    })?;
    let row = |(progress, stage): &(Progress, Stage)| {
        let (root, cost) = (&progress.root.work, progress.cost.as_ref());
        [
            root.id.to_string(),
            stage.to_string(),
            share(progress),
            cell(cost.map(|it| it.money_in_words())),
            root.title.clone(),
        ]
    };
    let objects =
        Vec::from_iter(all.iter().map(|(progress, stage)| workflows::workflow(progress, *stage)));
    let none = "None is under way. `gc sling TARGET FORMULA --formula` starts one.";
    context.out.answer(&objects, || {
        table(["ID", "STATE", "PASSED", "COST", "TITLE"], all.iter().map(row), none)
    })
}

fn share(progress: &Progress) -> String {
    let passed = progress.steps.iter().filter(|step| step.stage == Stage::Passed).count();
    format!("{passed} of {}", progress.steps.len())
}

fn show(context: &Context, id: &str, is_mermaid: bool) -> Ran {
    let (stage, progress) = context.view_item(id, |view, item| {
        let progress = view.progress(item)?;
        Ok((view.stage(&progress.root)?, progress))
    })?;
    let nodes = Vec::from_iter(progress.steps.iter().map(node));
    context.out.answer(&workflows::workflow(&progress, stage), || {
        if is_mermaid {
            return graph::mermaid(&nodes);
        }
        let (root, share) = (&progress.root, share(&progress));
        let notes =
            [progress.cost.as_ref().map(ToString::to_string), Some(root.card.close_reason.clone())];
        let notes = String::from_iter(
            notes.iter().flatten().filter(|it| !it.is_empty()).map(|it| format!("; {it}")),
        );
        let heading = line(format_args!(
            "{} {}: {stage}, {share} steps passed{notes}",
            root.work.id, root.work.title
        ));
        format!(
            "{heading}\n\n{}",
            graph::draw(["STEP", "STATE", "WORKER", "COST", "TITLE"], &nodes)
        )
    })
}

fn node(step: &StepProgress) -> Node<'_, 5> {
    let glyph = match step.stage {
        Stage::Passed => '✓',
        Stage::Failed | Stage::SetAside => '✗',
        Stage::Running | Stage::Checking | Stage::Landing => '●',
        Stage::Skipped | Stage::Cancelled => '·',
        _ => '○',
    };
    let state = match &step.attempts {
        (attempts, most) if attempts.len() > 1 => {
            format!("{} (attempt {} of {most})", step.stage, attempts.len())
        }
        _ => step.stage.to_string(),
    };
    let cost = cell(step.cost.as_ref().map(|cost| cost.money_in_words()));
    let cells =
        [step.name.clone(), state, cell(step.worker.as_ref()), cost, step.item.work.title.clone()];
    Node { name: &step.name, needs: &step.needs, glyph, cells }
}

/// Says what an item waits for.
pub(super) fn why(context: &Context, id: &str) -> Ran {
    let (item, stage, waits) = context
        .view_item(id, |view, item| Ok((item.clone(), view.stage(item)?, view.waits(item)?)))?;
    let reason = &item.card.close_reason;
    context.out.answer(
        &json!({"id": item.work.id, "state": stage, "waits": waits, "reason": reason}),
        || {
            let heading = format!(
                "{}: {stage}{}{reason}",
                item.work.id,
                if reason.is_empty() { "" } else { ", since " }
            );
            let lines =
                [heading].into_iter().chain(waits.iter().map(|it| format!("  waits for {it}")));
            Vec::from_iter(lines.map(line)).join("\n")
        },
    )
}
