//! The JSON objects that tell of agents, and of what needs a person.

use gc_core::{
    agent::{self, Activity},
    attention,
    names::{AgentId, BeadId, Token},
};
use serde::Serialize;
use utoipa::{
    ToSchema,
    openapi::{
        ObjectBuilder, Type,
        schema::{OneOfBuilder, Schema},
    },
};

use super::schema::spellings;
use crate::system::clock::rfc3339;

pub(super) fn optional_activity() -> Schema {
    let null = ObjectBuilder::new().schema_type(Type::Null);
    OneOfBuilder::new().item(activities()).item(null).into()
}

fn activities() -> ObjectBuilder {
    spellings(Activity::ALL)
}

/// A question on an agent's screen.
#[derive(Serialize, ToSchema)]
pub struct Question {
    /// Names this question, and no later one in the same words.
    id: String,
    text: String,
    /// An answer is the number of one of these, from 1.
    options: Vec<String>,
}

pub(super) fn question(bead: &BeadId, question: &agent::Question) -> Question {
    Question {
        id: question.id(bead),
        text: question.text.clone(),
        options: question.options.clone(),
    }
}

/// One thing that needs a person.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct Attention {
    /// What kind of thing it is, such as `question`.
    pub kind: &'static str,
    /// The session, or other thing, that it concerns.
    #[schema(value_type = String)]
    pub subject: Token,
    /// What is the matter.
    pub message: String,
    /// Since when, if that is known.
    #[schema(format = DateTime)]
    pub since: Option<String>,
    /// What would help.
    pub remedy: String,
    /// What tells it from earlier entries of its kind and subject. For a question, that is its ID.
    #[serde(skip)]
    pub occasion: String,
}

/// `entries` as objects.
pub fn attention(entries: Vec<attention::Entry>) -> Vec<Attention> {
    entries.into_iter().map(Attention::of).collect()
}

impl Attention {
    pub(super) fn of(entry: attention::Entry) -> Self {
        let attention::Entry { kind, subject, message, since, remedy, occasion, .. } = entry;
        Self { kind: kind.as_str(), subject, message, since: since.map(rfc3339), remedy, occasion }
    }
}

/// What `notify.command` is given.
#[derive(Serialize)]
pub(crate) struct Notice {
    /// It is the same if the notice is given again, and differs for every other.
    id: String,
    city: String,
    #[serde(flatten)]
    entry: Attention,
}

pub(crate) fn notice(city: &str, entry: &attention::Entry) -> Notice {
    Notice { id: entry.id(), city: city.into(), entry: Attention::of(entry.clone()) }
}

/// What the agent of one running session is doing.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct Agent {
    /// The session.
    #[schema(value_type = String)]
    pub id: BeadId,
    /// Its public handle.
    pub name: String,
    /// Its agent config.
    #[schema(value_type = String)]
    pub template: AgentId,
    /// What it is doing.
    #[schema(schema_with = activities)]
    pub activity: Activity,
}
