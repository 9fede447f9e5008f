//! The life of a controller's process. With an embedded store that is one term. With a shared one
//! it stands by until it has the lead, and again whenever it has lost that.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use gc_core::{
    city::City,
    controller::Role,
    error::{Code, Error},
    limits::RETRY,
    store::Key,
    tenure::Resignation,
};

use super::{EventLoop, Notice, Quitter, relocation::follow_move};
use crate::{
    city::{
        CityDir,
        presence::{self, Seat},
    },
    runtime::{leftovers, runtimes::Runtimes},
    store::{CityStore, Store},
    system::io_error,
};

/// How often a standby asks for the lead.
const POLL: Duration = Duration::from_millis(200);
/// How often it checks that it could use that.
const FITNESS_PERIOD: Duration = Duration::from_secs(5);

/// Acts as the controller until `role` is fulfilled, which gives true, or `quitter` says to end.
/// `prepare` is called before each term, with the fence that the city has then, and must see that a
/// config is in force.
pub fn run(
    city: &CityDir,
    seat: Seat,
    role: Role,
    quitter: &Quitter,
    prepare: impl FnMut(&mut CityStore, Option<u64>) -> Result<(), Error>,
    notify: impl FnMut(Notice),
) -> Result<bool, Error> {
    let mut life =
        Life { city, seat, role, quitter, prepare, notify, has_begun: false, found_fit: None };
    let takes_turns = role.is_lasting() && city.is_shared()?;
    let is_fulfilled = if takes_turns { life.take_turns() } else { life.serve_term() }?;
    if is_fulfilled && role != Role::Settle {
        city.untie()?;
    }
    Ok(is_fulfilled)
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
    /// When it was last found that it can see the city's sessions.
    found_fit: Option<Instant>,
}

impl<P, N> Life<'_, P, N>
where
    P: FnMut(&mut CityStore, Option<u64>) -> Result<(), Error>,
    N: FnMut(Notice),
{
    fn serve_term(&mut self) -> Result<bool, Error> {
        let mut store = self.city.store()?;
        // Read before the lead is checked, so that it is no later leader's.
        let fence = record(&mut store)?.map(|city| city.fence);
        check_place(self.city)?;
        if !self.seat.tenure()() {
            let message = Resignation::LostLead.to_string();
            return Err(Error::new(Code::StoreFailed, message, "run the command again"));
        }
        (self.prepare)(&mut store, fence)?;
        self.city.tie_to(&store)?;
        follow_move(self.city, &mut store)?;
        let store_id = store.id().to_owned();
        let mut term = EventLoop::new(self.city, store, &mut self.seat, self.role, self.quitter)?;
        let is_settling = self.role == Role::Settle;
        let ended = term.run(&mut self.notify);
        if term.controller.fence().is_some() {
            (self.has_begun, self.role) = (true, Role::Relieve);
        }
        drop(term);
        if ended.is_ok() {
            presence::post_duty(self.city, false);
        }
        if matches!(ended, Ok(true)) && !is_settling {
            let swept = leftovers::end(&self.city.state_dir(), &store_id);
            swept.map_err(|error| io_error("end what is left of", self.city.root(), error))?;
        }
        ended
    }

    fn take_turns(&mut self) -> Result<bool, Error> {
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
                    (is_standing_by, self.found_fit) = (false, None);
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
        // One that could not lead does not stand by, and says so before it is needed.
        if self.found_fit.is_none_or(|at| at.elapsed() > FITNESS_PERIOD) {
            check_place(self.city)?;
            self.found_fit = Some(Instant::now());
        }
        if self.seat.try_lead(self.city)? {
            return self.serve_term().map(Some);
        }
        // Any stop that it comes across from now on may be a later word than its own start.
        self.role = Role::Relieve;
        Ok(None)
    }
}

/// Fails if the city's sessions run where this process cannot see them.
pub fn check_place(city: &CityDir) -> Result<(), Error> {
    let Some(mut store) = city.existing_store()? else { return Ok(()) };
    let is_tied = record(&mut store)?.is_some_and(|city| city.home.is_some());
    if is_tied { Runtimes::of(city, &mut store).map(drop) } else { Ok(()) }
}

fn record(store: &mut CityStore) -> Result<Option<Arc<City>>, Error> {
    Ok(store.read(|snapshot| snapshot.value(&Key::City))??)
}
