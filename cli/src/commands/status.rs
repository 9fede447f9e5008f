//! `gc status`.

use gc_adapters::{clock, objects, presence};
use gc_core::{
    config::Mode,
    status::{ConfigStatus, NamedStatus, Status, status},
};

use crate::{
    context::Context,
    output::{Ran, cell, cells, line, table},
};

pub(super) fn run(context: &Context) -> Ran {
    let report = objects::Status {
        city: context.view(|snapshot| status(snapshot, clock::now()))?,
        controller: presence::controller(&context.city)?,
        runtime_error: presence::blindness(&context.city)?,
    };
    context.out.answer(&report, || {
        let objects::Status { city: status, controller, runtime_error } = &report;
        let api = controller.api.iter().map(|url| format!(" at {}", line(url))).collect::<String>();
        let controller = if controller.running {
            format!("controller {}{api}", cell(controller.pid))
        } else {
            "no controller".into()
        };
        let marks = [
            (status.degraded, "DEGRADED"),
            (status.stopped, "stopped"),
            (status.suspended, "suspended"),
        ];
        let marks = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark));
        let heading =
            format!("City {}: {}", line(&status.name), cells(marks.chain([controller.as_str()])));
        let trouble = runtime_error
            .iter()
            .cloned()
            .chain(trouble(status))
            .map(|trouble| format!("\n! {}", line(trouble)))
            .collect::<String>();
        let sections = [heading + &trouble, named_sessions(status), configs(status)];
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
    })
}

fn trouble(status: &Status) -> Vec<String> {
    let mut lines = Vec::from_iter(
        status
            .config_error
            .iter()
            .map(|why| format!("the last good config is in force, not the one on disk: {why}")),
    );
    for named in &status.named_sessions {
        lines.extend(
            named
                .last_error
                .iter()
                .map(|error| format!("{} failed to start: {error}", named.identity)),
        );
    }
    for config in &status.configs {
        lines.extend(
            config
                .last_error
                .iter()
                .map(|error| format!("sessions of {} fail to start: {error}", config.name)),
        );
        lines.extend(
            config
                .scale_check_error
                .iter()
                .map(|error| format!("the scale_check of {} failed: {error}", config.name)),
        );
    }
    lines.extend(status.name_conflicts.iter().map(|bead| {
        format!("session {bead} holds a name that the config claims; see `gc doctor`")
    }));
    lines.extend(
        status
            .stranded_owners
            .iter()
            .map(|bead| format!("session {bead} owns work and can never run; see `gc doctor`")),
    );
    lines
}

fn named_sessions(status: &Status) -> String {
    let row = |named: &NamedStatus| {
        let mode = match named.mode {
            Mode::Always => "always",
            Mode::OnDemand => "on_demand",
        };
        let state = named.state.map_or_else(
            || named.class.to_string(),
            |state| format!("{state} ({})", cell(named.bead.as_ref())),
        );
        let (identity, template) = (named.identity.to_string(), named.template.to_string());
        [
            identity,
            template,
            mode.into(),
            state,
            named.desired.to_string(),
            cells(&named.wake_causes),
            cells(&named.blockers),
        ]
    };
    table(
        ["NAMED SESSION", "CONFIG", "MODE", "STATE", "DESIRED", "CAUSES", "BLOCKERS"],
        status.named_sessions.iter().map(row),
        "",
    )
}

fn configs(status: &Status) -> String {
    let row = |config: &ConfigStatus| {
        let notes = [
            config.suspended.then(|| "suspended".into()),
            config.pause.map(|pause| pause.to_string()),
            (!config.waiting_for.is_empty())
                .then(|| format!("needs {}", cells(&config.waiting_for))),
        ];
        let demand = config.demand.map_or_else(|| "unknown".into(), |demand| demand.to_string());
        let (active, queued) = (config.active.to_string(), config.queued.to_string());
        [
            config.name.to_string(),
            active,
            cell(config.max_active_sessions),
            demand,
            queued,
            cells(notes.into_iter().flatten()),
        ]
    };
    let in_use = status
        .configs
        .iter()
        .filter(|config| !config.implicit || config.active + config.queued > 0);
    table(
        ["CONFIG", "ACTIVE", "CAP", "DEMAND", "QUEUED", "NOTES"],
        in_use.map(row),
        "No agents are configured.",
    )
}
