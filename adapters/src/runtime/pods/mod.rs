//! Sessions as Kubernetes pods, one each, in a namespace that the city has to itself.

mod cluster;
mod console;
mod feed;
mod manifest;
mod phase;
mod terminal;

use std::{
    collections::HashSet,
    env,
    path::Path,
    pin::pin,
    process::Command,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use futures_util::AsyncReadExt;
use gc_core::{
    config::Terminal,
    home::Home,
    names::SessionName,
    runtime::{Sighting, Stop, Tag},
};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, LogParams, PostParams, Preconditions},
};
use tokio::task::AbortHandle;

pub use self::terminal::attach_terminal;
use self::{
    feed::{Feed, Seen, Unmet},
    manifest::{CITY, CONTAINER, is_of, manifest, pod_name},
    phase::Phase,
};
use super::{
    Console, OnExit, Readiness, Runtime, RuntimeError, Spawn, child::last_lines, input,
    process::wait_until,
};
use crate::system::{background, clock};

/// How long a kubelet gets, beyond the grace, to end a pod and say so.
const TEARDOWN: Duration = Duration::from_secs(30);
/// The least grace. With none, the API server would forget a pod that still runs.
const SHORTEST_GRACE: Duration = Duration::from_secs(1);
/// How long an agent with a screen is given to draw it, since that cannot be looked at.
const SETTLING: Duration = Duration::from_secs(3);
/// The pause before a pod is created again after a conflict.
const QUOTA_PAUSE: Duration = Duration::from_millis(100);
/// How much of the log's end a peek reads.
const PEEK_BYTES: i64 = 8 << 20;

struct Cluster {
    api: Api<Pod>,
    namespace: String,
    store_id: String,
    runtime: &'static tokio::runtime::Runtime,
    feed: Arc<Feed>,
    /// Begun at the first look, so that the listing is later than a controller's election.
    tasks: OnceLock<[AbortHandle; 2]>,
    /// The pods that are being typed into.
    typing: Mutex<HashSet<String>>,
}

/// The pods of one store in `namespace`, and what tells that namespace from its namesakes in other
/// clusters. Without a `kubeconfig` it takes the ambient one, or else the pod's service account.
pub fn connect(
    kubeconfig: Option<&Path>,
    namespace: &str,
    store_id: &str,
) -> Result<(Arc<dyn Runtime>, Home), RuntimeError> {
    let (pods, home) = console(kubeconfig, namespace, store_id)?;
    Ok((pods, home))
}

pub(crate) fn console(
    kubeconfig: Option<&Path>,
    namespace: &str,
    store_id: &str,
) -> Result<(Arc<dyn Console>, Home), RuntimeError> {
    let failed =
        |cause| RuntimeError::Failed(format!("cannot reach namespace {namespace}: {cause}"));
    let client = cluster::client(kubeconfig, Some(cluster::LONGEST_SILENCE)).map_err(failed)?;
    let found =
        cluster::call(Api::<Namespace>::all(client.clone()).get(namespace)).map_err(failed)?;
    let name = format!("namespace {namespace} ({})", found.uid().unwrap_or_default());
    let pods = Cluster {
        api: Api::namespaced(client, namespace),
        namespace: namespace.into(),
        store_id: store_id.into(),
        runtime: background::runtime().map_err(failed)?,
        feed: Arc::default(),
        tasks: OnceLock::new(),
        typing: Mutex::default(),
    };
    Ok((Arc::new(pods), Home { name, namespace: Some(namespace.into()) }))
}

impl Cluster {
    fn feed(&self) -> &Feed {
        self.tasks.get_or_init(|| {
            let follow = self.feed.clone().follow(self.api.clone(), self.store_id.clone());
            let sample = self.feed.clone().sample_logs(self.api.clone());
            [self.runtime.spawn(follow).abort_handle(), self.runtime.spawn(sample).abort_handle()]
        });
        &self.feed
    }

    /// The pod of this start, asked of the server itself.
    fn tagged(&self, tag: &Tag, name: &SessionName) -> Result<Option<(Pod, Phase)>, String> {
        let pod = cluster::call(self.api.get_opt(&pod_name(name)))?;
        let Some(pod) = pod.filter(|pod| is_of(pod, &self.store_id)) else { return Ok(None) };
        let Seen { marks, phase } = Seen::of(&pod)?;
        Ok((marks.tag == *tag).then_some((pod, phase)))
    }

    fn live(&self, verb: &str, tag: &Tag, name: &SessionName) -> Result<String, RuntimeError> {
        match self.tagged(tag, name).map_err(failed(verb, name))? {
            Some((pod, Phase::Running)) => Ok(pod.name_any()),
            Some((_, Phase::Terminating)) => {
                Err(RuntimeError::Busy("its pod is terminating".into()))
            }
            Some((_, Phase::Unsure)) => Err(RuntimeError::Busy("its pod's node is silent".into())),
            Some(_) | None => Err(RuntimeError::NotRunning(tag.clone())),
        }
    }

    /// Deletes this very pod, and no successor of the same name.
    fn delete(&self, pod: &Pod, grace: Duration) -> Result<(), String> {
        let seconds = grace.max(SHORTEST_GRACE).as_millis().div_ceil(1000);
        let parameters = DeleteParams::default()
            .grace_period(seconds.try_into().unwrap_or(u32::MAX))
            .preconditions(Preconditions { uid: pod.uid(), resource_version: None });
        match cluster::ask(self.api.delete(&pod.name_any(), &parameters))? {
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {
                Ok(())
            }
            answer => answer.map(drop).map_err(|error| cluster::explain(&error)),
        }
    }

    /// Returns once the pod is gone from the server and from the listings.
    fn end(&self, tag: &Tag, name: &SessionName, grace: Duration) -> Result<(), String> {
        if let Some((pod, _)) = self.tagged(tag, name)? {
            self.delete(&pod, grace)?;
        }
        let is_gone =
            |seen: Option<&Seen>| seen.is_none_or(|it| it.marks.tag != *tag).then_some(());
        let gone = self.feed().wait_for(&pod_name(name), grace.saturating_add(TEARDOWN), is_gone);
        gone.map_err(|_| format!("pod {} is still terminating", pod_name(name)))
    }

    /// Types each of `keys`, with a pause between them.
    fn type_keys(
        &self,
        tag: &Tag,
        name: &SessionName,
        keys: &[String],
    ) -> Result<(), RuntimeError> {
        let pod = self.live("nudge", tag, name)?;
        let typing = || self.typing.lock().unwrap_or_else(PoisonError::into_inner);
        if !typing().insert(pod.clone()) {
            return Err(RuntimeError::Busy("another message is being typed".into()));
        }
        let typed = terminal::type_keys(&self.api, &pod, keys);
        typing().remove(&pod);
        typed.map_err(failed("nudge", name))
    }

    /// The last `lines` lines of a pod's log.
    fn log(&self, tag: &Tag, name: &SessionName, lines: usize) -> Result<String, RuntimeError> {
        let found = self.tagged(tag, name).map_err(failed("peek at", name))?;
        let (pod, _) = found.ok_or_else(|| RuntimeError::NotRunning(tag.clone()))?;
        let parameters = LogParams {
            container: Some(CONTAINER.into()),
            tail_lines: lines.try_into().ok(),
            limit_bytes: Some(PEEK_BYTES),
            ..LogParams::default()
        };
        // As bytes, because a terminal's output need not be UTF-8.
        let mut log = Vec::new();
        let read = async {
            let mut stream = pin!(self.api.log_stream(&pod.name_any(), &parameters).await?);
            stream.read_to_end(&mut log).await.map_err(kube::Error::ReadEvents)
        };
        cluster::call(read).map_err(failed("peek at", name))?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    /// Says whether the name was free.
    fn create(&self, spawn: &Spawn) -> Result<bool, String> {
        let order = spawn.pod.as_ref().ok_or("`session.k8s` is not set")?;
        let wanted = manifest(spawn, order, &self.store_id, clock::now());
        let (name, began) = (wanted.name_any(), Instant::now());
        while began.elapsed() < TEARDOWN {
            match cluster::ask(self.api.create(&PostParams::default(), &wanted))? {
                Err(kube::Error::Api(status)) if status.is_already_exists() => {}
                // Pods that are created side by side collide in the count of a ResourceQuota.
                Err(kube::Error::Api(it)) if it.is_conflict() && began.elapsed() < TEARDOWN / 2 => {
                    std::thread::sleep(QUOTA_PAUSE);
                    continue;
                }
                answer => return answer.map(|_| true).map_err(|error| cluster::explain(&error)),
            }
            let Some(holder) = cluster::call(self.api.get_opt(&name))? else { continue };
            if !is_of(&holder, &self.store_id) {
                let city = holder.labels().get(CITY).map_or("", String::as_str);
                return Err(format!(
                    "pod {name} belongs to another store's city `{city}`; \
                     delete that city's pods, or give each city its own namespace"
                ));
            }
            let Seen { marks, phase } = Seen::of(&holder)?;
            let is_remains = matches!(phase, Phase::Ended(_))
                || phase.failure(marks.deadline <= clock::now()).is_some();
            // The client repeats a request that seems to have failed.
            if marks.tag == spawn.tag || !is_remains {
                return Ok(marks.tag == spawn.tag);
            }
            self.end(&marks.tag, &marks.name, SHORTEST_GRACE)?;
        }
        Ok(false)
    }
}

impl Runtime for Cluster {
    fn start(&self, spawn: &Spawn) -> Result<(), RuntimeError> {
        self.feed();
        let created = self.create(spawn).map_err(failed("start", &spawn.name))?;
        if created { Ok(()) } else { Err(RuntimeError::NameTaken(spawn.name.clone())) }
    }

    fn await_running(&self, spawn: &Spawn) -> Result<(), RuntimeError> {
        let Spawn { tag, name, pod, .. } = spawn;
        let (patience, mut latest) = (pod.as_ref().map_or(Duration::ZERO, |it| it.patience), None);
        let settled = self.feed().wait_for(&pod_name(name), patience, |seen| {
            match seen.filter(|seen| seen.marks.tag == *tag).map(|seen| &seen.phase) {
                None => latest.as_ref().map(|_| Some("its pod was deleted before it ran".into())),
                Some(Phase::Running | Phase::Terminating | Phase::Ended(_)) => Some(None),
                Some(phase) => latest.insert(phase.clone()).failure(false).map(Some),
            }
        });
        let failure = match settled {
            Ok(None) => return Ok(()),
            Ok(Some(failure)) => failure,
            Err(Unmet::LetGo) => {
                return Err(RuntimeError::Failed("its pod is left to the next controller".into()));
            }
            Err(Unmet::TimedOut) => latest
                .and_then(|phase| phase.failure(true))
                .unwrap_or_else(|| "its pod was not seen to start in time".into()),
        };
        // If this fails, the pod is listed as remains and cleared away later.
        let _ = self.end(tag, name, SHORTEST_GRACE);
        Err(RuntimeError::Failed(failure))
    }

    fn await_ready(
        &self,
        _: &Tag,
        _: &SessionName,
        terminal: &Terminal,
        limit: Duration,
        cancel: &AtomicBool,
    ) -> Result<Readiness, RuntimeError> {
        let settling = if *terminal == Terminal::default() { Duration::ZERO } else { SETTLING };
        let delay = terminal.ready_delay.max(settling);
        let was_cut = wait_until(delay.min(limit), || cancel.load(Ordering::Relaxed));
        Ok(if was_cut || delay > limit { Readiness::Unready } else { Readiness::Ready })
    }

    fn observe(&self) -> Result<Vec<Sighting>, RuntimeError> {
        self.feed().sightings(clock::now()).map_err(|cause| {
            RuntimeError::Failed(format!("cannot list the pods in {}: {cause}", self.namespace))
        })
    }

    fn stop(&self, stop: &Stop) -> Result<(), RuntimeError> {
        self.end(&stop.tag, &stop.name, stop.grace).map_err(failed("stop", &stop.name))
    }

    fn nudge(&self, tag: &Tag, name: &SessionName, text: &str) -> Result<(), RuntimeError> {
        self.type_keys(tag, name, &[input::encode(text, None), "\r".into()])
    }

    fn offer(
        &self,
        tag: &Tag,
        name: &SessionName,
        _: &Terminal,
        text: &str,
    ) -> Result<(), RuntimeError> {
        self.nudge(tag, name, text)
    }

    fn peek(&self, tag: &Tag, name: &SessionName, lines: usize) -> Result<String, RuntimeError> {
        Ok(last_lines(&self.log(tag, name, lines)?, lines))
    }

    fn attach(&self, tag: &Tag, name: &SessionName) -> Result<Command, RuntimeError> {
        let pod = self.live("attach to", tag, name)?;
        let program = env::current_exe().map_err(|it| failed("attach to", name)(it.to_string()))?;
        let mut command = Command::new(program);
        command.args(["attach-pod", "--namespace", &self.namespace, "--pod", &pod]);
        Ok(command)
    }

    fn watch(&self, on_exit: OnExit) {
        self.feed.report_to(on_exit);
    }

    fn let_go(&self) {
        self.feed.let_go();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.tasks.get().into_iter().flatten().for_each(AbortHandle::abort);
    }
}

fn failed(verb: &str, name: &SessionName) -> impl Fn(String) -> RuntimeError {
    move |cause| RuntimeError::Failed(format!("cannot {verb} `{name}`: {cause}"))
}
