//! Who may read the city's files, what overlays do to a project's, and backups.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::city::{City, MAYOR, SCRIBE, text};

fn mode(city: &City, path: &str) -> u32 {
    fs::metadata(city.root.join(path)).unwrap().permissions().mode() & 0o777
}

fn set_mode(city: &City, path: &str, mode: u32) {
    fs::set_permissions(city.root.join(path), fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn the_store_is_private_whoever_made_its_directory() {
    let city = City::new(MAYOR);
    city.write(".gc/site.toml", "");
    set_mode(&city, ".gc", 0o775);
    city.gc("mail send human secret");
    assert_eq!((mode(&city, ".gc"), mode(&city, ".gc/store.db")), (0o700, 0o600));
    set_mode(&city, ".gc/store.db", 0o644);
    city.gc("start");
    assert_eq!(mode(&city, ".gc/store.db"), 0o600);
}

#[test]
fn an_overlay_keeps_a_file_private_and_takes_back_what_it_has_dropped() {
    const SETTINGS: &str = ".claude/settings.json";
    let city = City::new(&format!("{SCRIBE}overlay_dir = 'overlay'\nwork_dir = 'desk'"));
    let (own, overlay) = (format!("desk/{SETTINGS}"), format!("overlay/{SETTINGS}"));
    city.write(&own, r#"{"key": "secret", "hooks": {"Stop": ["mine", "both"]}}"#);
    set_mode(&city, &own, 0o600);
    city.write(
        &overlay,
        r#"{"key": "theirs", "hooks": {"Stop": ["old", "both"], "Start": ["old"]}}"#,
    );
    ["overlay/hook.sh", "overlay/notes"].into_iter().for_each(|file| city.write(file, "ours"));
    let city = city.start();
    let start = || {
        city.gc("session wake scribe");
        city.gc("session close scribe");
        serde_json::from_str::<Value>(&city.read(&own)).unwrap()
    };
    assert_eq!(start()["hooks"], json!({"Stop": ["mine", "both", "old"], "Start": ["old"]}));
    assert_eq!(start()["key"], "theirs");

    fs::rename(city.root.join("overlay"), city.root.join("away")).unwrap();
    assert_eq!((&start()["key"], city.read("desk/hook.sh")), (&json!("theirs"), "ours".into()));
    fs::rename(city.root.join("away"), city.root.join("overlay")).unwrap();

    city.write(&overlay, r#"{"hooks": {"Stop": ["new"]}}"#);
    city.write("desk/notes", "edited");
    for file in ["overlay/hook.sh", "overlay/notes"] {
        fs::remove_file(city.root.join(file)).unwrap();
    }
    assert_eq!(start(), json!({"key": "secret", "hooks": {"Stop": ["mine", "both", "new"]}}));
    assert_eq!((city.read("desk/hook.sh"), city.read("desk/notes")), ("".into(), "edited".into()));

    fs::remove_file(city.root.join(&overlay)).unwrap();
    assert_eq!(start(), json!({"key": "secret", "hooks": {"Stop": ["mine", "both"]}}));
    assert_eq!(mode(&city, &own), 0o600);
}

#[test]
fn a_backup_of_a_running_city_is_restored_beside_an_old_wal() {
    let city = City::new(MAYOR).start_with_mayor();
    city.gc("work create kept");
    city.gc("backup saved.db");
    assert_eq!(mode(&city, "saved.db"), 0o600);
    assert!(city.refused("backup saved.db", "invalid_input").contains("exists already"));
    city.gc("work create lost");
    city.refused("restore saved.db", "controller_running");
    let wal = fs::read(city.root.join(".gc/store.db-wal")).unwrap();
    city.kill_controller();

    city.refused("restore city.toml", "store_failed");
    assert_eq!(city.gc("work list").as_array().unwrap().len(), 2, "a refusal changes nothing");
    fs::write(city.root.join(".gc/store.db-wal"), wal).unwrap();
    let former = city.gc("restore saved.db")["replaced"].as_str().unwrap().to_owned();
    assert!(fs::exists(format!("{former}/store.db")).unwrap());
    city.assert_store_is_sound();
    assert_eq!(city.gc("work list").as_array().unwrap().len(), 1);
    city.gc("start");
    city.assert_mayor_is_unharmed();
}

#[test]
fn a_file_with_nothing_in_it_is_warned_of() {
    let city = City::new(MAYOR);
    city.write("beads.jsonl", "");
    assert!(text(&city.run("import beads.jsonl").stderr).contains("holds no record"));
    let empty = City::empty("subprocess");
    empty.write("city.toml", "");
    assert!(text(&empty.run("config check").stderr).contains("has no agent"));
}

#[test]
fn plan_and_reload_tell_of_an_edit_that_collides_with_an_alias() {
    let city = City::new(&format!("daemon.auto_reload = false\n{SCRIBE}")).start();
    city.gc("session new helper --alias mayor");
    city.configure(&format!("daemon.auto_reload = false\n{MAYOR}"));
    for command in ["plan", "reload"] {
        let told = text(&city.run(command).stderr);
        assert!(told.contains("has the name of the named session `mayor`"), "{command}: {told}");
    }
}

#[test]
fn taking_an_item_from_a_worker_is_said_to_both() {
    let city = City::new(MAYOR).start_with_mayor();
    city.gc("session new helper");
    city.gc("work create task");
    crate::city::succeed(city.command(&["work", "claim", "gc-3"]).env("GC_SESSION_ID", "gc-2"));
    assert!(text(&city.run("sling mayor gc-3").stderr).contains("gc-2 was in the middle of gc-3"));
    crate::city::until("it is told", || city.read("heard-gc-2").contains("gc-3 has been taken"));
}
