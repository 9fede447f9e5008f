//! One line on a terminal that says what a long wait is for, and is gone when the wait is over.

use std::{
    env,
    io::{self, Write},
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use crate::output::{Size, cut, line};

/// What a wait is for, when nothing more is known.
pub(crate) const FOR_CONTROLLER: &str = "Waiting for the controller";

/// A wait that is over by then shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(250);
const ERASE_LINE: &str = "\r\x1b[K";

static DRAWN: Mutex<bool> = Mutex::new(false);

/// Runs `work`, and meanwhile shows what `describe` says. That is called on another thread, and
/// only if standard error is a terminal.
pub(crate) fn during<T>(
    mut describe: impl FnMut() -> String + Send,
    work: impl FnOnce() -> T,
) -> T {
    if Size::of(io::stderr()).is_none() || env::var_os("TERM").is_none_or(|term| term == "dumb") {
        return work();
    }
    let (working, ended) = mpsc::channel::<()>();
    let began = Instant::now();
    let show = move || {
        let mut delay = PATIENCE;
        while ended.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
            let text = line(format_args!("[{}s] {}", began.elapsed().as_secs(), describe()));
            // A line that wrapped could not be erased.
            let room = Size::of(io::stderr()).map_or(0, |size| size.columns - 1);
            let mut drawn = pause();
            *drawn = io::stderr().write_all(cut(&text, room).as_bytes()).is_ok();
            delay = REDRAW;
        }
        drop(pause());
    };
    thread::scope(|scope| {
        // Without the thread, the work is still done.
        let _ = thread::Builder::new().spawn_scoped(scope, show);
        let _working = working;
        work()
    })
}

/// Names a step on a line that stays, for a step that may itself ask questions on the terminal.
pub(crate) fn announce(step: &str) {
    if Size::of(io::stderr()).is_some() {
        let _ = writeln!(io::stderr(), "{}", line(step));
    }
}

/// Takes the line off the terminal, and keeps it off for as long as the result is held.
pub(crate) fn pause() -> MutexGuard<'static, bool> {
    let mut drawn = DRAWN.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::take(&mut *drawn) {
        let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
    }
    drawn
}
