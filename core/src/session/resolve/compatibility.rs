//! Reads stored legacy references to sessions. The forms that it accepts are a closed list: an open
//! bead's ID, a configured named identity, a current alias or runtime name, and last a former
//! alias. No command calls it for a token that a user typed, and it never looks at agent configs.

use alloc::{format, sync::Arc, vec::Vec};

use super::{
    Lookup, SessionTarget,
    session::closed_error,
    surface::{Compatibility, Surface},
};
use crate::{
    base::error::{Code, Error},
    session::{
        records::bead::Bead,
        store::{Index, transaction::Transaction},
    },
};

/// Who a stored reference denotes.
pub(crate) enum Owner {
    /// It matches exactly, so it may be rewritten.
    Current(SessionTarget),
    /// It matches only a former alias of this bead. That is enough to block the bead's close and to
    /// be reported, but not to rewrite the owner.
    Historical(Arc<Bead>),
}

impl Transaction<'_> {
    pub(crate) fn read_owner(
        &mut self,
        surface: &Surface<Compatibility>,
        token: &str,
        rig: Option<&str>,
    ) -> Result<Owner, Error> {
        let lookup =
            Lookup { typed: false, ..Lookup::for_session(token, rig, surface.registration.name)? };
        let by_id = self.by_id::<Bead>(lookup.token.into())?;
        if let Some(bead) = by_id {
            return if bead.is_open() {
                Ok(Owner::Current(SessionTarget::Bead(bead)))
            } else {
                Err(closed_error(&bead))
            };
        }
        match self.match_current_names(lookup)? {
            Some(SessionTarget::Name(name)) if name.named.id.as_str() != lookup.token => {
                let former = self.former_holders(lookup)?;
                match former.iter().find(|bead| bead.identity() != Some(&name.named.id)) {
                    None => Ok(Owner::Current(SessionTarget::Name(name))),
                    Some(bead) => Err(Error::new(
                        Code::ConfiguredNamedConflict,
                        format!(
                            "`{token}` could be the named session `{}` or a former alias of {}",
                            name.named.id, bead.id
                        ),
                        "assign the work to one of them by its full name or ID",
                    )),
                }
            }
            Some(target) => Ok(Owner::Current(target)),
            None => {
                let former = self.former_holders(lookup)?;
                let only = lookup.only(former, Code::AmbiguousSessionTarget, |bead| {
                    (bead.scope(), bead.id.as_str())
                })?;
                only.map(Owner::Historical).ok_or_else(|| self.session_miss(lookup))
            }
        }
    }

    fn former_holders(&mut self, lookup: Lookup<'_>) -> Result<Vec<Arc<Bead>>, Error> {
        self.visible_beads(lookup, |name| Index::FormerHolders(name.into()))
    }
}
