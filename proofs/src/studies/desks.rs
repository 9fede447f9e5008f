//! The worlds in which commands race over work items.

use std::{sync::Arc, time::Duration};

use gc_core::{
    bead::Origin,
    city::client::Command,
    command::{self, Caller, Invocation},
    tracker::{Edit, FAILED, Link, OUTCOME, Priority, ROUTE, Status},
    transfer::Import,
    workflow::Change,
};
use gc_model::{NOW, desk::Desk};

use crate::setting::{WORKER, agent, numbers, spec, unnamed, valid};

const WORKERS: [&str; 2] = ["s-1", "s-2"];

/// A world with two workers, and with these items routed to them.
fn desk(name: &'static str, items: &[&str], exercises: &'static str) -> Desk {
    let mut desk = Desk::new(name, valid(spec([agent(WORKER)], [])));
    let native = WORKERS.map(|id| unnamed(id, WORKER, Origin::Ephemeral).into()).into();
    let import = Import { native, ..Import::default() };
    desk.setting.push(command::Command::Import(Arc::new(import)).into());
    desk.setting.extend(items.iter().map(|id| create(Some(id))));
    desk.exercises = numbers(exercises);
    desk
}

pub(super) fn track(caller: Option<&str>, change: Change) -> Command {
    Command::Track(by(caller, command::Command::DrainCheck), change.into())
}

fn by(caller: Option<&str>, command: command::Command) -> Invocation {
    Invocation {
        caller: caller.map(|bead| Caller { bead: bead.into(), epoch: None }),
        ..command.into()
    }
}

fn create(id: Option<&str>) -> Command {
    let mut edit = Edit::default();
    edit.title = Some("task".into());
    edit.set_metadata(ROUTE, Some(WORKER.into()));
    track(None, Change::Create(id.map(Into::into), edit))
}

fn update(caller: Option<&str>, id: &str, write: impl FnOnce(&mut Edit)) -> Command {
    let mut edit = Edit::default();
    write(&mut edit);
    track(caller, Change::Update(id.into(), edit))
}

fn link(id: &str, target: &str, link: Link) -> Command {
    update(None, id, |edit| edit.added_links.push((target.into(), link)))
}

fn set(id: &str, status: Status) -> Command {
    update(None, id, |edit| edit.status = Some(status))
}

fn claim(worker: &str, id: &str) -> Command {
    update(Some(worker), id, |edit| edit.claims = true)
}

fn hook(worker: &str) -> Command {
    by(Some(worker), command::Command::Hook { claim: true }).into()
}

pub(super) fn worlds() -> Vec<Desk> {
    vec![blockers(), claims(), cycles(), deletion(), deferral()]
}

/// `c` is a child of `b`. `a` is closed at first.
fn blockers() -> Desk {
    let mut desk = desk("tracker-blockers", &["a", "b", "c"], "T1 T2");
    desk.setting.extend([set("a", Status::Closed), link("c", "b", Link::Parent)]);
    let fail = |edit: &mut Edit| {
        edit.status = Some(Status::Closed);
        edit.set_metadata(OUTCOME, Some(FAILED.into()));
    };
    desk.racers = vec![
        ("reopen a", set("a", Status::Open)),
        ("dep add b a", link("b", "a", Link::Blocks)),
        ("work close a", command::Command::Finish("a".into()).into()),
        ("work close a --failed", update(None, "a", fail)),
        ("update c --claim", claim("s-1", "c")),
    ];
    desk
}

fn claims() -> Desk {
    let mut desk = desk("tracker-claims", &["a", "b"], "T1 T2 T5");
    desk.racers = vec![
        ("s-1: hook --claim", hook("s-1")),
        ("s-2: hook --claim", hook("s-2")),
        ("s-2: update a --claim", claim("s-2", "a")),
        ("update b -p 0", update(None, "b", |edit| edit.priority = Priority::parse("0").ok())),
        (
            "label add a hold:mayor",
            update(None, "a", |edit| edit.added_labels.push("hold:mayor".into())),
        ),
    ];
    desk
}

fn cycles() -> Desk {
    let mut desk = desk("tracker-cycles", &["a", "b", "c"], "T1 T3");
    desk.racers = vec![
        ("dep add a b", link("a", "b", Link::Blocks)),
        ("update b --parent c", link("b", "c", Link::Parent)),
        ("dep add c a", link("c", "a", Link::Blocks)),
        ("update c --parent b", link("c", "b", Link::Parent)),
    ];
    desk
}

/// `gc-1` has the highest number, which a store without it would give again.
fn deletion() -> Desk {
    let mut desk = desk("tracker-deletion", &["a"], "T1 T4");
    desk.setting.push(create(None));
    desk.racers = vec![
        ("delete gc-1", track(None, Change::Delete("gc-1".into()))),
        ("create", create(None)),
        ("dep add a gc-1", link("a", "gc-1", Link::Blocks)),
        ("update gc-1 --claim", claim("s-1", "gc-1")),
    ];
    desk
}

/// `b` is a child of `a`.
fn deferral() -> Desk {
    let mut desk = desk("tracker-deferral", &["a", "b"], "T1 T2 T6");
    desk.setting.push(link("b", "a", Link::Parent));
    let later = Some(Some(NOW.after(Duration::from_secs(60))));
    desk.racers = vec![
        ("update a --defer +1m", update(None, "a", |edit| edit.defer_until = later)),
        ("s-1: update b --claim", claim("s-1", "b")),
    ];
    (desk.has_controller, desk.fault_budget) = (true, 1);
    desk
}
