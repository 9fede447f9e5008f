//! `gc worktree …`.

use std::path::PathBuf;

use clap::Subcommand;
use gc_adapters::{
    checkout::{self, Tree},
    launch,
};
use gc_core::{
    checkout::{Finding, Job, Upkeep},
    city::client::{Directive, prunings, worktrees},
    names::{BeadId, RigName},
};
use serde::Serialize;

use crate::{
    context::Context,
    output::{Ran, cell, line, table},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Show each worktree, with its state and size
    List,
    /// Remove the worktrees of retired sessions, where that loses nothing; exit 1 if any stays
    Prune {
        /// Save uncommitted and untracked files under a ref, and remove those worktrees too
        #[arg(long)]
        force: bool,
    },
}

#[derive(Serialize)]
struct Listed {
    session: BeadId,
    rig: RigName,
    path: PathBuf,
    state: &'static str,
    branch: Option<String>,
    uncommitted: Option<usize>,
    bytes: Option<u64>,
    why: Option<String>,
}

#[derive(Serialize)]
struct Pruned {
    session: BeadId,
    removed: bool,
    saved: Option<String>,
    why: Option<String>,
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        match self {
            Self::List => list(context),
            Self::Prune { force } => prune(context, force),
        }
    }
}

fn list(context: &Context) -> Ran {
    let mut all = Vec::new();
    for (worktree, removal) in context.view_city(worktrees)? {
        let tree = Tree::of_session(&context.city, &worktree.rig, &worktree.bead);
        let condition = tree.condition();
        let (state, why) = match (&worktree.upkeep, &condition) {
            (Upkeep::Kept(why), _) => ("kept", Some(why.clone())),
            (_, Err(why)) => ("unknown", Some(why.clone())),
            (_, Ok(None)) => ("missing", None),
            _ if removal.is_some() => ("retired", None),
            _ => ("in-use", None),
        };
        let condition = condition.ok().flatten();
        all.push(Listed {
            session: worktree.bead.clone(),
            rig: worktree.rig.name.clone(),
            path: tree.path().into(),
            state,
            uncommitted: condition.as_ref().map(|it| it.uncommitted),
            bytes: condition.as_ref().map(|it| it.bytes),
            branch: condition.and_then(|it| it.branch),
            why,
        });
    }
    let row = |it: &Listed| {
        [
            it.session.to_string(),
            it.rig.to_string(),
            it.state.into(),
            cell(it.branch.as_ref()),
            cell(it.uncommitted),
            cell(it.bytes.map(|bytes| format!("{:.1} MB", bytes as f64 / 1e6))),
            it.path.display().to_string(),
        ]
    };
    let headings = ["SESSION", "RIG", "STATE", "BRANCH", "UNCOMMITTED", "SIZE", "PATH"];
    context.out.answer(&all, || table(headings, all.iter().map(row), "No worktrees."))
}

fn prune(context: &Context, is_forced: bool) -> Ran {
    let store = context.city.existing_store()?;
    let caller = store.and_then(|store| launch::calling_session(store.id()));
    let (mut all, mut lines) = (Vec::new(), Vec::new());
    for removal in context.view_city(|view| prunings(view, caller.as_ref(), is_forced))? {
        let finding = checkout::perform(&context.city, &Job::Remove(removal.clone()));
        let (session, rig) = (removal.bead.clone(), removal.rig.name.clone());
        let (removed, saved, why) = match finding.clone() {
            Finding::Removed(saved) => (true, saved, None),
            Finding::Blocked(why) => (false, None, Some(why)),
            _ => continue,
        };
        lines.push(line(match (&saved, &why) {
            (_, Some(why)) => format!("The worktree of {session} stays: {why}"),
            (Some(saved), _) => format!(
                "Removed the worktree of {session}. To get its files back, run this in {rig}: \
                 git worktree add DIR {saved}"
            ),
            (None, None) => format!("Removed the worktree of {session}."),
        }));
        all.push(Pruned { session, removed, saved, why });
        context.direct(|_| Directive::NoteRemoval(removal, finding))?;
    }
    let text = || if lines.is_empty() { "Nothing to prune.".into() } else { lines.join("\n") };
    context.out.verdict(all.iter().all(|it| it.removed), &all, text)
}
