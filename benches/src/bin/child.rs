//! What every supervisor runs: it tells the socket in its first argument that it lives, and then waits.
//! With a second argument, it says so again for each line that it is given.

use std::{env, io, os::unix::net::UnixDatagram, process, thread};

fn main() -> io::Result<()> {
    let socket = env::args_os().nth(1).ok_or(io::ErrorKind::InvalidInput)?;
    let report = || UnixDatagram::unbound()?.send_to(&process::id().to_ne_bytes(), &socket);
    report()?;
    if env::args_os().nth(2).is_some() {
        io::stdin().lines().try_for_each(|_| report().map(drop))?;
    }
    loop {
        thread::park();
    }
}
