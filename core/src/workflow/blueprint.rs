//! Puts a formula together with all that it extends and expands, and checks the result.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec::Vec,
};
use core::mem::take;

use serde::{Deserialize, Serialize};

use super::{
    Conduct, Expansion, Formula, Step, Variable,
    formula::fault_at,
    variables::{Values, condition, fill, fill_template},
};
use crate::{
    base::{
        error::{Code, Error},
        likeness::did_you_mean,
        limits::{MAX_FORMULA_BYTES, MAX_FORMULA_DEPTH, MAX_NAME_LENGTH, MAX_STEPS},
        phrase::list,
    },
    session::command::invalid,
};

/// Reads the formula of a name.
type Library<'a> = dyn FnMut(&str) -> Result<Formula, Error> + 'a;

/// A formula that is whole, and can be made into workflows.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blueprint {
    /// Its name.
    pub name: String,
    /// Its file.
    pub site: String,
    /// What it is for.
    pub description: String,
    /// Whether it is of version 2.
    pub is_driven: bool,
    /// Whether it makes only a root.
    pub is_wisp: bool,
    /// Its variables.
    pub vars: BTreeMap<String, Variable>,
    /// Its steps, without children, each after all that it needs.
    pub steps: Vec<Step>,
    /// The default branch of the rig that it was read for, if it has a use for that.
    pub default_branch: Option<String>,
}

impl Blueprint {
    /// The blueprint of the formula `name`. `library` reads that, and each that it names.
    pub fn of(name: &str, library: &mut Library<'_>) -> Result<Self, Error> {
        let mut assembly = Assembly { library, open: Vec::new(), reads: 0 };
        let formula = assembly.whole(name, None)?;
        if formula.is_expansion {
            let fault = format!("`{name}` is an expansion, which is not started by itself");
            return Err(fault_at(&formula.site, &fault, "name it in a `[[compose.expand]]`"));
        }
        check_steps(&formula)?;
        let Formula { name, site, description, is_driven, is_wisp, vars, steps, .. } = formula;
        let is_wisp = steps.is_empty() || (is_wisp == Some(true) && !is_driven);
        let steps = in_order(steps)?;
        Ok(Self { name, site, description, is_driven, is_wisp, vars, steps, default_branch: None })
    }

    /// The variable in which Gas City's formula of this name expects the branch that its work is for.
    pub fn branch_variable(name: &str) -> Option<&'static str> {
        match name {
            "mol-refinery-patrol" => Some("target_branch"),
            _ if name == "mol-scoped-work" || name.starts_with("mol-polecat-") => {
                Some("base_branch")
            }
            _ => None,
        }
    }

    /// Whether it declares this variable, or has it in a text.
    pub fn uses(&self, variable: &str) -> bool {
        let written = format!("{{{{{variable}}}}}");
        self.vars.contains_key(variable)
            || self.description.contains(&written)
            || self
                .steps
                .iter()
                .cloned()
                .any(|mut step| step.texts().any(|it| it.contains(&written)))
    }

    /// The formula as one workflow has it: with `given` or else the defaults in its texts, and
    /// without the steps whose conditions do not hold.
    pub fn filled(&self, given: &BTreeMap<String, String>) -> Result<Self, Error> {
        let lacks =
            |(name, it): &(&String, &Variable)| it.is_required && !given.contains_key(*name);
        let missing = Vec::from_iter(self.vars.iter().filter(lacks).map(|(name, _)| name));
        if let Some(first) = missing.first() {
            let message =
                format!("the formula `{}` needs a value for {}", self.name, list(&missing));
            return Err(invalid(message, format!("add `--var {first}=VALUE`")));
        }
        let defaults = self
            .vars
            .iter()
            .map(|(name, it)| (name.clone(), it.default.clone().unwrap_or_default()));
        let values = Values::from_iter(defaults.chain(given.clone()));
        let holds = |text: &String| {
            condition(text)
                .is_some_and(|(name, holds)| holds(values.get(name).map_or("", String::as_str)))
        };
        let mut filled = self.clone();
        filled.description = fill(&self.description, &values)?;
        filled.steps.retain(|step| step.conditions.iter().all(holds));
        let kept = BTreeSet::from_iter(filled.steps.iter().map(|step| step.id.clone()));
        let mut size = Size::default();
        for step in &mut filled.steps {
            step.needs.retain(|need| kept.contains(need));
            for text in step.texts() {
                *text = fill(text, &values)?;
            }
            size.add(step)?;
        }
        Ok(filled)
    }
}

/// How large a formula has become.
#[derive(Default)]
struct Size {
    steps: usize,
    bytes: usize,
}

impl Size {
    fn add(&mut self, step: &mut Step) -> Result<(), Error> {
        (self.steps, self.bytes) = (self.steps + 1, self.bytes + step.bytes());
        if self.steps > MAX_STEPS || self.bytes > MAX_FORMULA_BYTES {
            let most = format!("{MAX_STEPS} steps or {} MiB", MAX_FORMULA_BYTES >> 20);
            return Err(step.fault(&format!("takes its formula past {most}"), "split the formula"));
        }
        Ok(())
    }
}

struct Assembly<'a, 'l> {
    library: &'a mut Library<'l>,
    /// The chain of formulas that are being put together.
    open: Vec<String>,
    reads: usize,
}

impl Assembly<'_, '_> {
    /// The formula with its parents' steps, without children, and with its expansions made.
    fn whole(&mut self, name: &str, named_at: Option<&str>) -> Result<Formula, Error> {
        let mut formula = self.inherited(name, named_at)?;
        let (mut steps, mut size) = (Vec::new(), Size::default());
        for step in take(&mut formula.steps) {
            flatten(step, 0, &mut steps, &mut size)?;
        }
        formula.steps = steps;
        self.open.push(name.into());
        for expansion in take(&mut formula.expansions) {
            self.expand(&mut formula, &expansion, &mut size)?;
        }
        self.open.pop();
        Ok(formula)
    }

    /// A step of the same ID replaces its parent's in place, and new ones follow.
    fn inherited(&mut self, name: &str, named_at: Option<&str>) -> Result<Formula, Error> {
        let at = |fault: &str, hint: &str| fault_at(named_at.unwrap_or(name), fault, hint);
        self.reads += 1;
        if self.open.iter().any(|open| open == name) {
            let fault = format!("formulas need one another: {} -> {name}", self.open.join(" -> "));
            return Err(at(&fault, "remove one of these from `extends`, or from an expansion"));
        } else if self.open.len() >= MAX_FORMULA_DEPTH || self.reads > MAX_STEPS {
            let fault =
                format!("formulas use others over {MAX_FORMULA_DEPTH} deep or {MAX_STEPS} times");
            return Err(at(&fault, "merge some of them"));
        }
        let mut own = (self.library)(name).map_err(|error| match named_at {
            Some(_) if error.code != Code::InvalidConfig => at(&error.message, &error.hint),
            _ => error,
        })?;
        check_unique(&own.steps)?;
        self.open.push(name.into());
        let mut base = Formula::default();
        for (parent, site) in take(&mut own.extends) {
            base = laid_over(base, self.inherited(&parent, Some(&site))?);
        }
        self.open.pop();
        Ok(laid_over(base, own))
    }

    /// The first new steps need what the target did, and what needed the target needs the last.
    fn expand(
        &mut self,
        formula: &mut Formula,
        expansion: &Expansion,
        size: &mut Size,
    ) -> Result<(), Error> {
        let Some(at) = formula.steps.iter().position(|step| step.id == expansion.target) else {
            let fault = format!("there is no step `{}` to expand", expansion.target);
            return Err(fault_at(
                &expansion.site,
                &fault,
                step_hint(&expansion.target, &formula.steps),
            ));
        };
        let template = self.whole(&expansion.with, Some(&expansion.site))?;
        if !template.is_expansion || template.steps.is_empty() {
            let fault = format!("`{}` is no expansion", expansion.with);
            return Err(fault_at(
                &expansion.site,
                &fault,
                "give it `type = \"expansion\"` and a `[[template]]`",
            ));
        }
        let target = formula.steps.remove(at);
        if target.conduct != Conduct::Once {
            let hint = "move its `children`, `retry`, `check` or `land` to a step of the expansion";
            return Err(target.fault("cannot be expanded", hint));
        }
        let mut values = Values::from_iter(
            template.vars.iter().filter_map(|(name, it)| Some((name.clone(), it.default.clone()?))),
        );
        values.extend(expansion.vars.clone());
        values.extend([
            ("target".into(), target.id.clone()),
            ("target.id".into(), target.id.clone()),
            ("target.title".into(), target.title.clone()),
            ("target.description".into(), target.description.clone()),
        ]);
        let mut steps = template.steps;
        size.steps -= 1;
        for step in &mut steps {
            for text in [&mut step.id].into_iter().chain(&mut step.needs) {
                *text = fill_template(text, &values)?;
            }
            for text in step.texts() {
                *text = fill_template(text, &values)?;
            }
            size.add(step)?;
        }
        let own = BTreeSet::from_iter(steps.iter().map(|step| step.id.clone()));
        // A step that has a condition may be left out, so no order rests on it alone.
        let sure = || steps.iter().filter(|step| step.conditions.is_empty());
        let needed = BTreeSet::from_iter(sure().flat_map(|step| step.needs.clone()));
        let (last, sure) = (
            Vec::from_iter(own.difference(&needed).cloned()),
            BTreeSet::from_iter(sure().map(|step| step.id.clone())),
        );
        for step in &mut steps {
            if !step.needs.iter().any(|need| sure.contains(need)) {
                step.needs.extend(target.needs.iter().cloned());
            }
            step.inherit_target(&target);
            step.conditions.extend(target.conditions.iter().cloned());
        }
        for step in formula.steps.iter_mut().filter(|step| step.needs.contains(&target.id)) {
            step.needs.retain(|need| *need != target.id);
            step.needs.extend(last.iter().cloned());
        }
        formula.steps.splice(at..at, steps);
        for (name, mut variable) in template.vars {
            variable.default = expansion
                .vars
                .get(&name)
                .filter(|it| !it.contains("{{"))
                .cloned()
                .or(variable.default);
            variable.is_required &= !expansion.vars.contains_key(&name);
            formula.vars.entry(name).or_insert(variable);
        }
        Ok(())
    }
}

fn laid_over(mut base: Formula, mut own: Formula) -> Formula {
    let mut places =
        BTreeMap::from_iter(base.steps.iter().enumerate().map(|(at, it)| (it.id.clone(), at)));
    for step in take(&mut own.steps) {
        match places.remove(&step.id) {
            Some(at) => base.steps[at] = step,
            None => base.steps.push(step),
        }
    }
    base.vars.append(&mut own.vars);
    base.expansions.retain(|earlier| own.expansions.iter().all(|it| it.target != earlier.target));
    base.expansions.append(&mut own.expansions);
    Formula {
        description: if own.description.is_empty() { base.description } else { own.description },
        is_driven: own.is_driven || base.is_driven,
        is_wisp: own.is_wisp.or(base.is_wisp),
        vars: base.vars,
        steps: base.steps,
        expansions: base.expansions,
        ..own
    }
}

/// A child needs what its parent needs, and the parent passes once its children have.
fn flatten(
    mut step: Step,
    depth: usize,
    flat: &mut Vec<Step>,
    size: &mut Size,
) -> Result<(), Error> {
    let children = take(&mut step.children);
    if !children.is_empty() && (depth >= MAX_FORMULA_DEPTH || step.conduct != Conduct::Once) {
        let hint = format!(
            "move `retry`, `check` and `land` to a child, and nest at most {MAX_FORMULA_DEPTH} deep"
        );
        return Err(step.fault("cannot have children", hint));
    }
    let ids = Vec::from_iter(children.iter().map(|child| child.id.clone()));
    for mut child in children {
        child.needs.extend(step.needs.iter().cloned());
        child.conditions.extend(step.conditions.iter().cloned());
        child.inherit_target(&step);
        step.conduct = Conduct::Join;
        flatten(child, depth + 1, flat, size)?;
    }
    step.needs.extend(ids);
    size.add(&mut step)?;
    flat.push(step);
    Ok(())
}

fn check_unique(steps: &[Step]) -> Result<(), Error> {
    let mut sites = BTreeMap::new();
    for step in steps {
        if let Some(first) = sites.insert(&step.id, &step.site) {
            return Err(
                step.fault(&format!("is there twice, first at {first}"), "rename one of the two")
            );
        }
    }
    Ok(())
}

fn check_steps(formula: &Formula) -> Result<(), Error> {
    check_unique(&formula.steps)?;
    let ids = BTreeSet::from_iter(formula.steps.iter().map(|step| &step.id));
    let repeated = formula.steps.iter().filter(|it| matches!(it.conduct, Conduct::Repeated(..)));
    let repeated = BTreeSet::from_iter(repeated.map(|step| step.id.as_str()));
    for step in &formula.steps {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if !step.id.chars().all(is_allowed) || step.id.len() > 2 * MAX_NAME_LENGTH {
            let hint =
                format!("use at most {} letters, digits, `-`, `_` and `.`", 2 * MAX_NAME_LENGTH);
            return Err(step.fault("has an ID that cannot be part of an item's", hint));
        }
        if let Some(need) = step.needs.iter().find(|need| !ids.contains(need)) {
            return Err(step.fault(
                &format!("needs `{need}`, which is no step"),
                step_hint(need, &formula.steps),
            ));
        }
        if let Some(text) = step.conditions.iter().find(|text| condition(text).is_none()) {
            let hint = "write `{{name}}`, `!{{name}}`, `{{name}} == value` or `{{name}} != value`";
            return Err(
                step.fault(&format!("has the condition `{text}`, which cannot be read"), hint)
            );
        }
        if formula.is_driven && step.is_work() && !step.can_be_offered() {
            let hint = "remove its `type` or its `hold:` tag, since nobody would be asked to do it";
            return Err(step.fault("would never be offered to an agent", hint));
        }
        let stem = step.id.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
        if let Some((stem, _)) = stem.filter(|(stem, _)| repeated.contains(stem)) {
            return Err(step.fault(&format!("has the ID of an attempt at `{stem}`"), "rename it"));
        }
        if !formula.is_driven && matches!(step.conduct, Conduct::Repeated(..) | Conduct::Land) {
            let hint = "add `contract = \"graph.v2\"` at the top of the formula";
            return Err(step.fault("has `retry`, `check` or `land`, which version 1 lacks", hint));
        }
    }
    Ok(())
}

fn step_hint(written: &str, steps: &[Step]) -> String {
    did_you_mean(written, steps.iter().map(|step| step.id.as_str()))
        .unwrap_or_else(|| "name the `id` of a step".into())
}

/// `steps`, each after all that it needs and otherwise as they were written.
fn in_order(mut steps: Vec<Step>) -> Result<Vec<Step>, Error> {
    let mut dependents = BTreeMap::<String, Vec<usize>>::new();
    for (at, step) in steps.iter_mut().enumerate() {
        let mut seen = BTreeSet::new();
        step.needs.retain(|need| seen.insert(need.clone()));
        seen.into_iter().for_each(|need| dependents.entry(need).or_default().push(at));
    }
    let mut unmet = Vec::from_iter(steps.iter().map(|step| step.needs.len()));
    let mut free = BTreeSet::from_iter((0..steps.len()).filter(|at| unmet[*at] == 0));
    let mut order = Vec::new();
    while let Some(at) = free.pop_first() {
        order.push(at);
        for dependent in dependents.remove(&steps[at].id).unwrap_or_default() {
            unmet[dependent] -= 1;
            free.extend((unmet[dependent] == 0).then_some(dependent));
        }
    }
    if order.len() < steps.len() {
        return Err(cycle_among(
            steps.iter().zip(&unmet).filter(|it| *it.1 > 0).map(|it| it.0).collect(),
        ));
    }
    Ok(order.into_iter().map(|at| take(&mut steps[at])).collect())
}

/// Each of `stuck` needs another of them, so to follow those needs leads around a cycle.
fn cycle_among(stuck: Vec<&Step>) -> Error {
    let by_id = BTreeMap::from_iter(stuck.iter().map(|step| (&step.id, *step)));
    let (mut path, mut next) = (Vec::<&Step>::new(), stuck.first().copied());
    while let Some(step) = next {
        if let Some(at) = path.iter().position(|earlier| earlier.id == step.id) {
            let ids = Vec::from_iter(path[at..].iter().chain([&step]).map(|it| it.id.as_str()));
            return step.fault(
                &format!("needs itself: {}", ids.join(" -> ")),
                "remove one of these needs",
            );
        }
        path.push(step);
        next = step.needs.iter().find_map(|need| by_id.get(need).copied());
    }
    invalid("the steps need one another", "remove one of their needs")
}
