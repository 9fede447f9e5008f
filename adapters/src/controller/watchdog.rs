//! Tells other processes when the event loop finishes no pass, which the loop itself cannot do.

use std::{
    mem,
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use gc_core::{attention::Entry, error::Error, limits::LINGER};

use crate::{
    city::{CityDir, presence},
    objects::surroundings,
    system::io_error,
};

/// How long a pass may take, or passes may keep failing, before the controller counts as stalled.
const LIMIT: Duration = Duration::from_secs(10);

enum Word {
    /// A pass has begun.
    Begun,
    /// The pass has failed for this cause.
    Failed(String),
    /// The pass is over.
    Waiting,
}

pub(super) struct Watchdog {
    words: Option<Sender<Word>>,
    /// What the loop is doing. It is no word, since each of those wakes the thread and so delays the pass.
    doing: Arc<Mutex<&'static str>>,
    is_in_pass: bool,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    /// `tell` is given the entry of a stall, once for all that follow each other closely.
    pub(super) fn start(
        city: &CityDir,
        tell: impl Fn(Entry) + Send + 'static,
    ) -> Result<Self, Error> {
        presence::post_stall(city, None);
        let ((words, heard), watched) = (mpsc::channel(), city.clone());
        let doing = Arc::<Mutex<_>>::default();
        let seen = doing.clone();
        let thread = thread::Builder::new().spawn(move || watch(&watched, &heard, &seen, tell));
        let thread =
            thread.map_err(|error| io_error("watch the controller of", city.root(), error))?;
        Ok(Self { words: Some(words), doing, is_in_pass: false, thread: Some(thread) })
    }

    /// `what` completes the sentence "it is …".
    pub(super) fn note_doing(&mut self, what: &'static str) {
        *self.doing.lock().unwrap_or_else(PoisonError::into_inner) = what;
        if !mem::replace(&mut self.is_in_pass, true) {
            self.send(Word::Begun);
        }
    }

    pub(super) fn note_failure(&self, cause: String) {
        self.send(Word::Failed(cause));
    }

    pub(super) fn note_waiting(&mut self) {
        self.is_in_pass = false;
        self.send(Word::Waiting);
    }

    fn send(&self, word: Word) {
        let _ = self.words.as_ref().map(|words| words.send(word));
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.words = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// It sleeps for as long as the loop waits, so it costs an idle controller nothing.
fn watch(city: &CityDir, words: &Receiver<Word>, doing: &Mutex<&str>, tell: impl Fn(Entry)) {
    let mut last_stall = None::<Instant>;
    let (mut since, mut failure) = (None::<Instant>, None::<String>);
    let (mut has_failed, mut is_posted) = (false, false);
    loop {
        let word = match since.filter(|_| !is_posted) {
            Some(since) => words.recv_timeout(LIMIT.saturating_sub(since.elapsed())),
            None => words.recv().or(Err(RecvTimeoutError::Disconnected)),
        };
        match word {
            Ok(Word::Begun) if !has_failed => {
                since.get_or_insert_with(Instant::now);
                failure = None;
            }
            Ok(Word::Begun) => {}
            Ok(Word::Failed(cause)) => (has_failed, failure) = (true, Some(cause)),
            Ok(Word::Waiting) if mem::take(&mut has_failed) => {}
            Ok(Word::Waiting) => {
                since = None;
                if mem::take(&mut is_posted) {
                    presence::post_stall(city, None);
                }
            }
            Err(RecvTimeoutError::Timeout) => {
                let what = *doing.lock().unwrap_or_else(PoisonError::into_inner);
                let why = failure.clone().unwrap_or_else(|| format!("it is {what}"));
                presence::post_stall(city, Some(&why));
                is_posted = true;
                if last_stall.replace(Instant::now()).is_none_or(|at| at.elapsed() > LINGER) {
                    tell(surroundings::held_up(std::process::id(), &why));
                }
            }
            Err(RecvTimeoutError::Disconnected) if is_posted => {
                return presence::post_stall(city, None);
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
