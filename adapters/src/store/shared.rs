//! A store on a server. Besides keeping records, it picks the one controller that leads.
//!
//! Leading only keeps controllers out of each other's way. What makes a former leader harmless is
//! the fence, which `gc-core` checks in every commit.

use std::{env, path::Path, sync::Arc};

use gc_core::store::Unreadable;

use super::CityStore;

/// Overrides `store.url`. With it, a command needs no city directory.
pub(crate) const URL_VARIABLE: &str = "GC_STORE_URL";
/// The longest name of a controller that the server keeps whole.
const NAME_BYTES: usize = 60;

pub(crate) fn url_from_environment() -> Option<String> {
    env::var(URL_VARIABLE).ok().filter(|url| !url.is_empty())
}

/// The server of one city's store.
pub(crate) trait SharedStore: Send + Sync {
    /// Its URL, without the password or options.
    fn describe(&self) -> &str;
    /// The store, created if need be.
    fn open(&self) -> Result<CityStore, Unreadable>;
    fn open_existing(&self) -> Result<Option<CityStore>, Unreadable>;
    fn roster(&self) -> Result<Roster, Unreadable>;
    /// Enters this process on the roster, for as long as the result lives and can be heard from.
    fn stand(&self) -> Result<Arc<dyn Candidacy>, Unreadable>;
}

/// One controller's connection to the election.
pub(crate) trait Candidacy: Send + Sync {
    /// Takes the lead, unless another has it.
    fn try_lead(&self) -> Result<bool, Unreadable>;
    /// False once the server may have given up on this controller.
    fn is_current(&self) -> bool;
    /// Says that the leader now serves.
    fn announce(&self) -> Result<(), Unreadable>;
    fn post_api_url(&self, url: Option<&str>) -> Result<(), Unreadable>;
    fn post_blindness(&self, why: Option<&str>) -> Result<(), Unreadable>;
    /// Calls `rung` after each commit, and when the candidacy lapses.
    fn listen(&self, rung: Box<dyn Fn() + Send + Sync>) -> Result<(), Unreadable>;
}

/// The controllers that the server hears from, by [name](controller_name).
#[derive(Default)]
pub(crate) struct Roster {
    pub(crate) serving: Option<String>,
    pub(crate) standbys: Vec<String>,
    /// One that has the lead, and does not serve yet.
    pub(crate) rising: Option<String>,
    pub(crate) api_url: Option<String>,
    pub(crate) blindness: Option<String>,
}

/// What the process `pid` of this host is called on a roster: `pid@host`.
pub(crate) fn controller_name(pid: u32) -> String {
    let name = format!("{pid}@{}", host_name());
    name.chars().filter(char::is_ascii_graphic).take(NAME_BYTES).collect()
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The server at `url`, to which no connection is made yet. Paths in it are relative to `dir`. An
/// error is a cause and a hint.
#[cfg(feature = "postgres")]
pub(crate) fn server(url: &str, dir: &Path) -> Result<Arc<dyn SharedStore>, (String, String)> {
    let hint = "write it as \"postgres://user@host:5432/database\"";
    Ok(Arc::new(super::postgres::Server::new(url, dir).map_err(|cause| (cause, hint.into()))?))
}

#[cfg(not(feature = "postgres"))]
pub(crate) fn server(_url: &str, _dir: &Path) -> Result<Arc<dyn SharedStore>, (String, String)> {
    Err((crate::system::feature::lack("postgres"), crate::system::feature::remedy("postgres")))
}
