//! `gc mail …`.

use std::{collections::BTreeSet, process::ExitCode, sync::Arc};

use clap::{Args, Subcommand};
use gc_adapters::{clock, objects};
use gc_core::{
    command::{Command, Gesture, MailboxView, Outcome},
    delivery::Mail,
    error::{Code, Error},
    names::HUMAN,
    store::{Index, Key},
};
use serde_json::json;

use super::hook::Injection;
use crate::{
    context::{Context, unexpected},
    output::{self, Ran, fields, line, table, tell_of_hook_failure},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Send mail; it waits until it is read, and wakes nobody
    Send {
        /// A session, or `human`
        #[arg(value_name = "SESSION", required_unless_present_any = ["all", "recipient"])]
        to: Option<String>,
        /// The same
        #[arg(long = "to", value_name = "SESSION")]
        recipient: Option<String>,
        /// Send it to every other session that runs
        #[arg(long, conflicts_with = "recipient")]
        all: bool,
        /// Send it as this session. Inside a session, the sender is always that
        #[arg(long, value_name = "SESSION")]
        from: Option<String>,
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
    Check {
        #[command(flatten)]
        mailbox: Mailbox,
        #[command(flatten)]
        injection: Injection,
    },
    /// Count the mail in a mailbox
    Count(Mailbox),
    /// Print mail, and mark it as read
    Read {
        /// The mail's ID
        mail: String,
    },
    /// Print mail, and leave it unread
    Peek {
        /// The mail's ID
        mail: String,
    },
    /// Print the whole exchange that mail is a part of
    Thread {
        /// The mail's ID
        mail: String,
    },
    /// Mark mail as read
    MarkRead {
        /// The mail's ID
        mail: String,
    },
    /// Undo that
    MarkUnread {
        /// The mail's ID
        mail: String,
    },
    /// Take mail out of its mailbox
    #[command(alias = "delete")]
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
    pub(super) fn command(&self) -> Command {
        let of = |view, mailbox: &Mailbox| {
            Command::Mailbox(view, mailbox.session.as_deref().map(Into::into))
        };
        match self {
            Self::Send { to, recipient, all, letter, .. } => {
                // Where a flag says who gets it, the first word is a part of the text.
                let first_word = to.iter().filter(|_| *all || recipient.is_some()).cloned();
                let words = first_word.chain(Some(letter.text()).filter(|text| !text.is_empty()));
                Command::SendMail {
                    to: recipient.as_ref().or(to.as_ref()).map_or(HUMAN, String::as_str).into(),
                    body: Vec::from_iter(words).join(" "),
                    subject: letter.subject.clone(),
                    notify: letter.notify,
                }
            }
            Self::Reply { mail, letter } => Command::ReplyMail {
                mail: mail.as_str().into(),
                body: letter.text(),
                subject: letter.subject.clone(),
                notify: letter.notify,
            },
            Self::Read { mail }
            | Self::Peek { mail }
            | Self::Thread { mail }
            | Self::MarkRead { mail }
            | Self::MarkUnread { mail } => Command::ReadMail(mail.as_str().into()),
            Self::Archive { mail } => Command::ArchiveMail(mail.as_str().into()),
            Self::Inbox(mailbox) => of(MailboxView::Inbox, mailbox),
            Self::Check { mailbox, .. } => of(MailboxView::Check, mailbox),
            Self::Count(mailbox) => of(MailboxView::Count, mailbox),
        }
    }

    pub(super) fn run(self, context: Result<Context, Error>) -> Ran {
        let command = self.command();
        if let Self::Check { injection, .. } = &self
            && injection.is_asked()
        {
            context
                .and_then(|it| remind(&it, command, injection))
                .err()
                .iter()
                .for_each(tell_of_hook_failure);
            return Ok(ExitCode::SUCCESS);
        }
        let context = &context?;
        let sent = |mail: &Mail| line(format_args!("Sent {} to {}.", mail.id, mail.to));
        let marked = |how| move |mail: &Mail| line(format_args!("{} is {how}.", mail.id));
        match self {
            Self::Inbox(_) => show_mailbox(context, command, MailboxView::Inbox),
            Self::Check { .. } => show_mailbox(context, command, MailboxView::Check),
            Self::Count(_) => show_mailbox(context, command, MailboxView::Count),
            Self::Read { .. } => print(context, context.run(command)?, whole),
            Self::Peek { mail } => print(context, Outcome::Mail(find(context, &mail)?), whole),
            Self::Thread { mail } => {
                print(context, Outcome::Mailbox(thread(context, &mail)?), whole)
            }
            Self::MarkRead { .. } => print(context, context.run(command)?, marked("read")),
            Self::MarkUnread { mail } => print(
                context,
                context.gesture(Gesture::MarkUnread(mail.into()), None)?,
                marked("unread"),
            ),
            Self::Archive { .. } => print(context, context.run(command)?, |mail| {
                line(format_args!("Archived {}.", mail.id))
            }),
            Self::Send { all: true, .. } => {
                print(context, context.gesture(Gesture::Broadcast, Some(command))?, sent)
            }
            Self::Send { from: Some(sender), .. } if sender != HUMAN => {
                let outcome = context.run_in_city(command, |mut invocation| {
                    if invocation.caller.is_none() {
                        invocation.command = Command::For(sender.into(), invocation.command.into());
                    }
                    invocation.into()
                });
                print(context, outcome?, sent)
            }
            Self::Send { .. } | Self::Reply { .. } => print(context, context.run(command)?, sent),
        }
    }
}

fn print(context: &Context, outcome: Outcome, describe: impl Fn(&Mail) -> String) -> Ran {
    match outcome {
        Outcome::Mail(mail) => context.out.answer(&objects::mail(&mail), || describe(&mail)),
        Outcome::Mailbox(all) if all.is_empty() => {
            context.out.answer(&[(); 0], || "No other session runs.")
        }
        Outcome::Mailbox(all) => {
            let objects = Vec::from_iter(all.iter().map(|mail| objects::mail(mail)));
            context
                .out
                .answer(&objects, || Vec::from_iter(all.iter().map(|it| describe(it))).join("\n"))
        }
        other => Err(unexpected(&other)),
    }
}

fn find(context: &Context, id: &str) -> Result<Arc<Mail>, Error> {
    context.view(|snapshot| Ok(snapshot.value(&Key::Id(id.into()))?))?.ok_or_else(|| {
        let hint = "`gc mail inbox` shows the unread mail";
        Error::new(Code::MailNotFound, format!("there is no mail `{id}`"), hint)
    })
}

/// The mail that `id` answers, the first of the exchange, and all that answers any of those.
fn thread(context: &Context, id: &str) -> Result<Vec<Arc<Mail>>, Error> {
    let mut members = BTreeSet::from([find(context, id)?.id.clone()]);
    let mut all = context.view(|snapshot| Ok(snapshot.values::<Mail>(&Index::Mail)?))?;
    // An answer comes after what it answers, so one sweep each way finds them all.
    for mail in all.iter().rev().chain(&all) {
        let ids = [&mail.id].into_iter().chain(&mail.reply_to);
        if ids.clone().any(|id| members.contains(id)) {
            members.extend(ids.cloned());
        }
    }
    all.retain(|mail| members.contains(&mail.id));
    Ok(all)
}

/// Tells an agent of its unread mail. None of the mail's own words are put before it unasked.
fn remind(context: &Context, command: Command, injection: &Injection) -> Result<(), Error> {
    match context.run(command)? {
        Outcome::Mailbox(mail) if mail.is_empty() => Ok(()),
        Outcome::Mailbox(mail) => output::print(&injection.format.wrap(&format!(
            "<system-reminder>\nYou have {} unread mail. List it with: gc mail inbox\n</system-reminder>",
            mail.len()
        ))),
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

fn show_mailbox(context: &Context, command: Command, view: MailboxView) -> Ran {
    let mail = match context.run(command)? {
        Outcome::Mailbox(mail) => mail,
        other => return Err(unexpected(&other)),
    };
    let unread = mail.iter().filter(|mail| !mail.read).count();
    match view {
        MailboxView::Check => context
            .out
            .verdict(unread > 0, &json!({"unread": unread}), || format!("{unread} unread")),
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
            context.answer_list("messages", &objects, || {
                table(["ID", "FROM", "SUBJECT"], mail.iter().map(row), "No unread mail.")
            })
        }
    }
}
