//! Keeps a pass from stopping a session that a dependent has come to need since the fleet was read.

use super::Pass;
use crate::session::{
    config::Template,
    records::{
        annex::Annex,
        bead::{Bead, Origin},
    },
    rules::sessions::Position,
    store::{Commit, Guard, Index, Key, Record},
};

impl Pass<'_> {
    /// Guards `commit`, which stops `victims`, on what the dependents of `template` need. The guards
    /// cover only those dependents, so that a city which is busy elsewhere does not refuse it.
    pub(super) fn guard_dependents(
        &self,
        commit: &mut Commit,
        template: &Template,
        victims: &[Position],
    ) {
        let sessions = &self.fleet.sessions;
        let can_satisfy = |bead: &Bead| match &template.satisfier {
            Some(identity) => bead.identity() == Some(identity),
            None => bead.origin == Origin::Ephemeral && bead.template == template.id,
        };
        let dependents = self.config.dependents_of(&template.id);
        if dependents.is_empty() || !victims.iter().any(|at| can_satisfy(&sessions[*at].bead)) {
            return;
        }
        let others = sessions.positions().filter(|at| !victims.contains(at));
        let mut others = others.map(|at| &sessions[at].bead);
        if let Some(staying) = others.find(|bead| bead.is_serving() && can_satisfy(bead)) {
            return commit.guards.push(Guard::unchanged(staying));
        }
        // A bead that holds a dependent's name may give that up, and so let the dependent start.
        let matters = |bead: &Bead| {
            dependents.contains(&&bead.template)
                || self.conflicts.values().any(|holders| holders.contains(&bead.id))
        };
        commit.guards.extend(sessions.beads().filter(|bead| matters(bead)).map(Guard::unchanged));
        for dependent in &dependents {
            let annex = Annex::Stirrings.about(dependent.as_str());
            let stored = self.fleet.pools.get(&annex).cloned().map(Record::Pool);
            commit.guards.push(Guard::Get(Key::Pool(annex), stored));
            let waiting = self.fleet.queue_length(dependent).min(1);
            commit.guards.push(Guard::Count(Index::Queue((*dependent).clone()), 1, waiting));
        }
    }
}
