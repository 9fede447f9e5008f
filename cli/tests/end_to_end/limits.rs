//! What happens at the stated limits.

use gc_adapters::{city::CityDir, journal::Follower};
use gc_core::error::Code;

use crate::city::{City, MAYOR};

#[test]
fn a_full_controller_log_becomes_the_old_one() {
    let city = City::new(MAYOR);
    city.write(".gc/controller.log", &"x".repeat((8 << 20) - 1));
    let city = city.start_with_mayor();
    city.gc("session close mayor");
    city.logs("closed");
    assert!(city.read(".gc/controller.log.old").starts_with('x'));
    assert!(!city.read(".gc/controller.log").contains("xx"));
}

#[test]
fn the_journal_keeps_a_million_events_and_tells_a_follower_what_it_missed() {
    let city = City::new(MAYOR);
    city.gc("work create first");
    let pretend = "WITH RECURSIVE n(i) AS (SELECT max(sequence) + 1 FROM journal UNION ALL SELECT i + 1 FROM n WHERE i < 1010)
        INSERT INTO journal (sequence, at, event) SELECT i, at, event FROM (SELECT i FROM n UNION SELECT 1000999), journal WHERE sequence = 1";
    city.database().execute(pretend, []).unwrap();
    let store = CityDir::at(&city.root).unwrap().store().unwrap();
    let mut slow = Follower::after(&store, 1).unwrap();
    city.gc("work create second");

    assert!(slow.read(&store).unwrap_err().0.contains("events 2 to 1000 are no longer kept"));
    assert_eq!(Follower::after(&store, 999).unwrap_err().code, Code::InvalidInput);
    let fresh = [0, 1000].map(|after| Follower::after(&store, after).unwrap());
    for mut follower in fresh.into_iter().chain([slow]) {
        assert_eq!(follower.read(&store).unwrap()[0].sequence, 1001);
    }
}

/// Linux takes no single argument above 128 KiB, and macOS no command line of 1 MiB.
#[test]
#[cfg(target_os = "linux")]
fn a_message_may_be_one_mebibyte_and_no_more() {
    let city = City::new(MAYOR);
    let longest = vec!["x".repeat((1 << 16) - 1); 16].join(" ") + "x";
    let sent = city.gc(&format!("mail send human {longest}"));
    assert!(sent["body"] == longest && longest.len() == 1 << 20);
    for command in ["mail send human", "session nudge mayor"] {
        assert!(
            city.refused(&format!("{command} {longest}x"), "invalid_input").contains("longer than")
        );
    }
}
