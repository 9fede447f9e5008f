//! `gc init`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use gc_adapters::{
    city::io_error,
    config::{CITY_FILE, has_permission_mode, preset_names},
};
use gc_core::error::{Code, Error};
use serde_json::json;

use crate::output::{Output, Ran, line};

const PROVIDER_FILES: [(&str, &str); 4] = [
    ("packs/rig/pack.toml", include_str!("rig-pack.toml")),
    ("prompts/mayor.template.md", include_str!("mayor.template.md")),
    ("prompts/worker.template.md", include_str!("worker.template.md")),
    ("prompts/shared/commands.template.md", include_str!("commands.template.md")),
];
const PERMISSION_MODE: &str = r#"# With "default", PROVIDER's own settings decide what needs your approval, which you give with
# `gc session answer`. The commands that the prompts teach need none. With "unrestricted" nothing does.
option_defaults.permission_mode = "default"
"#;
const EFFORT: &str = r#"# How long the model thinks, and so what a turn costs.
option_defaults.effort = "medium"
"#;

#[derive(Args)]
pub(crate) struct Init {
    /// Where [default: --city, else the working directory]
    dir: Option<PathBuf>,
    /// Run this coding agent, under tmux, in place of shell stand-ins: claude, codex, gemini, …
    #[arg(long, value_parser = preset)]
    provider: Option<String>,
}

impl Init {
    pub(super) fn run(&self, city: Option<&Path>, out: Output) -> Ran {
        let dir = self.dir.as_deref().or(city).unwrap_or(Path::new("."));
        let (config, prompts) = match self.provider.as_deref() {
            None => (include_str!("stand-ins.toml").into(), &[][..]),
            Some(provider) => (provider_city(provider), &PROVIDER_FILES[..]),
        };
        let file = dir.join(CITY_FILE);
        if !write_new(&file, &config)? {
            return Err(Error::new(
                Code::InvalidInput,
                format!("{} exists already", file.display()),
                "edit it, or name another directory",
            ));
        }
        for (name, text) in prompts {
            if !write_new(&dir.join(name), text)? {
                out.warning(format_args!("{name} exists already, and is used as it is"), "");
            }
        }
        write_new(&dir.join(".gitignore"), ".gc/\n")?;
        out.answer(&json!({"file": file.to_string_lossy()}), || {
            let file = line(file.display());
            let first = self.provider.as_ref().map_or("", |_| "`gc rig add PATH` and ");
            format!("Wrote {file}. Run {first}`gc start` in that directory, then `gc status`.")
        })
    }
}

fn preset(name: &str) -> Result<String, String> {
    let names = Vec::from_iter(preset_names());
    names.contains(&name).then(|| name.into()).ok_or(format!("choose one of {}", names.join(", ")))
}

fn provider_city(provider: &str) -> String {
    let effort = if matches!(provider, "claude" | "codex") { EFFORT } else { "" };
    let mode = if has_permission_mode(provider) { PERMISSION_MODE } else { "" };
    let city = include_str!("provider.toml").replace("OPTIONS", &[mode, effort].concat());
    city.replace("PROVIDER", provider)
}

/// False if the file exists, which is then left as it is.
fn write_new(path: &Path, text: &str) -> Result<bool, Error> {
    if let Some(dir) = path.parent() {
        fs::create_dir_all(dir).map_err(|error| io_error("create", dir, error))?;
    }
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(io_error("write", path, error)),
    }
}
