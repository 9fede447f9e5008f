//! The life of a controller's process. With an embedded store that is one term. With a shared one
//! it stands by until it has the lead, and again whenever it has lost that.

use std::{sync::Arc, time::Duration};

use gc_core::{
    city::City,
    controller::Role,
    error::{Code, Error},
    limits::RETRY,
    store::Key,
};

use super::{EventLoop, Notice, Quitter};
use crate::{
    city::CityDir,
    presence::Seat,
    runtimes::Runtimes,
    store::{CityStore, Store},
};

/// How often a standby asks for the lead.
const POLL: Duration = Duration::from_millis(200);

/// Acts as the controller until `role` is fulfilled, which gives true, or `quitter` says to end.
/// `prepare` is called before each term, and must see that a config is in force.
pub fn run(
    city: &CityDir,
    seat: Seat,
    role: Role,
    quitter: &Quitter,
    prepare: impl FnMut(&mut CityStore) -> Result<(), Error>,
    notify: impl FnMut(Notice),
) -> Result<bool, Error> {
    let mut life = Life { city, seat, role, quitter, prepare, notify, has_begun: false };
    if role.is_lasting() && city.is_shared()? { life.take_turns() } else { life.serve_term() }
}

struct Life<'a, P, N> {
    city: &'a CityDir,
    seat: Seat,
    role: Role,
    quitter: &'a Quitter,
    prepare: P,
    notify: N,
    /// Whether it has led or stood by. Until then, a failure is for whoever started it to see.
    has_begun: bool,
}

impl<P, N> Life<'_, P, N>
where
    P: FnMut(&mut CityStore) -> Result<(), Error>,
    N: FnMut(Notice),
{
    fn serve_term(&mut self) -> Result<bool, Error> {
        let mut store = self.city.store()?;
        (self.prepare)(&mut store)?;
        let mut term = EventLoop::new(self.city, store, &mut self.seat, self.role, self.quitter)?;
        let ended = term.run(&mut self.notify);
        if term.controller.is_elected() {
            (self.has_begun, self.role) = (true, Role::Relieve);
        }
        ended
    }

    fn take_turns(&mut self) -> Result<bool, Error> {
        // Better said now than when the leader has gone.
        check_place(self.city)?;
        let (mut is_standing_by, mut last_trouble) = (false, None);
        loop {
            let pause = match self.try_turn() {
                Ok(Some(is_fulfilled)) => return Ok(is_fulfilled),
                Ok(None) => {
                    if !std::mem::replace(&mut is_standing_by, true) {
                        (self.notify)(Notice::StandingBy);
                    }
                    (self.has_begun, last_trouble) = (true, None);
                    POLL
                }
                Err(error) if !self.has_begun || error.code == Code::SessionsElsewhere => {
                    return Err(error);
                }
                Err(Error { message, .. }) => {
                    self.seat.resign();
                    self.seat.check()?;
                    if last_trouble.replace(message.clone()).as_ref() != Some(&message) {
                        (self.notify)(Notice::Trouble(message));
                    }
                    is_standing_by = false;
                    RETRY
                }
            };
            if self.quitter.stand_by(pause) {
                return Ok(false);
            }
        }
    }

    /// How its term ended, if it could have one.
    fn try_turn(&mut self) -> Result<Option<bool>, Error> {
        if self.seat.try_lead(self.city)? {
            return self.serve_term().map(Some);
        }
        // It was started to have the city run. Once that is so, any stop is a later word.
        if self.role == Role::Serve && !is_stopped(&mut self.city.store()?)? {
            self.role = Role::Relieve;
        }
        Ok(None)
    }
}

/// Fails if the city's sessions run where this process cannot see them.
pub fn check_place(city: &CityDir) -> Result<(), Error> {
    let Some(mut store) = city.existing_store()? else { return Ok(()) };
    let is_tied = record(&mut store)?.is_some_and(|city| city.home.is_some());
    if is_tied { Runtimes::of(city, &mut store).map(drop) } else { Ok(()) }
}

fn is_stopped(store: &mut CityStore) -> Result<bool, Error> {
    Ok(record(store)?.is_some_and(|city| city.stopped))
}

fn record(store: &mut CityStore) -> Result<Option<Arc<City>>, Error> {
    Ok(store.read(|snapshot| snapshot.value(&Key::City))??)
}
