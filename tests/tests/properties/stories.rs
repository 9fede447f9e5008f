//! Random cases, in the language of the matrix: a config, damaged starting records, and steps.

use gc_adapters::store::Store;
use gc_tests::matrix::{Case, Stage, Step};
use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

pub(crate) const RIGS: [&str; 2] = ["app", "web"];
/// The same few words serve for configs, named sessions and aliases, so that they collide.
pub(crate) const WORDS: [&str; 4] = ["ann", "bob", "cat", "dan"];

/// A city's declarations, in no particular order.
#[derive(Clone, Debug)]
pub(crate) struct Declarations(pub(crate) Vec<String>);

impl Declarations {
    pub(crate) fn text(&self) -> String {
        format!("daemon.max_restarts = 3\n{}", self.0.join("\n"))
    }
}

pub(crate) fn qualified() -> impl Strategy<Value = String> + Clone {
    (select(vec!["", "", "app/", "web/"]), select(&WORDS[..]))
        .prop_map(|(rig, word)| format!("{rig}{word}"))
}

fn bead_id() -> impl Strategy<Value = String> + Clone {
    (1..9u8).prop_map(|serial| format!("gc-{serial}"))
}

pub(crate) fn token() -> impl Strategy<Value = String> + Clone {
    prop_oneof![3 => qualified(), 2 => bead_id()]
}

/// `ann` and `bob` are agents in every scope; any word may be a named session of one of them.
pub(crate) fn declarations() -> impl Strategy<Value = Declarations> {
    let keys = vec![
        "",
        "max_active_sessions = 4",
        "min_active_sessions = 1",
        "scale_check = 'check'",
        "sleep_after_idle = '10s'",
        "idle_timeout = '1m'",
        "start_command = 'other'",
        "suspended = true",
    ];
    let named = option::weighted(
        0.3,
        (select(&WORDS[..2]), select(vec!["always", "on_demand", "on_demand"])),
    );
    let scope = (select(keys.clone()), select(keys), any::<bool>(), vec(named, WORDS.len()));
    vec(scope, 3).prop_map(|scopes| {
        let mut tables = Vec::from(RIGS.map(|rig| format!("[[rigs]]\nname = '{rig}'\npath = '{rig}'")));
        for (rig, (ann, bob, depends, named)) in [None, Some("app"), Some("web")].into_iter().zip(scopes) {
            let dir = rig.map(|rig| format!("dir = '{rig}'")).unwrap_or_default();
            let needs = if depends { "depends_on = ['ann']" } else { "" };
            tables.push(format!("[[agent]]\nname = 'ann'\n{dir}\n{ann}"));
            tables.push(format!("[[agent]]\nname = 'bob'\n{dir}\n{bob}\n{needs}"));
            for (name, (template, mode)) in WORDS.into_iter().zip(named).filter_map(|(name, named)| Some((name, named?))) {
                tables.push(format!("[[named_session]]\nname = '{name}'\ntemplate = '{template}'\nmode = '{mode}'\n{dir}"));
            }
        }
        Declarations(tables)
    })
}

/// Duplicates, squatters and orphans among them.
pub(crate) fn beads() -> impl Strategy<Value = Vec<Value>> {
    let states = vec![
        "asleep",
        "asleep",
        "active",
        "active",
        "creating",
        "drained",
        "archived",
        "suspended",
        "orphaned",
        "closed",
    ];
    let bead = (
        qualified(),
        select(&WORDS[..3]),
        0..3u8,
        select(states),
        0..3u32,
        prop::bool::weighted(0.85),
        option::of(select(&WORDS[..])),
    );
    vec(bead, 0..6).prop_map(|beads| {
        let seeds = beads.into_iter().zip(1u8..).map(|(bead, serial)| {
            let (name, agent, origin, state, generation, eligible, former) = bead;
            let in_scope = |word: &str| {
                name.rsplit_once('/').map_or(word.into(), |(rig, _)| format!("{rig}/{word}"))
            };
            let mut seed = json!({
                "id": format!("gc-{serial}"), "template": in_scope(agent), "state": state,
                "eligible": eligible, "session_name": format!("s-gc-{serial}"),
                "alias_history": Vec::from_iter(former.map(in_scope)),
            });
            match origin {
                0 => (seed["identity"], seed["generation"]) = (json!(name), json!(generation)),
                1 => seed["alias"] = json!(name),
                _ => seed["origin"] = json!("ephemeral"),
            }
            seed
        });
        seeds.collect()
    })
}

pub(crate) fn work() -> impl Strategy<Value = Vec<Value>> {
    vec((option::of(token()), option::of(qualified())), 0..4).prop_map(|items| {
        let seed = |((assignee, route), number)| json!({"id": format!("w-{number}"), "assignee": assignee, "routed_to": route});
        items.into_iter().zip(1u8..).map(seed).collect()
    })
}

fn command() -> impl Strategy<Value = String> + Clone {
    let verbs = vec!["wake", "wake", "suspend", "pin", "unpin", "kill", "reset", "close", "new"];
    let item = prop_oneof![(1..4u8).prop_map(|number| format!("w-{number}")), bead_id()];
    let with_target = vec![
        "sling {} job",
        "sling template:{} job",
        "mail send {} hi --notify",
        "session nudge {} hi",
        "bind chat {}",
        "agent suspend {}",
        "agent resume {}",
    ];
    prop_oneof![
        6 => (select(verbs), token()).prop_map(|(verb, target)| format!("session {verb} {target}")),
        4 => (select(with_target), token()).prop_map(|(words, target)| words.replace("{}", &target)),
        1 => (token(), select(&WORDS[..])).prop_map(|(target, alias)| format!("session alias {target} {alias}")),
        2 => (select(vec!["claim", "close", "requeue"]), item.clone()).prop_map(|(verb, item)| format!("work {verb} {item}")),
        1 => (item, token()).prop_map(|(item, target)| format!("work assign {item} {target}")),
        3 => select(vec!["hook --claim", "runtime drain-ack", "runtime request-restart", "inbound chat hi", "session prune"]).prop_map(String::from),
    ]
}

pub(crate) fn steps() -> impl Strategy<Value = Vec<Step>> {
    let events = vec![
        "settle",
        "settle",
        "pass",
        "pass",
        "plan",
        "crash",
        "reboot",
        "finish race",
        "advance 1s",
        "advance 40s",
        "advance 200h",
        "starts fail",
        "starts hang",
        "starts ok",
        "stops fail",
        "stops ok",
        "listing fail",
        "listing ok",
        "nudges fail",
        "check ann 2",
        "check bob 0",
        "check ann --fail",
    ];
    let action = prop_oneof![
        6 => command(),
        1 => command().prop_map(|command| format!("begin race {command}")),
        6 => select(events).prop_map(String::from),
        2 => (select(vec!["exit {} 0", "exit {} 1", "land {}"]), bead_id()).prop_map(|(words, bead)| words.replace("{}", &bead)),
    ];
    let act = (action, option::of(select(&RIGS[..])), option::of(bead_id())).prop_map(
        |(action, rig, caller)| Step {
            action,
            rig: rig.map(String::from),
            caller,
            ..Step::default()
        },
    );
    let reload = declarations().prop_map(|declarations| Step {
        action: "reload".into(),
        config: Some(declarations.text()),
        ..Step::default()
    });
    vec(prop_oneof![20 => act, 1 => reload], 0..30)
}

pub(crate) fn stage<S: Store>(
    config: &Declarations,
    beads: &[Value],
    work: &[Value],
    store: S,
) -> Stage<S> {
    let case = json!({"name": "random", "rule": "", "config": config.text(), "beads": beads, "work": work});
    Stage::new(&serde_json::from_value::<Case>(case).unwrap(), store).unwrap()
}

/// A command may be refused, and an event may find nothing to happen to. Nothing else may go wrong.
pub(crate) fn play<S: Store>(stage: &mut Stage<S>, step: &Step) {
    let may_not_apply =
        ["exit", "land", "finish"].iter().any(|event| step.action.starts_with(event));
    if let Err(error) = stage.play(step) {
        assert!(may_not_apply, "{}: {error}", step.action);
    }
}
