//! Reads the process table once for all who ask at the same time, so that stopping a thousand
//! sessions does not read it thousands of times.

use std::{
    io, mem,
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{self, Sender},
    },
};

use super::{Mark, Row, system};

/// Whose processes are looked for.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux narrows the table"))]
pub(in crate::runtime) struct Inquiry {
    pub(in crate::runtime) mark: Mark,
    pub(in crate::runtime) session: i32,
    /// Whether some are known that may have left both the mark and the session.
    pub(in crate::runtime) has_strays: bool,
}

enum Answer {
    Rows(io::Result<Vec<Row>>),
    /// The table is now this one's to read, for all who wait.
    YourTurn,
}

struct Queue {
    waiting: Vec<(Inquiry, Sender<Answer>)>,
    is_reading: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: Vec::new(), is_reading: false });

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Every process that may be one of those, from a reading that began after this call.
pub(in crate::runtime) fn list(inquiry: Inquiry) -> io::Result<Vec<Row>> {
    let (sender, answers) = mpsc::channel();
    let mut queue = queue();
    if !mem::replace(&mut queue.is_reading, true) {
        let _ = sender.send(Answer::YourTurn);
    }
    queue.waiting.push((inquiry, sender));
    drop(queue);
    loop {
        match answers.recv().map_err(io::Error::other)? {
            Answer::Rows(rows) => return rows,
            Answer::YourTurn => read_for_all(),
        }
    }
}

fn read_for_all() {
    let (inquiries, senders): (Vec<_>, Vec<_>) =
        mem::take(&mut queue().waiting).into_iter().unzip();
    let answers = match system().list(&inquiries) {
        Ok(tables) => Vec::from_iter(tables.into_iter().map(Ok)),
        Err(error) => senders.iter().map(|_| Err(io::Error::other(error.to_string()))).collect(),
    };
    for (sender, rows) in senders.iter().zip(answers) {
        let _ = sender.send(Answer::Rows(rows));
    }
    let mut queue = queue();
    queue.is_reading = queue.waiting.first().is_some_and(|it| it.1.send(Answer::YourTurn).is_ok());
}
