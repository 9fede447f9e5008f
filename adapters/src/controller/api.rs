//! Keeps the HTTP API where the config in force wants it.

use std::{net::SocketAddr, time::Duration};

use gc_core::error::Error;

use crate::{
    city::{
        CityDir,
        presence::{self, Seat},
    },
    http::{Listener, Server},
};

/// How long the port of a controller that was killed may stay taken. The system drops a process's locks
/// before it closes its sockets.
const LINGERING: Duration = Duration::from_secs(10);
/// The same where no such death is known. One that was killed as it came up has left no sign.
const BRIEF_LINGERING: Duration = Duration::from_secs(1);

/// The API of one controller. With no address it holds nothing.
pub(super) struct Api {
    city: CityDir,
    /// The configured address that it listens on.
    address: Option<SocketAddr>,
    /// Bound, and not yet served.
    listener: Option<Listener>,
    server: Option<Server>,
}

impl Api {
    /// Takes the port, so that a controller which cannot have it ends before it has done anything.
    pub(super) fn bind(city: &CityDir, address: Option<SocketAddr>) -> Result<Self, Error> {
        let patience = if presence::is_duty_posted(city) { LINGERING } else { BRIEF_LINGERING };
        Self::bind_within(city, address, patience)
    }

    fn bind_within(
        city: &CityDir,
        address: Option<SocketAddr>,
        patience: Duration,
    ) -> Result<Self, Error> {
        let listener = address.map(|it| Listener::bind_within(city, it, patience)).transpose()?;
        Ok(Self { city: city.clone(), address, listener, server: None })
    }

    /// Begins to answer, if it has yet to.
    pub(super) fn serve(&mut self, seat: &Seat) -> Result<(), Error> {
        if let Some(listener) = self.listener.take() {
            let server = listener.serve()?;
            seat.post_api_url(Some(&server.url()))?;
            self.server = Some(server);
        }
        Ok(())
    }

    /// Moves to `address`. If that fails, the API stays where it is.
    pub(super) fn move_to(
        &mut self,
        address: Option<SocketAddr>,
        seat: &Seat,
    ) -> Result<(), Error> {
        if address != self.address && address != self.server.as_ref().map(Server::address) {
            let mut next = Self::bind_within(&self.city, address, Duration::ZERO)?;
            next.serve(seat)?;
            if let Some(former) = std::mem::replace(self, next).server {
                former.retire();
            }
            if address.is_none() {
                seat.post_api_url(None)?;
            }
        }
        Ok(())
    }

    /// Wakes the requests that wait for the store to change.
    pub(super) fn tell_of_changes(&self) {
        self.server.iter().for_each(Server::tell_of_changes);
    }
}
