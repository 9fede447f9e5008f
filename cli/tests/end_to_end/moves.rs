//! A city that is moved, copied or replaced while its sessions run, and a `gc` that is removed.

use std::{fs, path::PathBuf};

use crate::city::{City, MAYOR, is_alive, succeed, text, until};

fn beside(city: &City, name: &str) -> PathBuf {
    city.root.with_file_name(name)
}

#[test]
fn a_renamed_city_restarts_its_sessions_at_the_new_path() {
    let mut city = City::new(MAYOR).start_with_mayor();
    city.leave_unattended();
    let moved = beside(&city, "moved");
    fs::rename(&city.root, &moved).unwrap();
    city.root = moved;
    city.gc("start");
    // The stand-in writes to `$GC_CITY`, so its second line shows that it has the new path.
    city.start_number(2);
    assert!(!is_alive(city.start_number(1)));

    city.leave_unattended();
    city.gc("start");
    assert_eq!(city.gc("session wake mayor")["epoch"], 2, "a move counts once");
}

#[test]
#[cfg(target_os = "linux")]
fn a_move_across_file_systems_makes_no_twins() {
    use std::process::Command;

    let mut city = City::new(MAYOR).start_with_mayor();
    city.leave_unattended();
    let copy = beside(&city, "copy");
    assert!(Command::new("cp").arg("-a").args([&city.root, &copy]).status().unwrap().success());
    fs::remove_dir_all(&city.root).unwrap();
    city.root = copy;
    assert!(city.refused("start", "store_failed").contains("mayor (process"));
    city.gc("stop");
    assert!(!is_alive(city.start_number(1)));
    city.gc("start");
    assert!(is_alive(city.start_number(2)));
}

#[test]
fn a_session_of_another_city_writes_only_if_it_names_this_one() {
    let city = City::new(MAYOR);
    city.gc("work create task");
    let as_stranger = |line: &[&str]| {
        let mut command = city.command(line);
        command.env("GC_INSTANCE_TOKEN", "another-store:gc-7:1").env("GC_CITY", &city.root);
        command
    };
    for line in [&["work", "close", "gc-1"][..], &["stop"], &["reload"], &["rig", "add", "app"]] {
        let output = as_stranger(line).output().unwrap();
        assert!(text(&output.stderr).contains("belongs to another city"), "{line:?}");
    }
    assert_eq!(succeed(&mut as_stranger(&["work", "show", "gc-1"]))["status"], "open");
    let named = succeed(&mut as_stranger(&["work", "close", "gc-1", "--city", "."]));
    assert_eq!(named["status"], "closed");
}

#[test]
fn a_gc_that_has_been_removed_needs_a_person() {
    let city = City::new(MAYOR).start_with_mayor();
    let link = city.root.join(".gc/bin/gc");
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink("/nowhere/1.0/gc", link).unwrap();
    assert_eq!(city.gc("status")["attention"][0]["kind"], "missing_gc");
    assert!(text(&city.run("doctor").stdout).contains("/nowhere/1.0/gc is gone"));
    city.leave_unattended();
    city.gc("start");
    assert_eq!(city.gc("attention"), serde_json::json!([]));
    city.assert_mayor_is_unharmed();
}

#[test]
fn a_work_dir_does_not_bring_a_deleted_rig_back() {
    let rig = "[[rigs]]\nname = 'app'\npath = 'app'\n";
    let agent = "[[agent]]\nname = 'helper'\nwork_dir = 'other/../app/wt'";
    let city = City::new(&format!("{rig}{agent}")).start();
    assert!(
        city.refused("session new helper", "start_failed").contains("app, which does not exist")
    );
    assert!(!city.root.join("app").exists());
}

#[test]
fn nor_one_that_a_link_names_or_that_an_agent_does_not_have() {
    let rig = "[[rigs]]\nname = 'app'\npath = 'link'\n";
    let helper = "[[agent]]\nname = 'helper'\nwork_dir = 'real/wt'\n";
    let stray = "[[agent]]\nname = 'stray'\nwork_dir = '{{.RigRoot}}/{{.CityRoot}}/wt'\n";
    let city = City::new(&format!("{rig}{helper}{stray}"));
    std::os::unix::fs::symlink("real", city.root.join("link")).unwrap();
    let city = city.start();
    assert!(city.refused("session new helper", "start_failed").contains("does not exist"));
    assert!(city.refused("session new stray", "start_failed").contains("has no rig"));
    assert!(!city.root.join("real").exists() && !city.root.join("wt").exists());
}

#[test]
fn paths_may_begin_with_a_tilde_or_a_variable() {
    let mut city = City::new(
        "rigs = [{ name = 'app', path = '~/app' }]
         agent = [
           { name = 'coder', dir = 'app' },
           { name = 'helper', work_dir = '$HOME/desk' },
           { name = 'lost', work_dir = '$NO_SUCH_VARIABLE/desk' },
         ]",
    );
    let home = beside(&city, "home");
    fs::create_dir_all(home.join("app")).unwrap();
    city.env.push(("HOME", home.to_str().unwrap().into()));
    let city = city.start();
    city.gc("session new app/coder");
    city.gc("session new helper");
    until("it has its directory", || home.join("desk").is_dir());
    assert!(city.refused("session new lost", "start_failed").contains("has no value here"));
    assert!(!city.root.join("~").exists() && !city.root.join("$HOME").exists());
}
