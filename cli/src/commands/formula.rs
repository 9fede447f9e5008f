//! `gc formula …`, and what other commands need to start a formula.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Args, Subcommand};
use gc_adapters::{config::Library, launch, objects::workflows};
use gc_core::{
    config::Config,
    error::Error,
    names::RigName,
    tracker::Judge,
    workflow::{Blueprint, Casting, Conduct, RUN_TARGET, Step},
};
use serde_json::json;

use super::{
    graph::{self, Node},
    work::flags::parse_entry,
};
use crate::{
    context::Context,
    output::{Ran, cell, line, table},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// List the formulas of the city, or of a rig, each with its fault if it has one
    List,
    /// Show a formula's variables and steps, with all that it extends and expands
    Show {
        /// Its name
        #[arg(value_name = "FORMULA")]
        name: String,
        #[command(flatten)]
        values: Values,
        /// Print only its graph, for Mermaid
        #[arg(long)]
        mermaid: bool,
    },
}

#[derive(Args)]
pub(crate) struct Values {
    /// A value for a variable of the formula
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_entry)]
    vars: Vec<(String, String)>,
}

impl Values {
    pub(super) fn is_empty(&self) -> bool {
        self.vars.is_empty()
    }

    /// The formula of this name in `rig`, with these values.
    pub(super) fn casting(
        &self,
        context: &Context,
        name: &str,
        rig: Option<&RigName>,
    ) -> Result<Casting, Error> {
        let blueprint = launch::blueprint(&context.city, &*context.config()?, name, rig)?;
        for (unused, _) in self.vars.iter().filter(|(variable, _)| !blueprint.uses(variable)) {
            let hint = format!("`gc formula show {name}` lists those that it has");
            context
                .out
                .warning(format_args!("the formula `{name}` has no variable `{unused}`"), &hint);
        }
        let mut casting = Casting::new(blueprint.into());
        casting.vars.extend(self.vars.iter().cloned());
        Ok(casting)
    }
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        let (config, rig) = (context.config()?, context.rig()?);
        let library = Library::of(context.city.root(), &config, rig.as_ref())?;
        let Self::Show { name, values, mermaid } = self else { return list(context, &library) };
        let mut formula = library.blueprint(&name)?;
        library.into_warnings().iter().for_each(|it| context.out.warning(it.summary(), &it.hint));
        if !values.is_empty() {
            // A variable without a value is shown as it is written.
            let unset = formula.vars.iter().filter(|(_, it)| it.default.is_none());
            let mut given = BTreeMap::from_iter(
                unset.map(|(name, _)| (name.clone(), format!("{{{{{name}}}}}"))),
            );
            let own = rig.and_then(|rig| config.conventions().rigs.get(&rig));
            given.extend(
                own.into_iter().flat_map(|own| own.formula_vars.clone()).chain(values.vars),
            );
            formula = formula.filled(&given)?;
        }
        let nodes = Vec::from_iter(formula.steps.iter().map(node));
        context.out.answer(&workflows::formula(&formula), || match mermaid {
            true => graph::mermaid(&nodes),
            false => describe(&formula, &nodes),
        })
    }
}

fn list(context: &Context, library: &Library) -> Ran {
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for (name, read) in library.blueprints() {
        let (file, sound) = (library.paths().get(name), read.as_ref().ok());
        let (version, steps) =
            (sound.map(|it| 1 + u8::from(it.is_driven)), sound.map(|it| it.steps.len()));
        let description = sound.map(|it| it.description.trim().lines().next().unwrap_or_default());
        let fault = read.as_ref().err().map(|error| format!("{}; {}", error.message, error.hint));
        objects.push(json!({
            "name": name, "from": file, "version": version, "steps": steps, "description": description, "fault": fault,
        }));
        let words = fault.map_or_else(|| cell(description), |fault| format!("! {fault}"));
        rows.push([name.clone(), cell(version), cell(steps), words]);
    }
    let none = "No formulas. They are the files formulas/NAME.toml of the city and its packs.";
    context.out.answer(&objects, || table(["NAME", "VERSION", "STEPS", "DESCRIPTION"], rows, none))
}

fn node(step: &Step) -> Node<'_, 4> {
    let doer = step.assignee.as_deref().or_else(|| step.metadata.get(RUN_TARGET)?.as_str());
    let conduct = match &step.conduct {
        Conduct::Repeated(Judge::Script(..), most) => Some(format!("checked, up to {most} times")),
        Conduct::Repeated(_, most) => Some(format!("up to {most} attempts")),
        Conduct::Land => Some("lands".into()),
        _ => None,
    };
    let notes = Vec::from_iter(
        conduct.into_iter().chain(step.conditions.iter().map(|it| format!("if {it}"))),
    );
    let notes = Some(notes.join(", ")).filter(|it| !it.is_empty());
    Node {
        name: &step.id,
        needs: &step.needs,
        glyph: '○',
        cells: [step.id.clone(), cell(doer), cell(notes), step.title.clone()],
    }
}

fn describe(formula: &Blueprint, nodes: &[Node<'_, 4>]) -> String {
    let version = 1 + u8::from(formula.is_driven);
    let heading = line(format_args!("{}, version {version}, from {}", formula.name, formula.site));
    let vars = formula.vars.iter().map(|(name, it)| {
        let default = if it.is_required {
            "required".into()
        } else {
            format!("{:?}", it.default.as_deref().unwrap_or_default())
        };
        [name.clone(), default, it.description.clone()]
    });
    let told = formula.steps.iter().filter(|step| !step.description.trim().is_empty());
    let parts = [
        heading,
        formula.description.clone(),
        table(["VARIABLE", "DEFAULT", "DESCRIPTION"], vars, ""),
        graph::draw(["STEP", "FOR", "NOTES", "TITLE"], nodes),
    ];
    let parts = parts
        .into_iter()
        .chain(told.map(|it| format!("## {}: {}\n{}", it.id, it.title, it.description)));
    String::from_iter(
        parts.filter(|it| !it.trim().is_empty()).map(|it| format!("{}\n\n", it.trim_end())),
    )
}

/// The fault of each formula that cannot be read, and what else its file probably does not mean.
pub(super) fn faults(context: &Context, config: &Config) -> Result<BTreeSet<String>, Error> {
    let mut all = BTreeSet::new();
    for rig in [None].into_iter().chain(config.rigs().map(|rig| Some(&rig.name))) {
        let library = Library::of(context.city.root(), config, rig)?;
        let errors = library.blueprints().filter_map(|(_, read)| read.err());
        all.extend(errors.map(|error| format!("{}; {}", error.message, error.hint)));
        all.extend(
            library.into_warnings().iter().map(|it| format!("{}; {}", it.summary(), it.hint)),
        );
    }
    Ok(all)
}
