//! Looking at a pod's screen, and typing into it.
//!
//! Kubernetes keeps no screen, and its log holds only whole lines. A full-screen program is
//! therefore made to draw itself anew, by a change of its terminal's size.

use std::thread;

use gc_core::{
    agent::{Input, Manner, Opening},
    runtime::Launch,
};

use super::{Cluster, failed, terminal};
use crate::{
    runtime::{Console, Glance, RuntimeError, input},
    screen::Picture,
};

/// How many pods are looked at side by side.
const CONCURRENT_GLANCES: usize = 16;

impl Console for Cluster {
    fn glance(&self, openings: &[&Opening]) -> Vec<Option<Glance>> {
        let some = |openings: &[&Opening]| {
            thread::scope(|scope| {
                let begin = |opening| {
                    thread::Builder::new().spawn_scoped(scope, move || self.glance_at(opening))
                };
                let threads = Vec::from_iter(openings.iter().copied().map(begin));
                Vec::from_iter(threads.into_iter().map(|thread| thread.ok()?.join().ok()?))
            })
        };
        openings.chunks(CONCURRENT_GLANCES).flat_map(some).collect()
    }

    fn give(&self, launch: &Launch, input: &Input) -> Result<(), RuntimeError> {
        let keys = match input {
            Input::Send(text) => vec![input::encode(text, None), "\r".into()],
            Input::Paste(text) => vec![format!("\x1b[200~{}\x1b[201~", input::encode(text, None))],
            Input::Press(key) => vec![input::sequence(*key).unwrap_or("\r").into()],
            other => return Err(RuntimeError::Failed(format!("a pod cannot be given {other:?}"))),
        };
        self.type_keys(&launch.tag, &launch.name, &keys)
    }
}

impl Cluster {
    fn glance_at(&self, opening: &Opening) -> Option<Glance> {
        let is_partial = opening.manner != Manner::Strict;
        let glance = Glance { has_terminal: true, is_partial, ..Glance::default() };
        match self.output(&opening.launch, is_partial) {
            Ok(output) => {
                let picture =
                    Picture::of_output(output.as_bytes(), terminal::ROWS, terminal::COLUMNS);
                Some(Glance { picture: Some(picture), ..glance })
            }
            Err(RuntimeError::NotRunning(_)) => None,
            Err(RuntimeError::Busy(why)) => Some(Glance { out_of_reach: Some(why), ..glance }),
            Err(error) => Some(Glance { out_of_reach: Some(error.to_string()), ..glance }),
        }
    }

    fn output(&self, launch: &Launch, is_from_log: bool) -> Result<String, RuntimeError> {
        let Launch { tag, name, .. } = launch;
        let pod = self.live("look at", tag, name)?;
        if is_from_log {
            // The log has taken the carriage returns off its lines.
            Ok(self.log(tag, name, terminal::ROWS.into())?.replace('\n', "\r\n"))
        } else {
            terminal::redraw(&self.api, &pod).map_err(failed("look at", name))
        }
    }
}
