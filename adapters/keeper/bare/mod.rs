//! The keeper's system, on the calls of Linux on x86-64 alone. Only its child writes any memory but
//! the stack. `hosted.rs` says what each item promises.

#![allow(unsafe_code)]

mod files;
mod kernel;
mod processes;
mod start;

pub(crate) use self::{
    files::{File, enter, exists, pipe, readable, rename, write_error},
    kernel::{Error, invalid_data},
    processes::{RING, become_shell, exit, go_on_outlasting, outlast_signals, split, status_of},
};
