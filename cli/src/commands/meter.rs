//! `gc meter`, which runs beside the agent in a pod and stores what its transcripts say it spends.

use std::{
    collections::BTreeMap, os::unix::process::parent_id, process::ExitCode, thread, time::Duration,
};

use clap::Args;
use gc_adapters::{
    agent::{Ledger, written_since},
    clock,
    command::{self, Served},
    launch,
};
use gc_core::{
    agent::Program,
    city::client::{Command, Directive},
    error::{Code, Error},
    time::Timestamp,
    usage::{Query, Reading},
};

use crate::{context::Context, output::Ran};

/// What a pod spends in the last such moment before its end is lost.
const POLL: Duration = Duration::from_millis(250);
/// The times of files trail the clock a little.
const LEEWAY_MILLIS: i64 = 1000;

#[derive(Args)]
pub(crate) struct Meter {
    #[arg(value_parser = |name: &str| Program::parse(name).ok_or("no such program is known"))]
    program: Program,
}

impl Meter {
    /// Runs for as long as the process that started it.
    pub(super) fn run(self, context: &Context) -> Ran {
        let (parent, since) = (parent_id(), Timestamp(clock::now().0 - LEEWAY_MILLIS));
        let (ledger, mut store) = (Ledger::default(), context.city.store()?);
        let Some((caller, data_dir)) =
            launch::calling_session(store.id()).zip(launch::own_data_dir(self.program))
        else {
            return Err(Error::new(
                Code::NotInSession,
                "only a session has a meter",
                "the controller starts it",
            ));
        };
        let mut queries = BTreeMap::new();
        loop {
            let is_last = parent_id() != parent;
            for source in written_since(self.program, &data_dir, since) {
                let query = queries
                    .entry(source.key.clone())
                    .or_insert_with(|| Query::new(caller.bead.clone(), source));
                let Some(reading) = news(&ledger, query) else { continue };
                let charge =
                    Command::Direct(Directive::Charge(reading.clone()), Some(caller.clone()));
                // What the store does not take now is offered again.
                if command::run_in_city(&context.city, &mut store, charge, Served::Elsewhere)
                    .is_ok()
                {
                    let streams = reading.streams.into_iter().flatten();
                    query
                        .counted
                        .extend(streams.map(|it| (it.name, it.skipped + it.charges.len())));
                }
            }
            if is_last {
                return Ok(ExitCode::SUCCESS);
            }
            thread::sleep(POLL);
        }
    }
}

/// The reading of `query`, unless it has nothing new.
fn news(ledger: &Ledger, query: &Query) -> Option<Reading> {
    let mut reading = ledger.read(query);
    // The path means nothing outside this pod.
    reading.source.path = None;
    let is_known =
        reading.streams.as_ref().is_ok_and(|all| all.iter().all(|it| it.charges.is_empty()));
    (!is_known).then_some(reading)
}
