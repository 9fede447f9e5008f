//! Does the errands of orders and checks.

use std::sync::atomic::AtomicBool;

use gc_core::{
    error::Error,
    workflow::{Answer, Errand, Ticket},
};

use crate::{
    city::CityDir,
    launch::{self, Launcher},
    system::cron,
};

const BATCH: u32 = 256;

pub(super) fn perform(
    launcher: &Launcher,
    ticket: &Ticket,
    errand: &Errand,
    cancel: &AtomicBool,
) -> Answer {
    let in_words = |error: Error| format!("{}; {}", error.message, error.hint);
    let answer = match errand {
        Errand::Run(script) => launcher.run_errand(ticket, script, cancel),
        Errand::NextTime(schedule, zone, after) => {
            cron::next_time(schedule, zone.as_deref(), *after).map(Answer::Time)
        }
        Errand::News(kind, cursor) => news(launcher.city(), kind, *cursor).map_err(in_words),
        Errand::Read(name, rig) => {
            launch::blueprint(launcher.city(), &launcher.config(), name, rig.as_ref())
                .map(|blueprint| Answer::Blueprint(blueprint.into()))
                .map_err(in_words)
        }
        _ => Err("this `gc` cannot do that".into()),
    };
    answer.unwrap_or_else(Answer::Undone)
}

fn news(city: &CityDir, kind: &str, cursor: Option<i64>) -> Result<Answer, Error> {
    let store = city.store()?;
    let end = store.journal_end()?;
    let mut position = cursor.unwrap_or(end);
    while position < end {
        let mut lines = store.lines_after(position, BATCH)?;
        lines.retain(|line| line.sequence <= end);
        if lines.iter().any(|line| line.event.gas_city_type() == Some(kind)) {
            return Ok(Answer::News(end, true));
        }
        position = lines.last().map_or(end, |line| line.sequence);
    }
    Ok(Answer::News(end, false))
}
