//! The narrow way out of an agent's sandbox: two pipes to a `gc` that runs outside it.
//!
//! The store and the config name commands that the controller runs, so a sandboxed agent must not
//! write them. Its `gc` sends its arguments here instead. The server is one of the session's own
//! processes, so it acts as that session whatever the agent claims, and ends with it.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::mpsc,
    thread,
};

use gc_core::limits::MAX_TEXT_BYTES;
use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    sys::stat::Mode,
    unistd::mkfifo,
};
use serde::{Deserialize, Serialize};

/// Names the directory of a session's relay.
pub const VARIABLE: &str = "GC_RELAY";

const REQUESTS: &str = "requests";
const REPLIES: &str = "replies";
/// A longer request is cut, and so is never answered. Escaping may make a text six times as long.
const MAX_REQUEST_BYTES: u64 = 8 * MAX_TEXT_BYTES as u64;

/// What a command printed, and how it ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Printed {
    /// Its exit status.
    pub status: u8,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// One line in either pipe. A reply has the number of its request.
#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    number: u64,
    content: T,
}

/// Makes `dir` a relay. Whatever an earlier run has left in it goes.
pub(crate) fn prepare(dir: &Path) -> io::Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir)?;
    }
    fs::create_dir_all(dir)?;
    let make = |name| Ok(mkfifo(&dir.join(name), Mode::S_IRUSR | Mode::S_IWUSR)?);
    [REQUESTS, REPLIES].into_iter().try_for_each(make)
}

/// Answers each request with `run`, for as long as this process lives.
pub fn serve(dir: &Path, run: impl Fn(&[String]) -> Printed) -> io::Result<()> {
    // Both are opened once, since the agent can put other files in their places. As this process
    // holds both ends of each, neither ends when a client goes.
    let open = |name| {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(dir.join(name))
    };
    let (mut replies, mut requests) = (open(REPLIES)?, BufReader::new(open(REQUESTS)?));
    // A reply that nobody reads must not keep the next request from being read.
    let (sender, unsent) = mpsc::sync_channel::<Envelope<Printed>>(16);
    thread::Builder::new()
        .spawn(move || unsent.iter().try_for_each(|it| send(&mut replies, &it)))?;
    loop {
        let mut line = Vec::new();
        requests.by_ref().take(MAX_REQUEST_BYTES).read_until(b'\n', &mut line)?;
        if let Ok(Envelope::<Vec<String>> { number, content }) = serde_json::from_slice(&line) {
            sender.send(Envelope { number, content: run(&content) }).map_err(io::Error::other)?;
        }
    }
}

/// Has the relay in `dir` run `gc` with these arguments. Gives `None` if no relay is serving there.
pub fn ask(dir: &Path, arguments: &[String]) -> io::Result<Option<Printed>> {
    // Without waiting, which fails at once if nothing has the other end.
    let open = |options: &mut fs::OpenOptions, name| {
        let pipe = options.custom_flags(libc::O_NONBLOCK).open(dir.join(name))?;
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::empty()))?;
        io::Result::Ok(pipe)
    };
    let Ok(mut requests) = open(File::options().write(true), REQUESTS) else { return Ok(None) };
    // An agent may run commands side by side, and each must get its own reply.
    let turn = File::open(dir)?;
    turn.lock()?;
    let replies = BufReader::new(open(File::options().read(true), REPLIES)?);
    let number = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
    send(&mut requests, &Envelope { number, content: arguments })?;
    for line in replies.split(b'\n') {
        match serde_json::from_slice::<Envelope<Printed>>(&line?) {
            Ok(reply) if reply.number == number => return Ok(Some(reply.content)),
            // It is all or part of the reply to a command that was interrupted.
            Ok(_) | Err(_) => {}
        }
    }
    Err(io::Error::other("it ended before it answered"))
}

/// The first line break ends whatever a writer that was killed has left unfinished.
fn send(pipe: &mut File, envelope: &Envelope<impl Serialize>) -> io::Result<()> {
    pipe.write_all(format!("\n{}\n", serde_json::to_string(envelope)?).as_bytes())
}
