//! `gc top`, in a real terminal.

use gc_adapters::controller::RECORD_VARIABLE;
use gc_stand_in::{Cue, Dialog};
use rustix::process::Signal;

use crate::{
    city::{City, MAYOR, SCRIBE, gate, is_alive, signal, succeed, until},
    providers::{city_of, start_number},
    user::{PROMPT, User},
};

const KEYS: &str = "p peek a attach w wake s suspend ! attention / filter q quit";

fn top(city: &City) -> User<'_> {
    let user = User::at_prompt(city);
    user.presses(&[r#"was=$(stty -g); sh -c 'echo $$ >top.pid; exec gc top'; echo "exit $?"; [ $was = $(stty -g) ] && echo "as it"" was""#, "Enter"]);
    user.sees(KEYS);
    user
}

#[track_caller]
fn has_left_cleanly(user: &User<'_>) {
    let screen = user.sees(&format!("exit 0\nas it was\n{PROMPT}"));
    assert!(!screen.contains("Sessions"), "{screen}");
}

#[test]
fn without_a_terminal_it_names_the_commands_for_scripts() {
    assert!(City::new(MAYOR).refused("top", "invalid_input").contains("gc status --json"));
}

#[test]
#[ignore = "needs tmux"]
fn every_pane_fits_80_by_24_and_every_key_acts() {
    let city = City::under(
        "tmux",
        &format!(
            "{SCRIBE}start_command = 'echo pen in hand; exec cat'\nmax_active_sessions = 2\n[[agent]]\nname = 'mule'\nsuspended = true"
        ),
    );
    let user = top(&city);
    user.sees("! no controller runs, so nothing starts; run `gc start`");
    city.gc("start");
    succeed(&mut city.command(&["sling", "template:mule", "haul \x1b[2J"]));
    for words in [
        "gc-1: routed to mule",
        "City test: controller",
        "> scribe - reserved - nothing asks for it",
        "helper 0/2 0",
        "mule 0 1 suspended",
        r"gc-1 mule haul \u{1b}[2J",
    ] {
        user.sees(words);
    }

    user.presses(&["w"]);
    user.sees("> scribe gc-2 active");
    user.sees("helper 1/2 0");
    user.presses(&["p"]);
    user.sees("\npen in hand\n");
    city.gc("session nudge scribe dictated");
    user.sees("dictated");
    user.presses(&["q", "s"]);
    user.sees("> scribe gc-2 suspended - hold: an operator suspended the session");
    user.presses(&["p"]);
    user.sees("session scribe (gc-2) is not running");

    user.presses(&["q", "a"]);
    user.sees("[scribe] 0:");
    user.presses(&["typed by hand", "Enter"]);
    user.sees("typed by hand\ntyped by hand");
    user.presses(&["C-b", "d"]);
    user.sees("Back from scribe.");
    user.sees("> scribe gc-2 active");

    // Pasted text is no string of keys.
    user.tmux(&["set-buffer", "sss", ";", "paste-buffer", "-p"]);
    user.presses(&["q"]);
    has_left_cleanly(&user);
    assert_eq!(city.gc("session show scribe")["held"], false);
}

#[test]
#[ignore = "needs tmux"]
fn five_hundred_sessions_scroll_and_filter_with_trouble_first() {
    let city = City::new(&format!(
        "{SCRIBE}start_command = 'exec cat'\n[[agent]]\nname = 'hand'\nstart_command = 'exec cat'\nmin_active_sessions = 500"
    ));
    // A tape would hold all of them at every step.
    succeed(city.command(&["start"]).env_remove(RECORD_VARIABLE));
    let user = top(&city);
    user.sees("hand 500 0");
    until("all are active", || city.gc("session list --state active")[499].is_object());
    user.sees("Sessions 1-11 of 501");
    user.presses(&["NPage", "Down"]);
    user.sees("> hand-12 gc-12 active");
    user.presses(&["End"]);
    user.sees("> hand-500 gc-500 active");
    user.sees("Sessions 491-501 of 501");

    // The selection stays with its session when another moves to the top.
    city.gc("sling gc-7 job");
    city.gc("session suspend gc-7");
    user.sees("hand-7 (gc-7): stopped (hold)");
    user.presses(&["/", "d-250", "Enter"]);
    user.sees("> hand-250 gc-250 active");
    user.presses(&["Escape"]);
    user.sees_that("the filter is gone", |screen| !screen.contains("/d-250"));
    user.presses(&["s"]);
    until("it is held", || city.gc("session show gc-250")["held"] == true);
    user.presses(&["Home"]);
    user.sees("> hand-7 gc-7 suspended - hold:");

    for [columns, rows] in [["1", "1"], ["20", "5"], ["200", "60"]] {
        user.tmux(&["resize-window", "-x", columns, "-y", rows]);
        user.sees_that("it is drawn anew", |it| it.trim_end().lines().count().to_string() == rows);
    }
    user.sees(KEYS);
    user.presses(&["C-c"]);
    has_left_cleanly(&user);
    succeed(city.command(&["stop"]).env_remove(RECORD_VARIABLE));
}

#[test]
#[ignore = "needs tmux"]
fn no_key_lands_on_another_session_and_a_signal_restores_the_terminal() {
    let city = City::new("[[agent]]\nname = 'helper'").start();
    for alias in ["first", "second"] {
        city.gc(&format!("session new helper --alias {alias}"));
    }
    let user = top(&city);
    user.sees("> first gc-1 active");
    city.gc("session close first");
    user.sees_that("it has gone", |screen| !screen.contains("> first"));
    user.presses(&["s"]);
    user.sees("No session is selected");
    assert_eq!(city.gc("session show second")["held"], false);
    user.presses(&["Down", "a"]);
    user.sees("has no terminal to attach to");
    signal(city.read("top.pid").trim().parse().unwrap(), Signal::TERM);
    has_left_cleanly(&user);
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_c_ends_the_wait_for_a_session_to_attach_to() {
    let slow = format!("session.startup_timeout = '1h'\n{SCRIBE}pre_start = ['{}']", gate("up"));
    let city = City::under("tmux", &format!("session.setup_timeout = '1h'\n{slow}")).start();
    let user = top(&city);
    user.presses(&["a"]);
    user.sees("Waiting for scribe: start 1 is under way");
    user.presses(&["C-c"]);
    until("it has ended", || !is_alive(city.read("top.pid").trim().parse().unwrap()));
    city.write("up", "");
    city.once("scribe", "active");
}

#[test]
#[ignore = "needs tmux"]
fn it_answers_a_question_and_retries_an_item() {
    let worker = "[[agent]]\nname = 'worker'\nstart_command = 'gc hook --claim'\nmax_attempts = 1";
    let (city, stand_in) = city_of("claude", worker);
    stand_in.cue(Cue::Dialogs(&[Dialog::Permission]));
    city.gc("session pin scribe");
    let item = city.gc("sling template:worker job")["id"].as_str().unwrap().to_owned();
    let shown = || city.gc(&format!("work show {item}"));
    until("it is set aside", || shown()["set_aside"] == "attempts");
    let user = top(&city);
    user.sees("scribe asks: ");

    user.presses(&["!", "2"]);
    until("it has its answer", || start_number(&stand_in, 1).answers == ["2. No"]);
    user.sees_that("the question has gone", |screen| !screen.contains("Do you want to proceed? ["));
    user.presses(&["Down", "r"]);
    until("it has had another attempt", || shown()["attempts"][1].is_object());
}
