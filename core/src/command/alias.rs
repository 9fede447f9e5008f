//! Manual aliases, and what they may not collide with.

use alloc::{format, vec::Vec};

use super::{Decided, Deciding, Outcome, invalid, session::existing};
use crate::{
    bead::Bead,
    error::{Code, Error},
    journal::Reason,
    names::{Alias, Token, base_name, qualifier, qualify, session_name_fault},
    resolve::surface,
    store::Index,
};

impl Deciding<'_> {
    pub(super) fn rename(&mut self, target: &Token, alias: &str) -> Decided {
        let bead = existing(self.session(&surface::ALIAS, target)?)?;
        bead.check_receptive()?;
        if let Some(identity) = bead.identity() {
            let message =
                format!("`{identity}` is a named session, whose alias is its configured name");
            return Err(invalid(message, "change its `name` in the config").into());
        }
        let alias = self.free_alias(&bead, alias)?;
        // A former alias never rewrites an owner, so this is the last chance to.
        for work in self.txn.work_of(&bead)?.certain {
            self.txn.rewrite_owner(&work, &bead)?;
        }
        let renamed = self.txn.edit_bead(&bead, Some(Reason::Renamed), |bead| {
            let former = bead.alias.replace(alias.clone()).filter(|_| !bead.alias_is_generated);
            bead.alias_history.splice(..0, former);
            bead.alias_history.retain(|former| *former != alias);
            bead.alias_is_generated = false;
        })?;
        Ok(Outcome::Session(renamed))
    }

    /// The qualified form of `text`, if `bead` may have it as its alias.
    pub(super) fn free_alias(&mut self, bead: &Bead, text: &str) -> Result<Alias, Error> {
        let name = base_name(text);
        let generated =
            name.starts_with("s-").then_some("names that begin with `s-` are kept for runtimes");
        let foreign = qualifier(text).filter(|rig| Some(*rig) != bead.scope());
        let misplaced = foreign.map(|_| "only the session's own rig may stand before a `/`");
        if let Some(fault) = session_name_fault(name).or(generated).or(misplaced) {
            return Err(invalid(
                format!("{text:?} cannot be an alias: {fault}"),
                "choose another alias",
            ));
        }
        let alias = Alias::from(qualify(bead.scope(), name));
        let mut holders = Vec::new();
        for holder in self.txn.scan::<Bead>(Index::Claimants(alias.token()))? {
            // A name that has left the config is free at once, whether or not a pass has seen to it.
            let holder = if holder.is_unconfigured(&self.txn.config) {
                self.txn.edit_bead(&holder, Some(Reason::Repaired), |holder| holder.alias = None)?
            } else {
                holder
            };
            holders.extend(holder.claims().any(|name| name == alias.token()).then_some(holder));
        }
        let taken = if self.txn.config.template(alias.as_str()).is_some() {
            "is the name of an agent config".into()
        } else if let Some(identity) = self.txn.config.reserver(alias.as_str()) {
            format!("is reserved for the named session `{identity}`")
        } else if let Some(holder) = holders.iter().find(|holder| holder.id != bead.id) {
            format!("is in use by session {}", holder.id)
        } else {
            return Ok(alias);
        };
        Err(Error::new(Code::AliasTaken, format!("`{alias}` {taken}"), "choose another alias"))
    }
}
