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
    manifest::{CONTAINER, Marks, is_of},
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
            format!("pod {} has lost its `gc/` annotations; delete it", pod.name_any())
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
            // A pod that has just been created must be in the next listing all the same.
            let is_awaited = matches!(&state.pods, Some(Ok(pods)) if !pods.contains_key(pod));
            if state.is_let_go && !is_awaited {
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
        let config = watcher::Config::default().timeout(WATCH_SECONDS);
        loop {
            let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
            let mut listed = HashMap::new();
            while let Some(event) = events.next().await {
                let event = event.map_err(|error| cluster::explain(&error));
                if let Err(why) =
                    event.and_then(|event| self.take_in(event, &store_id, &mut listed))
                {
                    self.change(|state| state.pods.replace(Err(why.clone())) != Some(Err(why)));
                    break;
                }
            }
            time::sleep(RELIST_PAUSE).await;
        }
    }

    fn take_in(
        &self,
        event: Event<Pod>,
        store_id: &str,
        listed: &mut HashMap<String, Seen>,
    ) -> Result<(), String> {
        let ours = |pod: &Pod| is_of(pod, store_id).then(|| Seen::of(pod)).transpose();
        let (name, seen) = match event {
            Event::Init => {
                listed.clear();
                return Ok(());
            }
            Event::InitApply(pod) => {
                listed.extend(ours(&pod)?.map(|seen| (pod.name_any(), seen)));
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
            Event::Apply(pod) => (pod.name_any(), ours(&pod)?),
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

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, VecDeque};

    use axum::Router;
    use serde_json::{Value, json};

    use super::*;

    fn pod(name: &str) -> Value {
        let notes = json!({
            "gc/store": "ours", "gc/bead": name, "gc/session": name, "gc/epoch": "1", "gc/deadline": "0",
        });
        json!({"kind": "Pod", "metadata": {"name": name, "resourceVersion": "1", "annotations": notes}})
    }

    /// A real server cannot be made to forget a watch's place on demand, so this one follows a script.
    #[test]
    fn a_watch_that_has_expired_is_unknown_until_it_is_listed_anew() {
        let list = |name| json!({"metadata": {"resourceVersion": "1"}, "items": [pod(name)]});
        let expired =
            json!({"status": "Failure", "code": 410, "reason": "Expired", "message": "too old"});
        let script = Arc::new(Mutex::new(VecDeque::from([
            list("a").to_string(),
            format!("{}\n", json!({"type": "ERROR", "object": expired})),
            list("b").to_string(),
            // This watch just runs out, as each does.
            String::new(),
            format!("{}\n", json!({"type": "ADDED", "object": pod("c")})),
        ])));
        let (feed, shown) = (Arc::<Feed>::default(), Arc::new(Mutex::new(Vec::new())));
        let (looked_at, noted) = (feed.clone(), shown.clone());
        let server = Router::new().fallback(async move || {
            let known = looked_at.state().pods.clone();
            let names = |pods: HashMap<_, _>| BTreeSet::from_iter(pods.into_keys());
            noted.lock().unwrap().push(format!("{:?}", known.map(|pods| pods.map(names))));
            let answer = script.lock().unwrap().pop_front();
            match answer {
                Some(answer) => answer,
                None => std::future::pending().await,
            }
        });
        let runtime = crate::system::background::runtime().unwrap();
        let client = runtime.block_on(async { kube::Client::new(server, "city") });
        let following =
            runtime.spawn(feed.clone().follow(Api::default_namespaced(client), "ours".into()));
        assert!(feed.wait_for("c", Duration::from_secs(90), |seen| seen.map(drop)).is_ok());
        following.abort();
        let (a, b) = (r#"Some(Ok({"a"}))"#, r#"Some(Ok({"b"}))"#);
        assert_eq!(shown.lock().unwrap()[..5], ["None", a, r#"Some(Err("too old"))"#, b, b]);
        assert_eq!(feed.sightings(Timestamp(0)).unwrap().len(), 2);
    }
}
