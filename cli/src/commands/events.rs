//! `gc events`.

use std::{
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use clap::Args;
use gc_adapters::{
    command,
    journal::Follower,
    objects,
    store::{CityStore, Line},
};
use gc_core::{
    command::{Command, EventFilter, Outcome},
    error::Error,
    time::Timestamp,
};

use serde_json::Value;

use super::{
    times::{local, parse_age, parse_time},
    work::flags::parse_entry,
};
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
    /// Print only the number of the latest event
    #[arg(long, conflicts_with_all = ["follow", "watch"])]
    seq: bool,
    /// Wait for the next events that match, print them as JSON, and exit
    #[arg(long, conflicts_with_all = ["follow", "last", "until"])]
    watch: bool,
    /// How long to wait; nothing is printed if none comes
    #[arg(long, requires = "watch", default_value = "30s", value_name = "DURATION", value_parser = parse_age)]
    timeout: Duration,
    /// Begin after the event of this number
    #[arg(long, value_name = "NUMBER", conflicts_with = "last")]
    after: Option<u64>,
    /// Only events of these types of Gas City's, such as bead.closed
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    kinds: Vec<String>,
    /// Only those whose item has this field, such as assignee=mayor or metadata.branch=main
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_entry)]
    payload_match: Vec<(String, String)>,
}

impl Events {
    pub(super) fn run(self, context: &Context) -> Ran {
        if self.seq {
            let end =
                context.city.existing_store()?.map(|store| store.journal_end()).transpose()?;
            return context.out.answer(&end.unwrap_or(0), || end.unwrap_or(0));
        }
        let filter = self.filter(context)?;
        let wanted = |entry: &Line| {
            let kind = entry.event.gas_city_type().unwrap_or_default();
            entry.event.is_selected_by(&filter)
                && self.since.is_none_or(|since| entry.at >= since)
                && self.until.is_none_or(|until| entry.at < until)
                && (self.kinds.is_empty() || self.kinds.iter().any(|wanted| wanted == kind))
        };
        let began = Instant::now();
        let goes_on = || self.follow || (self.watch && began.elapsed() < self.timeout);
        let mut last =
            self.last.or((self.follow && self.since.is_none()).then_some(LAST_WHEN_FOLLOWING));
        let mut after = self.after;
        let mut store = loop {
            match context.city.existing_store()? {
                Some(store) => break store,
                None if goes_on() => thread::sleep(POLL),
                None => return Ok(ExitCode::SUCCESS),
            }
            (last, after) = (None, Some(0));
        };
        let mut follower = match (after, last) {
            (Some(sequence), _) => Follower::after(&store, sequence)?,
            (None, Some(count)) => Follower::from_last_lines(&store, count, wanted)?,
            (None, None) if self.watch && self.since.is_none() => Follower::from_now(&store)?,
            (None, None) => Follower::after(&store, 0)?,
        };
        let has_more_keys = self.watch || (context.out.json && is_in_dialect(&mut store));
        let (mut allowance, mut has_printed) =
            (last.filter(|_| !self.follow).unwrap_or(usize::MAX), false);
        while allowance > 0 && !output::is_unread() {
            let entries = follower.read_lines(&store)?;
            for entry in entries.iter().filter(|entry| wanted(entry)) {
                if allowance > 0 && self.print(context, &mut store, entry, has_more_keys)? {
                    (allowance, has_printed) = (allowance - 1, true);
                }
            }
            match (entries.is_empty(), goes_on() && !(self.watch && has_printed)) {
                (true, true) => thread::sleep(POLL),
                (true, false) => break,
                (false, _) => {}
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Says whether it has printed `entry`, which it does unless its payload is not the one wanted.
    fn print(
        &self,
        context: &Context,
        store: &mut CityStore,
        entry: &Line,
        has_more_keys: bool,
    ) -> Result<bool, Error> {
        let mut whole = Value::Null;
        if has_more_keys || !self.payload_match.is_empty() {
            whole = store.read_city(|view| objects::bd::event(view, entry))??;
        }
        if !self.payload_match.iter().all(|(key, text)| has_field(&whole["payload"], key, text)) {
            return Ok(false);
        }
        match (has_more_keys, context.out.json) {
            (true, _) => output::json(&whole.to_string()),
            (false, true) => {
                output::json(&serde_json::to_string(&objects::line(entry)).map_err(cannot_print)?)
            }
            (false, false) => output::print(&describe(entry)),
        }?;
        Ok(true)
    }

    /// The whole journal can be read without a valid config.
    pub(super) fn command(&self) -> Command {
        let [session, template] =
            [&self.session, &self.template].map(|target| target.as_deref().map(Into::into));
        Command::Events { session, template }
    }

    fn filter(&self, context: &Context) -> Result<EventFilter, Error> {
        if self.session.is_none() && self.template.is_none() {
            return Ok(EventFilter::default());
        }
        match context.run(self.command())? {
            Outcome::Events(filter) => Ok(filter),
            other => Err(unexpected(&other)),
        }
    }
}

/// The journal can be read even where the config cannot.
fn is_in_dialect(store: &mut CityStore) -> bool {
    command::config_in_force(store).is_ok_and(|config| config.conventions().is_gas_city())
}

fn has_field(item: &Value, key: &str, text: &str) -> bool {
    let key = key.strip_prefix("bead.").unwrap_or(key);
    match key.strip_prefix("metadata.").map_or(&item[key], |key| &item["metadata"][key]) {
        Value::String(own) => own == text,
        Value::Null => text.is_empty(),
        other => other.to_string().as_str() == text,
    }
}

/// One event on one line.
pub(super) fn describe(entry: &Line) -> String {
    format!("{}  {}", local(entry.at, "%F %T"), line(&entry.event))
}
