//! What one work item needs a person for.

use alloc::{format, string::String};

use super::{
    Entry, Kind,
    usage::{occasion_of, of_unpriced},
};
use crate::{
    base::phrase::word,
    session::{config::Config, records::work::Work},
    tracker::{Ground, Item},
    usage::Level,
};

/// How much of a title an entry has.
const TITLE_LETTERS: usize = 60;

pub(crate) fn of_item(item: &Item, work: &Work, config: &Config) -> Option<Entry> {
    let oversight = config.oversight();
    if !work.is_unfinished() {
        return None;
    }
    let (id, title) = (word(item.id.as_str()), work.title.chars().take(TITLE_LETTERS));
    let name = format!("{} ({})", item.id, String::from_iter(title));
    let entry = |kind, message, remedy| Entry::new(kind, item.id.token(), message, remedy);
    let (limit, share) = (item.limit_under(oversight), item.share_in_words(oversight));
    let flags =
        [limit.usd.map(|_| " --max-usd AMOUNT"), limit.tokens.map(|_| " --max-tokens COUNT")];
    let raise = format!("gc work update {id}{}", String::from_iter(flags.into_iter().flatten()));
    let is_placed = work.assignee.is_some() || work.routed_to.is_some();
    if let Some(aside) = item.aside.as_ref().filter(|_| !is_placed) {
        let is_route_gone = aside.route.as_ref().is_some_and(|it| config.template(it).is_none());
        let (why, remedy) = match aside.ground {
            Ground::Attempts if is_route_gone => {
                (item.attempts_in_words(), format!("gc sling TARGET {id}"))
            }
            Ground::Attempts => (item.attempts_in_words(), format!("gc work retry {id}")),
            Ground::Budget => (format!("its budget is spent, with {share}"), raise),
        };
        let message = format!("{name} is set aside: {why}");
        return Some(entry(Kind::SetAside, message, remedy).begun(aside.since));
    }
    if let Some(since) = item.unrouted_since.filter(|_| !is_placed) {
        let message = format!("{name} was requeued and has no route, so nobody will take it");
        return Some(entry(Kind::Unrouted, message, format!("gc sling TARGET {id}")).begun(since));
    }
    if let Some(last) = item.setbacks.last.as_ref().filter(|_| item.setbacks.are_many()) {
        let count = item.setbacks.count;
        let message =
            format!("{name} gets nowhere: {count} times, a session has died or passed it back");
        let session = word(last.bead.as_str());
        let remedy =
            format!("correct what gc session logs {session} shows, then run gc work retry {id}");
        return Some(entry(Kind::Circling, message, remedy));
    }
    if item.level(oversight) != Level::Fine {
        let warning = entry(Kind::BudgetWarning, format!("{name} has used {share}"), raise);
        return Some(Entry { occasion: occasion_of(&limit), ..warning });
    }
    of_unpriced(&limit, &item.spent.cost(&oversight.prices))
}
