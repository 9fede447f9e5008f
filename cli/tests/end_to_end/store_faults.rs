//! A store that is damaged, too new, or gone.

use std::fs;

use fastrand::Rng;
use gc_adapters::{city::CityDir, presence};

use crate::city::{City, MAYOR, is_alive, text, until};

const COMMANDS: [&str; 5] = ["status", "work create lost", "reconcile", "start", "stop"];

/// A city whose mayor runs without a controller, and the whole of its store.
fn unattended() -> (City, Vec<u8>) {
    let city = City::new(MAYOR).start_with_mayor();
    city.leave_unattended();
    let store = fs::read(city.root.join(".gc/store.db")).unwrap();
    (city, store)
}

fn put_store(city: &City, bytes: &[u8]) {
    city.store_files().into_iter().for_each(|file| fs::remove_file(file).unwrap());
    fs::write(city.root.join(".gc/store.db"), bytes).unwrap();
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_left_as_it_is() {
    let (city, sound) = unattended();
    let mut newer = sound.clone();
    // The place of `user_version` in SQLite's header.
    newer[60..64].copy_from_slice(&999_u32.to_be_bytes());
    let mut overwritten = sound.clone();
    overwritten[4096..].fill(0xaa);
    for (store, advice) in [
        (&newer[..], "use a newer `gc`"),
        (&overwritten, "restore it from a backup"),
        (&sound[..sound.len() / 2], "restore it from a backup"),
        (&[b'x'; 4096], "restore it from a backup"),
        (&[], "restore it from a backup"),
    ] {
        put_store(&city, store);
        for command in COMMANDS {
            let told = city.refused(command, "store_failed");
            assert!(told.contains(advice), "{command}: {told}");
        }
        assert!(fs::read(city.root.join(".gc/store.db")).unwrap() == store);
    }
    put_store(&city, &sound);
    city.gc("start");
    city.assert_mayor_is_unharmed();
}

#[test]
fn a_controller_does_not_write_to_a_store_that_has_become_newer() {
    let city = City::new(MAYOR).start_with_mayor();
    let store = rusqlite::Connection::open(city.root.join(".gc/store.db")).unwrap();
    store.pragma_update(None, "user_version", 999).unwrap();
    crate::city::signal(city.start_number(1), rustix::process::Signal::KILL);
    until("it complains", || city.read(".gc/controller.log").contains("use a newer `gc`"));
    assert_eq!(city.starts().len(), 1);
    store.pragma_update(None, "user_version", 1).unwrap();
    city.start_number(2);
}

#[test]
fn no_flipped_bit_makes_a_command_panic() {
    let ((city, sound), mut rng, mut refusals) = (unattended(), Rng::with_seed(1), 0);
    let used = Vec::from_iter((0..sound.len()).filter(|at| sound[*at] != 0));
    for _ in 0..40 {
        let mut damaged = sound.clone();
        (0..4).for_each(|_| damaged[used[rng.usize(..used.len())]] ^= 1 << rng.u8(..8));
        put_store(&city, &damaged);
        for command in ["status", "export", "work create more"] {
            let output = city.run(command);
            assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
            refusals += usize::from(text(&output.stderr).contains("store_failed"));
        }
    }
    put_store(&city, &sound);
    assert_ne!(refusals, 0);
}

#[test]
fn a_controller_outlasts_a_damaged_record() {
    let city = City::new(MAYOR).start_with_mayor();
    let edit = |value| {
        let update = format!("UPDATE records SET value = {value} WHERE key = 'id:gc-1'");
        assert_eq!(city.database().execute(&update, []), Ok(1));
        presence::ring(&CityDir::at(&city.root).unwrap());
    };
    edit("'?' || value");
    city.logs("restore it from a backup");
    assert!(city.refused("session show gc-1", "store_failed").contains("gc-1"));
    edit("substr(value, 2)");
    city.assert_mayor_is_unharmed();
}

#[test]
fn a_store_that_is_moved_away_is_not_replaced_while_its_log_is_left() {
    let city = City::new(MAYOR).start_with_mayor();
    let (controller, kept) = (city.controller(), city.gc("work create kept"));
    let (store, elsewhere) = (city.root.join(".gc/store.db"), city.root.join("elsewhere"));
    fs::rename(&store, &elsewhere).unwrap();
    presence::ring(&CityDir::at(&city.root).unwrap());
    city.logs("store.db was moved or deleted");
    until("the controller has ended", || !is_alive(controller));
    for command in COMMANDS {
        assert!(city.refused(command, "store_failed").contains("put it back"));
    }
    fs::rename(&elsewhere, &store).unwrap();
    city.gc("start");
    city.assert_mayor_is_unharmed();
    assert_eq!(city.gc("work list")[0], kept);
}

mod lost {
    use super::*;

    /// It writes more than a log holds.
    const TALKER: &str = r#"start_command = 'echo "$GC_SESSION_ID $$" >> starts; until [ -e talk ]; do sleep 0.02; done; dd if=/dev/zero bs=4096 count=3000 && touch talked && exec cat'"#;

    fn runs_on_until_it_is_stopped(runtime: &'static str, lose: fn(&City)) {
        let body = MAYOR.replace("name = 'helper'", &format!("name = 'helper'\n{TALKER}"));
        let city = City::under(runtime, &format!("daemon.patrol_interval = '50ms'\n{body}"))
            .start_with_mayor();
        let neighbour = City::under(runtime, MAYOR).start_with_mayor();
        let (controller, mayor) = (city.controller(), city.start_number(1));
        let server = (runtime == "tmux").then(|| city.tmux_server());
        lose(&city);
        until("the controller has ended", || !is_alive(controller));
        city.write("talk", "");
        until("the mayor has had its say", || city.root.join("talked").exists());

        assert!(text(&city.run("status").stderr).contains("mayor (process "));
        for command in ["start", "reconcile"] {
            assert!(city.refused(command, "store_failed").contains("`gc stop` ends them"));
        }
        assert!(is_alive(mayor) && city.starts() == [mayor]);
        city.gc("stop");
        assert!(!is_alive(mayor) && !server.is_some_and(is_alive));
        city.gc("start");
        city.start_number(2);
        neighbour.assert_mayor_is_unharmed();
    }

    fn delete_state(city: &City) {
        until("it is deleted", || fs::remove_dir_all(city.root.join(".gc")).is_ok());
    }

    #[test]
    fn the_sessions_of_a_deleted_state_directory_run_on_and_get_no_twins() {
        runs_on_until_it_is_stopped("subprocess", delete_state);
    }

    #[test]
    #[ignore = "needs tmux"]
    fn so_do_those_under_tmux() {
        runs_on_until_it_is_stopped("tmux", delete_state);
    }

    #[test]
    fn so_do_those_of_a_deleted_store() {
        runs_on_until_it_is_stopped("subprocess", |city| {
            city.store_files().into_iter().for_each(|file| fs::remove_file(file).unwrap());
        });
    }
}
