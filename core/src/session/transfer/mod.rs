//! Moving records out of a city and into one.

pub(crate) mod export;
pub(crate) mod import;
pub(crate) mod legacy;
pub(crate) mod outcome;
