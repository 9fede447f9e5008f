//! `gc handoff`.

use std::{process::ExitCode, thread};

use clap::Args;
use gc_core::{
    client::Presence,
    command::{Gesture, Outcome},
    error::Error,
};
use serde_json::json;

use super::hook::HookFormat;
use crate::{
    context::{Context, unexpected},
    output::{Ran, line, tell_of_hook_failure},
};

const DEFAULT_SUBJECT: &str = "context cycle";

#[derive(Args)]
pub(crate) struct Handoff {
    /// The subject of the mail
    #[arg(required_unless_present = "auto")]
    subject: Option<String>,
    /// Its text
    body: Option<String>,
    /// Only send the mail, and exit 0 whatever happens; this is for a provider's hook
    #[arg(long)]
    auto: bool,
    /// Send it to this session, and kill that
    #[arg(long, value_name = "SESSION", conflicts_with = "auto")]
    target: Option<String>,
    #[command(flatten)]
    _format: HookFormat,
}

impl Handoff {
    pub(super) fn run(self, context: Result<Context, Error>) -> Ran {
        let subject = self.subject.unwrap_or_else(|| DEFAULT_SUBJECT.into());
        let body = self.body.unwrap_or_default();
        if self.auto {
            let sent = context.and_then(|it| it.gesture(Gesture::Memo(subject, body), None));
            sent.err().iter().for_each(tell_of_hook_failure);
            return Ok(ExitCode::SUCCESS);
        }
        let context = context?;
        let gesture = match self.target {
            Some(target) => Gesture::HandoffOf(target.into(), subject, body),
            None => Gesture::Handoff(subject, body),
        };
        match context.gesture(gesture, None)? {
            Outcome::Mail(mail) => {
                context.out.answer(&json!({"to": mail.to, "restarts": false}), || {
                    line(format_args!("Sent {} to {}.", mail.id, mail.to))
                })
            }
            Outcome::Session(bead) => {
                let object = json!({"to": bead.id, "restarts": true});
                context.out.answer(&object, || "The mail is sent. This session now restarts.")?;
                // An agent that got its prompt back would go on with what it has just handed off.
                if context.presence()? == Presence::Running {
                    thread::sleep(context.config()?.settings().longest_wait());
                }
                Ok(ExitCode::SUCCESS)
            }
            other => Err(unexpected(&other)),
        }
    }
}
