//! What the scripts of a pack are run with.

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use gc_core::{config::Config, error::Error};

use super::bin_dir;
use crate::{city::CityDir, config::PackCommand, system::io_error};

/// Where scripts keep what they like. Gas City has it in the same place.
pub(super) fn runtime_dir(city: &CityDir) -> PathBuf {
    city.state_dir().join("runtime")
}

/// The variables of a script of the pack with this name and directory.
pub(super) fn variables(
    city: &CityDir,
    config: &Config,
    name: &str,
    dir: &Path,
) -> [(&'static str, OsString); 8] {
    let dir = city.root().join(dir).components().collect::<PathBuf>();
    // The name is the pack's own to choose, and must not lead out of the directory.
    let state_dir = runtime_dir(city).join("packs").join(name.replace(['/', '.'], "_"));
    [
        ("GC_CITY", city.root().into()),
        ("GC_CITY_PATH", city.root().into()),
        ("GC_CITY_NAME", config.name().into()),
        ("GC_CITY_RUNTIME_DIR", runtime_dir(city).into()),
        ("GC_PACK_NAME", name.into()),
        ("GC_PACK_DIR", dir.clone().into()),
        ("PACK_DIR", dir.into()),
        ("GC_PACK_STATE_DIR", state_dir.into()),
    ]
}

/// The process that runs `command` for this process's caller, with this `gc` first on its `PATH`.
pub fn pack_command(
    city: &CityDir,
    config: &Config,
    command: &PackCommand,
) -> Result<Command, Error> {
    let (script, bin_dir) = (city.root().join(&command.script), city.state_dir().join("bin"));
    city.make_state_dir()?;
    // The link of a running controller is that of its sessions, and stays.
    let linked = if bin_dir.join("gc").exists() { Ok(()) } else { bin_dir::link_gc(&bin_dir) };
    let linked = linked.and_then(|()| bin_dir::link_bd(&bin_dir, config));
    linked.map_err(|error| io_error("link `gc` into", &bin_dir, error))?;
    let mode =
        fs::metadata(&script).map_err(|error| io_error("read", &script, error))?.permissions();
    // A copy or an archive may have lost the permission to execute.
    let is_executable = mode.mode() & 0o111 != 0;
    let mut process = Command::new(if is_executable { &script } else { Path::new("sh") });
    process.args((!is_executable).then_some(&script));
    let mut path = OsString::from(bin_dir);
    path.push(":");
    path.push(env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
    process
        .envs(variables(city, config, &command.layer.name, &command.layer.dir))
        .env("PATH", path);
    Ok(process)
}
