//! Cities on disk: packs, directory agents, warnings and watched sources.

use std::fs;

use gc_adapters::config::{Diagnostic, Loaded, load};
use tempfile::TempDir;

const INCLUDES_CREW: (&str, &str) =
    ("city.toml", "[workspace]\nstart_command = 'cat'\nincludes = ['crew']");

fn city(files: &[(&str, &str)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    dir
}

fn loaded(files: &[(&str, &str)]) -> Loaded {
    load(city(files).path()).unwrap()
}

fn refusal(files: &[(&str, &str)]) -> String {
    load(city(files).path()).unwrap_err().diagnostic.summary()
}

fn agents(loaded: &Loaded) -> Vec<&str> {
    loaded.config.templates().map(|agent| agent.id.as_str()).collect()
}

#[test]
fn a_pack_is_filtered_by_scope_and_stamped_into_each_rig() {
    let loaded = loaded(&[
        (
            "city.toml",
            "workspace = { start_command = 'cat', includes = ['crew'] }
             rigs = [{ name = 'web', path = 'w', includes = ['./crew/'] }]",
        ),
        (
            "crew/pack.toml",
            "named_session = [{ template = 'cook', scope = 'rig' },
                              { template = 'chief', scope = 'city' }]",
        ),
        ("crew/agents/chief/agent.toml", "scope = 'city'"),
        ("crew/agents/cook/agent.toml", "scope = 'rig'\ndepends_on = ['porter']"),
        ("crew/agents/porter/namepool.txt", "\u{feff}# names\r ada \r\n\r\nbo\r\n"),
        ("crew/agents/_draft/agent.toml", "not toml"),
        ("crew/agents/README", ""),
    ]);
    assert_eq!(agents(&loaded), ["chief", "porter", "web/cook", "web/porter"]);
    let config = &loaded.config;
    let named: Vec<_> =
        config.named_sessions().map(|named| (named.id.as_str(), named.template.as_str())).collect();
    assert_eq!(named, [("chief", "chief"), ("web/cook", "web/cook")]);
    assert!(config.template("web/cook").unwrap().depends_on.contains("web/porter"));
    assert_eq!(config.template("web/porter").unwrap().namepool, ["ada", "bo"]);
    assert_eq!(loaded.warnings, []);
}

#[test]
fn the_city_beats_its_own_pack_and_anything_beats_a_fallback() {
    let loaded = loaded(&[
        (
            "city.toml",
            "workspace.includes = ['crew']\nagent = [{ name = 'a', start_command = 'city' }]",
        ),
        (
            "pack.toml",
            "agent = [{ name = 'b', start_command = 'own', fallback = true },
                      { name = 'c', start_command = 'own', fallback = true }]",
        ),
        ("agents/a/agent.toml", "start_command = 'own'"),
        (
            "crew/pack.toml",
            "pack.includes = ['../base']
             providers.p.command = 'crew'
             agent = [{ name = 'b', start_command = 'crew' }]",
        ),
        (
            "base/pack.toml",
            "providers.p.command = 'base'
             agent = [{ name = 'c', start_command = 'base', fallback = true }]",
        ),
    ]);
    let commands: Vec<_> =
        loaded.config.templates().map(|agent| agent.process.command.as_str()).collect();
    assert_eq!(agents(&loaded), ["a", "b", "c", "p"]);
    assert_eq!(commands, ["city", "crew", "own", "crew"]);
}

#[test]
fn a_pack_reached_twice_counts_once() {
    let loaded = loaded(&[
        INCLUDES_CREW,
        ("pack.toml", "pack.includes = ['base']"),
        ("crew/pack.toml", "pack.includes = ['../base']"),
        ("base/pack.toml", "agent = [{ name = 'a' }]\nnamed_session = [{ template = 'a' }]"),
    ]);
    assert_eq!(agents(&loaded), ["a"]);
}

#[test]
fn faults_are_traced_to_the_file_that_holds_them() {
    let pack = |text| ("crew/pack.toml", text);
    let cases: [(&[(&str, &str)], &str); 7] = [
        (&[], "city.toml:3: pack \"crew\" is missing"),
        (&[("crew/pack.toml/x", "")], "crew/pack.toml: cannot be read"),
        (
            &[pack("pack.includes = ['../b']"), ("b/pack.toml", "\npack.includes = ['../crew']")],
            "b/pack.toml:2: include cycle: crew -> ../b -> ../crew",
        ),
        (
            &[pack(""), ("crew/agents/a/agent.toml", "\ndepends_on = ['x']")],
            "crew/agents/a/agent.toml:2: agent `a` depends on `x`",
        ),
        (
            &[pack(""), ("crew/agents/a b/agent.toml", "attach = true")],
            "crew/agents/a b: agent name",
        ),
        (
            &[pack(""), ("crew/agents/a/namepool.txt", "a b")],
            "crew/agents/a/namepool.txt: namepool entry",
        ),
        (
            &[pack("[[agent]]\nname = 'a'\nnamepool = 'names'")],
            "crew/pack.toml:3: the namepool file names is missing",
        ),
    ];
    for (files, expected) in cases {
        let summary = refusal(&[&[INCLUDES_CREW], files].concat());
        assert!(summary.starts_with(expected), "{summary}");
    }
}

#[test]
fn the_depth_of_includes_is_bounded() {
    let paths: Vec<_> =
        (0..40).map(|depth| format!("crew/{}pack.toml", "p/".repeat(depth))).collect();
    let packs = paths.iter().map(|path| (path.as_str(), "pack.includes = ['p']"));
    assert!(
        refusal(&packs.chain([INCLUDES_CREW]).collect::<Vec<_>>()).contains("more than 32 deep")
    );
}

#[test]
fn an_agent_on_disk_needs_a_command() {
    assert_eq!(
        refusal(&[("city.toml", "[[agent]]\nname = 'a'")]),
        "city.toml:2: agent `a` has no command to run"
    );
}

#[test]
fn a_file_in_another_encoding_is_refused_by_name() {
    let dir = city(&[]);
    fs::write(dir.path().join("city.toml"), b"\xff\xfe#\0").unwrap();
    assert_eq!(load(dir.path()).unwrap_err().diagnostic.hint, "save the file as UTF-8");
}

#[test]
fn moving_a_city_changes_nothing_in_its_config() {
    let files = [
        ("city.toml", "workspace = { name = 'town', includes = ['crew'] }"),
        ("names", "ada"),
        ("crew/pack.toml", ""),
        (
            "crew/agents/a/agent.toml",
            "start_command = '{{ .ConfigDir }}/run {{.Agent}}'
             work_dir = '{{.ConfigDir}}'
             pre_start = ['ls {{.ConfigDir}}']
             namepool = 'names'",
        ),
    ];
    let config = loaded(&files).config;
    assert_eq!(config, loaded(&files).config);
    let agent = config.template("a").unwrap();
    assert_eq!(agent.process.command, "{{ .ConfigDir }}/run {{.Agent}}");
    assert_eq!(agent.process.config_dir, "crew");
    assert_eq!(agent.process.work_dir.as_deref(), Some("{{.ConfigDir}}"));
    assert_eq!(agent.process.pre_start, ["ls {{.ConfigDir}}"]);
    assert_eq!(agent.namepool, ["ada"]);
}

#[test]
fn a_pack_outside_the_city_has_an_absolute_config_dir() {
    let dir = city(&[
        ("town/city.toml", "workspace.includes = ['../crew']"),
        ("crew/pack.toml", "agent = [{ name = 'a', start_command = '{{.ConfigDir}}' }]"),
    ]);
    let config = load(&dir.path().join("town")).unwrap().config;
    let crew = dir.path().canonicalize().unwrap().join("crew");
    assert_eq!(config.template("a").unwrap().process.config_dir, crew.to_str().unwrap());
    assert_eq!(config.name(), "town");
}

#[test]
fn keys_without_effect_are_listed_and_the_surprising_ones_warn() {
    let loaded = loaded(&[
        (
            "city.toml",
            "[workspace]
             start_command = 'cat'
             includes = ['crew']
             [dolt]
             [[agents]]",
        ),
        ("crew/pack.toml", "[[named_session]]\ntemplate = 'a'\nmod = 'always'"),
        ("crew/agents/a/agent.toml", "mouse_mode = 'on'\ncolour = 'red'"),
        ("crew/agents/b/agent.toml", "mouse_mode = 'on'"),
        ("agents/stray/agent.toml", ""),
    ]);
    assert_eq!(
        loaded.ignored_keys,
        ["agent.colour", "agent.mouse_mode", "agents", "dolt", "named_session.mod"]
    );
    assert_eq!(
        loaded.warnings.iter().map(Diagnostic::summary).collect::<Vec<_>>(),
        [
            "agents: this directory is not applied, because the city has no pack.toml",
            "city.toml:5: unknown key `agents`; did you mean `agent`?",
            "crew/agents/a/agent.toml:2: unknown key `agent.colour`",
            "crew/pack.toml:3: unknown key `named_session.mod`; did you mean `mode`?",
        ]
    );
}

#[test]
fn sources_hold_what_was_read_and_what_was_missed() {
    let dir = city(&[INCLUDES_CREW]);
    let root = dir.path().canonicalize().unwrap();
    assert!(load(&root).unwrap_err().sources.contains(&root.join("crew/pack.toml")));

    fs::create_dir_all(root.join("crew/agents/a")).unwrap();
    fs::write(root.join("crew/pack.toml"), "").unwrap();
    let expected = [
        ".gc/site.toml",
        "agents",
        "city.toml",
        "crew/agents",
        "crew/agents/a/agent.toml",
        "crew/agents/a/namepool.txt",
        "crew/agents/a/overlay",
        "crew/agents/a/prompt.md",
        "crew/agents/a/prompt.md.tmpl",
        "crew/agents/a/prompt.template.md",
        "crew/formulas",
        "crew/overlay",
        "crew/pack.toml",
        "formulas",
        "pack.toml",
    ];
    assert_eq!(load(&root).unwrap().sources, expected.map(|path| root.join(path)));
}
