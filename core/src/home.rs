//! Where a city's sessions run, for a store that controllers in several places can reach.
//!
//! A controller lists the runtimes of one place only, and would take all others for gone. So the
//! first to be elected claims the city for its place, until a stop has ended every runtime there.

use alloc::{format, string::String};

use serde::{Deserialize, Serialize};

use crate::{
    city::City,
    config::Config,
    error::{Code, Error},
};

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

impl City {
    /// Fails unless whoever lists the runtimes of `place` sees all of this city's.
    pub fn check_home(&self, place: Option<&Home>) -> Result<(), Error> {
        let Some(home) = self.home.as_ref().filter(|home| Some(*home) != place) else {
            return Ok(());
        };
        let here = place.map(|place| format!(", and cannot be seen from {}", place.name));
        Err(Error::new(
            Code::SessionsElsewhere,
            format!("the city's sessions run in {}{}", home.name, here.unwrap_or_default()),
            "run the command there; `gc stop` there frees the city to move, \
             and so does `gc stop --abandon` here if that place is gone for good",
        ))
    }
}
