//! Where a city's sessions run, for a store that controllers in several places can reach.
//!
//! A controller lists the runtimes of one place only, and would take all others for gone. So the
//! first to be elected claims the city for its place, until a stop has ended every runtime there.

use alloc::string::String;

use serde::{Deserialize, Serialize};

use crate::session::config::Config;

/// One place in which runtimes are started and listed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Home {
    /// What tells it from every other, in words: a directory on a host, or a namespace of a cluster.
    pub name: String,
    /// The Kubernetes namespace, if it is one.
    pub namespace: Option<String>,
}

impl Home {
    /// Whether `config` has its sessions run in such a place.
    pub(crate) fn suits(&self, config: &Config) -> bool {
        self.namespace.as_deref() == config.settings().pods().map(|pods| pods.namespace.as_str())
    }
}
