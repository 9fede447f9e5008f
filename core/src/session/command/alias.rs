//! Manual aliases, and what they may not collide with.

use alloc::{format, string::String, vec::Vec};

use super::{Decided, Decider, Outcome, invalid, session::existing};
use crate::{
    base::{
        error::{Code, Error},
        names::{Alias, Token, base_name, qualifier, qualify, session_name_fault},
    },
    session::{
        config::Process,
        records::{bead::Bead, journal::Reason},
        resolve::surface,
        store::Index,
    },
};

impl Decider<'_> {
    pub(super) fn rename(&mut self, target: &Token, alias: &str) -> Decided {
        let bead = existing(self.session(&surface::ALIAS, target)?)?;
        bead.check_receptive()?;
        if let Some(identity) = bead.identity() {
            let message =
                format!("`{identity}` is a named session, whose alias is its configured name");
            return Err(invalid(message, "change its `name` in the config").into());
        }
        let alias = self.free_alias(&bead, alias)?;
        if bead.alias.as_ref() != Some(&alias) {
            self.check_directory_stays(&bead)?;
        }
        // Work that is assigned to the old alias is rewritten to the bead's ID now. After the
        // rename that is a former alias, and an owner is never rewritten from one of those.
        for work in self.txn.work_of(&bead)?.certain {
            self.txn.rewrite_owner(&work, &bead)?;
        }
        let renamed = self.txn.edit_bead(&bead, Some(Reason::Renamed), |bead| {
            if let Some(former) = &bead.alias
                && !bead.alias_is_generated
            {
                bead.alias_history.insert(0, former.clone());
            }
            bead.alias = Some(alias.clone());
            bead.alias_history.retain(|former| *former != alias);
            bead.alias_is_generated = false;
        })?;
        Ok(Outcome::Session(renamed))
    }

    /// A session whose directory is named after it must keep its name once it has run. It would
    /// restart away from its files, and the next session of that name would work among them.
    fn check_directory_stays(&self, bead: &Bead) -> Result<(), Error> {
        let template = self.txn.config.template(&bead.template).filter(|_| bead.epoch > 0);
        match template.and_then(|template| path_from_alias(&template.process)) {
            Some(path) => Err(invalid(
                format!("the directory of session {} is named after it: `{path}`", bead.handle()),
                "start another with `gc session new --alias`, or use {{.Session}} in that path",
            )),
            None => Ok(()),
        }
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
            // A name is free as soon as it leaves the config. If no pass has taken the alias from
            // its bead yet, this command does.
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
        } else if let Some(identity) = self.txn.config.short_names().hidden_by(alias.as_str()) {
            format!("would hide the named session `{identity}`, which is also called `{name}`")
        } else if let Some(holder) = holders.iter().find(|holder| holder.id != bead.id) {
            format!("is in use by session {}", holder.id)
        } else {
            return Ok(alias);
        };
        Err(Error::new(Code::AliasTaken, format!("`{alias}` {taken}"), "choose another alias"))
    }
}

/// A `work_dir`, or a word with a `/` in a command, that is made from the session's alias.
fn path_from_alias(process: &Process) -> Option<String> {
    let has_alias =
        |text: &str| [".Agent", "GC_ALIAS", "GC_AGENT"].iter().any(|it| text.contains(it));
    if let Some(work_dir) = process.work_dir.as_ref().filter(|it| has_alias(it)) {
        return Some(work_dir.clone());
    }
    for command in [&process.command].into_iter().chain(&process.pre_start) {
        let command = command.replace("{{ ", "{{").replace(" }}", "}}");
        let mut words = command.split_whitespace();
        if let Some(path) = words.find(|word| word.contains('/') && has_alias(word)) {
            return Some(path.into());
        }
    }
    None
}
