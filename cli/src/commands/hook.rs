//! `gc hook` and `gc runtime …`: what agents run inside their sessions.

use std::{process::ExitCode, sync::Arc};

use clap::{Args, Subcommand};
use gc_adapters::{city::CityDir, launch, objects, query::Offer};
use gc_core::{
    city::CityView,
    command::{Action, Command, Gesture, Invocation, Outcome},
    config::Config,
    error::{Code, Error},
    runtime::Script,
    store::Index,
    work::{Work, WorkStatus},
};
use serde_json::json;

use crate::{
    context::{Context, unexpected},
    output::{Ran, line},
    relay,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Exit 0 if the calling session is surplus or being stopped
    DrainCheck,
    /// Say that the calling session is done, and may be stopped
    DrainAck,
    /// Have the calling session restarted, with a new conversation
    RequestRestart,
    /// Stop a session once its turn is over; it starts again if it has a reason to run
    Drain {
        /// A bead ID, a named session, an alias or a runtime name
        session: String,
    },
}

#[derive(Args)]
pub(crate) struct Hook {
    /// Claim it, atomically
    #[arg(long)]
    pub(super) claim: bool,
    /// If there is none, say that the session is done, and exit 0
    #[arg(long, requires = "claim")]
    drain_ack: bool,
    /// What the agent's `work_query` has printed, inside its sandbox
    #[arg(long, hide = true)]
    offered: Option<String>,
    #[command(flatten)]
    pub(super) injection: Injection,
}

// What the hooks in Gas City's overlays pass. A command that gets it exits 0 whatever happens,
// since an agent may take another status for an order to stop.
#[derive(Args)]
pub(crate) struct Injection {
    #[arg(long, hide = true)]
    inject: bool,
    #[command(flatten)]
    pub(super) format: HookFormat,
}

impl Injection {
    pub(super) fn is_asked(&self) -> bool {
        self.inject
    }
}

#[derive(Args)]
pub(crate) struct HookFormat {
    #[arg(long, hide = true)]
    hook_format: Option<String>,
}

impl HookFormat {
    /// `text`, as the provider's hook must print it for the agent to read it.
    pub(super) fn wrap(&self, text: &str) -> String {
        match self.hook_format.as_deref() {
            Some("gemini") => {
                json!({"hookSpecificOutput": {"additionalContext": text}}).to_string()
            }
            Some(_) | None => text.into(),
        }
    }
}

impl Verb {
    pub(super) fn command(&self) -> Command {
        match self {
            Self::DrainCheck => Command::DrainCheck,
            Self::DrainAck => Command::DrainAck,
            Self::RequestRestart => Command::RequestRestart,
            Self::Drain { session } => Command::Session(Action::Show, session.as_str().into()),
        }
    }

    pub(super) fn run(self, context: &Context) -> Ran {
        let outcome = match &self {
            Self::Drain { session } => {
                context.gesture(Gesture::Drain(session.as_str().into()), None)
            }
            _ => context.run(self.command()),
        };
        match outcome? {
            Outcome::Draining(draining) => {
                context.out.verdict(draining, &json!({"draining": draining}), || "")
            }
            Outcome::Session(bead) => {
                let agents = context.agents(std::slice::from_ref(&bead))?;
                context.out.answer(&objects::session_among(&bead, &agents), || "")
            }
            other => Err(unexpected(&other)),
        }
    }
}

impl Hook {
    pub(super) fn run(self, context: &Context) -> Ran {
        let command = Command::Hook { claim: self.claim };
        let (dialect, outcome) = match self.claim {
            true => context.run_after(command, Holdings::in_dialect)?,
            false => (None, context.run(command)?),
        };
        let items = match outcome {
            Outcome::Items(items) => items,
            Outcome::Query(script) => {
                let output = match self.offered {
                    Some(output) => output,
                    None => {
                        let script = fill_in(context, script)?;
                        if let Some(handed_back) = relay::hand_back(&script) {
                            return handed_back;
                        }
                        query(&context.city, &script)?
                    }
                };
                if !self.claim {
                    return print_offer(context, &output);
                }
                claim_offered(context, &output)?
            }
            other => return Err(unexpected(&other)),
        };
        let drains = items.is_empty() && self.drain_ack;
        if drains {
            context.run(Command::DrainAck)?;
        }
        let ran = match dialect {
            Some(holdings) => holdings.report(context, items.first()),
            None => report(context, &items),
        };
        ran.map(|status| if drains { ExitCode::SUCCESS } else { status })
    }
}

/// What the calling session owned before a claim, for the answer that Gas City gives.
struct Holdings(Vec<Arc<Work>>);

impl Holdings {
    fn in_dialect(
        view: CityView<'_>,
        config: &Config,
        invocation: &Invocation,
    ) -> Result<Option<Self>, Error> {
        let caller = invocation.caller.as_ref().filter(|_| config.conventions().is_gas_city());
        let owned = caller.map(|caller| view.sessions.values(&Index::OwnedBy(caller.bead.token())));
        Ok(owned.transpose()?.map(Self))
    }

    fn report(&self, context: &Context, claimed: Option<&Arc<Work>>) -> Ran {
        let Some(work) = claimed else {
            let object = json!({"ok": true, "action": "drain", "reason": "no_work"});
            return context.out.verdict(false, &object, || "");
        };
        if !context.out.json {
            return context.out.answer(&(), || &work.id);
        }
        let reason = match self.0.iter().find(|held| held.id == work.id).map(|held| held.status) {
            Some(WorkStatus::InProgress) => "existing_assignment",
            Some(_) => "ready_assignment",
            None => "claimed",
        };
        let object = context.view_city(|view| {
            let item = view.tracked(work.clone())?;
            Ok(json!({
                "ok": true,
                "action": "work",
                "reason": reason,
                "bead_id": work.id,
                "assignee": objects::bd::assignee(view, &item)?,
                "route": work.routed_to,
                "root_bead_id": item.card.text_of("gc.root_bead_id"),
            }))
        })?;
        context.out.answer(&object, || "")
    }
}

/// `script`, with the calling session's variables.
fn fill_in(context: &Context, script: Script) -> Result<Script, Error> {
    if !script.command.contains("{{") {
        return Ok(script);
    }
    match context.run(Command::Prime(None))? {
        Outcome::Launch(launch) => launch::fill_in(&context.city, &launch, &script)
            .map_err(|cause| failed(&script, &cause)),
        other => Err(unexpected(&other)),
    }
}

/// What a `work_query` prints.
pub(crate) fn query(city: &CityDir, script: &Script) -> Result<String, Error> {
    launch::run_query(city, script).map_err(|cause| failed(script, &cause))
}

fn failed(script: &Script, cause: &str) -> Error {
    let message = format!("the work_query of {} failed: {cause}", script.template);
    Error::new(Code::RuntimeFailed, message, "correct that command in the config")
}

fn print_offer(context: &Context, output: &str) -> Ran {
    let offer = Offer::parse(output);
    let found = !offer.items.is_empty();
    context.out.verdict(found, &offer.items, || if found { output.trim() } else { "" })
}

fn claim_offered(context: &Context, output: &str) -> Result<Vec<Arc<Work>>, Error> {
    match context.run(Command::ClaimFirst(Offer::parse(output).ids()))? {
        Outcome::Items(items) => Ok(items),
        other => Err(unexpected(&other)),
    }
}

/// One line an item, with its ID first.
fn report(context: &Context, items: &[Arc<Work>]) -> Ran {
    let objects: Vec<_> = items.iter().map(|work| objects::work(work)).collect();
    let text = || {
        items
            .iter()
            .map(|work| line(format_args!("{} {}", work.id, work.title)) + "\n")
            .collect::<String>()
    };
    context.out.verdict(!items.is_empty(), &objects, text)
}
