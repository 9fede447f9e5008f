//! What every request must pass before it reaches a handler.

use std::{net::IpAddr, sync::Arc};

use axum::{
    Router,
    body::{Body, HttpBody, to_bytes},
    extract::{Request, State},
    http::{
        HeaderMap, StatusCode, Uri,
        header::{AUTHORIZATION, HOST, ORIGIN},
        uri::Authority,
    },
    middleware::{self, Next},
    response::Response,
};
use tokio::time::timeout;

use super::{
    limits::{BODY_BYTES, SLOWNESS},
    refusal::Refusal,
    token::Token,
};

/// The one path that needs no token.
pub(super) const HEALTH: &str = "/health";
/// The header that a web page cannot send to another site unasked.
pub(super) const CSRF_HEADER: &str = "X-GC-Request";

/// `router`, behind the checks, with a refusal in JSON for whatever it has no handler for.
pub(super) fn around(router: Router, token: Token) -> Router {
    let lost = |status, code, message: &'static str| {
        move || async move { Refusal::new(status, code, message, "`/openapi.json` lists the routes") }
    };
    router
        .fallback(lost(StatusCode::NOT_FOUND, "route_not_found", "there is no such route"))
        .method_not_allowed_fallback(lost(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "the route does not take this method",
        ))
        .layer(middleware::from_fn_with_state(Arc::new(token), admit))
}

async fn admit(
    State(token): State<Arc<Token>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    check_site(&head.headers)?;
    if head.uri.path() != HEALTH {
        check_token(&head.headers, &token)?;
        if !head.method.is_safe() && head.headers.get(CSRF_HEADER).is_none_or(|it| it.is_empty()) {
            let message = format!("a {} needs the {CSRF_HEADER} header", head.method);
            let hint = format!("send `{CSRF_HEADER}: 1`");
            return Err(Refusal::new(StatusCode::FORBIDDEN, "csrf", message, hint));
        }
    }
    Ok(next.run(Request::from_parts(head, receive(body).await?)).await)
}

/// A page whose name has been pointed at this machine still sends that name.
fn check_site(headers: &HeaderMap) -> Result<(), Refusal> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local_origin = |origin: &[u8]| {
        Uri::try_from(origin).is_ok_and(|origin| origin.host().is_some_and(is_loopback))
    };
    let (code, header) = if !host.is_some_and(|host| is_loopback(host.host())) {
        ("foreign_host", "Host")
    } else if !headers.get_all(ORIGIN).iter().all(|origin| is_local_origin(origin.as_bytes())) {
        ("foreign_origin", "Origin")
    } else {
        return Ok(());
    };
    let message = format!("the {header} header does not name this machine");
    Err(Refusal::new(StatusCode::FORBIDDEN, code, message, "use localhost or a loopback address"))
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn check_token(headers: &HeaderMap, token: &Token) -> Result<(), Refusal> {
    let offered = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match offered {
        Some((scheme, offered))
            if scheme.eq_ignore_ascii_case("bearer") && token.is(offered.trim()) =>
        {
            Ok(())
        }
        _ => Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "unauthorized",
            "the bearer token is missing or wrong",
            "send `Authorization: Bearer` and the content of the city's `.gc/api-token`",
        )),
    }
}

/// The whole body, so that no handler waits for a client.
async fn receive(body: Body) -> Result<Body, Refusal> {
    let too_large = || {
        let message = format!("the body is longer than {BODY_BYTES} bytes, or broke off");
        let hint = "put long text in a file, and send its path";
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message, hint)
    };
    let too_slow = || {
        let message = format!("the body did not arrive within {}s", SLOWNESS.as_secs());
        Refusal::new(StatusCode::REQUEST_TIMEOUT, "too_slow", message, "send it again")
    };
    if body.size_hint().lower() > BODY_BYTES as u64 {
        return Err(too_large());
    }
    let received = timeout(SLOWNESS, to_bytes(body, BODY_BYTES)).await.map_err(|_| too_slow())?;
    received.map(Body::from).map_err(|_| too_large())
}
