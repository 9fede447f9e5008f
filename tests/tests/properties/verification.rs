//! Cutting a city into small worlds loses no trouble that the whole city has, and invents none
//! where no cap binds.

use std::sync::Arc;

use gc_adapters::config;
use gc_core::{config::Mode, status::status, store::MemoryStore};
use gc_model::verify::{Bounds, Kind, verify};
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::{
    seeded,
    stories::{Declarations, stage},
};

/// Three agents under tight caps. Each may depend on the one before it, and has up to three names.
fn tight_city() -> impl Strategy<Value = Declarations> {
    let modes = vec(select(vec!["always", "on_demand"]), 0..=3);
    let agent = (option::of(0..2usize), select(vec![0, 0, 1, 3]), any::<bool>(), modes);
    (option::of(3..8u8), vec(agent, 3)).prop_map(|(cap, agents)| {
        let mut tables = Vec::from_iter(cap.map(|cap| format!("workspace.max_active_sessions = {cap}")));
        for (number, (slack, floor, depends, modes)) in agents.into_iter().enumerate() {
            let least = modes.iter().filter(|mode| **mode == "always").count().max(floor).max(1);
            tables.push(format!("[[agent]]\nname = 'a{number}'\nmin_active_sessions = {floor}"));
            tables.extend(slack.map(|slack| format!("max_active_sessions = {}", least + slack)));
            let needed = number.checked_sub(1).filter(|_| depends);
            tables.extend(needed.map(|needed| format!("depends_on = ['a{needed}']")));
            tables.extend(modes.iter().enumerate().map(|(name, mode)| {
                format!("[[named_session]]\nname = 'n{number}{name}'\ntemplate = 'a{number}'\nmode = '{mode}'")
            }));
        }
        Declarations(tables)
    })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn whatever_the_whole_city_never_starts_is_a_finding(declared in tight_city()) {
        let config = Arc::new(config::parse(&declared.text()).unwrap());
        let report = verify(&config, Bounds::default(), 20_000, |_| {}).unwrap();
        prop_assert!(report.findings.iter().all(|it| it.kind != Kind::Bug && !it.reasons.is_empty()), "{:#?}", report.findings);
        let is_capped = declared.text().contains("max_active_sessions");
        prop_assert!(is_capped || report.findings.is_empty(), "{:#?}", report.findings);

        let mut city = stage(&declared, &[], &[], MemoryStore::default()).city;
        city.settle().unwrap();
        let status = status(&city.store, city.now).unwrap();
        let is_up = |state| state == Some(gc_core::bead::State::Active);
        let names = status.named_sessions.iter().filter(|it| it.mode == Mode::Always && !is_up(it.state));
        let names = names.map(|named| (Kind::AlwaysDown, named.identity.token(), &named.template));
        let floors = status.configs.iter().filter(|it| {
            let named = status.named_sessions.iter().filter(|named| named.template == it.name && is_up(named.state));
            it.active - u32::try_from(named.count()).unwrap() < it.min_active_sessions
        });
        for (kind, subject, agent) in names.chain(floors.map(|it| (Kind::FloorUnmet, it.name.token(), &it.name))) {
            let is_found = report.findings.iter().any(|it| it.kind == kind && it.subject == subject);
            let is_unchecked = report.worlds.iter().any(|it| it.agent == *agent && it.covered.is_none());
            prop_assert!(is_found || is_unchecked, "{kind:?} of {subject} is missing from {report:#?}");
        }
    }
}
