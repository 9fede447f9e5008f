//! `gc sling`.

use std::path::Path;

use clap::Args;
use gc_adapters::{clock, config::Library};
use gc_core::{
    city::{self, client},
    command::{Command, Outcome},
    error::{Code, Error},
    tracker::Tracked,
    workflow::{Casting, Change, Slinging},
};

use super::{formula::Values, work};
use crate::{
    context::{Context, unexpected},
    input,
    output::Ran,
};

#[derive(Args)]
pub(crate) struct Sling {
    /// A session, or `template:<config>`; in Gas City's dialect, also a config. Left out, it is the rig's default_sling_target
    target: String,
    /// A work item's ID, or the title of a new one; with --formula, a formula
    work: Option<String>,
    /// Read a new item from standard input: its title, and then its description
    #[arg(long, conflicts_with = "work")]
    stdin: bool,
    /// WORK is a formula, which is started
    #[arg(short, long, conflicts_with_all = ["stdin", "on"], requires = "work")]
    formula: bool,
    /// Put this formula on the item
    #[arg(long, value_name = "FORMULA")]
    on: Option<String>,
    /// Leave out the target's default_sling_formula
    #[arg(long, conflicts_with_all = ["formula", "on"])]
    no_formula: bool,
    #[command(flatten)]
    values: Values,
    /// The title of the workflow [default: the formula's name]
    #[arg(short, long, value_name = "TEXT")]
    title: Option<String>,
    /// In Gas City's dialect, do not put the item in a convoy of its own
    #[arg(long)]
    no_convoy: bool,
    /// Route an item even if it has an owner or a workflow, which then loses it
    #[arg(long)]
    force: bool,
    /// Only say what would become of it
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Has no effect: whoever gets work is always told
    #[arg(long = "nudge")]
    _nudge: bool,
}

impl Sling {
    pub(super) fn command(&self) -> Command {
        Command::Sling {
            target: self.target.as_str().into(),
            work: self.work.clone().unwrap_or_default(),
        }
    }

    fn slinging(&self) -> Result<Slinging, Error> {
        let mut slinging = Slinging::default();
        (slinging.target, slinging.is_forced) = (Some(self.target.as_str().into()), self.force);
        match &self.work {
            Some(work) => slinging.work.clone_from(work),
            None if self.stdin => {
                let text = input::read(Path::new("-")).map_err(|error| {
                    let message = format!("cannot read standard input: {error}");
                    Error::new(
                        Code::InvalidInput,
                        message,
                        "use `gc work create`, and sling its ID",
                    )
                })?;
                let (title, rest) = text.trim().split_once('\n').unwrap_or((text.trim(), ""));
                (slinging.work, slinging.description) = (title.trim().into(), rest.trim().into());
            }
            None => (slinging.target, slinging.work) = (None, self.target.clone()),
        }
        if self.formula {
            slinging.work.clear();
        }
        slinging.has_no_convoy = self.no_convoy;
        Ok(slinging)
    }

    /// The formula that goes with `slinging`, as the rig of its target has it.
    fn casting(&self, context: &Context, slinging: &Slinging) -> Result<Option<Casting>, Error> {
        let named = self.on.clone().or(self.work.clone().filter(|_| self.formula));
        let aim = context.view_as_caller(self.command(), |view, it| {
            city::aim(view, slinging, &it, clock::now())
        });
        // The sling itself says best what is wrong with its target.
        let aim = if named.is_some() { aim? } else { aim.unwrap_or_default() };
        let mut default = aim.default_formula.filter(|_| !self.no_formula);
        if let Some(name) = default.as_ref().filter(|_| aim.is_optional) {
            let library = Library::of(context.city.root(), &*context.config()?, aim.rig.as_ref())?;
            default = library.paths().contains_key(name).then(|| name.clone());
        }
        let Some(name) = named.or(default) else {
            if self.values.is_empty() && self.title.is_none() {
                return Ok(None);
            }
            let message = "`--var` and `--title` are for a formula, and there is none";
            return Err(Error::new(
                Code::InvalidInput,
                message,
                "add `--formula`, or `--on FORMULA`",
            ));
        };
        let mut casting = self.values.casting(context, &name, aim.rig.as_ref())?;
        casting.title.clone_from(&self.title);
        Ok(Some(casting))
    }

    pub(super) fn run(self, context: &Context) -> Ran {
        let mut slinging = self.slinging()?;
        slinging.casting = self.casting(context, &slinging)?;
        let change = Change::Sling(slinging);
        let widen = |invocation| client::Command::Track(invocation, change.into());
        if !self.dry_run {
            return work::report(context, self.command(), widen);
        }
        match context.rehearse(self.command(), widen)? {
            Outcome::Work(work) => {
                context.out.warning("nothing was written", "this is what it would become");
                work::print(context, &Tracked::new(work, None))
            }
            other => Err(unexpected(&other)),
        }
    }
}
