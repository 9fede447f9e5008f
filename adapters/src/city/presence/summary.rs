//! What scripts are told of a city's controller.

use serde::Serialize;
use utoipa::ToSchema;

/// A city's controller.
#[derive(Default, Serialize, ToSchema)]
pub struct Controller {
    /// Whether one serves, its API included.
    pub running: bool,
    /// Its process, if that is on this host.
    pub pid: Option<u32>,
    /// The URL of its API.
    pub api: Option<String>,
    /// With a shared store, its process and host, as `pid@host`.
    pub leader: Option<String>,
    /// The same for each controller that is ready to take over.
    pub standbys: Vec<String>,
}
