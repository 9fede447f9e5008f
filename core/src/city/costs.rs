//! What has been spent, and by whom.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};
use core::cmp::Reverse;

use super::{CityView, DetailIndex};
use crate::{
    agent::AgentRecord,
    base::{
        error::Error,
        names::{BeadId, Token, qualifier},
        time::Timestamp,
    },
    usage::{Cost, Meter, Slip, Spend, Standing, standings},
};

spelled_enum! {
    /// What [`Costs`] are added up by.
    #[non_exhaustive]
    pub enum Grouping {
        /// The agent config.
        Agent = "agent",
        /// The rig.
        Rig = "rig",
        /// The work item.
        Item = "item",
        /// The session.
        Session = "session",
    }
}

/// What a city has spent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Costs {
    /// By group, the dearest first. What belongs to no rig, or to no item, has no name.
    pub groups: Vec<(Option<Token>, Cost)>,
    /// All of it.
    pub total: Cost,
    /// The budgets, each in its own period.
    pub budgets: Vec<Standing>,
    /// The sessions that may have spent more, because a transcript was not found or not read.
    pub incomplete: Vec<BeadId>,
}

/// What has been spent from the minute of `since` on.
pub fn costs(
    view: CityView<'_>,
    by: Grouping,
    since: Option<Timestamp>,
    now: Timestamp,
) -> Result<Costs, Error> {
    let (_, config) = view.sessions.city_and_config()?;
    let (oversight, first) = (config.oversight(), since.map(Slip::minute_of));
    let (mut groups, mut total) = (BTreeMap::<_, Spend>::new(), Spend::default());
    for slip in view.all::<Slip>(DetailIndex::Slips)? {
        for line in slip.lines.iter().filter(|line| Some(line.minute) >= first) {
            let name = match by {
                Grouping::Agent => Some(slip.template.token()),
                Grouping::Rig => qualifier(slip.template.as_str()).map(Token::from),
                Grouping::Item => line.item.as_ref().map(|item| item.token()),
                Grouping::Session => Some(slip.bead.token()),
            };
            groups.entry(name).or_default().add(&line.spend);
            total.add(&line.spend);
        }
    }
    let priced = groups.into_iter().map(|(name, spend)| (name, spend.cost(&oversight.prices)));
    let mut groups = Vec::from_iter(priced);
    groups.sort_by_key(|(_, cost)| Reverse((cost.known, cost.tokens.total())));
    Ok(Costs {
        groups,
        total: total.cost(&oversight.prices),
        budgets: standings(oversight, &view.all(DetailIndex::Tallies)?, now),
        incomplete: incomplete(view)?,
    })
}

/// The sessions that have had a conversation whose transcript was not found, or not read.
fn incomplete(view: CityView<'_>) -> Result<Vec<BeadId>, Error> {
    let agents = view.all::<AgentRecord>(DetailIndex::Agents)?;
    let spoken = agents.iter().filter(|record| record.conversation.is_some());
    let mut sessions = BTreeSet::from_iter(spoken.map(|record| record.bead.clone()));
    for meter in view.all::<Meter>(DetailIndex::Meters)? {
        if meter.fault().is_some() {
            sessions.insert(meter.bead.clone());
        } else if !meter.conversations.is_empty() {
            sessions.remove(&meter.bead);
        }
    }
    Ok(sessions.into_iter().collect())
}
