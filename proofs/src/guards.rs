//! Finds, for each kind of guard on each kind of commit, a world that fails without it.

use std::collections::{BTreeMap, BTreeSet};

use gc_model::{
    Budget, Fault, World,
    guards::{Kind, failure_without, survey},
};

/// How far each world is searched. A guard that matters does so within a few steps.
const MOST_STATES: usize = 150_000;
const CITY: &str = "record `city`";

/// The table, in Markdown. The error is the same table, if some guard is not shown to be needed.
pub(crate) fn table(worlds: &[World]) -> Result<String, String> {
    let (mut carried, mut needed) = (BTreeSet::new(), BTreeMap::<Kind, String>::new());
    let mut carriers = Vec::new();
    for world in worlds {
        let found = try_world(world, world.name, &mut needed)?;
        carried.extend(found.iter().cloned());
        carriers.push((world, found));
    }
    // Every commit is guarded on the city's record, which few worlds change. A takeover does.
    for (world, kinds) in carriers {
        if kinds.iter().any(|kind| kind.guard == CITY && !needed.contains_key(kind)) {
            try_world(
                &with_takeover(world),
                &format!("{}`, with a takeover`", world.name),
                &mut needed,
            )?;
        }
    }
    let row = |kind: &Kind| {
        let proof = needed.get(kind).map_or("**nothing**", String::as_str);
        format!("| {} | {} | {proof} |\n", kind.commit, kind.guard).replace("``", "")
    };
    let rows = String::from_iter(carried.iter().map(row));
    let table = format!("| Commit | Guard on | Without it, this fails |\n|---|---|---|\n{rows}");
    if carried.iter().all(|kind| needed.contains_key(kind)) { Ok(table) } else { Err(table) }
}

/// Notes the guards that `world` is the first to need, and gives all that its commits carry.
fn try_world(
    world: &World,
    name: &str,
    needed: &mut BTreeMap<Kind, String>,
) -> Result<BTreeSet<Kind>, String> {
    let found = survey(world.clone(), MOST_STATES)
        .map_err(|property| format!("{name}: {property} is violated, with every guard"))?;
    for kind in found.decisive {
        if !needed.contains_key(&kind)
            && let Some(property) = failure_without(&kind, world.clone(), MOST_STATES)
        {
            let number = property.split('_').next().unwrap_or(property).to_uppercase();
            needed.insert(kind, format!("{number} in `{name}`"));
        }
    }
    Ok(found.carried)
}

fn with_takeover(world: &World) -> World {
    let budget = Budget { commands: world.budget.commands.min(1), faults: 1, ..Budget::default() };
    World { faults: vec![Fault::Takeover], budget, ..world.clone() }
}
