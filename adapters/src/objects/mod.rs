//! The JSON objects that scripts rely on, from the CLI and over HTTP alike. Keys are only ever added.

mod agents;
pub mod bd;
mod costs;
mod dossier;
mod events;
pub(crate) mod items;
mod log;
mod messages;
mod reports;
mod schema;
mod sessions;
pub(crate) mod surroundings;
pub mod workflows;

pub(crate) use self::{agents::notice, schema::spellings};
pub use self::{
    agents::{Agent, Attention, Question, attention},
    costs::{Budget, Costs, Group, Usage},
    dossier::{Branch, Dossier},
    events::{Event, event, line},
    items::{Item, Work, item, work},
    log::{LogEntry, News, SessionLog},
    messages::{Mail, Nudge, mail, nudge},
    reports::{CityStatus, Diagnosis, Findings, Overview, Status},
    sessions::{Details, Session, details, details_among, session, session_among},
    surroundings::{attention_list, network_store},
};
pub use crate::city::presence::summary::Controller;
