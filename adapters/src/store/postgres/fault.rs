//! A failure of the database, and what to do about it.

use tokio_postgres::error::{Severity, SqlState};

use crate::system::background::with_causes;

#[derive(Debug)]
pub(super) enum Fault {
    Postgres(tokio_postgres::Error),
    /// No answer came in time.
    Silent,
    Other(String),
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Other(format!("{error}; it is damaged: restore it from a backup"))
    }
}

impl Fault {
    /// Whether the connection went with it, and so all knowledge of what the server did.
    pub(super) fn is_loss(&self) -> bool {
        match self {
            Self::Postgres(error) => error
                .as_db_error()
                .is_none_or(|error| error.parsed_severity() != Some(Severity::Error)),
            Self::Silent => true,
            Self::Other(_) => false,
        }
    }

    pub(super) fn is_missing_table(&self) -> bool {
        matches!(self, Self::Postgres(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE))
    }

    /// The cause, and the next step where one is known.
    pub(super) fn explain(&self) -> String {
        let error = match self {
            Self::Postgres(error) => error,
            Self::Silent => return "the server does not answer".into(),
            Self::Other(cause) => return cause.clone(),
        };
        let cause =
            error.as_db_error().map_or_else(|| with_causes(error), |it| it.message().into());
        let remedy = match error.code() {
            _ if cause.contains("unsupported startup parameter") => {
                "; a pooler takes no `options=`, so use `ALTER ROLE … SET search_path` instead"
            }
            Some(&SqlState::INVALID_PASSWORD) => "; check GC_STORE_PASSWORD or PGPASSWORD",
            Some(&SqlState::INVALID_CATALOG_NAME) => "; create it first",
            Some(&SqlState::INVALID_SCHEMA_NAME) => "; create the one that `search_path` names",
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => "; the user must own the database or schema",
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => "; name the primary, not a replica",
            Some(&SqlState::UNDEFINED_OBJECT) => "; `gc` needs PostgreSQL 14 or later",
            Some(_) => "",
            None if cause.contains("password missing") => "; set GC_STORE_PASSWORD or PGPASSWORD",
            None if cause.contains("certificate") => {
                "; name the host as its certificate does, and its authority with `sslrootcert` or GC_STORE_CA"
            }
            None if cause.contains("does not support TLS") => {
                "; turn TLS on there, or add `sslmode=disable` to the URL"
            }
            None => "",
        };
        cause + remedy
    }
}
