//! Resolution never crosses a namespace or a rig.

use gc_core::{
    error::Code,
    names::{base_name, qualifier},
    resolve::{self, Resolved, surface},
    store::{MemoryStore, Snapshot},
};
use proptest::{option, prelude::*, sample::select};

use crate::{
    seeded,
    stories::{RIGS, beads, declarations, stage, token},
};

/// Whether `token`, seen from `rig`, is a way to write `name`.
fn spells(token: &str, rig: Option<&str>, name: &str) -> bool {
    name == token || (base_name(name) == token && qualifier(name) == rig)
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_session_token_reaches_only_a_session_that_goes_by_it_in_a_visible_scope(
        config in declarations(), beads in beads(), token in token(), rig in option::of(select(&RIGS[..])), legacy in any::<bool>(),
    ) {
        let store = stage(&config, &beads, &[], MemoryStore::default()).city.store;
        let (_, config) = (&store as &dyn Snapshot).city_and_config().unwrap();
        let look_up = |token: &str| match legacy {
            true => resolve::compatibility(&store, &surface::STORED_OWNER, token, rig),
            false => resolve::session(&store, &surface::WAKE, token, rig),
        };
        match look_up(&token) {
            Ok(Resolved::Reserved(identity)) => {
                prop_assert!(config.named_session(identity.as_str()).is_some() && spells(&token, rig, identity.as_str()));
            }
            Ok(Resolved::Bead(bead)) => {
                let former = bead.alias_history.iter().filter(|_| legacy);
                let names = bead.alias.iter().chain(former).map(|alias| alias.as_str()).chain(bead.identity().map(|id| id.as_str()));
                prop_assert!(bead.is_open());
                prop_assert!(bead.id.as_str() == token || names.into_iter().any(|name| spells(&token, rig, name)));
            }
            Err(error) => prop_assert!(![Code::FactoryNotFound, Code::AmbiguousFactoryTarget].contains(&error.code)),
        }
        prop_assert_eq!(look_up(&format!("template:{token}")).unwrap_err().code, Code::InvalidSurfaceClass);
    }

    #[test]
    fn a_factory_token_reaches_the_one_visible_config_of_that_name_or_none(
        config in declarations(), token in token(), rig in option::of(select(&RIGS[..])), prefix in select(vec!["", "template:"]),
    ) {
        let config = gc_adapters::config::parse(&config.text()).unwrap();
        let visible: Vec<_> = config.templates().map(|template| &template.id).filter(|id| spells(&token, rig, id.as_str())).collect();
        let found = resolve::factory(&config, &surface::NEW, &format!("{prefix}{token}"), rig).map_err(|error| error.code);
        let expected = match visible[..] {
            [only] => Ok(only.clone()),
            [] if rig.is_some() || token.contains('/') => Err(Code::FactoryNotFound),
            _ => Err(Code::QualificationRequired),
        };
        prop_assert_eq!(found, expected);
    }
}
