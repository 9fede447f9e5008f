//! Errors, and the one status that each code has.

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use gc_core::{
    command::Outcome,
    error::{Code, Error},
};
use serde::Serialize;
use utoipa::ToSchema;

/// Why a request was refused, or failed.
#[derive(Serialize, ToSchema)]
#[schema(as = Error)]
pub(super) struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    /// The kind, for programs.
    code: &'static str,
    /// The cause.
    message: String,
    /// What to do next.
    hint: String,
}

/// The HTTP status of an error.
fn status_of(code: Code) -> StatusCode {
    match code {
        Code::QualificationRequired
        | Code::InvalidSurfaceClass
        | Code::InvalidInput
        | Code::UnknownOption
        | Code::InvalidOptionValue
        | Code::NotInSession => StatusCode::BAD_REQUEST,
        Code::SessionNotFound
        | Code::FactoryNotFound
        | Code::WorkNotFound
        | Code::MailNotFound
        | Code::RigNotFound
        | Code::CityNotFound => StatusCode::NOT_FOUND,
        Code::AmbiguousSessionTarget
        | Code::AmbiguousFactoryTarget
        | Code::ConfiguredNamedConflict
        | Code::TargetClosing
        | Code::SessionOwnsWork
        | Code::SessionClosed
        | Code::SessionBlocked
        | Code::SessionNotRunning
        | Code::AliasTaken
        | Code::AlreadyClaimed
        | Code::AlreadyBound
        | Code::StaleRuntime
        | Code::ImportConflict
        | Code::SessionsElsewhere
        | Code::ControllerRunning => StatusCode::CONFLICT,
        Code::IdempotencyMismatch => StatusCode::UNPROCESSABLE_ENTITY,
        Code::InvalidConfig | Code::StoreFailed | Code::RuntimeFailed => {
            StatusCode::INTERNAL_SERVER_ERROR
        }
        Code::StartFailed => StatusCode::BAD_GATEWAY,
        Code::ControllerNotRunning => StatusCode::SERVICE_UNAVAILABLE,
        Code::TimedOut => StatusCode::GATEWAY_TIMEOUT,
    }
}

impl Refusal {
    pub(super) fn new(
        status: StatusCode,
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self { status, code, message: message.into(), hint: hint.into() }
    }

    pub(super) fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Error::new(Code::InvalidInput, message, hint).into()
    }

    /// `limit` of something are in use, as `what` says.
    pub(super) fn busy(limit: usize, what: &str) -> Self {
        let message = format!("{limit} {what} already");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "busy", message, "nothing was done; try again")
    }
}

impl From<Error> for Refusal {
    fn from(Error { code, message, hint }: Error) -> Self {
        Self::new(status_of(code), code.as_str(), message, hint)
    }
}

/// Each command has its own kind of outcome; another kind is a fault of `gc` itself.
impl From<Outcome> for Refusal {
    fn from(outcome: Outcome) -> Self {
        let message = format!("the command gave an answer of the wrong kind: {outcome:?}");
        Error::new(Code::RuntimeFailed, message, "report this as a bug").into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let advice = advice.map(|(name, value)| [(name, HeaderValue::from_static(value))]);
        (self.status, advice, Json(self)).into_response()
    }
}
