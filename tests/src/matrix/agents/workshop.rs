//! The files of a case's formulas and orders, and the errands that its controller gives.

use std::fs;

use gc_adapters::{city::CityDir, config, cron, launch};
use gc_core::{
    city::{CityEvent, controller::Report},
    command::{Command, Reload, Trigger},
    error::Error,
    workflow::{Answer, Blueprint, Errand, Ticket},
};
use tempfile::TempDir;

use crate::Fallible;

pub(super) struct Workshop {
    dir: TempDir,
    /// The scripts that run, oldest first.
    pub(super) running: Vec<Ticket>,
    /// Those that the current step has begun.
    pub(super) begun: Vec<String>,
    /// Gas City's type of each event so far.
    journal: Vec<Option<&'static str>>,
}

impl Workshop {
    pub(super) fn new(config: &str) -> Fallible<Self> {
        let (running, begun, journal) = Default::default();
        let workshop = Self { dir: tempfile::tempdir()?, running, begun, journal };
        fs::write(workshop.dir.path().join("city.toml"), config)?;
        Ok(workshop)
    }

    /// Writes one of the city's files, and gives the command that puts them all in force.
    pub(super) fn write(&self, path: &str, lines: &[String]) -> Fallible<Command> {
        let path = self.dir.path().join(path);
        fs::create_dir_all(path.parent().ok_or("that is no file")?)?;
        fs::write(path, lines.join("\n"))?;
        let offered = Ok(config::load(self.dir.path())?.config.into());
        Ok(Command::Reload(Reload { offered, trigger: Trigger::Explicit, fence: None }))
    }

    pub(super) fn blueprint(&self, name: &str) -> Result<Blueprint, Error> {
        let loaded = config::load(self.dir.path()).map_err(|error| error.diagnostic)?;
        launch::blueprint(&CityDir::at(self.dir.path())?, &loaded.config, name, None)
    }

    pub(super) fn note(&mut self, events: impl Iterator<Item = CityEvent>) {
        self.journal.extend(events.map(|event| event.gas_city_type()));
    }

    /// A script runs until a step ends it. Any other errand is done at once.
    pub(super) fn perform(&mut self, ticket: &Ticket, errand: &Errand) -> Fallible<Option<Report>> {
        let answer = match errand {
            Errand::Run(script) => {
                self.running.push(ticket.clone());
                self.begun.push(script.text.clone());
                return Ok(None);
            }
            Errand::NextTime(schedule, zone, after) => {
                Answer::Time(cron::next_time(schedule, zone.as_deref(), *after)?)
            }
            Errand::News(kind, cursor) => {
                let seen = cursor.map_or(Ok(self.journal.len()), usize::try_from)?;
                Answer::News(
                    self.journal.len().try_into()?,
                    self.journal[seen..].contains(&Some(kind)),
                )
            }
            Errand::Read(name, _) => self
                .blueprint(name)
                .map_or_else(|it| Answer::Undone(it.message), |it| Answer::Blueprint(it.into())),
            other => return Err(format!("no step can {other:?}").into()),
        };
        Ok(Some(Report::Errand(ticket.clone(), answer)))
    }

    pub(super) fn end_script(&mut self, how: &str) -> Fallible<Report> {
        let ticket =
            self.running.drain(..self.running.len().min(1)).next().ok_or("no script runs")?;
        Ok(Report::Errand(
            ticket,
            match how {
                "passes" => Answer::Passed,
                "fails" => Answer::Failed("exit status 1".into()),
                "missing" => Answer::Undone("there is no such file".into()),
                _ => return Err("expected `passes`, `fails` or `missing`".into()),
            },
        ))
    }
}
