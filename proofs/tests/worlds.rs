//! Each world is one test, which explores all of it.

use libtest_mimic::{Arguments, Trial};

fn main() {
    let trials = gc_proofs::worlds().into_iter().map(|world| {
        Trial::test(world.name, || {
            gc_model::check(world)?;
            Ok(())
        })
    });
    let others = gc_proofs::studies().into_iter().map(|study| {
        Trial::test(study.name, move || {
            study.check(0)?;
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.chain(others).collect()).exit();
}
