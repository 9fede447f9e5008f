//! The part of a config that says how its commands are spoken, what they assume, and which of
//! them the city gives itself.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::OrderSpec;
use crate::base::names::{AgentId, RigName, Token};

spelled_enum! {
    /// Whose habits a city's prompts and scripts have.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Dialect {
        /// Those of the design.
        #[default]
        Native = "native",
        /// Those of Gas City: a bare name in `gc sling` may be an agent config, and `bd` is ours.
        GasCity = "gascity",
    }
}

/// A city's conventions. No change to them is drift.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Conventions {
    /// Its dialect.
    pub dialect: Dialect,
    /// Whether `bd` stays the program of that name in any dialect, for a project's own tracker.
    pub keeps_own_bd: bool,
    /// Those of each rig that has any.
    pub rigs: BTreeMap<RigName, RigConventions>,
    /// What prompts say of each provider that declares it.
    pub providers: BTreeMap<String, ProviderWords>,
    /// The directories of the city's formulas. A later one wins.
    pub formula_dirs: Vec<String>,
    /// The formula that `gc sling` puts on an item for each agent config that names one.
    pub sling_formulas: BTreeMap<AgentId, String>,
    /// The orders that are in force, by their qualified names.
    pub orders: BTreeMap<Token, OrderSpec>,
    /// Why each order that should be in force is not.
    pub faulty_orders: BTreeMap<Token, String>,
}

/// The conventions of one rig.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RigConventions {
    /// How Gas City begins the IDs of its items.
    pub prefix: Option<String>,
    /// The target of a `gc sling` that names none.
    pub sling_target: Option<String>,
    /// The directories of its own formulas, which win over the city's.
    pub formula_dirs: Vec<String>,
    /// Its values for the variables of formulas.
    pub formula_vars: BTreeMap<String, String>,
}

/// What prompts say of a provider.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ProviderWords {
    /// Its title.
    pub display_name: Option<String>,
    /// The file in which it looks for a project's instructions.
    pub instructions_file: Option<String>,
}

impl Conventions {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the dialect is Gas City's.
    pub fn is_gas_city(&self) -> bool {
        self.dialect == Dialect::GasCity
    }

    /// Whether `bd` on a session's `PATH` is `gc bd`.
    pub fn provides_bd(&self) -> bool {
        self.is_gas_city() && !self.keeps_own_bd
    }
}
