//! Reads the screens of many panes in one call.

use std::collections::HashMap;

use gc_core::time::Timestamp;

use super::{client, tty};
use crate::{
    runtime::{
        Glance,
        process::Mark,
        registry::{Pane, Registry, Run},
    },
    screen::Picture,
};

/// tmux refuses a command line of more than 16 KiB.
const PANES_A_CALL: usize = 40;
const FACTS: &str = "#{pid}/#{pane_id} #{pane_height} #{pane_width} #{session_attached} \
                     #{session_activity} #{pane_in_mode} #{pane_title}";

/// A glance at each run. One whose pane does not answer has no picture.
pub(super) fn all(registry: &Registry, runs: &[&Run]) -> Vec<Glance> {
    let panes = Vec::from_iter(runs.iter().filter_map(|run| run.record.pane.as_ref()));
    let mut seen = HashMap::new();
    for panes in panes.chunks(PANES_A_CALL) {
        // tmux ends a list of commands at the first pane that has gone.
        if !capture(registry, panes, &mut seen) && panes.len() > 1 {
            panes.chunks(1).for_each(|pane| _ = capture(registry, pane, &mut seen));
        }
    }
    let of_run = |run: &&Run| {
        let pane = run.record.pane.as_ref();
        let glance = pane.and_then(|pane| seen.remove(&address(pane))).unwrap_or_default();
        Glance {
            has_terminal: true,
            output_at: pane.and_then(|pane| tty::last_output(&pane.tty).ok()),
            has_unread_input: pane.is_some_and(|pane| tty::has_unread_input(&pane.tty)),
            ..glance
        }
    };
    runs.iter().map(of_run).collect()
}

/// Pane numbers start over with each server, so the server is part of a pane's address.
fn address(pane: &Pane) -> String {
    format!("{}/%{}", pane.server.pid, pane.id)
}

/// Adds these panes to `seen`, and says whether it is worth asking for them one by one.
fn capture(registry: &Registry, panes: &[&Pane], seen: &mut HashMap<String, Glance>) -> bool {
    // A program can print anything but this, which it cannot know.
    let separator = format!("gc-{:x} ", Mark::new().0);
    let (facts, mut call) = (format!("{separator}{FACTS}"), Vec::new());
    for pane in panes {
        let pane = format!("%{}", pane.id);
        let words = ["display", "-p", "-t", &pane, &facts, ";", "capture-pane", "-p", "-e", "-t"];
        call.extend(words.into_iter().chain([&*pane, ";"]).map(String::from));
    }
    call.pop();
    match client::call(registry, &call) {
        Ok(answer) => seen.extend(answer.split(&separator).filter_map(parse)),
        Err(error) => return !error.to_string().contains("can't find"),
    }
    true
}

fn parse(answer: &str) -> Option<(String, Glance)> {
    let (facts, screen) = answer.split_once('\n')?;
    let [address, rows, columns, clients, key, modes, title] =
        Vec::from_iter(facts.splitn(7, ' '))[..]
    else {
        return None;
    };
    let output = Vec::from_iter(screen.lines()).join("\r\n");
    let touched_at = Timestamp(key.parse::<i64>().ok()?.saturating_mul(1000));
    let glance = Glance {
        picture: Some(Picture::of_output(
            output.as_bytes(),
            rows.parse().ok()?,
            columns.parse().ok()?,
        )),
        title: title.into(),
        touched_at: (clients != "0").then_some(touched_at),
        is_scrolled: modes != "0",
        ..Glance::default()
    };
    Some((address.into(), glance))
}
