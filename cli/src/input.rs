//! Text that a command is given in a file, or on standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use gc_core::limits::MAX_TEXT_BYTES;

use crate::relay;

/// The text of `file`, or of standard input for `-`, without what Windows editors add.
pub(crate) fn read(file: &Path) -> io::Result<String> {
    let source: Box<dyn Read> = match file == "-" {
        true if relay::is_relayed() => {
            return Err(io::Error::other(
                "standard input does not pass out of the agent's sandbox",
            ));
        }
        true => Box::new(io::stdin()),
        false => Box::new(File::open(file)?),
    };
    let mut source = source.take(MAX_TEXT_BYTES as u64 + 1);
    let text = io::read_to_string(&mut source);
    if source.limit() == 0 {
        return Err(io::Error::other(format!("it is longer than {MAX_TEXT_BYTES} bytes")));
    }
    Ok(text?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
