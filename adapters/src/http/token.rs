//! The bearer token. It has no `Debug` or `Display`, so that it cannot stray into a log.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

use gc_core::error::{Code, Error};
use subtle::ConstantTimeEq;

use crate::{city::CityDir, system::io_error};

const FILE: &str = "api-token";
const SHORTEST: usize = 32;

pub(super) struct Token(String);

impl Token {
    /// The city's token, which is made at first use and then kept.
    pub(super) fn of(city: &CityDir) -> Result<Self, Error> {
        let path = city.make_state_dir()?.join(FILE);
        if !path.exists() {
            create(&path).map_err(|error| io_error("create", &path, error))?;
        }
        let unreadable = |error| io_error("read", &path, error);
        let mode = fs::metadata(&path).map_err(unreadable)?.permissions().mode();
        let text = fs::read_to_string(&path).map_err(unreadable)?;
        let token = text.trim();
        let fault = if mode & 0o077 != 0 {
            "is open to other users; its mode must be 0600".into()
        } else if token.len() < SHORTEST || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            format!("must hold one word of at least {SHORTEST} ASCII characters")
        } else {
            return Ok(Self(token.into()));
        };
        let message = format!("{} {fault}", path.display());
        Err(Error::new(Code::InvalidConfig, message, "delete it, and a new token is made"))
    }

    pub(super) fn is(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

/// Writes beside `path` and renames, so that nobody reads half a token.
fn create(path: &Path) -> io::Result<()> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(io::Error::other)?;
    let draft = path.with_extension("new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(secret.map(|byte| format!("{byte:02x}")).concat().as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}
