//! What a city looks like, for people and scripts. Nothing here writes.

pub mod doctor;
pub mod status;
pub mod why;
