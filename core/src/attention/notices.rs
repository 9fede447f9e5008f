//! What the operator has been told of the attention list, and what is yet to be told.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec::Vec,
};

use serde::{Deserialize, Serialize};

use super::{Entry, Kind};
use crate::{
    agent::{Alarm, DeadlineKind},
    base::{limits::LINGER, time::Timestamp},
    session::config::Oversight,
};

spelled_enum! {
    /// A way to tell the operator, besides the journal.
    #[non_exhaustive]
    pub enum Channel {
        /// The config's `notify.command`.
        Command = "command",
        /// A notice on the desktop.
        Desktop = "desktop",
    }
}

impl Channel {
    /// Those that `oversight` asks for.
    pub fn chosen(oversight: &Oversight) -> impl Iterator<Item = Self> + use<> {
        let command = oversight.notify_command.as_ref().map(|_| Self::Command);
        command.into_iter().chain(oversight.notifies_desktop.then_some(Self::Desktop))
    }
}

/// One entry, to be told in one way.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// The entry, as it was when it was new.
    pub entry: Entry,
    /// The way.
    pub channel: Channel,
}

/// The city's one record of what has been told. A later controller goes on from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notices {
    /// The ID of each entry that is no news, with when it left the list if it has.
    known: BTreeMap<String, Option<Timestamp>>,
    /// What has yet to be told, oldest first.
    pub pending: Vec<Notice>,
    /// Why the last attempt on each channel failed, while that has something pending.
    errors: BTreeMap<Channel, String>,
}

impl Notices {
    /// Takes in the list as it is now, and gives the entries that are new.
    pub(crate) fn survey(
        &mut self,
        list: Vec<Entry>,
        oversight: &Oversight,
        alarm: &mut Alarm<'_>,
    ) -> Vec<Entry> {
        let listed = BTreeSet::from_iter(list.iter().map(Entry::id));
        let mut known = BTreeMap::new();
        for (id, left_at) in core::mem::take(&mut self.known) {
            let left_at = (!listed.contains(&id)).then(|| left_at.unwrap_or(alarm.now()));
            let subject = id.as_str().into();
            if !left_at
                .is_some_and(|at| alarm.has_passed(DeadlineKind::Linger, subject, at, LINGER))
            {
                known.insert(id, left_at);
            }
        }
        let new = Vec::from_iter(list.into_iter().filter(|it| !known.contains_key(&it.id())));
        for entry in &new {
            known.insert(entry.id(), None);
            // A channel is not told of its own failure.
            let others = Channel::chosen(oversight).filter(|it| !is_failure_of(entry, *it));
            self.pending.extend(others.map(|channel| Notice { entry: entry.clone(), channel }));
        }
        self.pending.retain(|notice| {
            known.contains_key(&notice.entry.id())
                && Channel::chosen(oversight).any(|chosen| chosen == notice.channel)
        });
        self.errors.retain(|channel, _| self.pending.iter().any(|it| it.channel == *channel));
        self.known = known;
        new
    }

    /// Takes in how an attempt to tell `notice` has ended.
    pub(crate) fn note(&mut self, notice: &Notice, result: &Result<(), String>) {
        match result {
            Ok(()) => {
                self.pending.retain(|pending| pending != notice);
                self.errors.remove(&notice.channel);
            }
            Err(error) => drop(self.errors.insert(notice.channel, error.clone())),
        }
    }

    /// An entry for each channel that fails.
    pub(crate) fn failures(&self) -> impl Iterator<Item = Entry> {
        self.errors.iter().map(|(channel, error)| {
            let waiting = self.pending.iter().filter(|notice| notice.channel == *channel).count();
            let message = format!("notify.{channel} fails, with {waiting} to tell: {error}");
            let remedy =
                format!("correct `{channel}` under [notify] in city.toml; it is tried again");
            Entry::new(Kind::NotifyFailed, channel.as_str().into(), message, remedy)
        })
    }
}

fn is_failure_of(entry: &Entry, channel: Channel) -> bool {
    entry.kind == Kind::NotifyFailed && entry.subject.as_str() == channel.as_str()
}
