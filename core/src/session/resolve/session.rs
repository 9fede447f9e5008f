//! The session namespace. It never resolves to an agent config, and never reads alias history.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use super::{
    Lookup, TEMPLATE_PREFIX,
    surface::{Reach, Session, Surface},
};
use crate::{
    base::{
        error::{Code, Error},
        likeness::nearest,
        names::{NamedId, qualifier},
        phrase::{list, word},
    },
    session::{
        config::NamedSession,
        records::bead::Bead,
        store::{Index, transaction::Transaction},
    },
};

/// What a session token stands for.
pub(crate) enum SessionTarget {
    /// One exact bead.
    Bead(Arc<Bead>),
    /// A configured name, which outlasts its beads.
    Name(Name),
}

pub(crate) struct Name {
    pub(crate) named: NamedSession,
    pub(crate) occupancy: Occupancy,
}

pub(crate) enum Occupancy {
    /// It has no bead, and one can be minted.
    Vacant,
    /// It has no bead, but a former one keeps the runtime name until its runtime is gone.
    Vacating,
    /// Its bead, which may be closing.
    Canonical(Arc<Bead>),
}

impl Transaction<'_> {
    pub(crate) fn resolve_session(
        &mut self,
        surface: &Surface<Session>,
        token: &str,
        rig: Option<&str>,
    ) -> Result<SessionTarget, Error> {
        let lookup = Lookup::for_session(token, rig, surface.registration.name)?;
        let by_id = self.by_id::<Bead>(lookup.token.into())?;
        if let Some(bead) = by_id.as_ref().filter(|bead| bead.is_open()) {
            return Ok(SessionTarget::Bead(bead.clone()));
        }
        match (self.match_current_names(lookup)?, by_id) {
            (Some(SessionTarget::Bead(bead)), _) => self.refuse_squatter(lookup, bead),
            (Some(name), _) => Ok(name),
            (None, Some(closed)) if surface.registration.reach == Reach::History => {
                Ok(SessionTarget::Bead(closed))
            }
            (None, Some(closed)) => Err(closed_error(&closed)),
            (None, None) => Err(self.session_miss(lookup)),
        }
    }

    /// Refuses a token that is both the bead's alias and the name of an agent config that was added
    /// later. The agent config keeps the name, and the alias does not work until it is changed.
    fn refuse_squatter(&self, lookup: Lookup<'_>, bead: Arc<Bead>) -> Result<SessionTarget, Error> {
        match bead.shadowed_template(&self.config) {
            Some(alias) if lookup.spellings().any(|spelling| spelling == alias.as_str()) => {
                Err(Error::new(
                    Code::ConfiguredNamedConflict,
                    format!(
                        "`{alias}` is an agent config, and also the alias of session {}",
                        bead.id
                    ),
                    format!(
                        "rename the session: `gc session alias {} <new alias>`",
                        word(bead.id.as_str())
                    ),
                ))
            }
            _ => Ok(SessionTarget::Bead(bead)),
        }
    }

    /// Matches the token against the configured names first, and then against current aliases and
    /// runtime names, which rank equally.
    pub(super) fn match_current_names(
        &mut self,
        lookup: Lookup<'_>,
    ) -> Result<Option<SessionTarget>, Error> {
        let mut holders = self.visible_beads(lookup, |name| Index::Claimants(name.into()))?;
        let config = self.config.clone();
        let mut reserved: Vec<_> =
            lookup.spellings().filter_map(|name| config.named_session(name.as_str())).collect();
        if reserved.is_empty() && holders.is_empty() {
            reserved.extend(
                config.named_sessions().filter(|named| lookup.abbreviates(named.id.as_str())),
            );
        }
        let ambiguous = Code::AmbiguousSessionTarget;
        match lookup
            .only(reserved, ambiguous, |named| (qualifier(named.id.as_str()), named.id.as_str()))?
        {
            Some(named) => Ok(Some(SessionTarget::Name(self.locate(named, holders)?))),
            None => {
                // A name that has left the config no longer resolves to its bead, even if no pass
                // has taken the bead's alias away yet.
                holders.retain(|bead| !bead.is_unconfigured(&config));
                let only =
                    lookup.only(holders, ambiguous, |bead| (bead.scope(), bead.id.as_str()))?;
                Ok(only.map(SessionTarget::Bead))
            }
        }
    }

    /// The beads that the token can see, under any of its spellings in one kind of index.
    pub(super) fn visible_beads(
        &mut self,
        lookup: Lookup<'_>,
        index: fn(String) -> Index,
    ) -> Result<Vec<Arc<Bead>>, Error> {
        let mut beads = Vec::new();
        for spelling in lookup.spellings() {
            for bead in self.scan::<Bead>(index(spelling))? {
                if lookup.sees(bead.scope()) && !beads.contains(&bead) {
                    beads.push(bead);
                }
            }
        }
        Ok(beads)
    }

    /// The bead of a configured name. `holders` are further beads that answer to the caller's token.
    fn locate(&mut self, named: &NamedSession, mut holders: Vec<Arc<Bead>>) -> Result<Name, Error> {
        holders.extend(self.name_holders(&named.id)?);
        if let Some(rival) = holders.iter().find(|bead| bead.identity() != Some(&named.id)) {
            let id = word(rival.id.as_str());
            return Err(Error::new(
                Code::ConfiguredNamedConflict,
                format!(
                    "`{}` is a named session, but session {} also goes by that name",
                    named.id, rival.id
                ),
                format!(
                    "free the name with `gc session alias {id} <new alias>` or `gc session close {id}`"
                ),
            ));
        }
        let occupancy = match self.scan::<Bead>(Index::Candidates(named.id.clone()))?.as_slice() {
            [] if holders.is_empty() => Occupancy::Vacant,
            [] => Occupancy::Vacating,
            [bead] => Occupancy::Canonical(bead.clone()),
            several => {
                return Err(Error::new(
                    Code::AmbiguousSessionTarget,
                    format!(
                        "`{}` has several beads: {}",
                        named.id,
                        list(several.iter().map(|bead| &bead.id))
                    ),
                    "run `gc reconcile`, which keeps one of them, or name one by its ID",
                ));
            }
        };
        Ok(Name { named: named.clone(), occupancy })
    }

    /// The beads that hold a named identity or its runtime name.
    pub(crate) fn name_holders(&mut self, identity: &NamedId) -> Result<Vec<Arc<Bead>>, Error> {
        let mut holders = self.scan(Index::Claimants(identity.token()))?;
        holders.extend(self.scan(Index::Claimants(identity.session_name().token()))?);
        Ok(holders)
    }

    pub(super) fn session_miss(&self, lookup: Lookup<'_>) -> Error {
        let config = &*self.config;
        let not_a_session = |template: &str| {
            let id = word(template);
            format!(
                "{id} is an agent config, not a session: try `gc session new {id}`, or route work with `gc sling template:{id} <work>`"
            )
        };
        let template = lookup.spellings().find_map(|name| config.template(name.as_str()));
        // These beads are read only for the error's hint, so they need no guard. A pass resolves
        // only stored tokens, and skips the read.
        let beads = lookup.typed.then(|| self.snapshot.values::<Bead>(&Index::WorkingSet));
        let beads = beads.and_then(Result::ok).unwrap_or_default();
        let aliases = beads.iter().filter(|bead| bead.identity().is_none());
        let aliases = aliases.filter_map(|bead| Some(bead.alias.as_ref()?.as_str()));
        let names = config.named_sessions().map(|named| named.id.as_str()).chain(aliases);
        let mistaken = template.map(|template| not_a_session(template.id.as_str()));
        lookup.miss(config, (Code::SessionNotFound, "session"), names, mistaken, || match nearest(
            lookup.token,
            config.templates().map(|it| it.id.as_str()),
        )
        .first()
        {
            Some(template) => not_a_session(template),
            None => "`gc status` lists the named sessions, and `gc session list` the others".into(),
        })
    }
}

impl<'a> Lookup<'a> {
    pub(super) fn for_session(
        token: &'a str,
        rig: Option<&'a str>,
        surface: &str,
    ) -> Result<Self, Error> {
        match token.strip_prefix(TEMPLATE_PREFIX) {
            None => Ok(Self::new(token, rig)),
            Some(config) => Err(Error::new(
                Code::InvalidSurfaceClass,
                format!("`{surface}` takes a session, and `{token}` names an agent config"),
                format!("name a session, or create one with `gc session new {}`", word(config)),
            )),
        }
    }
}

pub(super) fn closed_error(bead: &Bead) -> Error {
    let hint = match bead.identity() {
        Some(identity) => format!(
            "a closed bead never reopens; the name {} reaches its successor",
            word(identity.as_str())
        ),
        None => format!(
            "a closed bead never reopens; start another with `gc session new {}`",
            word(bead.template.as_str())
        ),
    };
    Error::new(Code::SessionClosed, format!("session {} is closed", bead.id), hint)
}

impl Bead {
    /// Refuses a bead that may gain no work, intent, binding or delivery.
    pub(crate) fn check_receptive(&self) -> Result<(), Error> {
        self.check_not_closing()?;
        if self.eligible {
            return Ok(());
        }
        let message =
            format!("session {} is {}, and not eligible to run again", self.id, self.state);
        Err(Error::new(
            Code::SessionBlocked,
            message,
            "use another session; `gc session list` shows them",
        ))
    }

    pub(crate) fn check_not_closing(&self) -> Result<(), Error> {
        if !self.is_open() {
            Err(closed_error(self))
        } else if self.closing {
            let hint =
                "a closing bead takes nothing more; use another session, or a named session's name";
            Err(Error::new(Code::TargetClosing, format!("session {} is closing", self.id), hint))
        } else {
            Ok(())
        }
    }
}
