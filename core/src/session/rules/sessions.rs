//! The sessions that one pass has read, and positions among them.
//!
//! A pass looks sessions up by ID, which needs them in ID order, and keeps tables by position, which
//! needs that order not to change. So the list that was read can be edited, but never grows. The
//! beads that the pass mints are kept beside it, where no [`Position`] can point.

use alloc::{sync::Arc, vec::Vec};
use core::ops::{Index, IndexMut};

use crate::{
    base::names::BeadId,
    session::{
        config::{Config, Template},
        records::{bead::Bead, work::Work},
    },
};

/// An open bead, with the unfinished work that it owns by ID.
#[derive(Clone, Debug)]
pub(crate) struct Session {
    pub(crate) bead: Arc<Bead>,
    pub(crate) work: Vec<Arc<Work>>,
    /// The agent config that backs it, unless that is missing.
    pub(crate) backing: Option<Arc<Template>>,
}

impl Session {
    pub(crate) fn new(bead: Arc<Bead>, config: &Config) -> Self {
        Self { backing: bead.template_in(config).cloned(), bead, work: Vec::new() }
    }

    /// Whether it owns work that is ready or in progress.
    pub(crate) fn is_busy(&self) -> bool {
        self.work.iter().any(|work| work.is_actionable())
    }

    /// Whether something keeps it from retirement.
    pub(crate) fn is_anchored(&self) -> bool {
        !self.work.is_empty() || self.bead.has_anchor_mark()
    }
}

/// One of the sessions that were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position(usize);

/// Any session of a pass: one that was read, or one that it has minted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Read(Position),
    Minted(usize),
}

impl From<Position> for Place {
    fn from(position: Position) -> Self {
        Self::Read(position)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Sessions {
    /// In ID order, each once.
    read: Vec<Session>,
    minted: Vec<Session>,
}

impl Sessions {
    /// `beads` must be in ID order, as an index gives them.
    pub(super) fn of(beads: Vec<Arc<Bead>>, config: &Config) -> Self {
        let mut read = Vec::<Session>::with_capacity(beads.len());
        for bead in beads {
            // The sessions of one wave are neighbours, so their agent config is looked up only once.
            let neighbours = read.last().and_then(|neighbour| neighbour.backing.as_ref());
            let same = neighbours.filter(|it| bead.identity().is_none() && it.id == bead.template);
            let backing = same.or_else(|| bead.template_in(config)).cloned();
            read.push(Session { bead, backing, work: Vec::new() });
        }
        Self { read, minted: Vec::new() }
    }

    /// The same sessions and some more. It makes a new list, because all positions change.
    pub(super) fn including(mut self, more: Vec<Arc<Bead>>, config: &Config) -> Self {
        if !more.is_empty() {
            self.read.extend(more.into_iter().map(|bead| Session::new(bead, config)));
            self.read.sort_by(|left, right| left.bead.id.cmp(&right.bead.id));
            self.read.dedup_by(|left, right| left.bead.id == right.bead.id);
        }
        self
    }

    pub(crate) fn add_minted(&mut self, session: Session) -> Place {
        self.minted.push(session);
        Place::Minted(self.minted.len() - 1)
    }

    /// Those that were read.
    pub(crate) fn iter(&self) -> core::slice::Iter<'_, Session> {
        self.read.iter()
    }

    pub(crate) fn positions(&self) -> impl Iterator<Item = Position> + use<> {
        (0..self.read.len()).map(Position)
    }

    /// Every bead, the minted ones included.
    pub(crate) fn beads(&self) -> impl Iterator<Item = &Arc<Bead>> {
        self.read.iter().chain(&self.minted).map(|session| &session.bead)
    }

    pub(crate) fn find(&self, id: &BeadId) -> Option<Position> {
        self.read.binary_search_by(|session| session.bead.id.cmp(id)).ok().map(Position)
    }

    /// Like [`find`](Self::find), but faster for IDs that are asked for in ascending order: it
    /// tries the position after the last match before it searches.
    pub(crate) fn cursor(&self) -> impl FnMut(&BeadId) -> Option<Position> {
        let mut next = 0;
        move |id| {
            let is_next = self.read.get(next).is_some_and(|session| session.bead.id == *id);
            let position = if is_next { Position(next) } else { self.find(id)? };
            next = position.0 + 1;
            Some(position)
        }
    }

    /// A table with one value for each session that was read.
    pub(crate) fn table<T>(&self, value: impl FnMut(&Session) -> T) -> BySession<T> {
        BySession(self.read.iter().map(value).collect())
    }
}

impl<P: Into<Place>> Index<P> for Sessions {
    type Output = Session;

    fn index(&self, place: P) -> &Session {
        match place.into() {
            Place::Read(Position(at)) => &self.read[at],
            Place::Minted(at) => &self.minted[at],
        }
    }
}

impl<P: Into<Place>> IndexMut<P> for Sessions {
    fn index_mut(&mut self, place: P) -> &mut Session {
        match place.into() {
            Place::Read(Position(at)) => &mut self.read[at],
            Place::Minted(at) => &mut self.minted[at],
        }
    }
}

/// One value for each session that was read.
#[derive(Clone, Debug)]
pub(crate) struct BySession<T>(Vec<T>);

impl<T> BySession<T> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Position, &T)> {
        self.0.iter().enumerate().map(|(at, value)| (Position(at), value))
    }
}

impl<T> Index<Position> for BySession<T> {
    type Output = T;

    fn index(&self, Position(at): Position) -> &T {
        &self.0[at]
    }
}

impl<T> IndexMut<Position> for BySession<T> {
    fn index_mut(&mut self, Position(at): Position) -> &mut T {
        &mut self.0[at]
    }
}
