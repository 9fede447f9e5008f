//! Waiting for an agent to come up, and telling when it can take a message.

use std::{fs, sync::atomic::AtomicBool, thread, time::Duration};

use gc_adapters::runtime::{Readiness, RuntimeError, Spawn};
use gc_core::config::{RuntimeKind, Terminal};
use gc_stand_in::{Cue, Dialog, StandIn};
use rustix::process::Signal;

use crate::{
    city::{City, FOREVER, eventually, runs, signal},
    lifecycle::watch,
};

const BRIEFLY: Duration = Duration::from_millis(700);

fn terminal() -> Terminal {
    Terminal {
        ready_prompt: Some("❯ ".into()),
        ready_delay: FOREVER,
        process_names: vec!["node".into(), "claude".into()],
        has_dialogs: true,
    }
}

/// A session `a` whose command may call the stand-in as `claude`.
pub(crate) struct Agent<'a> {
    city: &'a City,
    pub(crate) stand_in: StandIn,
    pub(crate) spawn: Spawn,
}

impl<'a> Agent<'a> {
    pub(crate) fn start(city: &'a City, command: &str, cues: &[Cue]) -> Self {
        let stand_in = StandIn::at(&city.dir);
        stand_in.install("claude");
        cues.iter().for_each(|cue| stand_in.cue(*cue));
        let mut spawn = city.spawn("a", 1, &format!("PATH=stand-in/bin:$PATH; {command}"));
        spawn.env.insert("GC_CITY".into(), city.dir.clone().into());
        spawn.env.insert("GC_SESSION_NAME".into(), "a".into());
        city.runtime.start(&spawn).unwrap();
        Self { city, stand_in, spawn }
    }

    pub(crate) fn ready(city: &'a City, command: &str) -> Self {
        let agent = Self::start(city, command, &[]);
        assert_eq!(agent.wait(&terminal(), FOREVER), Readiness::Ready);
        agent
    }

    fn wait(&self, terminal: &Terminal, limit: Duration) -> Readiness {
        let Spawn { tag, name, .. } = &self.spawn;
        self.city.runtime.await_ready(tag, name, terminal, limit, &AtomicBool::new(false)).unwrap()
    }

    /// Why the message was held back, if it was.
    pub(crate) fn offer(&self, text: &str) -> Option<String> {
        match self.city.runtime.offer(&self.spawn.tag, &self.spawn.name, &terminal(), text) {
            Ok(()) => None,
            Err(RuntimeError::Busy(why)) => Some(why),
            Err(error) => panic!("{error}"),
        }
    }

    pub(crate) fn shows(&self, words: &str) {
        let screen = || self.city.runtime.peek(&self.spawn.tag, &self.spawn.name, 50).unwrap();
        eventually(words, || screen().contains(words).then_some(()));
    }

    pub(crate) fn has_heard(&self, messages: &[&str]) {
        let heard = || Some(self.stand_in.messages("a"));
        let heard = eventually("messages", || heard().filter(|all| all.len() >= messages.len()));
        assert!(heard == messages, "{:.200}", format!("{heard:?}"));
    }

    fn pid(&self, start: usize) -> i32 {
        eventually("a start", || Some(self.stand_in.starts("a").get(start - 1)?.pid))
    }
}

pub(crate) fn a_start_waits_for_the_agents_process(city: &City) {
    let agent = Agent::start(city, "until [ -e go ]; do sleep 0.02; done; claude", &[]);
    let terminal = Terminal { process_names: vec!["claude".into()], ..Terminal::default() };
    assert_eq!(agent.wait(&Terminal::default(), FOREVER), Readiness::Ready);
    assert_eq!(agent.wait(&terminal, BRIEFLY), Readiness::Unready);
    assert_eq!(agent.offer("rm x").unwrap(), "none of its `process_names` (node, claude) runs");
    assert!(city.is_alive(&agent.spawn));
    fs::write(city.dir.join("go"), "").unwrap();
    assert_eq!(agent.wait(&terminal, FOREVER), Readiness::Ready);
}

pub(crate) fn the_wait_ends_at_its_limit_a_cancellation_or_a_death(city: &City) {
    let agent = Agent::start(city, "claude", &[]);
    let Spawn { tag, name, .. } = &agent.spawn;
    let delay = |ready_delay| Terminal { ready_delay, ..Terminal::default() };
    assert_eq!(agent.wait(&delay(Duration::from_millis(1)), FOREVER), Readiness::Ready);
    assert_eq!(agent.wait(&delay(FOREVER), BRIEFLY), Readiness::Unready);
    let cancelled = city.runtime.await_ready(tag, name, &delay(FOREVER), FOREVER, &true.into());
    assert_eq!(cancelled.unwrap(), Readiness::Unready);
    thread::scope(|scope| {
        scope.spawn(|| signal(agent.pid(1), Signal::KILL));
        assert_eq!(agent.wait(&delay(FOREVER), FOREVER), Readiness::Ended);
    });
    assert_eq!(city.exit(&agent.spawn).status, Some(137));
}

pub(crate) fn a_wrapper_that_outlives_its_agent_has_ended(city: &City) {
    let agent = Agent::ready(city, "claude; echo farewell; echo $$ >wrapper; exec sleep 600");
    let exited = watch(city);
    assert!(city.is_alive(&agent.spawn));
    signal(agent.pid(1), Signal::KILL);
    exited();
    let wrapper = city.pid("wrapper");
    let exit = city.exit(&agent.spawn);
    assert!(exit.status.is_none() && exit.output.contains("farewell"), "{exit:?}");
    let nudged = city.runtime.nudge(&agent.spawn.tag, &agent.spawn.name, "x");
    assert!(matches!(nudged, Err(RuntimeError::NotRunning(_))));
    let (successor, _) = city.sleeper("a", 2);
    assert!(!runs(wrapper) && city.is_alive(&successor));
}

pub(crate) fn a_wrapper_may_start_its_agent_again_or_end_with_it(city: &City) {
    let agent = Agent::ready(city, "claude; claude; exit 3");
    signal(agent.pid(1), Signal::KILL);
    let second = agent.pid(2);
    assert!(city.is_alive(&agent.spawn));
    signal(second, Signal::KILL);
    assert_eq!(city.exit(&agent.spawn).status, Some(3));
}

#[test]
#[ignore = "needs tmux"]
fn a_message_waits_for_the_prompt_and_for_the_end_of_work() {
    let city = City::new(RuntimeKind::Tmux, "");
    let agent = Agent::start(&city, "claude", &[Cue::Loading, Cue::Busy]);
    agent.shows("Loading");
    assert_eq!(agent.wait(&terminal(), BRIEFLY), Readiness::Unready);
    assert_eq!(agent.offer("early").unwrap(), "it shows no `❯ `");
    agent.stand_in.lift(Cue::Loading);
    assert_eq!(agent.wait(&terminal(), FOREVER), Readiness::Ready);
    assert_eq!(agent.offer("meanwhile").unwrap(), "it is busy");
    agent.stand_in.lift(Cue::Busy);
    eventually("idleness", || agent.offer("now\nthen").is_none().then_some(()));
    agent.has_heard(&["now\nthen"]);
}

#[test]
#[ignore = "needs tmux"]
fn start_up_dialogs_are_answered() {
    let city = City::new(RuntimeKind::Tmux, "");
    let dialogs = [Dialog::Trust, Dialog::Bypass, Dialog::ApiKey, Dialog::Limit];
    let agent = Agent::start(&city, "claude", &[Cue::Dialogs(&dialogs)]);
    let unasked = Terminal { has_dialogs: false, ..terminal() };
    assert_eq!(agent.wait(&unasked, FOREVER), Readiness::Unready);
    assert_eq!(agent.stand_in.starts("a")[0].answers, [""; 0]);
    assert_eq!(agent.wait(&terminal(), FOREVER), Readiness::Ready);
    let answers = ["Yes, I trust this folder", "Yes, I accept", "Yes", "2. Stop"];
    assert_eq!(agent.stand_in.starts("a")[0].answers, answers);
    assert_eq!(agent.offer("hello"), None);
    agent.has_heard(&["hello"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_question_for_a_person_is_never_answered() {
    let city = City::new(RuntimeKind::Tmux, "");
    let agent = Agent::start(&city, "claude", &[Cue::Dialogs(&[Dialog::Permission])]);
    assert_eq!(agent.wait(&terminal(), FOREVER), Readiness::Unready);
    assert_eq!(agent.offer("hello").unwrap(), "it is asking a question; attach to answer it");
    assert_eq!(agent.stand_in.starts("a")[0].answers, [""; 0]);
}
