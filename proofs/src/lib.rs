//! The worlds in which `gc-core` is model-checked.
