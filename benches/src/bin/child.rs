//! What every supervisor runs: it tells the socket in its argument that it lives, and then waits.

use std::{env, io, os::unix::net::UnixDatagram, process, thread};

fn main() -> io::Result<()> {
    let socket = env::args_os().nth(1).ok_or(io::ErrorKind::InvalidInput)?;
    UnixDatagram::unbound()?.send_to(&process::id().to_ne_bytes(), socket)?;
    loop {
        thread::park();
    }
}
