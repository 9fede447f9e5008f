//! Sends and reads mail.

use axum::{Json, extract::State, http::StatusCode};
use gc_core::{
    command::{Command, MailboxView, Outcome},
    delivery,
    names::HUMAN,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Answer, Made, Routes, Shared};
use crate::{
    http::{
        page::{Page, Paging},
        request::{Id, InRig, Key, Posted, Query, in_rig},
    },
    objects::{self, Mail},
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_mail, send_mail))
        .routes(routes!(read_mail))
        .routes(routes!(archive_mail))
}

fn mail(outcome: Outcome) -> Answer<Mail> {
    match outcome {
        Outcome::Mail(mail) => Ok(Json(objects::mail(&mail))),
        other => Err(other.into()),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Inbox {
    /// A session. By default, `human`.
    to: Option<String>,
    rig: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// List a mailbox's unread mail
#[utoipa::path(
    get, path = "/v0/mail", tag = "mail", params(Inbox),
    responses((status = 200, body = Page<Mail>)),
)]
async fn list_mail(State(service): Shared, Query(ask): Query<Inbox>) -> Answer<Page<Mail>> {
    let command = Command::Mailbox(MailboxView::Inbox, ask.to.map(Into::into));
    let paging = Paging {
        command: in_rig(ask.rig, command),
        filter: String::new(),
        belongs: |mail: &delivery::Mail| !mail.read && !mail.archived,
        limit: ask.limit,
        cursor: ask.cursor,
    };
    let page = paging.read(&service, |outcome| match outcome {
        Outcome::Mailbox(mail) => Ok(mail),
        other => Err(other.into()),
    });
    Ok(Json(page.await?.map(|mail| objects::mail(mail))))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewMail {
    /// A session, or `human`.
    to: String,
    /// A session that exists. By default, `human`.
    from: Option<String>,
    /// By default, the body's first line.
    subject: Option<String>,
    body: Option<String>,
    /// Whether to nudge and wake the recipient, unless it is held.
    notify: Option<bool>,
    rig: Option<String>,
}

/// Send mail
#[utoipa::path(
    post, path = "/v0/mail", tag = "mail", params(InRig, Key), request_body = NewMail,
    responses((status = 201, body = Mail)),
)]
async fn send_mail(State(service): Shared, Posted(new, envelope): Posted<NewMail>) -> Made<Mail> {
    let command = Command::SendMail {
        to: new.to.into(),
        subject: new.subject,
        body: new.body.unwrap_or_default(),
        notify: new.notify.unwrap_or(false),
    };
    let command = match new.from.filter(|from| from != HUMAN) {
        Some(from) => Command::For(from.into(), command.into()),
        None => command,
    };
    let sent = service.run(envelope.once(new.rig, command)?).await?;
    Ok((StatusCode::CREATED, mail(sent)?))
}

/// Mark mail as read
#[utoipa::path(
    post, path = "/v0/mail/{id}/read", tag = "mail", params(Id),
    responses((status = 200, body = Mail)),
)]
async fn read_mail(State(service): Shared, Id(id): Id) -> Answer<Mail> {
    mail(service.run(Command::ReadMail(id.into())).await?)
}

/// Take mail out of its mailbox
#[utoipa::path(
    post, path = "/v0/mail/{id}/archive", tag = "mail", params(Id),
    responses((status = 200, body = Mail)),
)]
async fn archive_mail(State(service): Shared, Id(id): Id) -> Answer<Mail> {
    mail(service.run(Command::ArchiveMail(id.into())).await?)
}
