//! One thread that keeps a fresh look at every run that the controller has an interest in.
//!
//! A terminal is looked at when it has shown output. Only while something is under way is it also
//! looked at by the clock, because transcripts, signals and people leave no trace on it.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use gc_core::{
    agent::{Act, Input, Interest, Look, Manner, Opening, Outcome, Screen},
    config::{RuntimeKind, ScreenRule, Terminal},
    runtime::{Observation, Tag},
};

use super::{
    gaze::Gaze,
    output::{Bell, OutputWatch},
};
use crate::{
    launch::Whereabouts,
    runtime::{Glance, RuntimeError, runtimes::Runtimes},
    screen::Reader,
};

/// The least time between two looks at one terminal.
const GAP: Duration = Duration::from_millis(150);
/// How many times as long as its last look took a run is then left alone.
const SLOWNESS: u32 = 2;
/// The time between looks while something waits to be typed.
const KEEN_PERIOD: Duration = Duration::from_millis(250);
/// The same while a turn is under way or a person is attached, and where output goes unannounced.
const BUSY_PERIOD: Duration = Duration::from_millis(900);
/// The same for a pod, at which each look is a request to the cluster.
const POD_PERIOD: Duration = Duration::from_secs(30);

/// The looks of one controller. Dropping it ends its thread.
pub(crate) struct Watcher(Arc<Shared>);

struct Shared {
    runtimes: Arc<Runtimes>,
    /// Tells the controller that a look has changed.
    tell: Box<dyn Fn() + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    runs: HashMap<Tag, Watched>,
    /// Compiled once for all the runs that share them.
    readers: HashMap<(Vec<String>, Terminal, Vec<ScreenRule>), Arc<Reader>>,
    /// The thread is started for the first run.
    bell: Option<Bell>,
    is_closed: bool,
}

struct Watched {
    opening: Arc<Opening>,
    /// It has a lock of its own, so that a slow transcript does not hold the controller up.
    gaze: Arc<Mutex<Gaze>>,
    /// What that last came to, and when it will be steady.
    latest: Option<(Look, Instant)>,
    interest: Interest,
    /// Its terminal's file, if it has one on this machine.
    terminal: Option<PathBuf>,
    looked_at: Option<Instant>,
    due: Option<Instant>,
}

impl Watcher {
    pub(crate) fn new(runtimes: Arc<Runtimes>, tell: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared { runtimes, tell: Box::new(tell), state: Mutex::default() }))
    }

    /// From now on, looks at a run with this interest. `place` is asked the first time only.
    pub(crate) fn watch(
        &self,
        opening: &Arc<Opening>,
        interest: Interest,
        place: impl FnOnce() -> Result<Whereabouts, String>,
    ) -> Result<(), String> {
        let (mut state, launch) = (self.0.state(), &opening.launch);
        let earlier = state.runs.remove(&launch.tag);
        if interest == Interest::None {
            return Ok(());
        }
        let is_same = |known: &Watched| {
            let known = &known.opening;
            (&known.rules, &known.launch.process.terminal)
                == (&opening.rules, &launch.process.terminal)
        };
        let watched = match earlier.filter(is_same) {
            Some(known) => Watched { interest, due: Some(Instant::now()), ..known },
            None => Watched {
                opening: opening.clone(),
                gaze: Mutex::new(Gaze::new(opening, state.reader(opening)?, place()?)).into(),
                latest: None,
                interest,
                terminal: self.0.runtimes.terminal_of(launch),
                looked_at: None,
                due: Some(Instant::now()),
            },
        };
        state.runs.insert(launch.tag.clone(), watched);
        if state.bell.is_none() {
            let started = self.start().map_err(|error| format!("cannot watch it: {error}"));
            state.bell = Some(started?);
        }
        state.ring();
        Ok(())
    }

    fn start(&self) -> io::Result<Bell> {
        let ((watch, bell), shared) = (OutputWatch::new()?, self.0.clone());
        thread::Builder::new().spawn(move || shared.keep_looking(watch))?;
        Ok(bell)
    }

    /// The latest looks. Runs that `observation` shows to be gone are forgotten.
    pub(crate) fn looks(&self, observation: &Observation) -> BTreeMap<Tag, Look> {
        let runs = &mut self.0.state().runs;
        if let Observation::Listed(sightings) = observation {
            runs.retain(|tag, _| sightings.binary_search_by(|it| it.tag.cmp(tag)).is_ok());
        }
        runs.iter().filter_map(|(tag, run)| Some((tag.clone(), run.latest.clone()?.0))).collect()
    }

    /// Gives a terminal its input, if one more look shows that nothing has changed.
    pub(crate) fn act(&self, act: &Act) -> Outcome {
        let Some(opening) = self.0.state().runs.get(&act.tag).map(|it| it.opening.clone()) else {
            return Outcome::Stale;
        };
        let glance = self.0.runtimes.glance(&[&opening]).remove(0);
        if !self.0.still_shows(act, &glance) {
            return Outcome::Stale;
        }
        let given = self.0.runtimes.give(&opening.launch, &act.input);
        let text = match &act.input {
            Input::Paste(text) | Input::Send(text) => Some(text.as_str()),
            _ => None,
        };
        self.0.update(&act.tag, |gaze| gaze.note_input(text));
        self.0.look_again_soon(&act.tag);
        match given {
            Ok(()) => Outcome::Done,
            Err(RuntimeError::Busy(_)) => Outcome::Stale,
            Err(error) => Outcome::Failed(error.to_string()),
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.is_closed = true;
        state.ring();
    }
}

impl State {
    fn ring(&self) {
        self.bell.iter().for_each(Bell::ring);
    }

    fn reader(&mut self, opening: &Opening) -> Result<Arc<Reader>, String> {
        let process = &opening.launch.process;
        let key = (process.providers.clone(), process.terminal.clone(), opening.rules.clone());
        if let Some(reader) = self.readers.get(&key) {
            return Ok(reader.clone());
        }
        let reader = Arc::new(Reader::new(process, &opening.rules)?);
        self.readers.insert(key, reader.clone());
        Ok(reader)
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the gaze at a run, and publishes the look that results.
    fn update<T>(&self, tag: &Tag, change: impl FnOnce(&mut Gaze) -> T) -> Option<T> {
        let gaze = self.state().runs.get(tag)?.gaze.clone();
        let mut gaze = gaze.lock().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut gaze);
        self.state().runs.get_mut(tag)?.latest = gaze.latest();
        Some(result)
    }

    fn look_again_soon(&self, tag: &Tag) {
        let mut state = self.state();
        if let Some(run) = state.runs.get_mut(tag) {
            run.due = Some(Instant::now() + GAP);
        }
        state.ring();
    }

    fn still_shows(&self, act: &Act, glance: &Glance) -> bool {
        let looks = self.update(&act.tag, |gaze| {
            let earlier = gaze.latest()?.0;
            gaze.take_in(glance);
            Some((earlier, gaze.latest()?.0))
        });
        let Some((earlier, look)) = looks.flatten() else { return false };
        self.look_again_soon(&act.tag);
        // Input that is still unread would change the screen before this input is read.
        let is_queued = glance.has_unread_input && !matches!(act.input, Input::Send(_));
        act.fits(&look)
            && (look.touched_at, look.is_missing) == (earlier.touched_at, earlier.is_missing)
            && !is_queued
    }

    fn keep_looking(&self, mut watch: OutputWatch) {
        while !self.state().is_closed {
            self.look_at_due(&mut watch);
            let next = self.state().runs.values().filter_map(|run| run.due).min();
            let stirred = watch.wait(next.map(|at| at.saturating_duration_since(Instant::now())));
            for run in self.state().runs.values_mut() {
                if run.terminal.as_ref().is_some_and(|terminal| stirred.contains(terminal)) {
                    let soonest = run.looked_at.map_or_else(Instant::now, |at| at + GAP);
                    run.due = Some(run.due.map_or(soonest, |due| due.min(soonest)));
                }
            }
        }
    }

    /// Those that are due soon are looked at too, since all of a round take one call of tmux.
    fn look_at_due(&self, watch: &mut OutputWatch) {
        let mut state = self.state();
        let is_due = |run: &Watched, at| run.due.is_some_and(|due| due <= at);
        if !state.runs.values().any(|run| is_due(run, Instant::now())) {
            return;
        }
        let mut round = Vec::new();
        for run in state.runs.values_mut().filter(|run| is_due(run, Instant::now() + GAP / 2)) {
            // Armed before the glance, so that no output can fall between the two.
            let is_armed = run.terminal.as_ref().is_some_and(|terminal| watch.arm(terminal));
            round.push((run.opening.clone(), is_armed));
            run.due = None;
        }
        drop(state);
        let openings = Vec::from_iter(round.iter().map(|(opening, _)| &**opening));
        let glances = self.runtimes.glance(&openings);
        let mut is_news = false;
        for ((opening, is_armed), glance) in round.iter().zip(&glances) {
            let (tag, began) = (&opening.launch.tag, Instant::now());
            is_news |= self.update(tag, |gaze| gaze.take_in(glance)) == Some(true);
            if let Some(run) = self.state().runs.get_mut(tag) {
                // A run that is slow to read is read less often, and leaves time for the others.
                let rest = began.elapsed() * SLOWNESS;
                run.looked_at = Some(Instant::now() + rest);
                run.due = run
                    .due
                    .into_iter()
                    .chain(run.next_look(glance, *is_armed).map(|at| at + rest))
                    .min();
            }
        }
        if is_news {
            (self.tell)();
        }
    }
}

impl Watched {
    /// When to look again if the terminal shows no output.
    fn next_look(&self, glance: &Glance, is_armed: bool) -> Option<Instant> {
        let ((look, steady_at), opening, now) =
            (self.latest.as_ref()?, &self.opening, Instant::now());
        let is_pod = opening.launch.runtime == RuntimeKind::K8s;
        let is_in_turn = look.transcript.as_ref().is_some_and(|it| it.is_in_turn);
        let is_busy = match look.screen {
            Screen::Working => opening.manner == Manner::Strict,
            Screen::Unknown | Screen::Missing => is_in_turn,
            _ => false,
        };
        let is_unread = glance.has_terminal && (glance.picture.is_none() || !is_armed);
        let period = match self.interest {
            Interest::Keen if is_pod => Some(BUSY_PERIOD),
            Interest::Keen => Some(KEEN_PERIOD),
            _ if is_pod => (!glance.is_partial).then_some(POD_PERIOD),
            _ if is_busy || is_unread || look.is_frozen || look.touched_at.is_some() => {
                Some(BUSY_PERIOD)
            }
            // Without a terminal, only the transcript can tell that a turn has begun.
            _ if !glance.has_terminal && look.transcript.is_some() => Some(BUSY_PERIOD),
            _ => None,
        };
        let steadied = (!look.is_steady).then(|| (now + GAP).max(*steady_at));
        steadied.into_iter().chain(period.map(|period| now + period)).min()
    }
}
