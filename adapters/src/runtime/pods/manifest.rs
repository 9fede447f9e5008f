//! The pod that a session is given, and how it is recognized again.

use std::collections::BTreeMap;

use gc_core::{config::Fingerprint, names::SessionName, runtime::Tag, time::Timestamp};
use k8s_openapi::{
    api::core::v1::{
        Container, EnvFromSource, EnvVar, Pod, PodSpec, ResourceRequirements, SecretEnvSource,
    },
    apimachinery::pkg::api::resource::Quantity,
};
use kube::{ResourceExt, api::ObjectMeta};

use crate::runtime::{PodOrder, Spawn};

pub(super) const CONTAINER: &str = "agent";
const STORE: &str = "gc/store";
pub(super) const CITY: &str = "gc/city";
const BEAD: &str = "gc/bead";
const EPOCH: &str = "gc/epoch";
const SESSION: &str = "gc/session";
/// When a pod that has not begun to run is given up, in milliseconds since 1970.
const DEADLINE: &str = "gc/deadline";

const LONGEST_LABEL: usize = 63;
/// With the prefix and the hash, a pod's name then fits its host name.
const LONGEST_STEM: usize = 43;

/// A terminal has no size until someone attaches, and in line mode it drops all of a line beyond
/// 4,095 bytes.
const ENTRY: &str =
    r#"stty -icanon min 1 time 0 cols 200 rows 50; mkdir -p "$1" && cd "$1" && exec sh -c "$2""#;

/// It follows from the session's name alone, so the API server refuses a second pod whoever asks.
pub(super) fn pod_name(name: &SessionName) -> String {
    let stem = plain(name.as_str(), LONGEST_STEM).to_ascii_lowercase();
    format!("gc-{stem}-{:016x}", Fingerprint::of_texts([name.as_str()]).bits())
}

/// `text` as a label can hold it. The exact text is in an annotation.
fn plain(text: &str, longest: usize) -> String {
    let letters = text.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' });
    String::from_iter(letters.take(longest)).trim_matches('-').into()
}

/// The kubelet would replace `$(NAME)` in a command or a variable, and halve `$$`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn map<const N: usize>(entries: [(&str, String); N]) -> Option<BTreeMap<String, String>> {
    Some(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

pub(super) fn manifest(spawn: &Spawn, order: &PodOrder, store_id: &str, now: Timestamp) -> Pod {
    let Spawn { tag, name, command, work_dir, env, .. } = spawn;
    let metadata = ObjectMeta {
        name: Some(pod_name(name)),
        labels: map([
            ("app.kubernetes.io/managed-by", "gc".into()),
            (STORE, store_id.into()),
            (CITY, plain(&order.city_name, LONGEST_LABEL)),
            (BEAD, plain(tag.bead.as_str(), LONGEST_LABEL)),
            (EPOCH, tag.epoch.to_string()),
        ]),
        annotations: map([
            (STORE, store_id.into()),
            (BEAD, tag.bead.to_string()),
            (EPOCH, tag.epoch.to_string()),
            (SESSION, name.to_string()),
            (DEADLINE, now.after(order.patience).0.to_string()),
        ]),
        ..ObjectMeta::default()
    };
    let quantities = |written: &BTreeMap<String, String>| {
        Some(written.iter().map(|(name, it)| (name.clone(), Quantity(it.clone()))).collect())
    };
    let variables = env.iter().map(|(name, value)| EnvVar {
        name: name.to_string_lossy().into(),
        value: Some(literal(&value.to_string_lossy())),
        value_from: None,
    });
    let secret = SecretEnvSource { name: order.pods.secret.clone(), optional: None };
    let container = Container {
        name: CONTAINER.into(),
        image: Some(order.pods.image.clone()),
        command: Some(
            ["sh", "-c", ENTRY, "sh", &work_dir.to_string_lossy(), command].map(literal).into(),
        ),
        env: Some(variables.collect()),
        env_from: Some(vec![EnvFromSource {
            secret_ref: Some(secret),
            ..EnvFromSource::default()
        }]),
        resources: Some(ResourceRequirements {
            requests: quantities(&order.pods.requests),
            limits: quantities(&order.pods.limits),
            claims: None,
        }),
        stdin: Some(true),
        tty: Some(true),
        // A failure's last output then comes with the pod's status.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    };
    let spec = PodSpec {
        containers: vec![container],
        restart_policy: Some("Never".into()),
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        // As process 1, the agent would not get SIGTERM unless it handled it.
        share_process_namespace: Some(true),
        ..PodSpec::default()
    };
    Pod { metadata, spec: Some(spec), status: None }
}

/// Labels are for people, who also remove them. So it is the annotations that count.
pub(super) fn is_of(pod: &Pod, store_id: &str) -> bool {
    pod.annotations().get(STORE).is_some_and(|id| id == store_id)
}

/// What a pod says of the start that made it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Marks {
    pub(super) tag: Tag,
    pub(super) name: SessionName,
    pub(super) deadline: Timestamp,
}

impl Marks {
    pub(super) fn of(pod: &Pod) -> Option<Self> {
        let note = |key| pod.annotations().get(key).map(String::as_str);
        Some(Self {
            tag: Tag { bead: note(BEAD)?.into(), epoch: note(EPOCH)?.parse().ok()? },
            name: note(SESSION)?.into(),
            deadline: Timestamp(note(DEADLINE)?.parse().ok()?),
        })
    }
}
