//! What one agent needs a person for.

use alloc::{format, string::String, vec::Vec};

use super::{Entry, Kind};
use crate::{
    agent::{Activity, AgentRecord, Hindrance, Reminded, Trouble},
    base::phrase::word,
    session::records::bead::Bead,
};

/// What the agent of `bead` needs a person for. A refusal of its provider is the outage's entry.
pub fn of_agent(bead: &Bead, record: &AgentRecord) -> Vec<Entry> {
    if !record.is_current(bead) || !bead.is_up() {
        return Vec::new();
    }
    let (name, target) = (bead.handle(), word(bead.id.as_str()));
    let entry = |kind, message, since, remedy| Entry {
        since: Some(since),
        ..Entry::new(kind, bead.id.token(), message, remedy)
    };
    let mut entries = Vec::new();
    if let Some(question) = record.open_question() {
        let id = question.id(&bead.id);
        let message = format!("{name} asks: {} [{}]", question.text, question.menu());
        let remedy = format!("gc session answer {target} NUMBER --question {}", word(&id));
        entries
            .push(Entry { occasion: id, ..entry(Kind::Question, message, record.since, remedy) });
    }
    let is_own = |cause: &String| {
        record.stage.is_failed()
            || record.recovery.is_singled_out
            || Trouble::Failing(cause.clone()).refusal().is_none()
    };
    let trouble = match (record.activity, &record.cause) {
        (Activity::Failing, Some(cause)) if is_own(cause) => {
            let remedy = format!("correct that and nudge it; or gc session reset {target}");
            Some((Kind::Failing, cause, remedy))
        }
        (Activity::Stuck, Some(cause)) => {
            Some((Kind::Stuck, cause, format!("gc session kill {target}")))
        }
        _ => None,
    };
    if let Some((kind, cause, remedy)) = trouble {
        let message = format!("{name} is {}: {cause}", record.activity);
        entries.push(entry(kind, message, record.since, remedy));
    }
    entries.extend(record.recovery.neglected().map(|reminded| of_neglect(bead, reminded)));
    entries.extend(record.hindrance.map(|hindrance| match hindrance {
        Hindrance::Draft(since) => entry(
            Kind::Draft,
            format!("text that was left at the prompt of {name} holds its messages up"),
            since,
            format!("send or clear it in gc session attach {target}"),
        ),
        Hindrance::UnknownScreen(since) => entry(
            Kind::UnknownScreen,
            format!("no rule knows the screen of {name}, so nothing is typed into it"),
            since,
            format!("gc session attach {target}"),
        ),
    }));
    entries
}

fn of_neglect(bead: &Bead, reminded: &Reminded) -> Entry {
    let Reminded { item, count, .. } = reminded;
    let (name, target) = (bead.handle(), word(bead.id.as_str()));
    let said = reminded.said.as_ref().map(|said| format!("; it last said: {said}"));
    let (fault, otherwise) = match reminded.is_begun {
        true => (
            format!("has left {item} unfinished"),
            format!("gc work requeue {}", word(item.as_str())),
        ),
        false => (format!("does not claim {item}"), format!("gc session reset {target}")),
    };
    let message = format!("{name} {fault}, after {count} reminders{}", said.unwrap_or_default());
    let remedy = format!("gc session nudge {target} ANSWER, or {otherwise}");
    Entry::new(Kind::Neglected, bead.id.token(), message, remedy).begun(reminded.at)
}
