//! Keeps each outage, and the embargo on its account, in step with its agents and with time.

use alloc::{collections::BTreeSet, sync::Arc, vec::Vec};

use super::Pass;
use crate::{
    agent::{AgentRecord, Step},
    base::{error::Error, names::AgentId},
    city::{CityCommit, DetailIndex, DetailKey, News},
    session::{
        config::Template,
        records::{annex::Annex, embargo::Embargo},
    },
    usage::{Outage, OutageStage},
};

impl Pass<'_, '_> {
    pub(super) fn advance_outages(&mut self) -> Result<(), Error> {
        let (config, mut wanted) = (self.facts.config, BTreeSet::new());
        for outage in self.facts.view.all::<Outage>(DetailIndex::OpenOutages)? {
            let (key, mut commit) = (Embargo::key_of_account(&outage.account), self.begin());
            let stored = self.embargo(&key);
            // An edit of the credentials makes another account, which has no outage yet.
            let next = if config.templates().all(|it| it.process.account() != outage.account) {
                Some(outage.entering(OutageStage::Over, self.now()))
            } else {
                let tickets = stored.as_ref().map_or(0, |embargo| embargo.tickets);
                outage.advanced(tickets, config.oversight(), &mut self.alarm)
            };
            match next {
                Some(next) => self.change_outage(&mut commit, Some(&outage), next),
                // An import may have brought the outage without its embargo.
                None if stored.is_none() => self.set_embargo(&mut commit, &key, outage.embargo()),
                None => {}
            }
            self.submit(commit)?;
            wanted.insert(key);
        }
        for key in self.embargoes_for(Annex::Outage).iter().filter(|key| !wanted.contains(*key)) {
            let mut commit = self.begin();
            self.set_embargo(&mut commit, key, None);
            self.submit(commit)?;
        }
        Ok(())
    }

    /// The keys of the embargoes that have this ground.
    pub(super) fn embargoes_for(&self, ground: Annex) -> Vec<AgentId> {
        let all = self.embargoes.values().filter_map(|annex| Embargo::read(annex));
        all.filter(|(own, _)| *own == ground).map(|(_, embargo)| embargo.key).collect()
    }

    /// This only matters to an agent that has been refused, so the store is not asked for others.
    pub(super) fn is_provider_serving(
        &self,
        template: &Template,
        record: Option<&AgentRecord>,
    ) -> Result<bool, Error> {
        if record.is_none_or(|record| record.recovery.refusals == 0) {
            return Ok(false);
        }
        let outage = self.view().get::<Outage>(&DetailKey::Outage(template.process.account()))?;
        Ok(outage.is_some_and(|outage| outage.has_served))
    }

    /// Adds to the commit of an agent's step what that means for its account.
    pub(super) fn note_provider(
        &self,
        commit: &mut CityCommit,
        template: &Template,
        step: &Step,
    ) -> Result<(), Error> {
        if step.verdict.is_none() && !step.takes_ticket {
            return Ok(());
        }
        let (account, oversight) = (template.process.account(), self.facts.config.oversight());
        let stored = self.view().get::<Outage>(&DetailKey::Outage(account.clone()))?;
        let open = stored.as_deref().filter(|outage| outage.is_open());
        let verdict = step.verdict.as_ref();
        match verdict.and_then(|it| Outage::after(open, &account, it, oversight, self.now())) {
            Some(next) => self.change_outage(commit, stored.as_ref(), next),
            None if step.takes_ticket => {
                let key = Embargo::key_of_account(&account);
                let spend = |it: Embargo| Embargo { tickets: it.tickets.saturating_sub(1), ..it };
                self.set_embargo(commit, &key, self.embargo(&key).map(spend));
            }
            None => {}
        }
        Ok(())
    }

    fn change_outage(&self, commit: &mut CityCommit, before: Option<&Arc<Outage>>, after: Outage) {
        self.set_embargo(commit, &Embargo::key_of_account(&after.account), after.embargo());
        commit.tell(after.account.clone(), News::Outage(after.stage, after.cause.clone()));
        commit.replace(before, after);
    }
}
