//! Config files as text: reading TOML key by key, and messages that point to a place in it.

pub(crate) mod diagnostic;
pub(crate) mod files;
pub(crate) mod origin;
pub(crate) mod table;
pub(crate) mod unsupported;
#[cfg(test)]
pub(crate) mod vocabulary;
