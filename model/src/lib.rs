//! The world around `gc-core`, for the model checker.
