//! The playback that ends every test can fail.

use gc_core::{
    runtime::Observation,
    store::{Record, Verdict, Write},
    tape::Frame,
};
use gc_model::replay;

use crate::city::{City, MAYOR};

fn altered(tape: &[Frame], alter: impl FnMut(&mut Frame)) -> String {
    let mut tape = tape.to_vec();
    tape.iter_mut().for_each(alter);
    replay(&tape).unwrap_err()
}

#[test]
fn a_tape_is_judged_and_an_altered_one_is_refused() {
    let city = City::new(MAYOR);
    city.gc("reconcile");
    let tape = city.recordings().remove(0);
    assert_eq!(
        replay(&tape),
        Ok(5),
        "the election, the mint, the start, its issue and the promotion"
    );

    let unseen = altered(&tape, |frame| {
        if let Frame::Observed(observation) = frame {
            *observation = Observation::Listed(Vec::new());
        }
    });
    assert!(unseen.contains("but gc-core asks for"), "{unseen}");

    let doubled = altered(&tape, |frame| {
        if let Frame::Observed(Observation::Listed(sightings)) = frame {
            sightings.extend(sightings.clone());
        }
    });
    assert!(doubled.contains("s2_one_live_runtime is violated"), "{doubled}");

    let refused = altered(&tape, |frame| {
        if let Frame::Committed(_, verdicts) = frame {
            verdicts.fill(Verdict::Conflict);
        }
    });
    assert!(refused.contains("the reference store would not answer Conflict"), "{refused}");
}

#[test]
fn a_tape_on_which_a_closing_bead_owns_work_breaks_a_property() {
    let city = City::new(MAYOR);
    city.gc("sling mayor job");
    city.gc("reconcile");
    let broken = altered(&city.recordings()[0], |frame| {
        let Frame::Store(writes) = frame else { return };
        for write in writes {
            if let Write::Put(Record::Bead(bead)) = write {
                std::sync::Arc::make_mut(bead).closing = true;
            }
        }
    });
    assert!(broken.contains("s9_closing_beads_own_nothing is violated"), "{broken}");
}
