//! `gc session logs`.

use std::{collections::BTreeSet, process::ExitCode, thread, time::Duration};

use gc_adapters::{
    agent::{Deed, Step},
    objects::{LogEntry, SessionLog},
};
use gc_core::{
    command::{Action, Command},
    error::Error,
    names::Token,
};

use super::times::local;
use crate::{
    context::{Context, unexpected},
    output::{self, Ran, cannot_print, screen},
};

const POLL: Duration = Duration::from_millis(300);
/// How much of a tool's result is printed. `--json` has all of it.
const RESULT_LINES: usize = 20;

pub(super) fn run(context: &Context, target: &Token, follow: bool) -> Ran {
    let Some(mut store) = context.city.existing_store()? else {
        // A city that has never run has no sessions, and this says so as other commands do.
        return Err(unexpected(&context.run(Command::Session(Action::Show, target.clone()))?));
    };
    let rig = context.operators_rig()?;
    let (mut log, mut told, mut is_empty) = (SessionLog::default(), BTreeSet::new(), true);
    loop {
        let news = log.read(&context.city, &mut store, target, &rig)?;
        for fault in news.faults {
            if told.insert(fault.clone()) {
                context
                    .out
                    .warning(fault, "its program keeps it, on the machine where the session ran");
            }
        }
        is_empty &= news.steps.is_empty();
        news.steps.into_iter().try_for_each(|step| print(context, step))?;
        if !follow || news.is_over || output::is_unread() {
            break;
        }
        thread::sleep(POLL);
    }
    if is_empty && !context.out.json {
        output::print("Nothing is recorded of this session.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print(context: &Context, step: Step) -> Result<(), Error> {
    if context.out.json {
        return output::json(&serde_json::to_string(&LogEntry::from(step)).map_err(cannot_print)?);
    }
    let text = screen(step.text.trim_end());
    let (label, most_lines) = match step.deed {
        Deed::Heard => ("heard", usize::MAX),
        Deed::Said => ("said", usize::MAX),
        Deed::Called => ("called", usize::MAX),
        Deed::Got => ("got", RESULT_LINES),
        Deed::Failed => ("failed", usize::MAX),
        _ => return output::print(&text),
    };
    let lead =
        format!("{:<19}  {label:<6}  ", step.at.map(|at| local(at, "%F %T")).unwrap_or_default());
    let mut lines = Vec::from_iter(text.lines().take(most_lines).map(String::from));
    let hidden = text.lines().count() - lines.len();
    lines.extend((hidden > 0).then(|| format!("… and {hidden} more lines")));
    // The indent keeps an agent's text from passing for a step of its own.
    output::print(&format!("{lead}{}", lines.join(&format!("\n{}", " ".repeat(lead.len())))))
}
