//! The sessions that one pass has read, and positions among them.
//!
//! A pass looks sessions up by ID, which needs them in ID order, and keeps tables by position, which
//! needs that order not to change. So the list that was read can be edited, but never grows. The
//! beads that the pass mints are kept beside it, where no [`Position`] can point.

use alloc::{sync::Arc, vec::Vec};
use core::ops::{Index, IndexMut};

use crate::{
    base::{
        names::{BeadId, NamedId, ends_like_an_id},
        time::Timestamp,
    },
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
    pub(crate) outline: Outline,
}

/// What several steps of a pass ask of every bead. The beads of a large city fit in no cache, so these
/// steps read a copy that lies in the list itself. It cannot go stale:
/// [`Sessions::replace_bead`] is the only way to change a bead, and renews it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outline {
    pub(crate) created_at: Timestamp,
    pub(crate) epoch: u32,
    pub(crate) is_named: bool,
    pub(crate) is_eligible: bool,
    pub(crate) is_paused: bool,
    pub(crate) has_run: bool,
    pub(crate) is_up: bool,
    pub(crate) is_supply: bool,
    pub(crate) is_draining: bool,
    /// Whether it holds a name that is reserved for another.
    pub(crate) has_conflict: bool,
}

impl Outline {
    fn of(bead: &Bead, config: &Config) -> Self {
        Self {
            created_at: bead.created_at,
            epoch: bead.epoch,
            is_named: bead.identity().is_some(),
            is_eligible: bead.eligible,
            is_paused: bead.health.pause.is_some(),
            has_run: bead.run.is_some(),
            is_up: bead.is_up(),
            is_supply: bead.is_supply(),
            is_draining: bead.is_draining(),
            has_conflict: conflicts_of(bead, config).next().is_some(),
        }
    }
}

/// The named sessions whose reserved names `bead` holds.
pub(super) fn conflicts_of<'a>(
    bead: &'a Bead,
    config: &'a Config,
) -> impl Iterator<Item = &'a NamedId> {
    // A configured name never ends like an ID, and most runtime names do, so those need no look-up.
    let is_own = |name: &str| bead.identity().is_some_and(|own| own.as_str() == name);
    let names = bead.claims_that(move |name| !(is_own(name) || ends_like_an_id(name)));
    let owners = names.filter_map(|name| config.reserver(&name));
    owners.filter(|owner| bead.identity() != Some(owner))
}

impl Session {
    pub(crate) fn new(bead: Arc<Bead>, config: &Config) -> Self {
        Self::backed_by(bead.template_in(config).cloned(), bead, config)
    }

    fn backed_by(backing: Option<Arc<Template>>, bead: Arc<Bead>, config: &Config) -> Self {
        Self { outline: Outline::of(&bead, config), bead, work: Vec::new(), backing }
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
            read.push(Session::backed_by(backing, bead, config));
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

    /// Takes in a change that the pass has planned for a bead.
    pub(crate) fn replace_bead(&mut self, place: Place, bead: Arc<Bead>, config: &Config) {
        let session = match place {
            Place::Read(Position(at)) => &mut self.read[at],
            Place::Minted(at) => &mut self.minted[at],
        };
        session.outline = Outline::of(&bead, config);
        session.bead = bead;
    }

    pub(super) fn add_work(&mut self, Position(owner): Position, work: Arc<Work>) {
        self.read[owner].work.push(work);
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
