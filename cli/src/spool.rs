//! Prints on a thread of its own, so that a reader who stops reading does not stop the controller.

use std::{
    io,
    sync::{
        atomic::{AtomicU64, Ordering},
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
    time::Duration,
};

/// How much may wait to be printed. Anything more is left out.
const CAPACITY: usize = 10_000;
/// How long the rest gets to be printed at the end.
const PATIENCE: Duration = Duration::from_secs(2);

/// Things that wait to be printed, each with how many were left out before it.
pub(crate) struct Spool<T> {
    /// The channel makes all of its slots at once, so each is only a pointer.
    waiting: SyncSender<Box<(T, u64)>>,
    left_out: AtomicU64,
    /// It ends when the thread does.
    printing: Receiver<()>,
}

impl<T: Send + 'static> Spool<T> {
    pub(crate) fn start(print: impl Fn(T, u64) + Send + 'static) -> io::Result<Self> {
        let (waiting, queue) = mpsc::sync_channel::<Box<(T, u64)>>(CAPACITY);
        let (alive, printing) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let _alive = alive;
            queue.into_iter().map(|slot| *slot).for_each(|(item, left_out)| print(item, left_out));
        })?;
        Ok(Self { waiting, left_out: AtomicU64::new(0), printing })
    }

    pub(crate) fn push(&self, item: T) {
        let left_out = self.left_out.swap(0, Ordering::Relaxed);
        if self.waiting.try_send(Box::new((item, left_out))).is_err() {
            self.left_out.store(left_out + 1, Ordering::Relaxed);
        }
    }

    /// Says whether everything has been printed. If not, any further output would wait as well.
    pub(crate) fn finish(self) -> bool {
        drop(self.waiting);
        self.printing.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Disconnected)
    }
}
