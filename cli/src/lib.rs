//! The `gc` command.
