//! Gathers how a city's commands are spoken, and what they assume.

use std::path::{Path, PathBuf};

use gc_core::config::{Conventions, ProviderWords, RigConventions};

use super::{orders, process::derived_prefix};
use crate::config::{
    compose::identity::agent_identity,
    read::{city::City, declaration::Declarations},
    text::{files::Files, table::Remarks},
};

/// Gas City gives every city the formulas of this pack.
const CORE_PACK: &str = ".gc/system/packs/core";

pub(super) fn resolve(
    city: &City,
    declared: &Declarations,
    files: &mut Files,
    remarks: &Remarks,
) -> Conventions {
    let mut all = Conventions::default();
    all.dialect = city.workspace.speech.dialect;
    all.keeps_own_bd = city.workspace.speech.keeps_own_bd;
    let core = all.is_gas_city().then(|| Path::new(CORE_PACK).join("formulas"));
    let of_packs = |rig: Option<&String>| {
        let layers = declared.layers.iter().filter(|layer| layer.rig.as_ref() == rig);
        Vec::from_iter(layers.map(|layer| layer.dir.join("formulas")))
    };
    all.formula_dirs = existing(core.into_iter().chain(of_packs(None)), files);
    for agent in &declared.agents {
        let formula =
            agent.default_sling_formula.clone().filter(|it| !it.is_empty() && all.is_gas_city());
        all.sling_formulas.extend(formula.map(|it| (agent_identity(city, agent).into(), it)));
    }
    if orders::are_on(city) {
        let orders = orders::resolve(city, &declared.layers, files, remarks);
        all.orders = orders.sound;
        all.faulty_orders
            .extend(orders.faulty.into_iter().map(|(name, fault)| (name, fault.summary())));
    }
    for rig in &city.rigs {
        let mut own = RigConventions::default();
        own.sling_target.clone_from(&rig.sling_target);
        own.formula_dirs =
            existing(of_packs(Some(&rig.name)).into_iter().chain(rig.formulas_dir.clone()), files);
        own.formula_vars.clone_from(&rig.formula_vars);
        if all.is_gas_city() {
            own.prefix = Some(rig.prefix.clone().unwrap_or_else(|| derived_prefix(&rig.name)));
        }
        if own != RigConventions::default() {
            all.rigs.insert(rig.name.as_str().into(), own);
        }
    }
    for (name, provider) in &declared.providers {
        if provider.words != ProviderWords::default() {
            all.providers.insert(name.clone(), provider.words.clone());
        }
    }
    all
}

fn existing(dirs: impl Iterator<Item = PathBuf>, files: &mut Files) -> Vec<String> {
    dirs.filter(|dir| files.exists(dir)).map(|dir| dir.to_string_lossy().into()).collect()
}
