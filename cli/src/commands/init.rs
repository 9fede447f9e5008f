//! `gc init`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use gc_adapters::{city::io_error, config::CITY_FILE};
use gc_core::error::{Code, Error};
use serde_json::json;

use crate::output::{Output, Ran, line};

const CITY: &str = include_str!("init.toml");

pub(super) fn run(dir: Option<&Path>, out: Output) -> Ran {
    let dir = dir.unwrap_or(Path::new("."));
    fs::create_dir_all(dir).map_err(|error| io_error("create", dir, error))?;
    let file = dir.join(CITY_FILE);
    if !write_new(&file, CITY)? {
        return Err(Error::new(
            Code::InvalidInput,
            format!("{} exists already", file.display()),
            "edit it, or name another directory",
        ));
    }
    write_new(&dir.join(".gitignore"), ".gc/\n")?;
    out.answer(&json!({"file": file.to_string_lossy()}), || {
        format!(
            "Wrote {}. Run `gc start` in that directory, then `gc status`.",
            line(file.display())
        )
    })
}

/// False if the file exists, which is then left as it is.
fn write_new(path: &Path, text: &str) -> Result<bool, Error> {
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(io_error("write", path, error)),
    }
}
