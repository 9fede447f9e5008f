//! What `core` answers where a case of the matrix cannot ask: long inputs, and what no step shows.

use std::sync::Arc;

use gc_core::{
    bead::{Bead, Origin},
    command::{Caller, Command, Creation, EventFilter, Invocation, Outcome},
    error::{Code, Error},
    journal::{Event, Reason},
    limits::{MAX_KEY_BYTES, MAX_QUEUED_NUDGES, MAX_TEXT_BYTES},
    store::{Commit, Guard, Key, MemoryStore, Record, Scratch, Snapshot, Verdict, Write},
    time::Timestamp,
    transfer::{Import, export},
    work::{Work, WorkStatus},
};
use gc_tests::{
    matrix::{self, Stage},
    simulation::Simulation,
};

const CITY: &str = r#"
[[case]]
name = "city"
rule = "One session runs and one is closed; one item is open and one is finished."
config = 'agent = [{ name = "w" }]'
beads = [
  { id = "gc-1", template = "w", state = "active" },
  { id = "gc-2", template = "w", state = "closed" },
]
work = [{ id = "w-1", status = "closed" }, { id = "w-2" }]
step = [{ do = "settle", expect.running = ["gc-1"] }]
"#;

struct City(Simulation<MemoryStore>);

impl City {
    fn new() -> Self {
        let case = matrix::parse_cases("commands", CITY).unwrap().remove(0);
        Self(Stage::new(&case, MemoryStore::default()).unwrap().city)
    }

    fn run(&mut self, invocation: impl Into<Invocation>) -> Result<Outcome, Error> {
        self.0.run(invocation).unwrap()
    }

    fn ids(&mut self, invocation: impl Into<Invocation>) -> Vec<String> {
        match self.run(invocation).unwrap() {
            Outcome::Items(items) => items.iter().map(|it| it.id.to_string()).collect(),
            Outcome::Sessions(beads) => beads.iter().map(|it| it.id.to_string()).collect(),
            other => panic!("{other:?} is no list"),
        }
    }

    fn refusal(&mut self, command: Command) -> Option<Code> {
        self.run(command).err().map(|error| error.code)
    }
}

fn nudge(text: String) -> Command {
    Command::Nudge { target: "gc-1".into(), text }
}

fn import(record: impl Into<Record>) -> Command {
    Command::Import(Arc::new(Import { native: vec![record.into()], ..Import::default() }))
}

fn item(id: &str) -> Work {
    Work::new(id.into(), "title".into(), Timestamp(0))
}

#[test]
fn lists_have_what_is_asked_for() {
    let mut city = City::new();
    assert_eq!(city.ids(Command::ListWork(vec![WorkStatus::Open])), ["w-2"]);
    let sessions = |closed| Command::List { template: None, closed };
    assert_eq!(city.ids(sessions(false)), ["gc-1"]);
    assert_eq!(city.ids(sessions(true)), ["gc-1", "gc-2"]);
}

#[test]
fn a_claim_passes_over_a_finished_item_that_a_query_offers() {
    let mut claim = Invocation::from(Command::ClaimFirst(vec!["w-1".into(), "w-2".into()]));
    claim.caller = Some(Caller { bead: "gc-1".into(), epoch: Some(1) });
    assert_eq!(City::new().ids(claim), ["w-2"]);
}

#[test]
fn a_text_and_a_key_may_be_as_long_as_their_limit_and_no_longer() {
    let mut city = City::new();
    let bind =
        |length| Command::Bind { conversation: "k".repeat(length).into(), target: "gc-1".into() };
    assert_eq!(city.refusal(nudge("x".repeat(MAX_TEXT_BYTES))), None);
    assert_eq!(city.refusal(nudge("x".repeat(MAX_TEXT_BYTES + 1))), Some(Code::InvalidInput));
    assert_eq!(city.refusal(bind(MAX_KEY_BYTES)), None);
    assert_eq!(city.refusal(bind(MAX_KEY_BYTES + 1)), Some(Code::InvalidInput));
}

#[test]
fn a_full_queue_refuses_a_nudge_and_takes_mail_without_its_notice() {
    let mut city = City::new();
    for _ in 0..MAX_QUEUED_NUDGES {
        assert_eq!(city.refusal(nudge("hello".into())), None);
    }
    assert_eq!(city.refusal(nudge("hello".into())), Some(Code::SessionBlocked));
    let (to, body) = ("gc-1".into(), "hello".into());
    assert_eq!(city.refusal(Command::SendMail { to, subject: None, body, notify: true }), None);
    let nudges = city.0.store.records().filter(|record| matches!(record, Record::Nudge(_)));
    assert_eq!(nudges.count(), MAX_QUEUED_NUDGES as usize);
}

#[test]
fn a_filter_selects_the_events_of_its_session() {
    let filter = EventFilter { bead: Some("gc-1".into()), ..EventFilter::default() };
    let event = |subject: &str| Event {
        subject: subject.into(),
        handle: None,
        template: None,
        state: None,
        reason: Reason::CloseAccepted,
    };
    assert_eq!(["gc-1", "gc-2"].map(|id| filter.matches(&event(id))), [true, false]);
}

#[test]
fn a_client_knows_the_session_that_it_has_created() {
    let mut city = City::new();
    let mut client = city.0.begin(Command::New(Creation::of("w"))).unwrap();
    city.0.client_turn(&mut client, &[]).unwrap();
    assert_eq!(client.created().map(|id| id.as_str()), Some("gc-3"));
}

#[test]
fn an_import_counts_what_it_takes_and_refuses_a_runtime_name_that_could_not_run() {
    let mut city = City::new();
    let Ok(Outcome::Imported(report)) = city.run(import(item("w-3"))) else { panic!("refused") };
    assert_eq!(Vec::from_iter(&report.imported), [(&"work".into(), &1)]);
    for name in ["", "a:b"] {
        let bead = Bead::new("old-1".into(), "w".into(), Origin::Manual, Timestamp(0));
        let bead = Bead { session_name: name.into(), ..bead };
        assert_eq!(city.refusal(import(bead)), Some(Code::InvalidInput), "{name:?}");
    }
}

#[test]
fn an_export_has_the_city_only_for_its_suspensions() {
    let records = export(&City::new().0.store).unwrap();
    assert!(!records.is_empty() && records.iter().all(|it| !matches!(it, Record::City(_))));
}

#[test]
fn a_scratch_store_takes_nothing_from_a_commit_that_it_refuses() {
    let (base, record) = (MemoryStore::default(), Record::from(item("w-1")));
    let guards = vec![Guard::Get(record.key(), Some(record.clone()))];
    let commit = Commit { guards, writes: vec![Write::Put(record)], events: Vec::new() };
    let mut scratch = Scratch::new(&base);
    assert_eq!(scratch.commit(&commit), Ok(Verdict::Conflict));
    assert_eq!(scratch.get(&Key::Id("w-1".into())), Ok(None));
}
