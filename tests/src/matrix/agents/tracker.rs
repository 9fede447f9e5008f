//! The steps that speak to the tracker, with the words of `bd`.

use gc_core::{
    city::client::Command,
    command::{self, Gesture, Invocation},
    error::Error,
    time::{Timestamp, parse_duration},
    tracker::{Edit, Filter, Link, Priority, Status},
    workflow::{Casting, Change, Slinging},
};

use super::workshop::Workshop;
use crate::{Fallible, matrix::grammar::Words};

pub(super) enum Request {
    Write(Box<Command>),
    List(Box<Filter>),
}

/// What `words` ask for, if they are such a step. `invocation` has the caller and the rig.
pub(super) fn request(
    words: &mut Words,
    mut invocation: Invocation,
    casting: Option<Casting>,
    now: Timestamp,
) -> Fallible<Option<Request>> {
    let gesture = match *words.as_strs() {
        ["bd", "list" | "ready", ..] => return Ok(Some(Request::List(filter(words)?.into()))),
        ["bd", ..] | ["bare", "sling", ..] | ["workflow", ..] => {
            let command = Command::Track(invocation, change(words, casting, now)?.into());
            return Ok(Some(Request::Write(command.into())));
        }
        ["handoff", subject] => Gesture::Handoff(subject.into(), String::new()),
        ["handoff", subject, "--target", target] => {
            Gesture::HandoffOf(target.into(), subject.into(), String::new())
        }
        ["runtime", "drain", target] => Gesture::Drain(target.into()),
        ["broadcast", body] => {
            let (to, body) = ("".into(), body.into());
            invocation.command =
                command::Command::SendMail { to, subject: None, body, notify: false };
            Gesture::Broadcast
        }
        _ => return Ok(None),
    };
    Ok(Some(Request::Write(Command::Gesture(invocation, gesture).into())))
}

/// The formula that `words` name with `--formula`, with the values of their `--var`.
pub(super) fn formula(words: &mut Words, workshop: &Workshop) -> Option<Result<Casting, Error>> {
    let read = workshop.blueprint(&words.option("--formula")?);
    Some(read.map(|blueprint| {
        let mut casting = Casting::new(blueprint.into());
        casting.vars.extend(std::iter::from_fn(|| entry(words.option("--var"))));
        casting.is_root_only = words.flag("--root-only");
        casting
    }))
}

fn entry(text: Option<String>) -> Option<(String, String)> {
    text?.split_once('=').map(|(key, value)| (key.into(), value.into()))
}

fn status(words: &mut Words) -> Fallible<Option<Status>> {
    Ok(words.option("--status").map(|it| Status::parse(&it).ok_or("no such status")).transpose()?)
}

fn filter(words: &mut Words) -> Fallible<Filter> {
    let mut filter = Filter::default();
    filter.statuses.extend(status(words)?);
    filter.assignee = words.option("--assignee").map(Into::into);
    filter.labels.extend(words.option("--label"));
    filter.metadata.extend(entry(words.option("--metadata-field")));
    filter.limit = words.option("--limit").map(|limit| limit.parse()).transpose()?;
    filter.is_of_own_rig = true;
    match *words.as_strs() {
        ["bd", verb] => filter.is_ready = verb == "ready",
        ref other => return Err(format!("no list takes {other:?}").into()),
    }
    Ok(filter)
}

fn change(words: &mut Words, casting: Option<Casting>, now: Timestamp) -> Fallible<Change> {
    let mut edit = Edit::default();
    edit.status = status(words)?;
    edit.fails = words.flag("--failed");
    let has_convoy = words.flag("--convoy");
    edit.claims = words.flag("--claim");
    edit.is_careful = !words.flag("--force");
    edit.priority = words.option("-p").map(|it| Priority::parse(&it)).transpose()?;
    edit.kind = words.option("-t");
    edit.added_labels.extend(words.option("--add-label"));
    edit.removed_labels.extend(words.option("--remove-label"));
    edit.parent = words.option("--parent").map(|parent| Some(parent.into()));
    edit.placement.assignee =
        words.option("--assignee").map(|name| (name != "none").then(|| name.into()));
    while let Some((key, value)) = entry(words.option("--set-metadata")) {
        edit.set_metadata(&key, Some(value.into()));
    }
    let wait = words.option("--defer").map(|wait| parse_duration(&wait)).transpose()?;
    edit.defer_until = wait.map(|wait| Some(now.after(wait)));
    let id = match *words.as_strs() {
        ["bd", "create", title] => {
            edit.title = Some(title.into());
            return Ok(Change::Create(None, edit));
        }
        ["bare", "sling", target, ref work @ ..] => {
            let mut slinging = Slinging::default();
            (slinging.target, slinging.work) = (Some(target.into()), work.concat());
            (slinging.casting, slinging.is_forced, slinging.has_no_convoy) =
                (casting, !edit.is_careful, !has_convoy);
            return Ok(Change::Sling(slinging));
        }
        ["bd", "mol", "pour"] => return Ok(Change::Pour(casting.ok_or("it needs `--formula`")?)),
        ["workflow", "cancel", id] => return Ok(Change::Cancel(id.into())),
        ["bd", "delete", id] => return Ok(Change::Delete(id.into())),
        ["bd", "update", id] => id,
        ["bd", "close", id] => {
            edit.status = Some(Status::Closed);
            id
        }
        ["bd", "dep", "add", id, target] => {
            edit.added_links.push((target.into(), Link::Blocks));
            id
        }
        ["bd", "dep", "remove", id, target] => {
            edit.removed_links.push(target.into());
            id
        }
        ref other => return Err(format!("the tracker has no {other:?}").into()),
    };
    Ok(Change::Update(id.into(), edit))
}
