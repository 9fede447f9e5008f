//! Reads one formula's file, as it is written.

use std::{collections::BTreeMap, path::Path, time::Duration};

use gc_core::{
    limits::{MAX_FORMULA_DEPTH, MAX_STEP_ATTEMPTS},
    tracker::{Judge, Priority},
    workflow::{Conduct, Expansion, Formula, Step, Variable},
};
use serde_json::{Value, json};

use super::text::{
    diagnostic::{Diagnostic, SourceFile},
    files::Files,
    table::{Remarks, Table, as_text},
    unsupported,
};

/// A longer description is left in its file, to which the step then points.
const LONGEST_INLINED: usize = 4096;
const CHECK_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const INSTEAD: &str =
    "remove it; `needs`, `children`, `retry`, `check` and expansions are supported";

pub(super) fn read(
    name: &str,
    file: &SourceFile,
    files: &mut Files,
    remarks: &Remarks,
) -> Result<Formula, Diagnostic> {
    let (mut top, mut formula) = (Table::parse(file, "", remarks)?, Formula::default());
    top.refuse_any(&["advice", "pointcuts"], INSTEAD)?;
    // It is found by the name of its file, whatever it calls itself.
    top.required_text("formula")?;
    (formula.name, formula.site) = (name.into(), top.origin().of("formula").to_string());
    formula.description = top.text("description")?.unwrap_or_default();
    formula.is_expansion = match top.text("type")?.as_deref() {
        None | Some("workflow") => false,
        Some("expansion") => true,
        Some(kind) => {
            return Err(top.refuse("type", &format!("= {kind:?} is not supported"), INSTEAD));
        }
    };
    formula.is_driven = read_version(&mut top)?;
    let (phase, pours) = (top.text("phase")?, top.flag("pour")?);
    formula.is_wisp = if pours == Some(true) { Some(false) } else { phase.map(|it| it == "vapor") };
    let parents = top.placed_texts("extends")?.into_iter();
    formula.extends = parents.map(|(parent, place)| (parent, place.to_string())).collect();
    formula.vars = read_variables(top.table("vars")?)?;

    let mut reader = StepReader { files, expansions: Vec::new() };
    let key = if formula.is_expansion { "template" } else { "steps" };
    formula.steps = top.each(key, |table| reader.read(table, 0))?;
    formula.expansions = reader.expansions;
    let mut compose = top.table("compose")?;
    for mut table in compose.tables("expand")? {
        let (target, with) = (table.required_text("target")?, table.required_text("with")?);
        formula.expansions.push(expansion(&mut table, target, with, "vars")?);
        table.finish(&unsupported::NONE);
    }
    compose.refuse_any(&["aspects", "bond_points", "branch", "gate", "hooks", "map"], INSTEAD)?;
    compose.finish(&unsupported::NONE);
    top.finish(&unsupported::FORMULA);
    Ok(formula)
}

/// Whether it is of version 2.
fn read_version(top: &mut Table<'_>) -> Result<bool, Diagnostic> {
    let mut requires = top.table("requires")?;
    let wanted = requires.parsed(
        "formula_compiler",
        "a requirement, such as \">=2.0.0\"",
        semver::VersionReq::parse,
    )?;
    let admits =
        |major| wanted.as_ref().is_none_or(|it| it.matches(&semver::Version::new(major, 0, 0)));
    if !admits(1) && !admits(2) {
        return Err(requires.refuse(
            "formula_compiler",
            "admits neither 1.0.0 nor 2.0.0",
            "write \">=2.0.0\"",
        ));
    }
    requires.finish(&unsupported::NONE);
    Ok(top.choice("contract", &[("graph.v2", ())])?.is_some() || !admits(1))
}

fn read_variables(mut table: Table<'_>) -> Result<BTreeMap<String, Variable>, Diagnostic> {
    let mut all = BTreeMap::<String, Variable>::new();
    for (name, default) in table.scalars()? {
        all.entry(name).or_default().default = Some(default);
    }
    for (name, mut table) in table.into_named_tables()? {
        table.refuse_any(
            &["enum", "pattern"],
            "remove it, and say in `description` which values will do",
        )?;
        let variable = all.entry(name).or_default();
        variable.description = table.text("description")?.unwrap_or_default();
        variable.default = table.value("default", "text in quotes")?.map(as_text);
        variable.is_required = table.flag("required")?.unwrap_or(false);
        if variable.is_required && variable.default.is_some() {
            return Err(table.refuse(
                "default",
                "is set for a variable that is required",
                "keep one of the two",
            ));
        }
        table.finish(&unsupported::VARIABLE);
    }
    Ok(all)
}

fn expansion(
    table: &mut Table<'_>,
    target: String,
    with: String,
    vars: &'static str,
) -> Result<Expansion, Diagnostic> {
    let mut expansion = Expansion::default();
    (expansion.target, expansion.with, expansion.site) =
        (target, with, table.origin().place.to_string());
    expansion.vars = table.table(vars)?.scalars()?;
    Ok(expansion)
}

struct StepReader<'a> {
    files: &'a mut Files,
    /// Those that steps ask for themselves.
    expansions: Vec<Expansion>,
}

impl StepReader<'_> {
    fn read(&mut self, mut table: Table<'_>, depth: usize) -> Result<Step, Diagnostic> {
        table
            .refuse_any(&["drain", "gate", "loop", "on_complete", "ralph", "waits_for"], INSTEAD)?;
        let mut step = Step::default();
        step.id = table.required_text("id")?;
        step.site = table.origin().of("id").to_string();
        step.title = table.text("title")?.unwrap_or_default();
        step.description = self.description(&mut table)?;
        step.notes = table.text("notes")?.unwrap_or_default();
        (step.kind, step.assignee) = (table.text("type")?, table.text("assignee")?);
        let priority = table.value("priority", "a number from 0 to 4")?.map(as_text);
        let priority = priority.as_deref().map(Priority::parse).transpose();
        step.priority =
            priority.map_err(|hint| table.refuse("priority", "is no priority", hint))?;
        for (key, synonym, list) in
            [("tags", "labels", &mut step.labels), ("needs", "depends_on", &mut step.needs)]
        {
            list.extend([table.texts(key)?, table.texts(synonym)?].into_iter().flatten().flatten());
        }
        step.conditions.extend(table.text("condition")?);
        step.metadata = read_metadata(&mut table)?;
        step.conduct = self.conduct(&mut table)?;
        if let Some(with) = table.text("expand")? {
            self.expansions.push(expansion(&mut table, step.id.clone(), with, "expand_vars")?);
        }
        let children = table.tables("children")?;
        if depth >= MAX_FORMULA_DEPTH && !children.is_empty() {
            return Err(table.refuse(
                "children",
                &format!("are nested over {MAX_FORMULA_DEPTH} deep"),
                "flatten them",
            ));
        }
        step.children = children
            .into_iter()
            .map(|child| self.read(child, depth + 1))
            .collect::<Result<_, _>>()?;
        table.finish(&unsupported::NONE);
        Ok(step)
    }

    fn description(&mut self, table: &mut Table<'_>) -> Result<String, Diagnostic> {
        let inline = table.text("description")?.unwrap_or_default();
        let Some(written) = table.text("description_file")? else { return Ok(inline) };
        let path = self.files.locate_from(&table.dir(), &written);
        let lack = || {
            table.refuse(
                "description_file",
                "names no file",
                "give its path from the formula's directory",
            )
        };
        let file = self.files.read(&path)?.ok_or_else(lack)?;
        Ok(match file.text().len() > LONGEST_INLINED {
            true => format!("Read your instructions in {}", self.files.identity(&path).display()),
            false => file.text().into(),
        })
    }

    fn conduct(&mut self, step: &mut Table<'_>) -> Result<Conduct, Diagnostic> {
        let mut all = Vec::from_iter((step.flag("land")? == Some(true)).then_some(Conduct::Land));
        let (mut retry, mut check) = (step.table("retry")?, step.table("check")?);
        if step.origin().has("retry") {
            let is_soft =
                retry.choice("on_exhausted", &[("hard_fail", false), ("soft_fail", true)])?;
            all.push(Conduct::Repeated(
                Judge::Outcome(is_soft.unwrap_or(false)),
                read_attempts(retry)?,
            ));
        }
        if step.origin().has("check") {
            let mut inner = check.table("check")?;
            inner.choice("mode", &[("exec", ())])?;
            let path = inner.required_text("path")?;
            let judge = Judge::Script(
                self.script(&step.dir(), path),
                inner.duration("timeout")?.unwrap_or(CHECK_TIMEOUT),
            );
            inner.finish(&unsupported::NONE);
            all.push(Conduct::Repeated(judge, read_attempts(check)?));
        }
        if all.len() > 1 {
            return Err(step.refuse(
                "id",
                "has more than one of `retry`, `check` and `land`",
                "split the step",
            ));
        }
        Ok(all.pop().unwrap_or_default())
    }

    /// A script beside the formula, or in its pack, is that one. Any other is looked for when it runs.
    fn script(&mut self, dir: &Path, written: String) -> String {
        let places =
            [dir.join(&written), dir.join("..").join(&written)].map(|it| self.files.locate(&it));
        match places.iter().find(|path| self.files.exists(path)) {
            Some(path) => {
                format!("{}{}", if path.is_absolute() { "" } else { "//" }, path.display())
            }
            None => written,
        }
    }
}

fn read_attempts(mut table: Table<'_>) -> Result<u32, Diagnostic> {
    let most = table.count("max_attempts")?.filter(|most| (1..=MAX_STEP_ATTEMPTS).contains(most));
    let fault = format!("is not from 1 to {MAX_STEP_ATTEMPTS}");
    let most = most
        .ok_or_else(|| table.refuse("max_attempts", &fault, "set it, as in `max_attempts = 3`"))?;
    table.finish(&unsupported::NONE);
    Ok(most)
}

fn read_metadata(step: &mut Table<'_>) -> Result<BTreeMap<String, Value>, Diagnostic> {
    let written: BTreeMap<String, toml::Value> =
        step.value("metadata", "a table")?.unwrap_or_default();
    let mut all = BTreeMap::new();
    for (key, value) in written {
        match value {
            // Without quotes around it, TOML takes `gc.run_target` for a key of a table `gc`.
            toml::Value::Table(inner) if key == "gc" => {
                all.extend(
                    inner.into_iter().map(|(key, value)| (format!("gc.{key}"), json!(value))),
                );
            }
            value => _ = all.insert(key, json!(value)),
        }
    }
    match all.keys().find(|key| key.starts_with("gc.scope_")) {
        Some(key) => Err(step.refuse(
            "metadata",
            &format!("has `{key}`, and scopes are not supported"),
            INSTEAD,
        )),
        None => Ok(all),
    }
}
