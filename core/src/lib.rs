//! Every decision of the session model, without I/O.

#![no_std]
