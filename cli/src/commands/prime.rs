//! `gc prime`.

use std::collections::BTreeSet;

use clap::Args;
use gc_adapters::launch::{Rendered, render_prompt_under};
use gc_core::{
    bead::Bead,
    command::{Command, Outcome},
    config::Config,
    runtime::Launch,
};
use serde_json::json;

use super::hook::HookFormat;
use crate::{
    context::{Context, unexpected},
    output::Ran,
};

const GENERIC_PROMPT: &str = "\
You are an agent of a city that `gc` runs. Take your next work with `gc hook --claim`, read it with
`gc work show ID`, and finish it with `gc work close ID`. Read your mail with `gc mail inbox`.";
const PROMPT_HINT: &str = "correct that file; `gc prime CONFIG` shows the result";

#[derive(Args)]
pub(crate) struct Prime {
    /// An agent config [default: that of the calling session]
    config: Option<String>,
    /// Has no effect. Gas City's provider hooks pass it
    #[arg(long = "hook", hide = true)]
    _hook: bool,
    #[command(flatten)]
    format: HookFormat,
}

impl Prime {
    pub(super) fn command(&self) -> Command {
        Command::Prime(self.config.as_deref().map(Into::into))
    }

    pub(super) fn run(self, context: &Context) -> Ran {
        let launch = match context.run(self.command())? {
            Outcome::Launch(launch) => launch,
            other => return Err(unexpected(&other)),
        };
        let Rendered { text, troubles } =
            render_prompt_under(&context.city, Some(context.config()?), &launch);
        troubles.iter().for_each(|trouble| context.out.warning(trouble, PROMPT_HINT));
        let prompt = text.as_deref().unwrap_or(GENERIC_PROMPT);
        context.out.answer(&json!({"template": launch.template, "prompt": prompt}), || {
            self.format.wrap(prompt)
        })
    }
}

/// Renders every agent's prompt, and returns the faults.
pub(super) fn faults_of_prompts(context: &Context, config: &Config) -> BTreeSet<String> {
    let launches = config.templates().map(|it| Launch::new(&Bead::specimen(&it.id), it, config));
    launches.flat_map(|launch| render_prompt_under(&context.city, None, &launch).troubles).collect()
}

/// The same, with a warning for each.
pub(super) fn check_prompts(context: &Context, config: &Config) -> BTreeSet<String> {
    let troubles = faults_of_prompts(context, config);
    troubles.iter().for_each(|trouble| context.out.warning(trouble, PROMPT_HINT));
    troubles
}
