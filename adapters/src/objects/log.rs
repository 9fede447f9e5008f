//! What the agent of one session has said and done.

use std::collections::HashMap;

use gc_core::{
    city::meter_of,
    command::Ambient,
    error::Error,
    names::{BeadId, Token},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    agent::{Deed, Logbook, Step},
    city::CityDir,
    runtime::runtimes::Runtimes,
    store::CityStore,
    system::clock::{self, rfc3339},
};

/// How much of a terminal stands in for a transcript.
const PRINTED_LINES: usize = 10_000;

/// One step of a session.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct LogEntry {
    #[schema(format = DateTime)]
    at: Option<String>,
    kind: Deed,
    text: String,
}

impl From<Step> for LogEntry {
    fn from(Step { at, deed, text }: Step) -> Self {
        Self { at: at.map(rfc3339), kind: deed, text }
    }
}

/// Follows one session through all of its runs and conversations.
#[derive(Default)]
pub struct SessionLog {
    /// The session, once it has been found. An alias may pass to another meanwhile.
    bead: Option<BeadId>,
    logbooks: HashMap<String, Logbook>,
    /// What its terminal showed when that was last read.
    printed: String,
}

/// What is new in a [`SessionLog`].
#[non_exhaustive]
pub struct News {
    /// The steps, oldest first.
    pub steps: Vec<Step>,
    /// Why some transcripts could not be read.
    pub faults: Vec<String>,
    /// Whether the session will never run again.
    pub is_over: bool,
}

impl SessionLog {
    /// What has been added since the last call to the log of the session that `target` names.
    pub fn read(
        &mut self,
        city: &CityDir,
        store: &mut CityStore,
        target: &Token,
        rig: &Ambient,
    ) -> Result<News, Error> {
        let target = self.bead.as_ref().map_or_else(|| target.clone(), BeadId::token);
        let (bead, meter) =
            store.read_city(|view| meter_of(view, &target, rig, clock::now()))??;
        self.bead = Some(bead.id.clone());

        let is_over = bead.run.is_none() && !bead.is_in_working_set();
        let mut news = News { steps: Vec::new(), faults: Vec::new(), is_over };
        let sources = meter.iter().flat_map(|meter| &meter.conversations).map(|it| &it.source);
        for source in sources.filter(|source| source.path.is_some()) {
            let logbook = self
                .logbooks
                .entry(source.key.clone())
                .or_insert_with(|| Logbook::new(source.clone()));
            match logbook.read() {
                Ok(steps) => news.steps.extend(steps),
                Err(fault) => news.faults.push(fault),
            }
        }
        if news.faults.len() == self.logbooks.len() {
            let shown = bead
                .run
                .as_ref()
                .and_then(|_| Runtimes::of(city, store).ok()?.peek(&bead, PRINTED_LINES).ok());
            let printed = shown.or_else(|| Some(bead.last_exit.as_ref()?.output.clone()));
            news.steps.extend(printed.and_then(|printed| self.beyond_printed(printed)));
        }
        Ok(news)
    }

    /// What follows the longest end of the earlier output that `printed` begins with.
    fn beyond_printed(&mut self, printed: String) -> Option<Step> {
        let (earlier, lines) =
            (Vec::from_iter(self.printed.lines()), Vec::from_iter(printed.lines()));
        let is_known = earlier.ends_with(&lines);
        let overlap = (0..=earlier.len().min(lines.len()))
            .rev()
            .find(|count| earlier.ends_with(&lines[..*count]));
        let new = lines[overlap.unwrap_or(0)..].join("\n");
        if is_known {
            return None;
        }
        self.printed = printed;
        Some(Step::printed(new))
    }
}
