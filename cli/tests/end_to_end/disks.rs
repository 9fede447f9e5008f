//! A city on a disk that is full or read-only. The disk is a small tmpfs, mounted in a namespace
//! that only the test is in.

#![cfg(target_os = "linux")]

use std::{
    env,
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
    thread,
};

use rustix::process::Signal;

use crate::city::{City, MAYOR, is_alive, signal, text};

const INSIDE: &str = "IN_PRIVATE_NAMESPACE";

/// Runs the calling test again under `unshare`, where `test` is its body.
fn unshared(options: &[&str], test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut again = Command::new("unshare");
    again.args(options).arg(env::current_exe().unwrap()).env(INSIDE, "1");
    let output =
        again.args(["--ignored", "--exact", thread::current().name().unwrap()]).output().unwrap();
    let told = text(&output.stdout) + &text(&output.stderr);
    assert!(output.status.success() && told.contains(" 1 passed"), "{told}");
}

/// The file system of a city's `.gc`.
struct Disk<'a>(&'a City);

impl<'a> Disk<'a> {
    fn under(city: &'a City) -> Self {
        let disk = Self(city);
        fs::create_dir(disk.path()).unwrap();
        disk.mount(&["-t", "tmpfs", "-o", "size=4m", "tmpfs"]);
        disk
    }

    fn path(&self) -> PathBuf {
        self.0.root.join(".gc")
    }

    fn mount(&self, options: &[&str]) {
        assert!(Command::new("mount").args(options).arg(self.path()).status().unwrap().success());
    }

    fn fill(&self) {
        let mut ballast = File::create(self.path().join("ballast")).unwrap();
        let filled = io::copy(&mut io::Read::take(io::repeat(1), 8 << 20), &mut ballast);
        assert_eq!(filled.unwrap_err().kind(), ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.path().join("ballast")).unwrap();
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path().join("ballast"));
        self.0.run("stop");
        let _ = Command::new("umount").arg("--lazy").arg(self.path()).status();
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_refuses_changes_and_the_city_goes_on_once_there_is_room() {
    unshared(&["--map-root-user", "--mount"], || {
        let city =
            City::new(&format!("{MAYOR}[[named_session]]\nname = 'porter'\ntemplate = 'helper'"));
        let disk = Disk::under(&city);
        city.gc("start");
        city.start_number(1);
        city.gc("session wake porter");
        city.gc("session pin porter");
        let (controller, porter) = (city.controller(), city.start_number(2));
        let kept = city.gc("work create kept");

        disk.fill();
        assert!(city.refused("work create lost", "store_failed").contains("free some disk space"));
        signal(porter, Signal::KILL);
        city.logs("free some disk space");
        assert_eq!(city.controller(), controller);

        disk.free();
        city.start_number(3);
        city.assert_mayor_is_unharmed();
        assert_eq!(city.gc("work list"), serde_json::json!([kept]));

        city.leave_unattended();
        disk.fill();
        assert!(city.refused("start", "store_failed").contains("space"));
        disk.free();
        city.gc("start");
        city.assert_mayor_is_unharmed();
        city.assert_store_is_sound();
    });
}

fn assert_changes_are_refused(city: &City) {
    for command in ["start", "work create lost", "stop"] {
        let told = city.refused(command, "store_failed");
        assert!(told.contains("must be writable"), "{told}");
    }
    assert!(is_alive(city.start_number(1)));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_disk_is_named_as_the_cause() {
    unshared(&["--map-root-user", "--mount"], || {
        let city = City::new(MAYOR).start_with_mayor();
        city.leave_unattended();
        let disk = Disk(&city);
        disk.mount(&["--bind", "--read-only", disk.path().to_str().unwrap()]);
        assert_changes_are_refused(&city);
        drop(disk);
        city.gc("start");
        city.assert_mayor_is_unharmed();
    });
}

/// In a namespace that maps it to another user, root is bound by permissions too.
#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_store_is_named_as_the_cause() {
    unshared(&["--map-user=1", "--map-group=1"], || {
        let city = City::new(MAYOR).start_with_mayor();
        city.leave_unattended();
        let permit = |mode| {
            for file in city.store_files() {
                fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
            }
        };
        permit(0o400);
        assert_changes_are_refused(&city);
        assert_eq!(city.gc("session show mayor")["state"], "active");
        permit(0o600);
        city.gc("start");
        city.assert_mayor_is_unharmed();
    });
}

#[test]
#[ignore = "needs user namespaces"]
fn a_city_runs_on_a_disk_that_may_hold_no_program() {
    unshared(&["--map-root-user", "--mount"], || {
        let city = City::new(MAYOR);
        let disk = Disk::under(&city);
        disk.mount(&["-o", "remount,noexec"]);
        city.gc("start");
        assert!(is_alive(city.start_number(1)));
    });
}
