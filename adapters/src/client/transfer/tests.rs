use std::sync::Arc;

use gc_core::{
    client::{self, Client, Presence},
    command::{Command, Reload, Trigger},
    config::Fingerprint,
    doctor::doctor,
    fleet::Fleet,
    reconcile::{Memory, reconcile},
    runtime::Observation,
    status::status,
    store::{MemoryStore, Verdict},
    transfer::export,
};

use super::*;
use crate::{config, store::Store, system::fuzz::fuzz};

const NOW: Timestamp = Timestamp(1_800_000_000_000);
const CITY: &str = "agent = [{ name = 'helper' }]
named_session = [{ name = 'mayor', template = 'helper', mode = 'always' }]";

const FILE_STORE: &str = r#"{"beads": [
{"id": "gc-1", "status": "open", "issue_type": "session", "created_at": "2026-04-01T10:00:00Z", "metadata":
  {"template": "helper", "session_origin": "named", "configured_named_identity": "mayor", "generation": "4", "state": "awake"}},
{"id": "gc-2", "status": "closed", "issue_type": "session", "metadata":
  {"template": "helper", "alias": "pad", "pool_slot": "2", "state": "quarantined", "held_until": "2199-01-01T00:00:00Z"}},
{"id": "gc-3", "title": "Lunch?", "issue_type": "message", "assignee": "mayor", "from": "human", "labels": ["read"]},
{"id": "gc-4", "title": "first", "status": "in_progress", "issue_type": "task", "assignee": "mayor"},
{"id": "gc-5", "title": "second", "needs": ["blocks:gc-4"], "metadata": {"gc.routed_to": "helper"}}
], "deps": [{"issue_id": "gc-5", "depends_on_id": "gc-4", "type": "blocks"}]}"#;

fn run(store: &mut MemoryStore, command: Command) -> bool {
    let mut client = Client::new(command);
    client.reply(client::Reply::Read(store, &NOW, Presence::Absent));
    match client.request() {
        client::Request::Commit(commit) => store.commit(commit).unwrap() == Verdict::Applied,
        request => matches!(request, client::Request::Done(Ok(_))),
    }
}

fn city_from(text: &str) -> Option<MemoryStore> {
    let (mut store, import) = (MemoryStore::default(), parse("input", text).ok()?);
    let offered = Ok(Arc::new(config::parse(CITY).unwrap()));
    assert!(run(
        &mut store,
        Command::Reload(Reload { offered, trigger: Trigger::Startup, fence: None })
    ));
    run(&mut store, Command::Import(Arc::new(import))).then_some(store)
}

/// Makes passes in which no runtime is ever seen, and returns the export.
fn after_passes(mut store: MemoryStore) -> String {
    let (nothing, mut memory) =
        (Observation::Listed(Vec::new()), Memory::new(Fingerprint::of_texts([])));
    for _ in 0..3 {
        status(&store, NOW).unwrap();
        doctor(&store, NOW).unwrap();
        let fleet = Fleet::read(&store, Some(&nothing), NOW).unwrap();
        store.apply(&reconcile(fleet, &nothing, &mut memory, &NOW).commits, NOW).unwrap();
    }
    export(&store).unwrap().into_iter().map(|record| export_line(record).unwrap() + "\n").collect()
}

/// Whatever is imported can be run, and its export can be imported again.
#[test]
fn fuzz_imports() {
    let native = after_passes(city_from(FILE_STORE).unwrap());
    let lines = "{\"_type\": \"memory\"}\n[{\"id\": \"a-1\", \"status\": \"deferred\", \"dependencies\": null}]";
    fuzz(1000, &[FILE_STORE, &native, lines], |text| {
        let Some(store) = city_from(text) else { return false };
        let exported = after_passes(store);
        assert!(city_from(&exported).is_some(), "{exported}");
        true
    });
}

#[test]
fn an_endless_input_is_refused() {
    let error = read("zeros", std::io::repeat(0)).unwrap_err();
    assert_eq!(error.message, "zeros is larger than 256 MiB");
}
