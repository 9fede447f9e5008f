//! `gc events`.

use std::{process::ExitCode, thread, time::Duration};

use clap::Args;
use gc_adapters::{journal::Follower, objects, store::Entry};
use gc_core::{
    command::{Command, EventFilter, Outcome},
    error::Error,
    time::Timestamp,
};

use super::times::{local, parse_time};
use crate::{
    context::{Context, unexpected},
    output::{self, Ran, cannot_print, line},
};

const POLL: Duration = Duration::from_millis(100);
const LAST_WHEN_FOLLOWING: usize = 10;

#[derive(Args)]
pub(crate) struct Events {
    /// Keep printing events as they happen
    #[arg(short, long)]
    follow: bool,
    /// Only this session's, with the work, mail and nudges that it was given. A configured name covers its earlier sessions too
    #[arg(long)]
    session: Option<String>,
    /// Only this agent config's, with its sessions and the work that was routed to it
    #[arg(long, visible_alias = "config", value_name = "CONFIG")]
    template: Option<String>,
    /// From this time on: an age such as 10m or 2d, a local date and time, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "follow")]
    until: Option<Timestamp>,
    /// Begin with the last so many [default: all; 10 with --follow and no --since]
    #[arg(short = 'n', long, value_name = "COUNT")]
    last: Option<usize>,
}

impl Events {
    pub(super) fn run(self, context: &Context) -> Ran {
        let filter = self.filter(context)?;
        let wanted = |entry: &Entry| {
            filter.matches(&entry.event)
                && self.since.is_none_or(|since| entry.at >= since)
                && self.until.is_none_or(|until| entry.at < until)
        };
        let mut last =
            self.last.or((self.follow && self.since.is_none()).then_some(LAST_WHEN_FOLLOWING));
        let store = loop {
            match context.city.existing_store()? {
                Some(store) => break store,
                None if self.follow => thread::sleep(POLL),
                None => return Ok(ExitCode::SUCCESS),
            }
            last = None;
        };
        let mut follower = match last {
            Some(count) => Follower::from_last(&store, count, wanted)?,
            None => Follower::after(&store, 0)?,
        };
        let mut allowance = last.filter(|_| !self.follow).unwrap_or(usize::MAX);
        while allowance > 0 && !output::is_unread() {
            let entries = follower.read(&store)?;
            for entry in entries.iter().filter(|entry| wanted(entry)).take(allowance) {
                print(context, entry)?;
                allowance -= 1;
            }
            match (entries.is_empty(), self.follow) {
                (true, true) => thread::sleep(POLL),
                (true, false) => break,
                (false, _) => {}
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The whole journal can be read without a valid config.
    fn filter(&self, context: &Context) -> Result<EventFilter, Error> {
        let [session, template] =
            [&self.session, &self.template].map(|target| target.as_deref().map(Into::into));
        if session.is_none() && template.is_none() {
            return Ok(EventFilter::default());
        }
        match context.run(Command::Events { session, template })? {
            Outcome::Events(filter) => Ok(filter),
            other => Err(unexpected(&other)),
        }
    }
}

fn print(context: &Context, entry: &Entry) -> Result<(), Error> {
    if context.out.json {
        output::json(&serde_json::to_string(&objects::event(entry)).map_err(cannot_print)?)
    } else {
        output::print(&describe(entry))
    }
}

/// One event on one line.
pub(super) fn describe(entry: &Entry) -> String {
    format!("{}  {}", local(entry.at, "%F %T"), line(&entry.event))
}
