//! A city and a command's outcome, as the keys that a case's `expect` names.

use std::collections::BTreeMap;

use gc_core::{
    attention::Search,
    bead::Bead,
    city::{CityView, MemoryCity, attention},
    client::{Client, Request},
    command::Outcome,
    doctor::doctor,
    health::PauseKind,
    runtime::Launch,
    status::status,
    store::{Record, Snapshot},
    time::Timestamp,
    transfer::export,
    why::Why,
};
use serde_json::{Value, json};

use crate::{Fallible, simulation::Machine};

pub(super) fn of_outcome(outcome: &Outcome) -> Value {
    match outcome {
        Outcome::Session(bead) | Outcome::Details(bead, _) => json!({"target": bead.id}),
        Outcome::Retained(identity, _) => json!({"target": format!("reserved:{identity}")}),
        Outcome::Template(template) => json!({"target": format!("config:{template}")}),
        Outcome::Launch(launch) => {
            json!({"target": format!("config:{}", launch.template), "answer": launch.alias})
        }
        Outcome::Events(filter) => {
            let reserved = filter.identity.as_ref().map(|name| format!("reserved:{name}"));
            let config = filter.template.as_ref().map(|template| format!("config:{template}"));
            json!({"target": filter.bead.as_ref().map(ToString::to_string).or(reserved).or(config)})
        }
        Outcome::Work(work) => json!({"target": work.id}),
        Outcome::Mail(mail) => json!({"target": mail.id}),
        Outcome::Nudge(nudge) => json!({"target": nudge.id}),
        Outcome::Bindings(bindings) => {
            json!({"target": bindings.first().map(|binding| &binding.bead)})
        }
        Outcome::Sessions(beads) => {
            json!({"items": Vec::from_iter(beads.iter().map(|bead| &bead.id))})
        }
        Outcome::Items(items) => {
            json!({"items": Vec::from_iter(items.iter().map(|work| &work.id))})
        }
        Outcome::Mailbox(mail) => {
            json!({"items": Vec::from_iter(mail.iter().map(|mail| &mail.id))})
        }
        Outcome::Why(why) => {
            let mut keys = json!(why);
            if let Why::Session(session) = &**why {
                keys["reason"] = json!(session.reason());
            }
            json!({"why": keys})
        }
        Outcome::Draining(answer) => json!({"answer": answer}),
        Outcome::Query(script) => json!({"answer": script.command}),
        Outcome::Done | Outcome::InForce { .. } | Outcome::Imported(_) => Value::Null,
    }
}

/// How a command that is driven a turn at a time has ended, if it has.
pub(super) fn of_progress(client: &Client) -> Value {
    match client.request() {
        Request::Done(outcome) => {
            json!({"answer": outcome.as_ref().map_or_else(|error| error.code.as_str(), |_| "ok")})
        }
        Request::Read | Request::Commit(_) | Request::Observe | Request::Wait => Value::Null,
    }
}

pub(super) fn of_city(
    snapshot: &dyn Snapshot,
    machine: &Machine,
    now: Timestamp,
) -> Fallible<Value> {
    let status = status(snapshot, now)?;
    let mut running: Vec<_> = machine.live().map(|runtime| &runtime.tag.bead).collect();
    running.sort();
    let configs = status.configs.iter().map(|config| {
        let mut keys = json!(config);
        keys["quarantined"] = json!(config.pause == Some(PauseKind::Quarantine));
        keys["check_failed"] = json!(config.scale_check_error.is_some());
        (&config.name, keys)
    });
    let no_details = MemoryCity::default();
    let entries = attention(CityView::new(snapshot, no_details.view().details), Search::Full, now)?;
    let entries = entries.into_iter();
    let mut view = json!({
        "beads": {}, "work": {}, "mail": {}, "nudges": {},
        "named": BTreeMap::from_iter(status.named_sessions.iter().map(|named| (&named.identity, named))),
        "configs": BTreeMap::from_iter(configs),
        "degraded": status.degraded,
        "stopped": status.stopped,
        "home": snapshot.city_and_config()?.0.home.as_ref().map_or("", |home| &home.name),
        "config_rejected": status.config_error.is_some(),
        "findings": doctor(snapshot, now)?,
        "attention": Vec::from_iter(entries.map(|entry| format!("{} {}", entry.kind, entry.subject))),
        "running": running,
        "starts": Vec::from_iter(machine.launched.iter().map(|launch| &launch.tag.bead)),
        "stops": machine.stopped,
        "launched": BTreeMap::from_iter(machine.launched.iter().map(|launch| (&launch.tag.bead, of_launch(launch)))),
        "typed": machine.typed,
        "refreshed": machine.refreshed,
    });
    for record in export(snapshot)? {
        match &record {
            Record::Bead(bead) => {
                view["beads"][bead.id.as_str()] = of_bead(bead);
                for (key, texts) in [("typed", &machine.typed), ("refreshed", &machine.refreshed)] {
                    view[key][bead.id.as_str()] =
                        json!(texts.get(&bead.id).map_or(&[][..], Vec::as_slice));
                }
            }
            Record::Work(work) => view["work"][work.id.as_str()] = json!(work),
            Record::Mail(mail) => view["mail"][mail.id.as_str()] = json!(mail),
            Record::Nudge(nudge) => {
                view["nudges"][nudge.id.as_str()] = json!({"to": nudge.to.token(), "status": nudge.status, "error": nudge.error, "retries": nudge.retry_at.is_some()})
            }
            Record::City(_)
            | Record::Config(_)
            | Record::Identity(_)
            | Record::Pool(_)
            | Record::Binding(_)
            | Record::Fulfilled(_) => {}
        }
    }
    view["bead_count"] = json!(view["beads"].as_object().map(|beads| beads.len()));
    Ok(view)
}

fn of_launch(launch: &Launch) -> Value {
    let declared = launch.process.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let args =
        Vec::from_iter(launch.process.choices(&launch.options).flat_map(|choice| &choice.args));
    json!({"env": BTreeMap::from_iter(declared.chain(launch.identity_env())), "resume": launch.resumes(), "conversation": launch.conversation, "args": args})
}

fn of_bead(bead: &Bead) -> Value {
    json!({
        "template": bead.template,
        "origin": bead.origin.as_str(),
        "state": bead.state,
        "session_name": bead.session_name,
        "alias": bead.alias,
        "alias_history": bead.alias_history,
        "identity": bead.identity(),
        "generation": bead.generation(),
        "continuity_eligible": bead.eligible,
        "closing": bead.closing,
        "stopping": bead.stopping().is_some(),
        "pinned": bead.pinned,
        "held": bead.held,
        "wake_pending": bead.wake_pending,
        "quarantined": bead.health.is_quarantined(),
        "epoch": bead.epoch,
        "failures": bead.health.failures(),
        "bindings": bead.bindings,
        "options": bead.options,
        "last_error": bead.last_exit.as_ref().filter(|exit| exit.failed).map(|exit| &exit.summary),
        "in_working_set": bead.is_in_working_set(),
    })
}
