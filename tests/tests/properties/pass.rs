//! The pass is idempotent, and does not depend on the order of its inputs.

use gc_core::store::MemoryStore;
use proptest::prelude::*;

use crate::{
    seeded,
    stories::{Declarations, beads, declarations, play, stage, steps, work},
};

fn with_shuffled<T: Clone + std::fmt::Debug>(
    values: impl Strategy<Value = Vec<T>>,
) -> impl Strategy<Value = (Vec<T>, Vec<T>)> {
    values.prop_flat_map(|values| (Just(values.clone()), Just(values).prop_shuffle()))
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_city_settles_and_a_further_pass_does_nothing(config in declarations(), beads in beads(), work in work(), steps in steps()) {
        let mut stage = stage(&config, &beads, &work, MemoryStore::default());
        steps.iter().for_each(|step| play(&mut stage, step));
        let city = &mut stage.city;
        city.settle().unwrap();
        let settled = (city.store.clone(), city.writes, city.effects);
        city.pass().unwrap();
        prop_assert_eq!((city.store.clone(), city.writes, city.effects), settled);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_order_of_declarations_records_and_listings_changes_nothing(
        config in with_shuffled(declarations().prop_map(|config| config.0)),
        beads in with_shuffled(beads()),
        work in with_shuffled(work()),
        steps in steps(),
    ) {
        let mut one = stage(&Declarations(config.0), &beads.0, &work.0, MemoryStore::default());
        let mut other = stage(&Declarations(config.1), &beads.1, &work.1, MemoryStore::default());
        for step in &steps {
            other.city.machine.runtimes.reverse();
            play(&mut one, step);
            play(&mut other, step);
            prop_assert_eq!(&one.city.store, &other.city.store);
            prop_assert_eq!(&one.city.machine.launched, &other.city.machine.launched);
        }
    }
}
