//! A city's pods as the API server last told of them, kept current by a watch.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use gc_core::{runtime::Sighting, time::Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::LogParams,
    runtime::watcher::{self, Event},
};
use tokio::time;

use super::{
    cluster::{self, WATCH_SECONDS},
    manifest::{CONTAINER, Marks, STORE},
    phase::Phase,
};
use crate::runtime::OnExit;

const RELIST_PAUSE: Duration = Duration::from_millis(500);
/// How often each pod's log is asked for the time of its last line.
const SAMPLE_PERIOD: Duration = Duration::from_secs(10);
const CONCURRENT_SAMPLES: usize = 8;

/// One pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Seen {
    pub(super) marks: Marks,
    pub(super) phase: Phase,
}

impl Seen {
    pub(super) fn of(pod: &Pod) -> Result<Self, String> {
        let marks = Marks::of(pod).ok_or_else(|| {
            format!("pod {} has lost its `gc/` labels or annotations; delete it", pod.name_any())
        })?;
        Ok(Self { marks, phase: Phase::of(pod) })
    }
}

/// How long a pod's log is known to have stood still. No node's clock comes into it.
struct Silence {
    last_line: String,
    since: Instant,
    length: Duration,
}

#[derive(Default)]
pub(super) struct Feed {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By name, or why that is not known. `None` until the first listing has ended.
    pods: Option<Result<HashMap<String, Seen>, String>>,
    silences: HashMap<String, Silence>,
    on_change: Option<OnExit>,
    is_let_go: bool,
}

/// Why a wait has ended without what it was for.
pub(super) enum Unmet {
    TimedOut,
    LetGo,
}

impl Feed {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn report_to(&self, on_change: OnExit) {
        self.state().on_change = Some(on_change);
    }

    pub(super) fn let_go(&self) {
        self.state().is_let_go = true;
        self.changed.notify_all();
    }

    pub(super) fn sightings(&self, now: Timestamp) -> Result<Vec<Sighting>, String> {
        let waited = self
            .changed
            .wait_timeout_while(self.state(), cluster::PATIENCE, |state| state.pods.is_none());
        let state = waited.unwrap_or_else(PoisonError::into_inner).0;
        let pods = state.pods.as_ref().ok_or("the API server has yet to answer")?.as_ref()?;
        let sighting = |(pod, Seen { marks, phase }): (&String, &Seen)| {
            // Never more than is known, and in whole seconds, or a pass would wake for each instant.
            let silent = state.silences.get(pod).map_or(0, |silence| silence.length.as_secs());
            let last_activity = Timestamp(now.0.saturating_sub_unsigned(silent * 1000));
            let condition = phase.condition(marks.deadline <= now, last_activity);
            Sighting { tag: marks.tag.clone(), name: marks.name.clone(), condition }
        };
        Ok(pods.iter().map(sighting).collect())
    }

    /// Waits until `judge` makes something of the pod of this name, or of there being none.
    pub(super) fn wait_for<T>(
        &self,
        pod: &str,
        limit: Duration,
        mut judge: impl FnMut(Option<&Seen>) -> Option<T>,
    ) -> Result<T, Unmet> {
        let (mut state, began) = (self.state(), Instant::now());
        loop {
            if let Some(Ok(pods)) = &state.pods
                && let Some(found) = judge(pods.get(pod))
            {
                return Ok(found);
            }
            if state.is_let_go {
                return Err(Unmet::LetGo);
            }
            let left = limit.checked_sub(began.elapsed()).ok_or(Unmet::TimedOut)?;
            state =
                self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Follows the pods of one store for ever. After any failure they are unknown until they have
    /// been listed anew, for a watch that resumes does not say when it has caught up.
    pub(super) async fn follow(self: Arc<Self>, api: Api<Pod>, store_id: String) {
        let config = watcher::Config::default().labels(&format!("{STORE}={store_id}"));
        let config = config.timeout(WATCH_SECONDS);
        loop {
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let mut listed = HashMap::new();
            while let Some(event) = events.next().await {
                let event = event.map_err(|error| cluster::explain(&error));
                if let Err(why) = event.and_then(|event| self.take_in(event, &mut listed)) {
                    self.change(|state| state.pods.replace(Err(why.clone())) != Some(Err(why)));
                    break;
                }
            }
            time::sleep(RELIST_PAUSE).await;
        }
    }

    fn take_in(&self, event: Event<Pod>, listed: &mut HashMap<String, Seen>) -> Result<(), String> {
        let (name, seen) = match event {
            Event::Init => {
                listed.clear();
                return Ok(());
            }
            Event::InitApply(pod) => {
                listed.insert(pod.name_any(), Seen::of(&pod)?);
                return Ok(());
            }
            Event::InitDone => {
                self.change(|state| {
                    (state.pods, state.silences) =
                        (Some(Ok(std::mem::take(listed))), HashMap::new());
                    true
                });
                return Ok(());
            }
            Event::Apply(pod) => (pod.name_any(), Some(Seen::of(&pod)?)),
            Event::Delete(pod) => (pod.name_any(), None),
        };
        self.change(|State { pods, silences, .. }| {
            let Some(Ok(pods)) = pods else { return false };
            if pods.get(&name) == seen.as_ref() {
                return false;
            }
            silences.remove(&name);
            match seen {
                Some(seen) => pods.insert(name, seen),
                None => pods.remove(&name),
            };
            true
        });
        Ok(())
    }

    /// `edit` says whether it has changed anything.
    fn change(&self, edit: impl FnOnce(&mut State) -> bool) {
        let mut state = self.state();
        if edit(&mut state) {
            self.changed.notify_all();
            state.on_change.iter().for_each(|on_change| on_change());
        }
    }

    /// Keeps track, for ever, of how long each running pod has been silent.
    pub(super) async fn sample_logs(self: Arc<Self>, api: Api<Pod>) {
        let last_line = LogParams {
            container: Some(CONTAINER.into()),
            tail_lines: Some(1),
            timestamps: true,
            limit_bytes: Some(30),
            ..LogParams::default()
        };
        loop {
            time::sleep(SAMPLE_PERIOD).await;
            let sample = async |pod: String| {
                let asked = Instant::now();
                if let Ok(Ok(line)) = time::timeout(SAMPLE_PERIOD, api.logs(&pod, &last_line)).await
                {
                    self.note_last_line(pod, line, asked);
                }
            };
            stream::iter(self.running()).for_each_concurrent(CONCURRENT_SAMPLES, sample).await;
        }
    }

    fn running(&self) -> Vec<String> {
        let state = self.state();
        let pods = state.pods.iter().flatten().flatten();
        pods.filter(|(_, seen)| seen.phase == Phase::Running).map(|(pod, _)| pod.clone()).collect()
    }

    fn note_last_line(&self, pod: String, last_line: String, asked: Instant) {
        let silences = &mut self.state().silences;
        match silences.get_mut(&pod).filter(|silence| silence.last_line == last_line) {
            Some(silence) => silence.length = asked.saturating_duration_since(silence.since),
            None => {
                let (since, length) = (Instant::now(), Duration::ZERO);
                silences.insert(pod, Silence { last_line, since, length });
            }
        }
    }
}
