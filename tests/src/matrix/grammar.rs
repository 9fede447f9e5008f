//! The commands of case files, which read as they do on the command line.

use std::sync::Arc;

use gc_adapters::{config, transfer};
use gc_core::{
    command::{
        Action, Command, Creation, Idempotency, MailboxView, Placement, Reload, Suspendable,
        Trigger,
    },
    config::Fingerprint,
    limits::RETENTION,
    resolve::surface::{self, Registration},
    time::parse_duration,
};

use super::Step;
use crate::Fallible;

/// The words of a step, and its options.
pub(super) struct Words(pub(super) Vec<String>);

impl Words {
    pub(super) fn of(step: &Step) -> Fallible<Self> {
        Ok(Self(shlex::split(&step.action).ok_or("a quote is not closed")?))
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.0.extract_if(.., |word| word == name).count() > 0
    }

    pub(super) fn option(&mut self, name: &str) -> Option<String> {
        let position = self
            .0
            .iter()
            .position(|word| word == name)
            .filter(|position| position + 1 < self.0.len())?;
        self.0.drain(position..=position + 1).next_back()
    }

    pub(super) fn as_strs(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }
}

/// The registered surfaces that a step exercises.
pub fn surfaces_of(step: &Step) -> Vec<Registration> {
    let Ok(mut words) = Words::of(step) else { return Vec::new() };
    words.flag("--wait");
    idempotency(&mut words);
    match words.as_strs().as_slice() {
        ["doctor"] => vec![surface::DOCTOR.registration],
        ["session", "answer", ..] => vec![surface::ANSWER.registration],
        ["session", "logs", _] => vec![surface::LOGS.registration],
        ["agent", "retry", _] => vec![surface::AGENT_RETRY.registration],
        ["bd", "list", "--assignee", ..] => vec![surface::OWNER_FILTER.registration],
        ["runtime", "drain", _] => vec![surface::DRAIN.registration],
        ["handoff", _, "--target", _] => vec![surface::HANDOFF.registration],
        ["bare", "sling", ..] => vec![surface::SLING_DIALECT.registration],
        ["screen", _] => vec![surface::SCREEN.registration],
        ["resolve", "compatibility", _] => vec![surface::STORED_OWNER.registration],
        _ => command(words, step).map(|command| command.surfaces()).unwrap_or_default(),
    }
}

/// The words of a step as they would be typed after `gc`, with their meaning, if they are a command.
pub fn command_of(step: &Step) -> Option<(Vec<String>, Command)> {
    let mut words = Words::of(step).ok()?;
    // These two are for the matrix itself.
    words.flag("--wait");
    words.flag("--hold");
    if words.0.first()? == "begin" {
        words.0.drain(..2);
    }
    let typed = words.0.clone();
    idempotency(&mut words);
    Some((typed, command(words, step).ok()?))
}

/// Takes `--key`. The other words are the request.
pub(super) fn idempotency(words: &mut Words) -> Option<Idempotency> {
    let key = words.option("--key")?.into();
    Some(Idempotency { key, request: Fingerprint::of_texts(words.as_strs()) })
}

pub(super) fn reload(city_toml: &str, trigger: Trigger, fence: Option<u64>) -> Command {
    let offered =
        config::parse(city_toml).map(Arc::new).map_err(|error| error.diagnostic.summary());
    Command::Reload(Reload { offered, trigger, fence })
}

pub(super) fn command(mut words: Words, step: &Step) -> Fallible<Command> {
    if let Some(actor) = words.option("--for") {
        return Ok(Command::For(actor.into(), command(words, step)?.into()));
    }
    let [claim, raw, execution, notify] =
        ["--claim", "--raw", "--execution", "--notify"].map(|flag| words.flag(flag));
    let [alias, template, before, dedup_key] =
        ["--alias", "--template", "--before", "--dedup"].map(|option| words.option(option));
    let blocked_by = std::iter::from_fn(|| words.option("--blocked-by")).map(Into::into).collect();
    let options = std::iter::from_fn(|| words.option("--option"))
        .map(|option| option.split_once('=').map(|(key, value)| (key.into(), value.into())))
        .collect::<Option<_>>()
        .ok_or("write `--option KEY=VALUE`")?;
    let [message, session] = ["--message", "--session"].map(|option| words.option(option));
    let creation = |template: &str| Creation { template: template.into(), alias, options, message };
    let [assignee, routed_to, execution_routed_to] =
        ["--assignee", "--routed-to", "--execution-routed-to"]
            .map(|option| words.option(option).map(|text| (!text.is_empty()).then(|| text.into())));
    let placement = Placement { assignee, routed_to, execution_routed_to };
    let config = || step.config.as_deref().ok_or("this step needs a `config`");
    let mailbox = |view, target: &[&str]| {
        Command::Mailbox(view, target.first().map(|target| (*target).into()))
    };
    Ok(match *words.as_strs().as_slice() {
        ["session", "new", template] => Command::New(creation(template)),
        ["session", "alias", target, alias] => {
            Command::Alias { target: target.into(), alias: alias.into() }
        }
        ["session", "nudge", target, ref text @ ..] => {
            Command::Nudge { target: target.into(), text: text.join(" ") }
        }
        ["session", "list"] => Command::List { template: template.map(Into::into), closed: false },
        ["session", "prune"] => {
            Command::Prune { older_than: before.as_deref().map_or(Ok(RETENTION), parse_duration)? }
        }
        ["session", "why", target] => Command::Why(target.into()),
        ["session", verb, target] => Command::Session(action(verb)?, target.into()),
        ["sling", target, work] => Command::Sling { target: target.into(), work: work.into() },
        ["work", "create", title] => Command::CreateWork {
            title: title.into(),
            description: String::new(),
            blocked_by,
            placement,
        },
        ["work", "update", work] => Command::PlaceWork(work.into(), placement),
        ["work", "claim", work] => Command::Claim(work.into()),
        ["work", "close", work] => Command::Finish(work.into()),
        ["work", "requeue", work] => Command::Requeue(work.into()),
        ["work", "assign", work, assignee] if raw => {
            Command::AssignRaw { work: work.into(), assignee: assignee.into() }
        }
        ["work", "assign", work, target] => {
            Command::Assign { work: work.into(), target: target.into() }
        }
        ["work", "route", work, template] => {
            Command::Route { work: work.into(), template: template.into(), execution }
        }
        ["hook"] => Command::Hook { claim },
        ["mail", "send", to, ref body @ ..] => {
            Command::SendMail { to: to.into(), subject: None, body: body.join(" "), notify }
        }
        ["mail", "reply", mail, ref body @ ..] => {
            Command::ReplyMail { mail: mail.into(), subject: None, body: body.join(" "), notify }
        }
        ["mail", "inbox", ref target @ ..] => mailbox(MailboxView::Inbox, target),
        ["mail", "check", ref target @ ..] => mailbox(MailboxView::Check, target),
        ["mail", "count", ref target @ ..] => mailbox(MailboxView::Count, target),
        ["mail", "read", mail] => Command::ReadMail(mail.into()),
        ["mail", "archive", mail] => Command::ArchiveMail(mail.into()),
        ["prime", ref template @ ..] => Command::Prime(template.first().map(|it| (*it).into())),
        ["runtime", "drain-check"] => Command::DrainCheck,
        ["runtime", "drain-ack"] => Command::DrainAck,
        ["runtime", "request-restart"] => Command::RequestRestart,
        ["agent", verb @ ("suspend" | "resume"), agent] => {
            Command::SetSuspended(Suspendable::Agent(agent.into()), verb == "suspend")
        }
        ["rig", verb @ ("suspend" | "resume"), rig] => {
            Command::SetSuspended(Suspendable::Rig(rig.into()), verb == "suspend")
        }
        [verb @ ("suspend" | "resume")] => {
            Command::SetSuspended(Suspendable::City, verb == "suspend")
        }
        ["events"] => {
            Command::Events { session: session.map(Into::into), template: template.map(Into::into) }
        }
        ["stop"] => Command::Stop,
        ["stop", "--abandon"] => Command::Abandon,
        ["reload"] => reload(config()?, Trigger::Explicit, None),
        ["startup"] => reload(config()?, Trigger::Startup, None),
        ["save"] => reload(config()?, Trigger::Saved, None),
        ["save", "--fence", fence] => reload(config()?, Trigger::Saved, Some(fence.parse()?)),
        ["provider", "create", provider] => Command::ProviderCreate(creation(provider)),
        ["bind", conversation, target] => {
            Command::Bind { conversation: conversation.into(), target: target.into() }
        }
        ["unbind", target, ref only @ ..] => Command::Unbind {
            target: target.into(),
            conversation: only.first().map(|only| (*only).into()),
        },
        ["inbound", conversation, ref text @ ..] => {
            Command::Inbound { conversation: conversation.into(), text: text.join(" "), dedup_key }
        }
        ["import"] => Command::Import(Arc::new(transfer::parse("lines", &step.lines.join("\n"))?)),
        _ => return Err("there is no such step; docs/matrix.md lists them".into()),
    })
}

fn action(verb: &str) -> Fallible<Action> {
    Ok(match verb {
        "wake" => Action::Wake,
        "attach" => Action::Attach,
        "suspend" => Action::Suspend,
        "pin" => Action::Pin,
        "unpin" => Action::Unpin,
        "kill" => Action::Kill,
        "reset" => Action::Reset,
        "close" => Action::Close,
        "show" => Action::Show,
        "peek" => Action::Peek,
        _ => return Err(format!("there is no `session {verb}`").into()),
    })
}
