//! A formula as its file has it.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::RUN_TARGET;
use crate::{
    base::error::{Code, Error},
    tracker::{Card, Judge, Priority},
};

/// One file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Formula {
    /// Its name.
    pub name: String,
    /// Its file, for messages.
    pub site: String,
    /// What it is for.
    pub description: String,
    /// Whether it declares version 2.
    pub is_driven: bool,
    /// Whether it asks for a root without steps, if it says either way.
    pub is_wisp: Option<bool>,
    /// Whether its steps are only a template, to be put in the place of another formula's step.
    pub is_expansion: bool,
    /// The formulas that it extends, each with the place that names it.
    pub extends: Vec<(String, String)>,
    /// Its variables.
    pub vars: BTreeMap<String, Variable>,
    /// Its steps.
    pub steps: Vec<Step>,
    /// The expansions that it asks for.
    pub expansions: Vec<Expansion>,
}

/// A variable of a formula.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variable {
    /// What it is for.
    pub description: String,
    /// Its value if none is given.
    pub default: Option<String>,
    /// Whether one must be given.
    pub is_required: bool,
}

/// One step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// Its ID.
    pub id: String,
    /// Its file and line, for messages.
    pub site: String,
    /// What is to be done.
    pub title: String,
    /// More about it.
    pub description: String,
    /// Its item's notes.
    pub notes: String,
    /// Its item's type.
    pub kind: Option<String>,
    /// Its item's priority.
    pub priority: Option<Priority>,
    /// Its item's labels.
    pub labels: Vec<String>,
    /// The session that does it.
    pub assignee: Option<String>,
    /// Its item's metadata.
    pub metadata: BTreeMap<String, Value>,
    /// The steps that must pass first.
    pub needs: Vec<String>,
    /// It is left out unless all of these hold.
    pub conditions: Vec<String>,
    /// Its parts. A blueprint has them as steps of their own.
    pub children: Vec<Self>,
    /// How it is done.
    pub conduct: Conduct,
}

/// How a step is done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Conduct {
    /// By an agent, once.
    #[default]
    Once,
    /// By an agent, until an attempt is judged to have passed, and at most so many times.
    Repeated(Judge, u32),
    /// By its children.
    Join,
    /// By the controller, which lands the branches of all that it needs.
    Land,
}

/// A step that is replaced by the steps of another formula.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expansion {
    /// The step.
    pub target: String,
    /// The formula.
    pub with: String,
    /// Values for that one's variables.
    pub vars: BTreeMap<String, String>,
    /// Its file and line, for messages.
    pub site: String,
}

impl Step {
    /// Whether an agent does it.
    pub fn is_work(&self) -> bool {
        matches!(self.conduct, Conduct::Once | Conduct::Repeated(..))
    }

    /// Whether its type and its labels let its item become ready.
    pub(super) fn can_be_offered(&self) -> bool {
        let mut card = Card::new(self.id.as_str().into());
        card.set_kind(self.kind.as_deref().unwrap_or_default());
        card.labels.extend(self.labels.iter().cloned());
        card.restraints(self.assignee.is_some()).is_empty()
    }

    /// A part that names nobody is done by whoever `whole` names.
    pub(super) fn inherit_target(&mut self, whole: &Self) {
        if self.assignee.is_none() && !self.metadata.contains_key(RUN_TARGET) {
            self.assignee.clone_from(&whole.assignee);
            let target = whole.metadata.get_key_value(RUN_TARGET);
            self.metadata.extend(target.map(|(key, value)| (key.clone(), value.clone())));
        }
    }

    /// Each text in which variables are replaced.
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let (mut values, mut unvisited) = (Vec::new(), Vec::from_iter(self.metadata.values_mut()));
        while let Some(value) = unvisited.pop() {
            match value {
                Value::String(text) => values.push(text),
                Value::Array(items) => unvisited.extend(items),
                Value::Object(entries) => unvisited.extend(entries.values_mut()),
                _ => {}
            }
        }
        let own = [&mut self.title, &mut self.description, &mut self.notes];
        own.into_iter().chain(&mut self.assignee).chain(&mut self.labels).chain(values)
    }

    pub(super) fn bytes(&mut self) -> usize {
        let needs: usize = self.needs.iter().chain(&self.conditions).map(String::len).sum();
        needs + self.texts().map(|text| text.len()).sum::<usize>()
    }

    pub(crate) fn fault(&self, fault: &str, hint: impl Into<String>) -> Error {
        fault_at(&self.site, &format!("step `{}` {fault}", self.id), hint)
    }
}

pub(super) fn fault_at(site: &str, fault: &str, hint: impl Into<String>) -> Error {
    Error::new(Code::InvalidConfig, format!("{site}: {fault}"), hint)
}
