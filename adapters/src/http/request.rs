//! Reads the parts of a request. Whatever is malformed or unknown is `invalid_input`.

use axum::{
    Json,
    body::Bytes,
    extract::{self, FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use gc_core::{
    command::{Ambient, Command, Idempotency, Invocation},
    config::Fingerprint,
};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{limits::KEY_BYTES, refusal::Refusal};

pub(super) fn malformed(message: impl Into<String>) -> Refusal {
    Refusal::invalid(message, "`/openapi.json` describes each request")
}

/// The `{id}` of a path.
#[derive(IntoParams)]
#[into_params(names("id"), parameter_in = Path)]
pub(super) struct Id(
    /// An ID or, for a session, any target. Write `/` as `%2F`.
    pub(super) String,
);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|fault| malformed(fault.body_text()))
    }
}

/// The query string.
pub(super) struct Query<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|fault| malformed(fault.body_text()))
    }
}

/// The query of a route that takes a target and nothing else.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct InRig {
    /// The rig in which a bare name is read. Without it, only the city is searched.
    pub(super) rig: Option<String>,
}

/// `command`, in the rig that the request names or in none.
pub(super) fn in_rig(rig: Option<String>, command: Command) -> Invocation {
    Invocation { rig: ambient(rig), ..command.into() }
}

pub(super) fn ambient(rig: Option<String>) -> Ambient {
    rig.map_or(Ambient::None, |rig| Ambient::Rig(rig.into()))
}

/// The header of the routes that create something. Only the OpenAPI document reads this.
#[derive(IntoParams)]
#[into_params(names("Idempotency-Key"), parameter_in = Header)]
pub(super) struct Key(
    /// Makes the request safe to repeat, for good: a repeat gets what the first one created.
    #[param(nullable = false, min_length = 1, max_length = 255)]
    #[expect(dead_code)]
    Option<String>,
);

/// A JSON body, and what came with it.
pub(super) struct Posted<T>(pub(super) T, pub(super) Envelope);

/// The rig and the idempotency key of a request that has a body.
pub(super) struct Envelope {
    rig: Option<String>,
    idempotency: Option<Idempotency>,
}

fn one_rig(query: Option<String>, field: Option<String>) -> Result<Option<String>, Refusal> {
    match (query, field) {
        (Some(query), Some(field)) if query != field => Err(Refusal::invalid(
            format!("the query names the rig `{query}`, and the body `{field}`"),
            "name it once",
        )),
        (query, field) => Ok(query.or(field)),
    }
}

/// The body of a route that needs none. A rig in it must not be missed, or the request would act on
/// the city's session of the same name.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OnlyRig {
    rig: Option<String>,
}

impl OnlyRig {
    /// The request's rig, of which `query` is the one in its URL.
    pub(super) fn or(self, query: Option<String>) -> Result<Option<String>, Refusal> {
        one_rig(query, self.rig)
    }
}

impl<S: Send + Sync> FromRequest<S> for OnlyRig {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let bytes = body(request, state).await?;
        if bytes.is_empty() { Ok(Self::default()) } else { object(&bytes).and(parse(&bytes)) }
    }
}

impl Envelope {
    /// The request's rig, of which `field` is the one in its body.
    pub(super) fn rig(&self, field: Option<String>) -> Result<Option<String>, Refusal> {
        one_rig(self.rig.clone(), field)
    }

    /// `command` under the request's key, if it has one.
    pub(super) fn once(self, rig: Option<String>, command: Command) -> Result<Invocation, Refusal> {
        let invocation = in_rig(self.rig(rig)?, command);
        Ok(Invocation { idempotency: self.idempotency, ..invocation })
    }
}

/// Any `Content-Type` will do: the token and the CSRF header keep forms out.
impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Posted<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let (mut head, rest) = request.into_parts();
        let Query(InRig { rig }) = Query::from_request_parts(&mut head, state).await?;
        let key = scoped_key(&head)?;
        let bytes = body(Request::from_parts(head, rest), state).await?;
        let value = object(&bytes)?;
        // A `Value` sorts its keys, so neither their order nor white space makes another request.
        let digest =
            || Fingerprint::of_texts(rig.as_deref().into_iter().chain([&*value.to_string()]));
        let idempotency = key.map(|key| Idempotency { key: key.into(), request: digest() });
        Ok(Self(parse(&bytes)?, Envelope { rig, idempotency }))
    }
}

async fn body(request: Request, state: &(impl Send + Sync)) -> Result<Bytes, Refusal> {
    Bytes::from_request(request, state).await.map_err(|fault| malformed(fault.body_text()))
}

fn object(bytes: &[u8]) -> Result<Value, Refusal> {
    let value = Some(parse(bytes)?).filter(Value::is_object);
    value.ok_or_else(|| malformed("the body is not a JSON object"))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    Json::from_bytes(bytes).map(|json| json.0).map_err(|fault| malformed(fault.body_text()))
}

/// A key counts only on the path that it was sent to.
fn scoped_key(head: &Parts) -> Result<Option<String>, Refusal> {
    let Some(key) = head.headers.get("Idempotency-Key") else { return Ok(None) };
    match key.to_str() {
        Ok(key) if (1..=KEY_BYTES).contains(&key.len()) => {
            Ok(Some(format!("{} {key}", percent_decode_str(head.uri.path()).decode_utf8_lossy())))
        }
        _ => Err(Refusal::invalid(
            format!("an Idempotency-Key is 1 to {KEY_BYTES} ASCII characters"),
            "use a UUID, or a hash of your own key",
        )),
    }
}
