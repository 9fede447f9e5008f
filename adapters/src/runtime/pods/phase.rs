//! What a pod's status says about its session.

use gc_core::{
    runtime::{Condition, Exit},
    time::Timestamp,
};
use k8s_openapi::api::core::v1::{Pod, PodCondition};

use super::manifest::CONTAINER;
use crate::runtime::{child::last_lines, sessions::REMAINS_LINES};

/// Why a container waits, where waiting longer is no use. A pod that cannot be scheduled is waited
/// for, since an autoscaler may be adding a node.
const HOPELESS: [&str; 5] = [
    "ErrImagePull",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// What a kubelet says, under one of those reasons, when it has been given many pods at once. It
/// tries again by itself.
const PASSING: [&str; 3] =
    ["pull QPS exceeded", "failed to sync secret cache", "failed to sync configmap cache"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// It has yet to run, for this reason.
    Pending(String),
    /// It will not run, for this reason.
    Hopeless(String),
    Running,
    /// It has been deleted, and runs until its kubelet has ended it.
    Terminating,
    /// It has been deleted before it was seen to run, and its kubelet has yet to let go of it.
    Withdrawn,
    /// Its node is silent, so nobody knows whether it runs.
    Unsure,
    Ended(Exit),
}

fn because(reason: &Option<String>, message: &Option<String>) -> String {
    Vec::from_iter([reason, message].into_iter().flatten().map(String::as_str)).join(": ")
}

impl Phase {
    pub(super) fn of(pod: &Pod) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let container = status.container_statuses.iter().flatten().find(|it| it.name == CONTAINER);
        let state = container.and_then(|container| container.state.clone()).unwrap_or_default();
        let condition = |kind: &str, value: &str| -> Option<&PodCondition> {
            status.conditions.iter().flatten().find(|it| it.type_ == kind && it.status == value)
        };
        let is_deleted = pod.metadata.deletion_timestamp.is_some();
        let phase = status.phase.as_deref().unwrap_or("Pending");
        if state.terminated.is_some() || matches!(phase, "Succeeded" | "Failed") {
            let ended = state.terminated.as_ref();
            let output = ended.and_then(|it| it.message.as_deref()).unwrap_or_default();
            let reason = ended.and_then(|it| it.reason.clone());
            let lines = [
                last_lines(output, REMAINS_LINES),
                reason.filter(|it| it != "Error" && it != "Completed").unwrap_or_default(),
                because(&status.reason, &status.message),
            ];
            let output = Vec::from_iter(lines.into_iter().filter(|it| !it.is_empty())).join("\n");
            return Self::Ended(Exit { status: ended.map(|it| it.exit_code), output });
        }
        // For a silent node, the node controller changes `Ready` and leaves the rest as it was.
        let is_lost = condition("ContainersReady", "True").is_some()
            && condition("Ready", "False")
                .is_some_and(|ready| ready.reason.as_deref() != Some("ReadinessGatesNotReady"));
        if is_lost || phase == "Unknown" {
            Self::Unsure
        } else if state.running.is_some() {
            if is_deleted { Self::Terminating } else { Self::Running }
        } else if is_deleted {
            Self::Withdrawn
        } else if let Some(waiting) = state.waiting {
            let why = because(&waiting.reason, &waiting.message);
            let is_hopeless = waiting.reason.is_some_and(|reason| HOPELESS.contains(&&*reason))
                && !PASSING.iter().any(|words| why.contains(words));
            if is_hopeless { Self::Hopeless(why) } else { Self::Pending(why) }
        } else {
            let unscheduled = condition("PodScheduled", "False");
            let why = unscheduled.map(|it| because(&it.reason, &it.message));
            Self::Pending(why.unwrap_or_else(|| "no node has taken it up".into()))
        }
    }

    /// Why its start has failed, if it has.
    pub(super) fn failure(&self, is_overdue: bool) -> Option<String> {
        match self {
            Self::Hopeless(why) => Some(format!("its pod cannot start: {why}")),
            Self::Pending(why) if is_overdue => {
                Some(format!("its pod did not start in time: {why}"))
            }
            _ => None,
        }
    }

    /// A pod that has failed to start counts as remains, so that any controller will clear it away.
    pub(super) fn condition(&self, is_overdue: bool, last_activity: Timestamp) -> Condition {
        match self {
            Self::Running | Self::Terminating => {
                Condition::Alive { last_activity: Some(last_activity), attached: false }
            }
            Self::Ended(exit) => Condition::Exited(exit.clone()),
            Self::Unsure => Condition::Unknown,
            Self::Pending(_) | Self::Hopeless(_) | Self::Withdrawn => {
                self.failure(is_overdue).map_or(Condition::Starting, |output| {
                    Condition::Exited(Exit { status: None, output })
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn phase(status: Value) -> Phase {
        Phase::of(&serde_json::from_value(json!({"metadata": {}, "status": status})).unwrap())
    }

    #[test]
    fn a_step_that_the_kubelet_will_try_again_is_waited_for() {
        for (reason, message, is_hopeless) in [
            ("ErrImagePull", "not found", true),
            ("ErrImagePull", "pull QPS exceeded", false),
            ("CreateContainerConfigError", "secret \"keys\" not found", true),
            ("CreateContainerConfigError", "failed to sync secret cache: timed out", false),
            ("ImagePullBackOff", "Back-off pulling image", false),
        ] {
            let state = json!({"waiting": {"reason": reason, "message": message}});
            let phase = phase(json!({"containerStatuses": [{"name": CONTAINER, "state": state}]}));
            assert_eq!(phase.failure(false).is_some(), is_hopeless, "{message}");
            assert!(phase.failure(true).unwrap().contains(message));
        }
    }

    #[test]
    fn an_eviction_is_an_exit_with_its_reason() {
        let evicted =
            phase(json!({"phase": "Failed", "reason": "Evicted", "message": "low on memory"}));
        assert_eq!(
            evicted,
            Phase::Ended(Exit { status: None, output: "Evicted: low on memory".into() })
        );
    }
}
