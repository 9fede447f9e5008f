//! What every layer uses: names, time, errors and limits. Nothing here knows of a session's records.

#[macro_use]
mod spelling;

pub mod error;
pub mod likeness;
pub mod limits;
pub mod names;
pub(crate) mod phrase;
mod text;
pub mod time;
