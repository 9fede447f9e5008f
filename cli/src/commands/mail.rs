//! `gc mail …`.

use std::sync::Arc;

use clap::{Args, Subcommand};
use gc_adapters::{clock, objects};
use gc_core::{
    command::{Command, MailboxView, Outcome},
    delivery::Mail,
};
use serde_json::json;

use crate::{
    context::{Context, unexpected},
    output::{Ran, fields, line, table},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Send mail; it waits until it is read, and wakes nobody
    Send {
        /// A session, or `human`
        #[arg(value_name = "SESSION")]
        to: String,
        #[command(flatten)]
        letter: Letter,
    },
    /// Answer mail
    Reply {
        /// The mail's ID
        mail: String,
        #[command(flatten)]
        letter: Letter,
    },
    /// List unread mail
    Inbox(Mailbox),
    /// Exit 0 if there is unread mail
    Check(Mailbox),
    /// Count the mail in a mailbox
    Count(Mailbox),
    /// Print mail, and mark it as read
    Read {
        /// The mail's ID
        mail: String,
    },
    /// Take mail out of its mailbox
    Archive {
        /// The mail's ID
        mail: String,
    },
}

#[derive(Args)]
pub(crate) struct Letter {
    /// The text; put `--` before it if it begins with a dash
    body: Vec<String>,
    /// The text, as one argument
    #[arg(short, long, conflicts_with = "body", allow_hyphen_values = true)]
    message: Option<String>,
    /// The subject [default: the first line]
    #[arg(short, long, allow_hyphen_values = true)]
    subject: Option<String>,
    /// Also nudge the recipient, and wake it unless it is suspended
    #[arg(long)]
    notify: bool,
}

#[derive(Args)]
pub(crate) struct Mailbox {
    /// Whose [default: the calling session's, else `human`'s]
    session: Option<String>,
}

impl Letter {
    fn text(&self) -> String {
        self.message.clone().unwrap_or_else(|| self.body.join(" "))
    }
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        let sent = |mail: &Mail| line(format_args!("Sent {} to {}.", mail.id, mail.to));
        match self {
            Self::Send { to, letter } => one(
                context,
                Command::SendMail {
                    to: to.into(),
                    body: letter.text(),
                    subject: letter.subject,
                    notify: letter.notify,
                },
                sent,
            ),
            Self::Reply { mail, letter } => one(
                context,
                Command::ReplyMail {
                    mail: mail.into(),
                    body: letter.text(),
                    subject: letter.subject,
                    notify: letter.notify,
                },
                sent,
            ),
            Self::Read { mail } => one(context, Command::ReadMail(mail.into()), whole),
            Self::Archive { mail } => one(context, Command::ArchiveMail(mail.into()), |mail| {
                line(format_args!("Archived {}.", mail.id))
            }),
            Self::Inbox(mailbox) => mailbox.show(context, MailboxView::Inbox),
            Self::Check(mailbox) => mailbox.show(context, MailboxView::Check),
            Self::Count(mailbox) => mailbox.show(context, MailboxView::Count),
        }
    }
}

fn one(context: &Context, command: Command, describe: impl Fn(&Mail) -> String) -> Ran {
    match context.run(command)? {
        Outcome::Mail(mail) => context.out.answer(&objects::mail(&mail), || describe(&mail)),
        other => Err(unexpected(&other)),
    }
}

fn whole(mail: &Mail) -> String {
    let heading = [
        ("from", mail.from.to_string()),
        ("to", mail.to.to_string()),
        ("sent", clock::rfc3339(mail.created_at)),
        ("subject", mail.subject.clone()),
    ];
    format!("{}\n{}", fields(heading.map(|(label, value)| (label, Some(value)))), mail.body)
}

impl Mailbox {
    fn show(self, context: &Context, view: MailboxView) -> Ran {
        let mail = match context.run(Command::Mailbox(view, self.session.map(Into::into)))? {
            Outcome::Mailbox(mail) => mail,
            other => return Err(unexpected(&other)),
        };
        let unread = mail.iter().filter(|mail| !mail.read).count();
        match view {
            MailboxView::Check => {
                context
                    .out
                    .verdict(unread > 0, &json!({"unread": unread}), || format!("{unread} unread"))
            }
            MailboxView::Count => {
                context.out.answer(&json!({"total": mail.len(), "unread": unread}), || {
                    format!("{} total, {unread} unread", mail.len())
                })
            }
            MailboxView::Inbox => {
                let row = |mail: &Arc<Mail>| {
                    [mail.id.to_string(), mail.from.to_string(), mail.subject.clone()]
                };
                let objects: Vec<_> = mail.iter().map(|mail| objects::mail(mail)).collect();
                context.out.answer(&objects, || {
                    table(["ID", "FROM", "SUBJECT"], mail.iter().map(row), "No unread mail.")
                })
            }
        }
    }
}
