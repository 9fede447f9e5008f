//! A config past a limit is refused before it has taken much time or memory.

use std::fs;

use gc_adapters::config::{LoadError, Loaded, load};

fn attempt(city_toml: &str, pack_toml: &str) -> Result<Loaded, LoadError> {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("pack")).unwrap();
    fs::write(dir.path().join("pack/pack.toml"), pack_toml).unwrap();
    fs::write(
        dir.path().join("city.toml"),
        format!("workspace.start_command = 'true'\n{city_toml}"),
    )
    .unwrap();
    load(dir.path())
}

#[track_caller]
fn refusal(city_toml: &str, pack_toml: &str) -> String {
    attempt(city_toml, pack_toml).map(drop).unwrap_err().diagnostic.message
}

/// `line` so many times, with its number in place of `#`.
fn numbered(count: usize, line: &str) -> String {
    (0..count).map(|number| line.replace('#', &number.to_string()) + "\n").collect()
}

/// Each of these would take gigabytes.
#[test]
fn what_multiplies_counts_each_time_it_is_used() {
    let large = "x".repeat(3 << 20);
    let agents = numbered(2000, "[[agent]]\nname = 'a#'");
    let rigs = numbered(1000, "[[rigs]]\nname = 'r#'\npath = '.'\nincludes = ['pack']");
    let bindings = numbered(1000, "imports.b#.source = 'pack'");
    let include = "workspace.includes = ['pack']";
    for (city_toml, pack_toml) in [
        (rigs.clone(), agents.clone()),
        (bindings, format!("agent = [{{ name = 'a', nudge = '{large}' }}]")),
        (format!("workspace.env.A = '{large}'\n{agents}"), String::new()),
        (format!("providers.p = {{ command = 'p', env.A = '{large}' }}\n{rigs}"), String::new()),
        (format!("workspace.global_fragments = ['{large}']\n{agents}"), String::new()),
        (include.into(), format!("global.session_live = ['{large}']\n{agents}")),
        (include.into(), format!("agent_defaults.append_fragments = ['{large}']\n{agents}")),
    ] {
        assert_eq!(refusal(&city_toml, &pack_toml), "the config comes to more than 64 MiB");
    }
}

#[test]
fn rigs_and_the_bases_of_a_provider_are_bounded() {
    let rigs = |count| numbered(count, "[[rigs]]\nname = 'r#'\npath = '.'");
    assert_eq!(attempt(&rigs(1000), "").unwrap().config.rigs().count(), 1000);
    assert_eq!(refusal(&rigs(1001), ""), "there are more than 1000 rigs");

    let chain = |length: usize| -> String {
        let links = (1..length).map(|n| format!("providers.p{n}.base = 'p{}'\n", n - 1));
        links.chain(["providers.p0.command = 'p'".into()]).collect()
    };
    attempt(&chain(32), "").unwrap();
    assert!(refusal(&chain(33), "").contains("more than 32 deep"));
}

#[test]
fn a_flood_of_warnings_is_cut_short_and_says_so() {
    let loaded = attempt(&numbered(5000, "stray# = 1"), "").unwrap();
    let cut = loaded.warnings.iter().filter(|it| it.message.contains("more than 100 warnings"));
    assert_eq!((loaded.warnings.len(), cut.count(), loaded.ignored_keys.len()), (101, 1, 5000));
}
