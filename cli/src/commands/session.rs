//! `gc session …`.

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    path::Path,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use clap::{Args, Subcommand};
use gc_adapters::{city::io_error, clock, objects, runtime::pods, runtimes::Runtimes};
use gc_core::{
    agent::Activity,
    bead::{Bead, State},
    city::{self, Agents, client::Answering},
    command::{Action, Command, Creation, Outcome},
    config::RuntimeKind,
    delivery::Nudge,
    error::{Code, Error},
};
use serde_json::json;

use super::{selection::Selection, times::parse_age, work::flags::parse_entry};
use crate::{
    context::{Context, unexpected},
    output::{Ran, cell, cells, fields, line, screen, table},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Create a manual session, start it and attach to it
    New {
        /// The agent config
        config: String,
        /// A name to call it by
        #[arg(long)]
        alias: Option<String>,
        /// Its own value for one of its provider's options, such as model=opus
        #[arg(long = "option", value_name = "KEY=VALUE", value_parser = parse_entry)]
        options: Vec<(String, String)>,
        /// Do not attach
        #[arg(long)]
        no_attach: bool,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// List the sessions that have a bead; `gc status` also shows reserved names
    List {
        /// Only these states, or `all` [default: every one but closed]
        #[arg(long, value_delimiter = ',', value_parser = |text: &str| Selection::parse(text, State::ALL))]
        state: Vec<Selection<State>>,
        /// Only this agent config's
        #[arg(long, value_name = "CONFIG")]
        template: Option<String>,
    },
    /// Show one session, with its activity, its question, its last exit and its undelivered nudges
    Show(Target),
    /// Explain why a session does or does not run, or why a config has so many sessions
    Why {
        /// A session, or template:CONFIG
        target: String,
    },
    /// Wake a session, and connect this terminal to it
    Attach(Target),
    /// Lift a session's hold or quarantine, and start it
    Wake(Awaited),
    /// Stop a session, and keep it stopped until it is woken
    Suspend(Target),
    /// Keep a session running
    Pin(Target),
    /// Undo `pin`; the session is not stopped
    Unpin(Target),
    /// Stop a session's runtime; it starts again if it has a reason to run
    Kill(Target),
    /// End a session's conversation, and restart it if it runs
    Reset(Target),
    /// End a session for good; it must own no unfinished work
    Close(Awaited),
    /// Give a manual or ephemeral session another alias
    Alias {
        #[command(flatten)]
        target: Target,
        /// The new alias
        alias: String,
    },
    /// Queue text to be typed into a session once it runs
    Nudge {
        #[command(flatten)]
        target: Target,
        /// The text; put `--` before it if it begins with a dash
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Answer the question on a session's screen, and wait until its agent has taken the answer
    Answer {
        #[command(flatten)]
        target: Target,
        /// The number of an option, or how its words begin
        choice: String,
        /// Answer only if this is still the question that it asks
        #[arg(long, value_name = "ID")]
        question: Option<String>,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Print a session's latest output
    Peek {
        #[command(flatten)]
        target: Target,
        /// How many lines
        #[arg(long, default_value_t = 50)]
        lines: usize,
        #[arg(hide = true, conflicts_with = "lines")]
        count: Option<usize>,
    },
    /// Print what a session's agent has said and done, also after it has ended
    Logs {
        #[command(flatten)]
        target: Target,
        /// Keep printing as it goes on
        #[arg(short, long)]
        follow: bool,
    },
    /// Close sessions that were retired long ago and hold nothing
    Prune {
        /// How long ago, such as 36h or 7d
        #[arg(long, default_value = "7d", value_name = "DURATION", value_parser = parse_age)]
        before: Duration,
    },
}

#[derive(Args)]
pub(crate) struct Target {
    /// A bead ID, a named session, an alias or a runtime name
    session: String,
}

#[derive(Args)]
pub(crate) struct Waiting {
    /// Return once the intent is stored, without waiting for its outcome
    #[arg(long)]
    no_wait: bool,
}

#[derive(Args)]
pub(crate) struct Awaited {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    waiting: Waiting,
}

impl Target {
    fn to(&self, action: Action) -> Command {
        Command::Session(action, self.session.as_str().into())
    }
}

impl Verb {
    /// The command of the session model that it gives. For an answer or the logs, that only finds
    /// the session.
    pub(super) fn command(&self) -> Command {
        match self {
            Self::New { config, alias, options, .. } => Command::New(Creation {
                alias: alias.clone(),
                options: options.iter().cloned().collect(),
                ..Creation::of(config.as_str())
            }),
            Self::List { state, template } => Command::List {
                template: template.as_deref().map(Into::into),
                closed: listed_states(state).contains(&State::Closed),
            },
            Self::Show(target) | Self::Answer { target, .. } | Self::Logs { target, .. } => {
                target.to(Action::Show)
            }
            Self::Why { target } => Command::Why(target.as_str().into()),
            Self::Attach(target) => target.to(Action::Attach),
            Self::Wake(awaited) => awaited.target.to(Action::Wake),
            Self::Close(awaited) => awaited.target.to(Action::Close),
            Self::Suspend(target) => target.to(Action::Suspend),
            Self::Pin(target) => target.to(Action::Pin),
            Self::Unpin(target) => target.to(Action::Unpin),
            Self::Kill(target) => target.to(Action::Kill),
            Self::Reset(target) => target.to(Action::Reset),
            Self::Peek { target, .. } => target.to(Action::Peek),
            Self::Alias { target, alias } => {
                Command::Alias { target: target.session.as_str().into(), alias: alias.clone() }
            }
            Self::Nudge { target, text } => {
                Command::Nudge { target: target.session.as_str().into(), text: text.join(" ") }
            }
            Self::Prune { before } => Command::Prune { older_than: *before },
        }
    }

    pub(super) fn run(self, context: &Context) -> Ran {
        let command = self.command();
        match self {
            Self::New { no_attach, waiting, .. } => {
                let outcome = context.run_waiting(command, !waiting.no_wait)?;
                let runtime = context
                    .view(|snapshot| Ok(snapshot.city_and_config()?.1.settings().runtime))?;
                let attaches = !no_attach
                    && !waiting.no_wait
                    && runtime != RuntimeKind::Subprocess
                    && has_terminal(context);
                if attaches {
                    attach(context, &*bead_of(outcome)?)
                } else {
                    report(context, outcome)
                }
            }
            Self::Attach(_) => {
                let outcome = context.run_waiting(command, true)?;
                if has_terminal(context) {
                    return attach(context, &*bead_of(outcome)?);
                }
                if !context.out.json {
                    context.out.warning(
                        "the session was woken, but there is no terminal to attach",
                        "`gc session peek` prints its output",
                    );
                }
                report(context, outcome)
            }
            Self::List { state, .. } => list(context, command, &listed_states(&state)),
            Self::Why { .. } => super::why::run(context, command),
            Self::Wake(awaited) | Self::Close(awaited) => {
                report(context, context.run_waiting(command, !awaited.waiting.no_wait)?)
            }
            Self::Show(_)
            | Self::Suspend(_)
            | Self::Pin(_)
            | Self::Unpin(_)
            | Self::Kill(_)
            | Self::Reset(_)
            | Self::Alias { .. }
            | Self::Nudge { .. } => report(context, context.run(command)?),
            Self::Answer { target, choice, question, waiting } => {
                let mut answering = Answering::new(target.session.as_str().into(), choice);
                (answering.question, answering.wait) = (question, !waiting.no_wait);
                let outcome = context.run_in_city(command, |invocation| {
                    (answering.rig, answering.caller) = (invocation.rig, invocation.caller);
                    city::client::Command::Answer(answering)
                })?;
                report(context, outcome)
            }
            Self::Logs { target, follow } => {
                super::logs::run(context, &target.session.into(), follow)
            }
            Self::Peek { lines, count, .. } => {
                let bead = bead_of(context.run(command)?)?;
                let output = screen(&runtimes(context)?.peek(&bead, count.unwrap_or(lines))?);
                context.out.answer(&json!({"id": bead.id, "output": output}), || &output)
            }
            Self::Prune { .. } => match context.run(command)? {
                Outcome::Sessions(closed) => print_list(context, &closed, "Nothing to prune."),
                other => Err(unexpected(&other)),
            },
        }
    }
}

pub(super) fn has_terminal(context: &Context) -> bool {
    !context.out.json && io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub(super) fn runtimes(context: &Context) -> Result<Runtimes, Error> {
    Runtimes::of(&context.city, &mut context.city.store()?)
}

// What `attach` turns into for a pod, as it turns into `tmux` for a pane.
#[derive(Args)]
pub(crate) struct AttachPod {
    #[arg(long)]
    namespace: String,
    #[arg(long)]
    pod: String,
}

impl AttachPod {
    pub(super) fn run(&self) -> Ran {
        pods::attach_terminal(&self.namespace, &self.pod).map_err(|error| {
            Error::new(
                Code::RuntimeFailed,
                error.to_string(),
                "`gc session peek` prints its output",
            )
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn attach(context: &Context, bead: &Bead) -> Ran {
    let mut command = runtimes(context)?.attach(bead)?;
    let error = command.exec();
    Err(io_error("run", Path::new(command.get_program()), error))
}

pub(super) fn bead_of(outcome: Outcome) -> Result<Arc<Bead>, Error> {
    match outcome {
        Outcome::Session(bead) => Ok(bead),
        other => Err(unexpected(&other)),
    }
}

fn report(context: &Context, outcome: Outcome) -> Ran {
    let agents = match &outcome {
        Outcome::Session(bead) | Outcome::Details(bead, _) => {
            context.agents(std::slice::from_ref(bead))?
        }
        _ => Agents::none(),
    };
    match outcome {
        Outcome::Session(bead) => {
            context.out.answer(&objects::session_among(&bead, &agents), || {
                let marks =
                    marks(&bead).into_iter().map(|mark| format!(", {mark}")).collect::<String>();
                line(format_args!(
                    "Session {} ({}) is {}{marks}.",
                    bead.handle(),
                    bead.id,
                    bead.state
                ))
            })
        }
        Outcome::Retained(identity, closing) => {
            context.out.answer(&closing.as_deref().map(objects::session), || {
                line(format_args!(
                    "The session of {identity} is closing; its successor will start."
                ))
            })
        }
        Outcome::Details(bead, nudges) => {
            let object = objects::details_among(&bead, &nudges, &agents);
            context.out.answer(&object, || details(&bead, &nudges, &agents))
        }
        Outcome::Nudge(nudge) => context.out.answer(&objects::nudge(&nudge), || {
            line(format_args!("Nudge {} is queued for {}.", nudge.id, nudge.to.token()))
        }),
        other => Err(unexpected(&other)),
    }
}

/// Its activity, if that says more than its state does.
pub(super) fn activity(bead: &Bead, agents: &Agents) -> Option<Activity> {
    let activity = agents.condition(bead).activity?;
    let is_implied = activity == Activity::Starting && bead.state == State::Creating;
    (activity != Activity::Unknown && !is_implied).then_some(activity)
}

fn marks(bead: &Bead) -> Vec<String> {
    let flags = [
        (bead.closing, "closing"),
        (bead.held, "held"),
        (bead.pinned, "pinned"),
        (bead.wake_pending, "wake pending"),
        (!bead.eligible && bead.is_open(), "ineligible"),
    ];
    let flags = flags.into_iter().filter(|(applies, _)| *applies).map(|(_, flag)| flag.to_owned());
    let stopping = bead.stopping().map(|reason| format!("stopping ({reason})"));
    let pause =
        bead.health.pause.filter(|_| bead.is_in_working_set()).map(|pause| pause.kind.to_string());
    flags.chain(stopping).chain(pause).collect()
}

fn details(bead: &Bead, nudges: &[Arc<Nudge>], agents: &Agents) -> String {
    let condition = agents.condition(bead);
    let cause = condition.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    let some = |values: String| Some(values).filter(|values| values != "-");
    let known = [
        ("id", Some(bead.id.to_string())),
        ("state", Some(bead.state.to_string())),
        ("activity", activity(bead, agents).map(|activity| format!("{activity}{cause}"))),
        ("question", condition.question.map(|it| format!("{} ({})", it.text, it.id(&bead.id)))),
        ("options", condition.question.map(|question| question.menu())),
        ("usage", agents.cost(&bead.id).map(ToString::to_string)),
        ("marks", some(cells(marks(bead)))),
        ("config", Some(bead.template.to_string())),
        ("origin", Some(bead.origin.as_str().into())),
        (
            "identity",
            bead.identity()
                .map(|identity| format!("{identity}, generation {}", cell(bead.generation()))),
        ),
        ("alias", bead.alias.as_ref().map(ToString::to_string)),
        ("runtime name", Some(bead.session_name.to_string())),
        ("starts", Some(bead.epoch.to_string())),
        ("created", Some(clock::rfc3339(bead.created_at))),
        ("paused until", bead.health.pause.map(|pause| clock::rfc3339(pause.until))),
        ("conversation", agents.conversation_key(bead)),
        ("bindings", some(cells(&bead.bindings))),
        (
            "last exit",
            bead.last_exit.as_ref().map(|exit| format!("start {}: {}", exit.epoch, exit.summary)),
        ),
    ];
    let nudges = nudges.iter().map(|nudge| {
        let why = nudge.error.iter().map(|error| format!(" ({error})")).collect::<String>();
        ("nudge", Some(format!("{} {}{why}: {}", nudge.id, nudge.status, nudge.text)))
    });
    let output = bead.last_exit.iter().flat_map(|exit| {
        screen(&exit.output).lines().map(|text| format!("  | {text}\n")).collect::<Vec<_>>()
    });
    fields(known) + &output.collect::<String>() + &fields(nudges)
}

fn listed_states(selections: &[Selection<State>]) -> Vec<State> {
    Selection::resolve(selections, State::ALL, |state| state != State::Closed)
}

fn list(context: &Context, command: Command, states: &[State]) -> Ran {
    match context.run(command)? {
        Outcome::Sessions(mut beads) => {
            beads.retain(|bead| states.contains(&bead.state));
            print_list(context, &beads, "No sessions.")
        }
        other => Err(unexpected(&other)),
    }
}

fn print_list(context: &Context, beads: &[Arc<Bead>], empty: &str) -> Ran {
    let agents = context.agents(beads)?;
    let row = |bead: &Arc<Bead>| {
        let activity = activity(bead, &agents).map(|activity| activity.to_string());
        let (id, config) = (bead.id.to_string(), bead.template.to_string());
        [
            id,
            bead.handle().into(),
            config,
            bead.origin.as_str().into(),
            bead.state.to_string(),
            cells(activity.into_iter().chain(marks(bead))),
        ]
    };
    let objects: Vec<_> = beads.iter().map(|bead| objects::session_among(bead, &agents)).collect();
    context.answer_list("sessions", &objects, || {
        table(["ID", "NAME", "CONFIG", "ORIGIN", "STATE", "MARKS"], beads.iter().map(row), empty)
    })
}
