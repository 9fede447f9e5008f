//! `gc work diff` and `gc work land`.

use std::{sync::Arc, thread, time::Duration};

use gc_adapters::{checkout, objects};
use gc_core::{
    checkout::{Branch, Landing},
    city::{
        CityView, DetailKey,
        client::{Directive, switch_to},
    },
    client::Presence,
    command::{Command, Outcome},
    error::{Code, Error},
    names::WorkId,
};
use serde_json::json;

use crate::{
    context::{Context, unexpected},
    output::{Ran, line, screen},
    progress,
};

const POLL: Duration = Duration::from_millis(50);

pub(super) fn short(commit: &str) -> String {
    format!("{commit:.8}")
}

fn branch_of(view: CityView<'_>, id: &WorkId) -> Result<Arc<Branch>, Error> {
    view.get(&DetailKey::Branch(id.clone()))?.ok_or_else(|| {
        let hint = "an item gets one when a session with `checkout = \"worktree\"` claims it";
        Error::new(Code::InvalidInput, format!("{id} has no branch"), hint)
    })
}

/// `show` finds the item.
pub(super) fn diff(context: &Context, show: Command) -> Ran {
    let work = match context.run(show)? {
        Outcome::Work(work) => work,
        other => return Err(unexpected(&other)),
    };
    let switch = context
        .view_city(|view| switch_to(view, &work, Branch::clone(&*branch_of(view, &work.id)?)))?;
    let name = &switch.branch.name;
    let (commits, patch) = checkout::patch(&context.city, &switch).map_err(|cause| {
        Error::new(Code::RuntimeFailed, format!("cannot read {name}: {cause}"), "correct that")
    })?;
    let answer = json!({"branch": name, "commits": commits, "patch": patch});
    context.out.answer(&answer, || match commits.is_empty() {
        true => line(format_args!("{name} has no commits of its own.")),
        false => screen(&patch),
    })
}

pub(super) fn land(context: &Context, id: &WorkId, lands: bool, waits: bool) -> Ran {
    context.direct(|_| Directive::Land(id.clone(), lands))?;
    let doing = || format!("Waiting for {id} to be merged and checked");
    let branch = progress::during(doing, || outcome(context, id, waits))?;
    let words = match &branch.landing {
        Landing::Landed(commit) => format!("{id} has landed in {}.", short(commit)),
        Landing::Abandoned => format!("{id} is not to land. Its work stays in {}.", branch.name),
        _ => format!("{id} is to land."),
    };
    context.out.answer(&objects::Branch::of(&branch), || line(words))
}

fn outcome(context: &Context, id: &WorkId, waits: bool) -> Result<Arc<Branch>, Error> {
    let failed = |code, message, hint: &str| Err(Error::new(code, message, hint));
    let tip = context.view_city(|view| branch_of(view, id))?.tip.clone();
    loop {
        // Asked first: if the controller is gone by now, the read sees all that it did.
        let presence = context.presence()?;
        let branch = context.view_city(|view| branch_of(view, id))?;
        let reopened = "the item is open again; `gc work show` has the output";
        match (&branch.landing, branch.landing.detail()) {
            (Landing::Rejected(output), _) => {
                return failed(
                    Code::RuntimeFailed,
                    format!("{id} has failed to land: {output}"),
                    reopened,
                );
            }
            // A worker has already closed it again.
            _ if branch.tip != tip || branch.landing == Landing::Unasked => {
                return failed(Code::RuntimeFailed, format!("{id} has failed to land"), reopened);
            }
            (Landing::Pending(_), _) if !waits => return Ok(branch),
            (Landing::Pending(_), _) if presence != Presence::Running => {
                let hint = "it lands after `gc start` or `gc reconcile`";
                return failed(
                    Code::ControllerNotRunning,
                    format!("{id} is to land, and no controller runs"),
                    hint,
                );
            }
            (Landing::Pending(_), Some(obstacle)) => {
                let hint = "clear that away, and it lands by itself";
                return failed(Code::TimedOut, format!("{id} waits to land: {obstacle}"), hint);
            }
            (Landing::Pending(_), None) => thread::sleep(POLL),
            _ => return Ok(branch),
        }
    }
}
