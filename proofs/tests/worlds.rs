//! Each world is one test, which explores all of it.

use libtest_mimic::{Arguments, Trial};

fn main() {
    let trials = gc_proofs::worlds().into_iter().map(|world| {
        Trial::test(world.name, || {
            gc_model::check(world)?;
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
