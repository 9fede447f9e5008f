//! Performs what `gc-core` asks for.
