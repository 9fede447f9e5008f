//! What is wrong with a city, worst first, each with the next step.

use gc_adapters::objects;
use gc_core::{lifecycle::Blocker, status::NamedStatus};

use crate::output::{cells, line};

/// One thing that needs a person.
pub(crate) struct Trouble {
    pub(crate) what: String,
    pub(crate) next: String,
}

pub(crate) fn troubles(report: &objects::CityStatus) -> Vec<Trouble> {
    let objects::Status { city, controller, runtime_error } = &report.sessions;
    let mut all = Vec::new();
    let mut add =
        |what: String, next: &str| all.push(Trouble { what: line(what), next: line(next) });
    // What is on the attention list is said once, in the words of its entry.
    let is_listed =
        |subject: &str| report.overview.attention.iter().any(|it| it.subject.as_str() == subject);
    if !controller.running && !city.stopped && !is_listed("controller") {
        add("no controller runs, so nothing starts".into(), "run `gc start`");
    }
    if city.suspended {
        add("the city is suspended".into(), "run `gc resume`");
    }
    if let Some(why) = runtime_error {
        add(why.clone(), "what cannot be seen is neither started nor stopped");
    }
    if let Some(why) = &city.config_error {
        let what = format!("the last good config is in force, not the one on disk: {why}");
        add(what, "see `gc plan`");
    }
    for entry in &report.overview.attention {
        add(entry.message.clone(), &entry.remedy);
    }
    for bead in &city.stranded_owners {
        add(format!("session {bead} owns work and can never run"), "see `gc doctor`");
    }
    for bead in &city.name_conflicts {
        add(format!("session {bead} holds a name that the config claims"), "see `gc doctor`");
    }
    // Nothing is meant to run in a city that was stopped on purpose.
    if city.stopped {
        return all;
    }
    for named in city.named_sessions.iter().filter(|it| !is_listed(it.identity.as_str())) {
        if let Some(what) = of_named(named, city.suspended) {
            let name = &named.identity;
            add(format!("{name} {what}"), &format!("see `gc session why {name}`"));
        }
    }
    for config in city.configs.iter().filter(|it| !is_listed(it.name.as_str())) {
        let name = &config.name;
        let starts =
            config.last_error.iter().map(|it| format!("sessions of {name} fail to start: {it}"));
        let checks = config.scale_check_error.iter();
        let checks = checks.map(|error| format!("the scale_check of {name} failed: {error}"));
        let stuck = (config.queued > 0 && config.max_active_sessions == Some(0))
            .then(|| format!("work waits for {name}, which has max_active_sessions = 0"));
        for what in starts.chain(checks).chain(stuck) {
            add(what, &format!("see `gc session why template:{name}`"));
        }
    }
    all
}

/// What holds back the whole city is said once, and not for each session.
fn of_named(named: &NamedStatus, city_is_suspended: bool) -> Option<String> {
    let own = Vec::from_iter(named.blockers.iter().filter(|blocker| match blocker {
        Blocker::CityStopped => false,
        Blocker::ConfigSuspended => !city_is_suspended,
        _ => true,
    }));
    match &named.last_error {
        Some(error) => Some(format!("failed to start: {error}")),
        None if !named.degraded => None,
        None if named.blockers.is_empty() => Some("should run, and is degraded".into()),
        None => (!own.is_empty()).then(|| format!("should run, and is blocked by {}", cells(own))),
    }
}
