//! A recording of all that a city's controller was told and all that it decided. It is a function
//! of its replies, so [playing the tape back](replay) must make it decide the same again.

use alloc::{format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{
    CityCommit, Controller, Detail, MemoryCity,
    controller::{Effect, Reply, Report, Request},
};
use crate::{
    agent::Look,
    base::time::Timestamp,
    session::{
        config::Fingerprint,
        machine::controller::Role,
        records::{home::Home, tag::Tag},
        runtime::Observation,
        store::{Unreadable, Verdict, Write},
    },
};

/// One line of a recording.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Frame {
    /// The controller was made. This comes first.
    Began(Role, Fingerprint, Option<Home>),
    /// How the store has come to differ from what the tape says so far.
    Store(Vec<Write>, Vec<Detail>),
    /// It was shown the runtimes and the looks.
    Observed(Observation, Vec<(Tag, Look)>),
    /// It read the store at this time.
    Read(Timestamp),
    /// It asked for these commits, with this result.
    Committed(Vec<CityCommit>, Vec<Verdict>),
    /// It issued these effects.
    Issued(Vec<Effect>),
    /// It woke at this time, to these reports.
    Woken(Vec<Report>, Timestamp),
    /// It was told that the clock had jumped to this time.
    Jumped(Timestamp),
    /// It was told to resign.
    Resigned,
    /// The store failed at this time.
    Failed(String, Timestamp),
}

/// Plays a tape to a new controller. The error says where that first decides otherwise.
pub fn replay(frames: impl IntoIterator<Item = Frame>) -> Result<(), String> {
    let mut frames = frames.into_iter();
    let Some(Frame::Began(role, host, home)) = frames.next() else {
        return Err("the tape does not say how its controller began".into());
    };
    let (mut controller, mut store) = (Controller::new(role, host, home), MemoryCity::default());
    for (frame, line) in frames.zip(2..) {
        play(&mut controller, &mut store, frame).map_err(|why| format!("line {line}: {why}"))?;
    }
    Ok(())
}

fn play(controller: &mut Controller, store: &mut MemoryCity, frame: Frame) -> Result<(), String> {
    match (frame, controller.request()) {
        (Frame::Store(writes, details), _) => {
            writes.iter().for_each(|write| store.sessions.write(write));
            store.details.extend(details.into_iter().map(|detail| (detail.key(), detail)));
        }
        (Frame::Jumped(now), _) => controller.note_jump(now),
        (Frame::Resigned, _) => controller.resign(),
        (Frame::Failed(cause, now), _) => controller.reply(Reply::Failed(Unreadable(cause), now)),
        (Frame::Observed(observation, looks), Request::Observe) => {
            controller.reply(Reply::Observed(observation, looks.into_iter().collect()));
        }
        (Frame::Read(now), Request::Read) => controller.reply(Reply::Read(store.view(), &now)),
        (Frame::Committed(commits, verdicts), Request::Commit(asked)) if commits == asked => {
            for (commit, recorded) in commits.iter().zip(&verdicts) {
                if store.commit(commit).as_ref() != Ok(recorded) {
                    return Err(format!("the store does not say {recorded:?} to {commit:?}"));
                }
            }
            controller.reply(Reply::Committed(&verdicts));
        }
        (Frame::Issued(effects), Request::Issue(asked)) if effects == asked => {
            controller.reply(Reply::Issued);
        }
        (Frame::Woken(reports, now), Request::Wait(_)) => {
            controller.reply(Reply::Woken(reports, now));
        }
        (frame, request) => return Err(format!("it asks for {request:?}, not for {frame:?}")),
    }
    Ok(())
}
