//! Starting states.

use std::{collections::BTreeMap, sync::Arc};

use gc_core::{
    bead::{self, Bead, Origin, Run},
    city::{City, Identity},
    store::{MemoryStore, Record},
};

use super::{System, controllers::host};
use crate::{
    clock::NOW,
    history::History,
    ledger::Ledger,
    runtimes::{Runtime, Runtimes},
    state::{Post, State},
    step::Turn,
};

impl System {
    /// The city with `records` in its store, and a controller that has just been elected.
    pub(super) fn seed(&self, records: &[Record]) -> State {
        let config = &self.world.config;
        let mut runtimes = Runtimes::default();
        let mut identities = BTreeMap::new();
        let mut all = vec![
            City { config_revision: 1, ..City::default() }.into(),
            Record::Config(config.clone()),
        ];
        for mut record in records.iter().cloned() {
            if let Record::Bead(bead) = &mut record {
                if let Origin::Named { identity, generation } = &bead.origin {
                    let entry = identities
                        .entry(identity.clone())
                        .or_insert_with(|| Identity::new(identity.clone()));
                    entry.generation = entry.generation.max(*generation);
                }
                if bead.state == bead::State::Active {
                    self.launch(Arc::make_mut(bead), &mut runtimes);
                }
            }
            all.push(record);
        }
        let memory: MemoryStore = identities.into_values().map(Record::from).chain(all).collect();
        let mut state = State {
            store: self.tables.stores.intern(Ledger::new(memory, config)),
            runtimes: self.tables.runtimes.intern(runtimes),
            answer: self.world.answers.first().copied().flatten(),
            seats: [Some(self.new_seat(0, Post::Started)), None],
            calls: Vec::new(),
            errands: Vec::new(),
            boot: 0,
            started_away: Vec::new(),
            budget: self.world.budget,
            given: 0,
            history: self.tables.histories.intern(History::default()),
            broken: 0,
        };
        for turn in [Turn::Read(Default::default()), Turn::Commit] {
            self.serve_controller(&mut state, 0, &turn);
        }
        state
    }

    fn launch(&self, bead: &mut Bead, runtimes: &mut Runtimes) {
        let template = self.world.config.template(bead.template.as_str());
        let lease = NOW.after(self.world.config.settings().startup_timeout);
        bead.epoch = 1;
        bead.conversation = Some(1);
        bead.fingerprint = template.map(|template| template.fingerprint);
        bead.run = Some(Run::new(NOW, lease, Some(host(0))));
        runtimes.add(Runtime {
            tag: bead.tag(),
            name: bead.session_name.clone(),
            template: bead.template.clone(),
            process: template.map(|template| template.process.clone()).unwrap_or_default(),
            status: None,
            attached: false,
            promoted: true,
        });
    }
}
