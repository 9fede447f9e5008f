//! A controller that runs, and cannot get on.

use std::{io::Write, process::Stdio, thread};

use rustix::process::Signal;

use crate::{
    api::AUTO_PORT,
    city::{City, MAYOR, is_alive, signal, text, until},
};

fn is_stalled(city: &City) -> bool {
    city.gc("status")["attention"][0]["kind"] == "stalled_controller"
}

#[test]
fn a_store_that_stays_locked_is_told_of_and_holds_up_no_reader_or_signal() {
    let city = City::new(&format!("{AUTO_PORT}{MAYOR}")).start_with_mayor();
    let (api, controller, holder) = (city.api(), city.controller(), city.database());
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    signal(city.start_number(1), Signal::KILL);
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| api.open("POST /v0/work", &[], r#"{"title": "task"}"#).is_ok());
        }
        until("status says so", || is_stalled(&city));
        assert!(text(&city.run("doctor").stdout).contains("hold locked"));
        assert_eq!(api.refusal("GET /health", &[], ""), "503 stalled");
        api.expect(200, "GET /v0/sessions", "");
        signal(controller, Signal::TERM);
        until("the controller has ended", || !is_alive(controller));
    });
    drop(holder);
    city.gc("start");
    assert!(is_alive(city.start_number(2)) && !is_stalled(&city));
}

#[test]
#[cfg(target_os = "linux")]
fn a_controller_that_a_signal_has_stopped_is_told_of() {
    let city = City::new(MAYOR).start_with_mayor();
    let controller = city.controller();
    signal(controller, Signal::STOP);
    until("status says so", || is_stalled(&city));
    signal(controller, Signal::CONT);
    until("it no longer does", || !is_stalled(&city));
}

#[test]
fn a_controller_whose_output_nobody_reads_carries_on() {
    let city = City::new(MAYOR);
    let (reader, mut writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    while writer.write(b"x").is_ok() {}
    rustix::io::ioctl_fionbio(&writer, false).unwrap();
    let mut start = city.command(&["start", "--foreground"]);
    let mut controller = start.stdout(writer).stderr(Stdio::null()).spawn().unwrap();
    city.once("mayor", "active");
    signal(city.start_number(1), Signal::KILL);
    city.start_number(2);
    signal(city.controller(), Signal::TERM);
    assert!(controller.wait().unwrap().success());
    drop(reader);
}
