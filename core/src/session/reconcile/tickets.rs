//! Each start under an [embargo](Embargo) spends one of its tickets, in the commit of the start.

use super::Pass;
use crate::session::{
    config::Template,
    records::{annex::Annex, embargo::Embargo},
    store::Commit,
};

impl Pass<'_> {
    /// How many sessions of `template` the embargoes let start.
    pub(super) fn tickets(&self, template: &Template) -> u32 {
        let embargoes = self.fleet.embargoes_on(template);
        embargoes.iter().map(|(_, embargo)| embargo.tickets).min().unwrap_or(u32::MAX)
    }

    pub(super) fn spend_tickets(&mut self, commit: &mut Commit, template: &Template, count: u32) {
        for (_, embargo) in self.fleet.embargoes_on(template) {
            let spent = Embargo { tickets: embargo.tickets.saturating_sub(count), ..embargo };
            let stored = commit.replace(self.fleet.embargoes.get(&spent.key), spent.annex());
            self.fleet.embargoes.insert(spent.key, stored);
        }
    }

    /// Whether the provider of `template` is out. A run that ends meanwhile has not failed.
    pub(super) fn is_in_outage(&self, template: Option<&Template>) -> bool {
        let embargoes = template.map(|it| self.fleet.embargoes_on(it)).unwrap_or_default();
        embargoes.iter().any(|(ground, _)| *ground == Annex::Outage)
    }
}
