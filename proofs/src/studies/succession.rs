//! The worlds of `gc stop` and of a leader's resignation.

use std::collections::BTreeMap;

use gc_core::config::{Mode, Pods, RuntimeKind};
use gc_model::succession::{Fault, StopOrder, Succession};

use crate::setting::{WORKER, agent, mayor_on, numbers, valid};

pub(super) fn worlds() -> Vec<Succession> {
    let world = |name, is_shared, faults: &[Fault], exercises| {
        let mut spec = mayor_on(agent(WORKER), Mode::Always);
        if is_shared {
            spec.settings.runtime = RuntimeKind::K8s;
            spec.settings.k8s = Some(Pods {
                namespace: "city".into(),
                image: "agent".into(),
                secret: "keys".into(),
                requests: BTreeMap::new(),
                limits: BTreeMap::new(),
            });
        }
        let mut world = Succession::new(name, valid(spec));
        (world.is_shared, world.faults, world.fault_budget) = (is_shared, faults.into(), 2);
        world.exercises = numbers(exercises);
        world
    };
    let mut embedded = world("stop-embedded", false, &[Fault::Crash], "H1 J1 J2");
    (embedded.stop, embedded.starts) = (Some(StopOrder::Plain), 2);

    let mut shared = world("stop-shared", true, &[Fault::Crash], "H1 J1 J2");
    (shared.stop, shared.starts, shared.standbys) = (Some(StopOrder::Plain), 1, 1);

    let mut abandon = world("stop-abandon", true, &[Fault::LostHome], "H1 H2 J1");
    (abandon.stop, abandon.standbys, abandon.fault_budget) = (Some(StopOrder::Abandon), 1, 1);

    let mut resignation = world("resignation", true, &[Fault::LostLead, Fault::CutOff], "H3 H4 J2");
    resignation.standbys = 2;

    // Here the faults outlast the standbys, so a leader may be cut off with nobody behind it.
    let mut last = world("resignation-of-the-last", true, &[Fault::LostLead, Fault::CutOff], "H3");
    last.standbys = 1;
    vec![embedded, shared, abandon, resignation, last]
}
