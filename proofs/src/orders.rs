//! The commands that worlds give, each with the words that a user would type.

use std::{sync::Arc, time::Duration};

use gc_core::{
    command::{
        Action, Ambient, Command, Creation, Idempotency, Placement, Reload, Suspendable, Trigger,
    },
    config::{CitySpec, Config, Fingerprint},
    store::Record,
    transfer::Import,
};
use gc_model::Order;

use crate::setting::ITEM;

const CONVERSATION: &str = "chat";

fn order(words: impl Into<String>, command: Command) -> Order {
    Order { words: words.into(), invocation: command.into(), from_session: false }
}

fn from_session(words: &str, command: Command) -> Order {
    Order { from_session: true, ..order(words, command) }
}

pub(crate) fn session(action: Action, target: &str) -> Order {
    let verb = format!("{action:?}").to_lowercase();
    order(format!("session {verb} {target}"), Command::Session(action, target.into()))
}

/// The same order, from a client that waits for its outcome.
pub(crate) fn waiting(mut order: Order) -> Order {
    order.invocation.wait = true;
    Order { words: order.words + " --wait", ..order }
}

pub(crate) fn in_rig(rig: &str, mut order: Order) -> Order {
    order.invocation.rig = Ambient::Rig(rig.into());
    Order { words: format!("{} --rig {rig}", order.words), ..order }
}

pub(crate) fn new_session(template: &str, alias: Option<&str>) -> Order {
    let flag = alias.map(|alias| format!(" --alias {alias}")).unwrap_or_default();
    order(
        format!("session new {template}{flag}"),
        Command::New(Creation { alias: alias.map(Into::into), ..Creation::of(template) }),
    )
}

/// The same order, under the idempotency key that all such orders share.
pub(crate) fn keyed(mut order: Order) -> Order {
    let request = Fingerprint::of_texts([order.words.as_str()]);
    order.invocation.idempotency = Some(Idempotency { key: "k".into(), request });
    Order { words: order.words + " --key k", ..order }
}

pub(crate) fn provider_create(provider: &str, message: &str) -> Order {
    let words = format!("provider create {provider} --message {message}");
    let creation = Creation { message: Some(message.into()), ..Creation::of(provider) };
    keyed(order(words, Command::ProviderCreate(creation)))
}

pub(crate) fn alias(target: &str, alias: &str) -> Order {
    order(
        format!("session alias {target} {alias}"),
        Command::Alias { target: target.into(), alias: alias.into() },
    )
}

pub(crate) fn prune() -> Order {
    order("session prune --before 0", Command::Prune { older_than: Duration::ZERO })
}

pub(crate) fn nudge(target: &str) -> Order {
    order(
        format!("session nudge {target} hello"),
        Command::Nudge { target: target.into(), text: "hello".into() },
    )
}

pub(crate) fn mail(to: &str, notify: bool) -> Order {
    let flag = if notify { " --notify" } else { "" };
    order(
        format!("mail send {to} hello{flag}"),
        Command::SendMail { to: to.into(), subject: None, body: "hello".into(), notify },
    )
}

pub(crate) fn read_mail(id: &str) -> Order {
    order(format!("mail read {id}"), Command::ReadMail(id.into()))
}

pub(crate) fn archive_mail(id: &str) -> Order {
    order(format!("mail archive {id}"), Command::ArchiveMail(id.into()))
}

pub(crate) fn import(what: &str, native: Vec<Record>) -> Order {
    let import = Import { native, ..Import::default() };
    order(format!("import ({what})"), Command::Import(import.into()))
}

pub(crate) fn create(title: &str, blocked_by: Option<&str>) -> Order {
    let flag = blocked_by.map(|id| format!(" --blocked-by {id}")).unwrap_or_default();
    let command = Command::CreateWork {
        title: title.into(),
        description: String::new(),
        blocked_by: blocked_by.into_iter().map(Into::into).collect(),
        placement: Placement::default(),
    };
    order(format!("work create {title}{flag}"), command)
}

pub(crate) fn sling(target: &str) -> Order {
    sling_item(target, ITEM)
}

pub(crate) fn sling_item(target: &str, work: &str) -> Order {
    order(
        format!("sling {target} {work}"),
        Command::Sling { target: target.into(), work: work.into() },
    )
}

pub(crate) fn assign(target: &str) -> Order {
    order(
        format!("work assign {ITEM} {target}"),
        Command::Assign { work: ITEM.into(), target: target.into() },
    )
}

pub(crate) fn assign_raw(assignee: &str) -> Order {
    order(
        format!("work assign {ITEM} {assignee} --raw"),
        Command::AssignRaw { work: ITEM.into(), assignee: assignee.into() },
    )
}

/// Routing reads the item's owner as a legacy token, and rewrites it.
pub(crate) fn route(template: &str) -> Order {
    order(
        format!("work route {ITEM} {template}"),
        Command::Route { work: ITEM.into(), template: template.into(), execution: false },
    )
}

pub(crate) fn create_for(assignee: &str) -> Order {
    let command = Command::CreateWork {
        title: "task".into(),
        description: String::new(),
        blocked_by: Vec::new(),
        placement: Placement { assignee: Some(Some(assignee.into())), ..Placement::default() },
    };
    order(format!("work create task --assignee {assignee}"), command)
}

/// Takes the item from its owner, and sets both of its routes.
pub(crate) fn dispatch(template: &str) -> Order {
    let route = || Some(Some(template.into()));
    let placement =
        Placement { assignee: Some(None), routed_to: route(), execution_routed_to: route() };
    let routes = format!("--routed-to {template} --execution-routed-to {template}");
    order(
        format!("work update {ITEM} --assignee '' {routes}"),
        Command::PlaceWork(ITEM.into(), placement),
    )
}

pub(crate) fn finish() -> Order {
    order(format!("work close {ITEM}"), Command::Finish(ITEM.into()))
}

pub(crate) fn requeue() -> Order {
    order(format!("work requeue {ITEM}"), Command::Requeue(ITEM.into()))
}

pub(crate) fn claim() -> Order {
    from_session("hook --claim", Command::Hook { claim: true })
}

pub(crate) fn drain_ack() -> Order {
    from_session("runtime drain-ack", Command::DrainAck)
}

pub(crate) fn request_restart() -> Order {
    from_session("runtime request-restart", Command::RequestRestart)
}

pub(crate) fn bind(target: &str) -> Order {
    order(
        format!("bind {CONVERSATION} {target}"),
        Command::Bind { conversation: CONVERSATION.into(), target: target.into() },
    )
}

pub(crate) fn unbind(target: &str) -> Order {
    order(format!("unbind {target}"), Command::Unbind { target: target.into(), conversation: None })
}

pub(crate) fn inbound() -> Order {
    let command = Command::Inbound {
        conversation: CONVERSATION.into(),
        text: "hello".into(),
        dedup_key: Some("k".into()),
    };
    order(format!("inbound {CONVERSATION} hello --dedup k"), command)
}

pub(crate) fn set_suspended(target: Suspendable, suspended: bool) -> Order {
    let verb = if suspended { "suspend" } else { "resume" };
    let words = match &target {
        Suspendable::City => verb.into(),
        Suspendable::Rig(rig) => format!("rig {verb} {rig}"),
        Suspendable::Agent(agent) => format!("agent {verb} {agent}"),
    };
    order(words, Command::SetSuspended(target, suspended))
}

pub(crate) fn stop() -> Order {
    order("stop", Command::Stop)
}

/// An edit of the config, which validation may refuse.
pub(crate) fn edit(words: &str, spec: CitySpec) -> Order {
    let offered = Config::validate(spec).map(Arc::new).map_err(|error| error.message);
    order(
        format!("reload ({words})"),
        Command::Reload(Reload { offered, trigger: Trigger::Explicit, fence: None }),
    )
}

/// An edit that the first controller has noticed.
pub(crate) fn noticed_edit(words: &str, spec: CitySpec) -> Order {
    let reload = Reload {
        offered: Ok(crate::setting::valid(spec)),
        trigger: Trigger::Saved,
        fence: Some(1),
    };
    order(format!("save ({words})"), Command::Reload(reload))
}
