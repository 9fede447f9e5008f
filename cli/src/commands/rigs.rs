//! `gc rig list` and `gc rig status`.

use gc_adapters::{clock, objects};
use gc_core::{
    bead::Bead,
    command::Command,
    config::Config,
    error::{Code, Error},
    names::{AgentId, qualifier},
    status::{self, RigStatus},
    store::Index,
};
use serde_json::{Value, json};

use crate::{
    context::Context,
    output::{Ran, cell, cells, fields, table},
};

/// Gas City's scripts change into the path, and compare the prefix.
fn object(context: &Context, config: &Config, rig: &RigStatus) -> Value {
    let mut object = json!(rig);
    if config.conventions().is_gas_city() {
        object["path"] = json!(home_of(context, config, rig.name.as_str()));
        object["prefix"] = json!(config.conventions().rigs.get(&rig.name).map(|own| &own.prefix));
    }
    object
}

pub(super) fn list(context: &Context) -> Ran {
    let (rigs, config) = context.view(|snapshot| {
        Ok((status::status(snapshot, clock::now())?.rigs, snapshot.city_and_config()?.1))
    })?;
    let row = |rig: &RigStatus| {
        [rig.name.to_string(), rig.path.clone(), cell(rig.suspended.then_some("suspended"))]
    };
    let objects = Vec::from_iter(rigs.iter().map(|rig| object(context, &config, rig)));
    context.answer_list("rigs", &objects, || {
        table(["RIG", "PATH", "NOTES"], rigs.iter().map(row), "No rigs.")
    })
}

pub(super) fn status(context: &Context, name: Option<String>) -> Ran {
    let (rigs, config, mut beads, ambient) =
        context.view_as_caller(Command::DrainCheck, |view, it| {
            let (store, now) = (view.sessions, clock::now());
            let beads = store.values::<Bead>(&Index::WorkingSet)?;
            Ok((
                status::status(store, now)?.rigs,
                store.city_and_config()?.1,
                beads,
                it.ambient_rig(store)?,
            ))
        })?;
    let name = name.or(ambient.map(|rig| rig.to_string())).unwrap_or_default();
    let Some(rig) = rigs.iter().find(|rig| rig.name.as_str() == name) else {
        let message = if name.is_empty() {
            "no rig is named".into()
        } else {
            format!("there is no rig `{name}`")
        };
        let hint = format!("the rigs are {}", cells(rigs.iter().map(|rig| &rig.name)));
        return Err(Error::new(Code::RigNotFound, message, hint));
    };
    let is_own = |template: &AgentId| qualifier(template.as_str()) == Some(name.as_str());
    beads.retain(|bead| is_own(&bead.template));
    let configs = config.templates().filter(|it| !it.implicit && is_own(&it.id)).map(|it| &it.id);
    let (configs, agents) = (Vec::from_iter(configs), context.agents(&beads)?);
    let mut object = object(context, &config, rig);
    object["agents"] = json!(configs);
    object["sessions"] =
        beads.iter().map(|it| json!(objects::session_among(it, &agents))).collect();
    context.out.answer(&object, || {
        let heading = fields([
            ("rig", Some(name.clone())),
            ("path", Some(home_of(context, &config, &name))),
            ("suspended", rig.suspended.then(|| "yes".into())),
            ("agents", Some(cells(&configs))),
        ]);
        let rows = beads
            .iter()
            .map(|it| [it.handle().into(), it.template.to_string(), it.state.to_string()]);
        format!("{heading}\n{}", table(["SESSION", "CONFIG", "STATE"], rows, "No sessions."))
    })
}

/// The rig's directory, without any `.` in its path.
fn home_of(context: &Context, config: &gc_core::config::Config, rig: &str) -> String {
    std::path::PathBuf::from_iter(context.city.home_of(config.rig(rig)).components())
        .display()
        .to_string()
}
