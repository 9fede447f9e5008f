use std::fs;

use gc_core::{config::Config, time::parse_duration};

use super::*;
use crate::system::fuzz::fuzz;

const CITY: &str = r#"
include = ["more.toml"]
imports.crew = { source = "pack", transitive = false }
[workspace]
name = "town"
provider = "bot"
max_active_sessions = 20
[daemon]
patrol_interval = "1m30s"
max_restarts = 5
[api]
port = 8080
[providers.bot]
base = "builtin:claude"
args = ["--fast", "{{.Agent}}"]
[[rigs]]
name = "app"
path = "src/app"
includes = ["pack"]
overrides = [{ agent = "cook", suspended = true }]
[[agent]]
name = "helper"
depends_on = ["crew.cook"]
env = { HOME = "$HOME" }
idle_timeout = "1.5h"
[[named_session]]
name = "mayor"
template = "helper"
mode = "always"
[[patches.agent]]
name = "cook"
pool = { min = 1, max = 3 }
"#;

const PACK: &str = r#"
[pack]
name = "crew"
schema = 2
requires = [{ scope = "city", agent = "helper" }]
[global]
session_live = ["true"]
[agent_defaults]
append_fragments = ["rules"]
[[agent]]
name = "cook"
namepool = ["ada", "bo"]
max_active_sessions = 4
[[named_session]]
name = "chef"
template = "cook"
scope = "rig"
"#;

/// A config that loads can be stored and shown. Whatever is said of one is fit for a terminal.
fn fuzz_file(name: &str, sample: &str) {
    let dir = tempfile::tempdir().unwrap();
    let city = dir.path().join("city");
    fs::create_dir_all(city.join("pack")).unwrap();
    for (file, text) in [("city.toml", CITY), ("pack/pack.toml", PACK), ("more.toml", "")] {
        fs::write(city.join(file), text).unwrap();
    }
    fuzz(400, &[sample], |text| {
        fs::write(city.join(name), text).unwrap();
        let loaded = load(&city);
        let said = match loaded.clone() {
            Ok(Loaded { config, warnings, .. }) => {
                let stored = serde_json::to_string(&config).unwrap();
                assert_eq!(serde_json::from_str::<Config>(&stored).unwrap(), config);
                show(&city).unwrap();
                warnings
            }
            Err(error) => [error.warnings, vec![error.diagnostic]].concat(),
        };
        for diagnostic in said {
            assert!(!diagnostic.to_string().contains(|it: char| it.is_control() && it != '\n'));
            assert_ne!(diagnostic.hint, "");
        }
        loaded.is_ok()
    });
}

#[test]
fn fuzz_city_files() {
    fuzz_file("city.toml", CITY);
}

#[test]
fn fuzz_pack_files() {
    fuzz_file("pack/pack.toml", PACK);
}

#[test]
fn fuzz_durations() {
    fuzz(2000, &["1h30m", "+1.5s", ".25ms", "2000µs", "0", "2562047h47m16.854775807s"], |text| {
        let Ok(period) = parse_duration(text) else { return false };
        assert!(text == "+0" || text == "0" || text.ends_with(['h', 'm', 's']));
        assert_eq!(parse_duration(&format!("{}ns", period.as_nanos())), Ok(period));
        true
    });
}
