//! Worlds in which commands never end. The session model's own worlds give them out of a small
//! budget, so no loop that is made of commands can exist there.
//!
//! In an [`Unruly`] world the sessions give them, and in a [`Bustle`] the operators do.

mod bustle;
mod town;
mod unruly;

pub use self::{
    bustle::Bustle,
    unruly::{Deed, Unruly},
};
