//! The HTTP request that asks what a step asks.

use gc_core::command::{Action, Command, Creation, MailboxView, Placement};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{
    Case, Step, agents,
    grammar::{self, Words},
};

/// The routes that only read or give a directive, and have no step of their own. The end-to-end tests
/// call them.
const WITHOUT_A_CASE: [&str; 15] = [
    "get /health",
    "get /openapi.json",
    "post /v0/agent/{id}/retry",
    "get /v0/attention",
    "get /v0/costs",
    "get /v0/doctor",
    "get /v0/events/stream",
    "get /v0/extmsg/bindings",
    "get /v0/session/{id}/logs",
    "get /v0/status",
    "get /v0/work",
    "delete /v0/work/{id}",
    "get /v0/work/{id}",
    "post /v0/work/{id}/budget",
    "post /v0/work/{id}/retry",
];

/// One request.
pub(super) struct Route {
    pub(super) method: &'static str,
    /// The path, as the OpenAPI document has it.
    pattern: String,
    id: String,
    query: Vec<(&'static str, String)>,
    pub(super) body: Option<Value>,
    pub(super) key: Option<String>,
    /// The command that the server must make of it.
    pub(super) command: Command,
    pub(super) wait: bool,
    /// Whether the step is a lookup alone, so that the command's writes must be thrown away.
    pub(super) is_lookup: bool,
}

impl Route {
    /// `None` if HTTP has no way to say it.
    pub(super) fn of(step: &Step) -> Option<Self> {
        let mut words = Words::of(step).ok()?;
        let wait = words.flag("--wait");
        let key = grammar::idempotency(&mut words).map(|it| it.key.to_string());
        let lookup = match *words.as_strs().as_slice() {
            ["resolve", "session", it] => {
                Some(Command::Nudge { target: it.into(), text: "?".into() })
            }
            ["resolve", "factory", it] => Some(Command::New(Creation::of(it))),
            ["resolve", "provider", it] => Some(Command::ProviderCreate(Creation::of(it))),
            _ => None,
        };
        let is_lookup = lookup.is_some();
        let command = as_placement(lookup.or_else(|| grammar::command(words, step).ok())?);
        // Over HTTP an operator acts for a session, and has no epoch that could be stale.
        let is_operator =
            !matches!(step.error.as_deref(), Some("stale_runtime" | "not_in_session"));
        let can_act = matches!(command, Command::Claim(_) | Command::SendMail { .. });
        if !is_operator || (step.caller.is_some() && !can_act) {
            return None;
        }
        let command = match &step.caller {
            Some(caller) => Command::For(caller.as_str().into(), command.into()),
            None => command,
        };
        let mut query = Vec::new();
        let (method, pattern, id, body) = request(&command, wait, None, &mut query)?;
        query.extend(step.rig.clone().map(|rig| ("rig", rig)));
        let body = Some(body).filter(|body| !body.is_null());
        Some(Self { method, pattern, id: id.into(), query, body, key, command, wait, is_lookup })
    }

    pub(super) fn path(&self) -> String {
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let query = self.query.iter().map(|(name, value)| format!("{name}={}", encode(value)));
        let path = self.pattern.replace("{id}", &encode(&self.id));
        format!("{path}?{}", Vec::from_iter(query).join("&"))
    }
}

/// An update of work must do as `work assign` and `work route` do.
fn as_placement(command: Command) -> Command {
    let nowhere = Placement::default();
    match command {
        Command::Assign { work, target } => {
            Command::PlaceWork(work, Placement { assignee: Some(Some(target)), ..nowhere })
        }
        Command::Route { work, template, execution: false } => {
            Command::PlaceWork(work, Placement { routed_to: Some(Some(template)), ..nowhere })
        }
        Command::Route { work, template, execution: true } => Command::PlaceWork(
            work,
            Placement { execution_routed_to: Some(Some(template)), ..nowhere },
        ),
        other => other,
    }
}

fn placed(mut body: Value, placement: &Placement) -> Value {
    let Placement { assignee, routed_to, execution_routed_to } = placement;
    for (name, field) in [
        ("assignee", assignee),
        ("gc.routed_to", routed_to),
        ("gc.execution_routed_to", execution_routed_to),
    ] {
        field.iter().for_each(|value| body[name] = json!(value));
    }
    body
}

/// The method, the path, its `{id}` and the body.
fn request<'a>(
    command: &'a Command,
    wait: bool,
    actor: Option<&str>,
    query: &mut Vec<(&'static str, String)>,
) -> Option<(&'static str, String, &'a str, Value)> {
    let post = |path: &str, id, body| ("post", format!("/v0/{path}"), id, body);
    let get = |path: &str, id| ("get", format!("/v0/{path}"), id, Value::Null);
    let patch = |path: &str, id, body| ("patch", format!("/v0/{path}"), id, body);
    let create = |kind, Creation { template, alias, options, message }: &Creation| {
        let body = json!({
            "kind": kind, "name": template, "alias": alias, "options": options, "message": message,
            "async": !wait,
        });
        post("sessions", "", body)
    };
    Some(match command {
        Command::For(actor, command) => request(command, wait, Some(actor.as_str()), query)?,
        Command::New(creation) => create("agent", creation),
        Command::ProviderCreate(creation) => create("provider", creation),
        Command::Session(Action::Attach | Action::Peek, _) => return None,
        Command::Session(Action::Show, target) => get("session/{id}", target.as_str()),
        Command::Session(action, target) => {
            let waits = matches!(action, Action::Wake | Action::Close);
            query.extend(waits.then(|| ("wait", wait.to_string())));
            post(&format!("session/{{id}}/{action:?}").to_lowercase(), target.as_str(), Value::Null)
        }
        Command::Alias { target, alias } => {
            patch("session/{id}", target.as_str(), json!({"alias": alias}))
        }
        Command::Nudge { target, text } => {
            post("session/{id}/messages", target.as_str(), json!({"message": text}))
        }
        Command::List { template, .. } => {
            query.extend(template.iter().map(|template| ("template", template.to_string())));
            get("sessions", "")
        }
        Command::Sling { target, work } => {
            post("sling", "", json!({"target": target, "bead": work}))
        }
        Command::CreateWork { title, blocked_by, placement, .. } => {
            post("work", "", placed(json!({"title": title, "blocked_by": blocked_by}), placement))
        }
        Command::PlaceWork(work, placement) => {
            patch("work/{id}", work.as_str(), placed(json!({}), placement))
        }
        Command::Claim(work) => {
            post("work/{id}/claim", work.as_str(), json!({"session_id": actor?}))
        }
        Command::Requeue(work) => post("work/{id}/requeue", work.as_str(), Value::Null),
        Command::Finish(work) => post("work/{id}/close", work.as_str(), Value::Null),
        Command::SendMail { to, body, notify, .. } => {
            post("mail", "", json!({"to": to, "from": actor, "body": body, "notify": notify}))
        }
        Command::Mailbox(MailboxView::Inbox, to) => {
            query.extend(to.iter().map(|to| ("to", to.to_string())));
            get("mail", "")
        }
        Command::ReadMail(mail) => post("mail/{id}/read", mail.as_str(), Value::Null),
        Command::ArchiveMail(mail) => post("mail/{id}/archive", mail.as_str(), Value::Null),
        Command::Bind { conversation, target } => {
            post("extmsg/bind", "", json!({"conversation": conversation, "session_id": target}))
        }
        Command::Unbind { target, conversation } => {
            post("extmsg/unbind", "", json!({"conversation": conversation, "session_id": target}))
        }
        Command::Inbound { conversation, text, dedup_key } => {
            let message =
                json!({"conversation": conversation, "text": text, "dedup_key": dedup_key});
            post("extmsg/inbound", "", json!({"message": message}))
        }
        _ => return None,
    })
}

/// Whether any of the case's steps can be given over HTTP. A command that is begun and finished
/// apart cannot, and so could not share a key with one that is.
pub fn has_route(case: &Case) -> bool {
    let races_a_key =
        |step: &Step| step.action.starts_with("begin") && step.action.contains("--key");
    case.steps.iter().any(|step| Route::of(step).is_some()) && !case.steps.iter().any(races_a_key)
}

/// Checks that a case calls each route of the OpenAPI document.
pub fn check_routes(cases: &[Case]) -> Result<(), String> {
    let routes = Vec::from_iter(cases.iter().flat_map(|case| &case.steps).filter_map(Route::of));
    let document = json!(gc_adapters::http::openapi());
    let mut uncalled = Vec::new();
    for (pattern, item) in document["paths"].as_object().into_iter().flatten() {
        for method in item.as_object().into_iter().flat_map(|item| item.keys()) {
            let is_called = routes.iter().any(|it| it.method == method && it.pattern == *pattern)
                || (pattern == agents::ANSWER_ROUTE && cases.iter().any(agents::has_route));
            if !is_called {
                uncalled.push(format!("{method} {pattern}"));
            }
        }
    }
    if uncalled == WITHOUT_A_CASE { Ok(()) } else { Err(format!("no case calls {uncalled:?}")) }
}
