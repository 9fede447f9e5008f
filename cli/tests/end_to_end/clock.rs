//! A wall clock that jumps under the controller while its monotonic clock does not. A forward jump
//! is also just what waking from sleep looks like.
//!
//! The controller starts at a wrong time, and the jump is to the right one, with which the commands
//! and the times of files then agree.

#![cfg(target_os = "linux")]

use std::fs;

use crate::city::{City, MAYOR, succeed};

fn config(idle_timeout: &str) -> String {
    MAYOR.replace("name = 'helper'", &format!("name = 'helper'\nidle_timeout = '{idle_timeout}'"))
}

fn jump_by(hours: i32) -> City {
    let city = City::new(&config("1h"));
    city.write("offset", &(-hours * 3600).to_string());
    // `LD_PRELOAD` cannot hold the space in the city's path, nor one in the project's.
    let library = city.root.with_file_name("wrong_clock.so");
    fs::copy(gc_stand_in::WRONG_CLOCK, &library).unwrap();
    let mut start = city.command(&["start"]);
    succeed(start.env("LD_PRELOAD", library).env("CLOCK_OFFSET_FILE", city.root.join("offset")));
    city.once("mayor", "active");
    city.write("offset", "0");
    city.assert_mayor_is_unharmed();
    city.logs("the clock was set or the machine slept");
    city
}

#[test]
fn a_night_of_sleep_is_no_stall() {
    jump_by(8);
}

#[test]
fn timers_still_fire_after_the_clock_goes_back() {
    let city = jump_by(-24);
    city.configure(&config("1s"));
    city.logs("restarting (idle-timeout)");
    city.start_number(2);
}
