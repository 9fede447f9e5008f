//! Ends a controller from another thread.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc::Sender},
    time::Duration,
};

use super::Wake;

/// Ends the controller that is [run](super::run) with it, and leaves its sessions running.
#[derive(Clone, Default)]
pub struct Quitter(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    has_quit: bool,
    is_standing_by: bool,
    event_loop: Option<Sender<Wake>>,
}

impl Quitter {
    /// Asks the controller to end.
    pub fn quit(&self) {
        let mut state = self.state();
        state.has_quit = true;
        state.event_loop.iter().for_each(|event_loop| _ = event_loop.send(Wake::Quit));
        self.0.1.notify_all();
    }

    /// Whether the controller waits for the lead, and so is not the one that runs the city.
    pub fn is_standing_by(&self) -> bool {
        self.state().is_standing_by
    }

    pub(super) fn reach(&self, event_loop: Sender<Wake>) {
        let mut state = self.state();
        if state.has_quit {
            let _ = event_loop.send(Wake::Quit);
        }
        (state.event_loop, state.is_standing_by) = (Some(event_loop), false);
    }

    /// Waits for `time`, and says whether the controller is to end.
    pub(super) fn stand_by(&self, time: Duration) -> bool {
        let mut state = self.state();
        (state.event_loop, state.is_standing_by) = (None, true);
        let waited = self.0.1.wait_timeout_while(state, time, |state| !state.has_quit);
        waited.unwrap_or_else(PoisonError::into_inner).0.has_quit
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
