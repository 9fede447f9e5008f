//! `gc bd mol …`: workflows that one agent makes and works through by itself.

use clap::{Args, Subcommand};
use gc_adapters::objects::bd;
use gc_core::{
    city::Stage,
    tracker::{Filter, Status},
    workflow::Change,
};
use serde_json::json;

use super::{Call, Ids};
use crate::{
    commands::formula::Values,
    output::{Ran, line},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Verb {
    /// Make the items of a formula, as ones that are not meant to be kept
    Wisp(Making),
    /// Make the items of a formula
    Pour(Making),
    /// Delete roots, each with its steps
    Burn {
        #[command(flatten)]
        roots: Ids,
        /// Do it; without this, it is refused
        #[arg(short, long)]
        force: bool,
    },
    /// Show which steps have passed, and which is next
    Current {
        /// A root, or the item that it is about [default: what the calling session has in progress]
        id: Option<String>,
    },
}

#[derive(Args)]
pub(super) struct Making {
    /// The formula
    formula: String,
    /// Make only its root
    #[arg(long)]
    root_only: bool,
    #[command(flatten)]
    values: Values,
}

impl Call<'_> {
    pub(super) fn molecule(&self, verb: Verb) -> Ran {
        match verb {
            Verb::Wisp(making) => self.pour(&making, true),
            Verb::Pour(making) => self.pour(&making, false),
            Verb::Burn { roots, force } => self.delete(&roots.ids, force),
            Verb::Current { id } => self.current(id),
        }
    }

    fn pour(&self, making: &Making, is_ephemeral: bool) -> Ran {
        let mut casting =
            making.values.casting(self.context, &making.formula, self.context.rig()?.as_ref())?;
        (casting.is_root_only, casting.is_ephemeral) = (making.root_only, is_ephemeral);
        let progress =
            self.context.track(Change::Pour(casting), |view, root| view.progress(root))?;
        let (id, created) = (&progress.root.work.id, progress.steps.len() + 1);
        let phase = if is_ephemeral { "vapor" } else { "liquid" };
        let object = json!({"id": id, "new_epic_id": id, "created": created, "phase": phase});
        self.context
            .out
            .answer(&object, || line(format_args!("Created {id}, with {} steps", created - 1)))
    }

    fn current(&self, id: Option<String>) -> Ran {
        let mut own = Filter::default();
        own.statuses = vec![Status::InProgress];
        own.assignee = std::env::var("GC_SESSION_ID").ok().or(self.actor.clone()).map(Into::into);
        let ids = match id {
            Some(id) => vec![id],
            None => self.context.select(&own, |_, items| {
                let about_one = items
                    .iter()
                    .filter(|it| it.card.part.is_some() || it.card.workflow().is_some());
                Ok(about_one.map(|it| it.work.id.to_string()).collect())
            })?,
        };
        self.for_each(&ids, |id| {
            self.context.view_item(id, |view, item| {
                let progress = view.progress(item)?;
                let (root, mut steps, mut text) = (&progress.root.work, Vec::new(), Vec::new());
                for step in &progress.steps {
                    let status = match step.stage {
                        Stage::Running => "current",
                        Stage::Ready => "ready",
                        _ if step.item.work.is_unfinished() => "pending",
                        _ => "done",
                    };
                    steps.push(json!({"issue": bd::plain(view, &step.item)?, "status": status, "is_current": status == "current"}));
                    text.push(line(format_args!("[{status}] {}: {}", step.item.work.id, step.item.work.title)));
                }
                let with = |status: &'static str| steps.iter().filter(move |step| step["status"] == status);
                let first = |status| with(status).next().map(|step| &step["issue"]);
                let object = json!({
                    "molecule_id": root.id, "molecule_title": root.title, "steps": steps, "current_step": first("current"),
                    "next_step": first("ready"), "completed": with("done").count(), "total": steps.len(),
                });
                Ok((object, text.join("\n")))
            })
        })
    }
}
