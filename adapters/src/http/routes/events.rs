//! The journal, as server-sent events. A stream reads only when its client has taken what it read
//! before, so a slow one queues nothing.

use std::sync::Arc;

use axum::{
    extract::State,
    http::HeaderMap,
    response::{
        IntoResponse,
        sse::{self, KeepAlive, Sse},
    },
};
use futures_util::stream;
use gc_core::error::Error;
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, watch};
use utoipa::{
    IntoParams, PartialSchema, ToSchema,
    openapi::{ObjectBuilder, Type},
};
use utoipa_axum::routes;

use super::{Routes, Shared};
use crate::{
    client::journal::Follower,
    http::{refusal::Refusal, request::Query, service::Service},
    objects::{self, Event},
    store::Line,
};

pub(super) fn routes() -> Routes {
    Routes::default().routes(routes!(stream_events))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Beginning {
    /// Begin after the event of this number; 0 gives the whole journal. By default, begin now.
    after: Option<u64>,
}

/// One server-sent event.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only the OpenAPI document reads it")]
struct Frame {
    /// The `sequence` of its data.
    id: Option<String>,
    #[schema(schema_with = event_as_text)]
    data: String,
}

fn event_as_text() -> ObjectBuilder {
    let text = ObjectBuilder::new().schema_type(Type::String);
    text.content_media_type("application/json").content_schema(Some(Event::schema()))
}

/// Follow every change, with its reason
#[utoipa::path(
    get, path = "/v0/events/stream", tag = "city",
    params(
        Beginning,
        ("Last-Event-ID" = Option<u64>, Header, nullable = false, description = "Overrides `after`"),
    ),
    responses((
        status = 200, description = "The stream", content_type = "text/event-stream", body = Frame,
    )),
)]
async fn stream_events(
    State(service): Shared,
    Query(Beginning { after }): Query<Beginning>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    let last = headers.get("Last-Event-ID").map(|id| {
        id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(|| {
            Refusal::invalid("Last-Event-ID is not a number", "send the `id` of an event")
        })
    });
    if after.is_some_and(|after| i64::try_from(after).is_err()) {
        return Err(Refusal::invalid("`after` is too large", "send the `id` of an event"));
    }
    let after = last.transpose()?.or(after);
    let (_permit, changes) = service.subscribe()?;
    let follower = service.with_store(move |store| match after {
        Some(sequence) => Follower::after(store, sequence),
        None => Ok(Follower::from_now(store)?),
    });
    let (follower, unsent) = (follower.await?, Vec::new().into_iter());
    let feed = Feed { service, follower, unsent, changes, _permit };
    let events = stream::unfold(Some(feed), |feed| async move {
        let mut feed = feed?;
        Some(match feed.next().await.transpose()? {
            Ok(entry) => {
                let event = sse::Event::default().id(entry.sequence.to_string());
                (event.json_data(objects::line(&entry)), Some(feed))
            }
            Err(error) => (sse::Event::default().event("error").json_data(error), None),
        })
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

struct Feed {
    service: Arc<Service>,
    follower: Follower,
    unsent: std::vec::IntoIter<Line>,
    changes: watch::Receiver<()>,
    _permit: OwnedSemaphorePermit,
}

impl Feed {
    /// The next event, once there is one; `None` when the server ends.
    async fn next(&mut self) -> Result<Option<Line>, Error> {
        while self.unsent.len() == 0 {
            let mut follower = self.follower;
            let read =
                self.service.with_store(move |store| Ok((follower.read_lines(store)?, follower)));
            let (entries, follower) = read.await?;
            (self.unsent, self.follower) = (entries.into_iter(), follower);
            if self.unsent.len() == 0 && self.changes.changed().await.is_err() {
                break;
            }
        }
        Ok(self.unsent.next())
    }
}
