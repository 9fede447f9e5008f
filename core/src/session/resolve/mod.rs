//! From a token to a target. There are three resolvers, one per class of [`surface`], and none
//! falls back on another.

mod compatibility;
mod factory;
mod ownership;
mod session;
mod sling;
pub mod surface;

use alloc::{format, string::String, sync::Arc, vec::Vec};

use self::surface::{Compatibility, Factory, Session, Surface};
pub(crate) use self::{
    compatibility::Owner,
    session::{Name, Occupancy, SessionTarget},
    sling::SlingTarget,
};
use crate::{
    base::{
        error::{Code, Error},
        likeness::did_you_mean,
        names::{AgentId, NamedId, base_name, qualifier, qualify},
        phrase::list,
        time::Timestamp,
    },
    session::{
        config::Config,
        records::bead::Bead,
        store::{Snapshot, transaction::Transaction},
    },
};

/// Marks a token as an agent config.
pub const TEMPLATE_PREFIX: &str = "template:";

/// What a token stands for on a session or compatibility surface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolved {
    /// A bead.
    Bead(Arc<Bead>),
    /// A configured name that has none.
    Reserved(NamedId),
}

impl From<SessionTarget> for Resolved {
    fn from(target: SessionTarget) -> Self {
        match target {
            SessionTarget::Bead(bead)
            | SessionTarget::Name(Name { occupancy: Occupancy::Canonical(bead), .. }) => {
                Self::Bead(bead)
            }
            SessionTarget::Name(name) => Self::Reserved(name.named.id),
        }
    }
}

/// Looks `token` up in the session namespace, as `surface` would. Nothing is written.
pub fn session(
    snapshot: &dyn Snapshot,
    surface: &Surface<Session>,
    token: &str,
    rig: Option<&str>,
) -> Result<Resolved, Error> {
    Ok(Transaction::begin(snapshot, Timestamp::default())?
        .resolve_session(surface, token, rig)?
        .into())
}

/// Looks `token` up among the agent configs, as `surface` would.
pub fn factory(
    config: &Config,
    surface: &Surface<Factory>,
    token: &str,
    rig: Option<&str>,
) -> Result<AgentId, Error> {
    factory::resolve(config, surface, token, rig)
}

/// Reads `token` as a stored legacy reference, as `surface` would. Nothing is written.
pub fn compatibility(
    snapshot: &dyn Snapshot,
    surface: &Surface<Compatibility>,
    token: &str,
    rig: Option<&str>,
) -> Result<Resolved, Error> {
    match Transaction::begin(snapshot, Timestamp::default())?.read_owner(surface, token, rig)? {
        Owner::Current(target) => Ok(target.into()),
        Owner::Historical(bead) => Ok(Resolved::Bead(bead)),
    }
}

/// A token, and the scopes that it may see.
#[derive(Clone, Copy)]
struct Lookup<'a> {
    token: &'a str,
    rig: Option<&'a str>,
    /// Whether a user typed the token. Only then may it be short for a dotted name; a stored token
    /// must match in full.
    typed: bool,
}

impl<'a> Lookup<'a> {
    fn new(token: &'a str, rig: Option<&'a str>) -> Self {
        Self { token: token.strip_suffix('/').unwrap_or(token), rig, typed: true }
    }

    fn is_qualified(self) -> bool {
        self.token.contains('/')
    }

    /// The qualified names that it can stand for: itself, and if it is bare, its form in the rig.
    fn spellings(self) -> impl Iterator<Item = String> {
        let in_rig =
            self.rig.filter(|_| !self.is_qualified()).map(|rig| qualify(Some(rig), self.token));
        [String::from(self.token)].into_iter().chain(in_rig)
    }

    /// Whether something in `scope` is visible. A bare token never reaches another rig.
    fn sees(self, scope: Option<&str>) -> bool {
        self.is_qualified() || scope.is_none() || scope == self.rig
    }

    /// Whether the token is the short form of a visible `binding.name`.
    fn abbreviates(self, name: &str) -> bool {
        let short =
            base_name(name).split_once('.').map(|(_, short)| qualify(qualifier(name), short));
        self.typed && short.is_some_and(|short| self.spellings().any(|spelling| spelling == short))
    }

    /// The only match, if any. Matches in two scopes need qualifying; two in one are `ambiguous`.
    fn only<T>(
        self,
        mut matches: Vec<T>,
        ambiguous: Code,
        describe: impl Fn(&T) -> (Option<&str>, &str),
    ) -> Result<Option<T>, Error> {
        if matches.len() <= 1 {
            return Ok(matches.pop());
        }
        let (scopes, names): (Vec<_>, Vec<_>) = matches.iter().map(describe).unzip();
        let message = format!("`{}` could mean any of {}", self.token, list(&names));
        Err(if !self.is_qualified() && scopes.iter().any(|scope| Some(scope) != scopes.first()) {
            let hint =
                "write `<rig>/<name>` for the rig's, or name no rig (`--no-rig`) for the city's";
            Error::new(Code::QualificationRequired, message, hint)
        } else {
            Error::new(ambiguous, message, "name one of them exactly")
        })
    }

    /// The error for a token that matched nothing. `names` are those of the same namespace, and
    /// `mistaken` is the hint for a token that belongs to the other one.
    fn miss<'n>(
        self,
        config: &Config,
        (code, noun): (Code, &str),
        names: impl Iterator<Item = &'n str>,
        mistaken: Option<String>,
        last_resort: impl FnOnce() -> String,
    ) -> Error {
        let token = self.token;
        let names = names.filter(|name| mistaken.is_none() || base_name(name) == base_name(token));
        let hint = did_you_mean(token, names).or(mistaken).unwrap_or_else(last_resort);
        if self.rig.is_none() && !self.is_qualified() && config.rigs().len() > 0 {
            let message = format!(
                "the city has no {noun} `{token}`, and rigs are searched only by `<rig>/<name>` or `--rig`"
            );
            Error::new(Code::QualificationRequired, message, hint)
        } else {
            Error::new(code, format!("there is no {noun} `{token}`"), hint)
        }
    }
}
