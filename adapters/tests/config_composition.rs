//! Imports, patches, fragments and what else puts one city together from many files.

use std::{fs, time::Duration};

use gc_adapters::config::{Diagnostic, LoadError, Loaded, load};
use gc_core::config::{Mode, Template, WakeMode};

/// A pack with an agent for the city, two for rigs, and a fallback from a pack of its own.
const KITCHEN: [(&str, &str); 2] = [
    (
        "kitchen/pack.toml",
        "imports.stores.source = '../stores'
         agent = [{ name = 'chef', scope = 'city', depends_on = ['stores.porter'] },
                  { name = 'cook', scope = 'rig', depends_on = ['washer'], env = { A = '1', B = '2' } },
                  { name = 'washer', scope = 'rig', pre_start = ['fill'] }]
         named_session = [{ template = 'chef', scope = 'city', mode = 'always' },
                          { name = 'sous', template = 'cook', scope = 'rig' }]
         patches.agent = [{ name = 'porter', wake_mode = 'fresh' }]",
    ),
    ("stores/pack.toml", "agent = [{ name = 'porter', scope = 'city', fallback = true }]"),
];
const IMPORT: &str = "imports.k.source = 'kitchen'\n";
const RIG: &str = "[[rigs]]\nname = 'inn'\npath = 'inn'\nimports.k.source = 'kitchen'\n";

/// Loads a city beside [`KITCHEN`]. `city_toml` starts on the file's first line.
fn attempt(city_toml: &str, files: &[(&str, &str)]) -> Result<Loaded, LoadError> {
    let dir = tempfile::tempdir().unwrap();
    let city_toml = format!("{city_toml}\n[providers.bot]\ncommand = 'bot'");
    let city_toml = match city_toml.contains("[workspace]") {
        true => city_toml.replace("[workspace]", "[workspace]\nprovider = 'bot'"),
        false => format!("{city_toml}\n[workspace]\nprovider = 'bot'"),
    };
    for (path, text) in KITCHEN.iter().chain(files).chain(&[("city.toml", city_toml.as_str())]) {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    load(dir.path())
}

#[track_caller]
fn loaded(city_toml: &str, files: &[(&str, &str)]) -> Loaded {
    attempt(city_toml, files).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn refusal(city_toml: &str, files: &[(&str, &str)]) -> String {
    attempt(city_toml, files).unwrap_err().diagnostic.summary()
}

fn agents(city: &Loaded) -> Vec<&str> {
    let declared = city.config.templates().filter(|agent| !agent.implicit);
    declared.map(|agent| agent.id.as_str()).collect()
}

#[track_caller]
fn agent<'a>(city: &'a Loaded, id: &str) -> &'a Template {
    city.config.template(id).unwrap_or_else(|| panic!("no {id} in {:?}", agents(city)))
}

fn needs<'a>(city: &'a Loaded, id: &str) -> Vec<&'a str> {
    agent(city, id).depends_on.iter().map(|id| id.as_str()).collect()
}

fn named(city: &Loaded) -> Vec<(&str, &str, Mode)> {
    let all = city.config.named_sessions();
    all.map(|named| (named.id.as_str(), named.template.as_str(), named.mode)).collect()
}

fn warnings(city: &Loaded) -> Vec<String> {
    city.warnings.iter().map(Diagnostic::summary).collect()
}

#[test]
fn an_import_prefixes_names_with_the_outermost_binding() {
    let city = loaded(&[IMPORT, RIG].concat(), &[]);
    assert_eq!(agents(&city), ["inn/k.cook", "inn/k.washer", "k.chef", "k.porter"]);
    assert_eq!(
        named(&city),
        [("inn/k.sous", "inn/k.cook", Mode::OnDemand), ("k.chef", "k.chef", Mode::Always)]
    );
    assert_eq!(needs(&city, "k.chef"), ["k.porter"]);
    assert_eq!(needs(&city, "inn/k.cook"), ["inn/k.washer"]);
    assert_eq!(agent(&city, "k.porter").wake_mode, WakeMode::Fresh);
    assert!(agent(&city, "inn/bot").implicit);
    assert_eq!((city.warnings, city.ignored_keys), (vec![], vec![]));
}

#[test]
fn an_include_keeps_the_bindings_of_its_own_imports() {
    let city = loaded("[workspace]\nincludes = ['kitchen']", &[]);
    assert_eq!(agents(&city), ["chef", "stores.porter"]);
    assert_eq!(needs(&city, "chef"), ["stores.porter"]);
}

#[test]
fn an_intransitive_import_leaves_out_the_packs_imports_but_not_its_includes() {
    let outer = "pack.includes = ['../part']
                 imports.stores = { source = '../stores', export = true }
                 patches.agent = [{ name = 'stores.porter', suspended = true }]";
    let files = [("outer/pack.toml", outer), ("part/pack.toml", "agent = [{ name = 'a' }]")];
    let with = |keys| loaded(&format!("imports.o = {{ source = 'outer', {keys} }}"), &files);
    assert_eq!(agents(&with("transitive = false")), ["o.a"]);
    assert_eq!(agents(&with("")), ["o.a", "o.porter"]);
}

#[test]
fn the_citys_import_beats_that_of_its_own_pack() {
    let own = ("pack.toml", "imports.k.source = 'nowhere'\nimports.s.source = 'other'");
    let city = loaded(IMPORT, &[own, ("other/pack.toml", "agent = [{ name = 'a' }]")]);
    assert_eq!(agents(&city), ["k.chef", "k.porter", "s.a"]);
}

#[test]
fn a_fallback_yields_across_bindings_and_hands_over_its_dependents() {
    let city = loaded(&format!("{IMPORT}agent = [{{ name = 'porter' }}]"), &[]);
    assert_eq!(agents(&city), ["k.chef", "porter"]);
    assert_eq!(needs(&city, "k.chef"), ["porter"]);
    assert_eq!(city.warnings, []);
}

#[test]
fn shadowing_an_imported_name_warns_unless_it_is_silenced() {
    let own = "agent = [{ name = 'chef' }, { name = 'guest', depends_on = ['chef'] }]";
    let city = loaded(&format!("{IMPORT}{own}"), &[]);
    assert_eq!(
        warnings(&city),
        ["city.toml:2: `chef` means this agent, not the imported `k.chef`; both exist"]
    );
    assert_eq!((needs(&city, "guest"), named(&city)[0].1), (vec!["chef"], "k.chef"));
    assert_eq!(loaded(&format!("{IMPORT}imports.k.shadow = 'silent'\n{own}"), &[]).warnings, []);
}

#[test]
fn a_short_name_must_be_unique() {
    let uses = [
        "agent = [{ name = 'guest', depends_on = ['chef'] }]",
        "named_session = [{ name = 'boss', template = 'chef' }]",
        "patches.agent = [{ name = 'chef', suspended = true }]",
        "patches.named_session = [{ name = 'chef', mode = 'on_demand' }]",
    ];
    for using in uses {
        loaded(&format!("{IMPORT}{using}"), &[]);
        assert_eq!(
            refusal(&format!("{IMPORT}{using}\nimports.j.source = 'kitchen'"), &[]),
            "city.toml:2: `chef` could mean any of `j.chef`, `k.chef`"
        );
    }
    let guest = "agent = [{ name = 'guest', depends_on = ['chef', 'inn/cook'] }]\n";
    let city = loaded(&[IMPORT, guest, RIG].concat(), &[]);
    assert_eq!(needs(&city, "guest"), ["inn/k.cook", "k.chef"]);
}

#[test]
fn patches_replace_merge_remove_and_append_in_order() {
    let patches = "
        [[rigs.patches]]
        agent = 'washer'
        nudge = 'third'
        [[rigs.overrides]]
        agent = 'k.washer'
        nudge = 'second'
        pre_start = []
        pre_start_append = ['heat']
        [[patches.agent]]
        dir = 'inn'
        name = 'washer'
        nudge = 'first'
        idle_timeout = '1m'
        [[patches.agent]]
        name = 'inn/k.cook'
        env = { B = 'two', C = '3' }
        env_remove = ['A']
        depends_on = []
        [[patches.named_session]]
        dir = 'inn'
        template = 'cook'
        mode = 'always'";
    let other = RIG.replace("inn", "pub");
    let city = loaded(&[&other, RIG, patches].concat(), &[]);
    let (washer, cook) = (agent(&city, "inn/k.washer"), agent(&city, "inn/k.cook"));
    assert_eq!(washer.nudge.as_deref(), Some("third"));
    assert_eq!(washer.idle_timeout, Some(Duration::from_secs(60)));
    assert_eq!(washer.process.pre_start, ["fill", "heat"]);
    assert_eq!(Vec::from_iter(cook.process.env.values()), ["two", "3"]);
    assert!(cook.depends_on.is_empty());
    assert_eq!(Vec::from_iter(named(&city).iter().map(|it| it.2)), [Mode::Always, Mode::OnDemand]);
    assert_eq!(agent(&city, "pub/k.washer").process.pre_start, ["fill"]);
    assert_eq!(city.warnings, []);
}

#[test]
fn an_override_may_move_an_agent() {
    let rig = "[[rigs]]\nname = 'inn'\npath = 'inn'\nincludes = ['solo']
               overrides = [{ agent = 'a', dir = 'yard' }, { agent = 'a', suspended = true }]";
    let city = loaded(rig, &[("solo/pack.toml", "agent = [{ name = 'a' }]")]);
    assert!(agent(&city, "yard/a").suspended);
}

#[test]
fn the_pool_table_counts_in_patches_only() {
    let pool = "pool = { min = 1, max = 4, check = 'echo 2', drain_timeout = '9s' }";
    let city = loaded(
        &format!(
            "agent = [{{ name = 'a' }}, {{ name = 'b' }}, {{ name = 'c', {pool} }}]
             patches.agent = [{{ name = 'a', {pool} }},
                              {{ name = 'b', max_active_sessions = 2, {pool} }}]"
        ),
        &[],
    );
    let a = agent(&city, "a");
    assert_eq!(
        (a.min_active_sessions, a.scale_check.as_deref(), a.drain_timeout.as_secs()),
        (1, Some("echo 2"), 9)
    );
    let caps = ["a", "b", "c"].map(|id| agent(&city, id).max_active_sessions);
    assert_eq!(caps, [Some(4), Some(2), None]);
    assert_eq!(warnings(&city), ["city.toml:1: `agent.pool` is not applied"]);
}

#[test]
fn both_sides_of_a_diamond_patch_the_one_agent() {
    let side = |name| {
        format!(
            "imports.s.source = '../stores'
             patches.agent = [{{ name = 's.porter', pre_start_append = ['{name}'] }}]"
        )
    };
    let top = ("top/pack.toml", "imports = { l.source = '../left', r.source = '../right' }");
    let files = [top, ("left/pack.toml", &side("left")), ("right/pack.toml", &side("right"))];
    let city = loaded("imports.t.source = 'top'", &files);
    assert_eq!(agents(&city), ["t.porter"]);
    assert_eq!(agent(&city, "t.porter").process.pre_start, ["left", "right"]);
}

/// There are 4^29 paths to the last pack, so this ends only if they are not walked one by one.
#[test]
fn a_chain_of_diamonds_is_walked_once() {
    let link = |depth: usize| {
        let next = format!("'../p{}'", depth + 1);
        let text = format!(
            "pack.includes = [{next}, {next}]\nimports = {{ a.source = {next}, b.source = {next} }}"
        );
        (format!("p{depth}/pack.toml"), text)
    };
    let links: Vec<_> = (0..29).map(link).collect();
    let mut files: Vec<_> = links.iter().map(|(path, text)| (&path[..], &text[..])).collect();
    files.push(("p29/pack.toml", "agent = [{ name = 'end' }]"));
    assert_eq!(agents(&loaded("imports.x.source = 'p0'", &files)), ["x.end"]);
}

#[test]
fn fragments_add_up_merge_by_field_or_replace() {
    let city = loaded(
        "include = ['conf/a.toml', 'conf/b.toml']
         daemon = { max_restarts = 1, shutdown_timeout = '1s' }
         session.setup_timeout = '2s'
         agent = [{ name = 'first' }]
         [workspace]
         name = 'old'
         max_active_sessions = 7
         env = { A = 'city', B = 'city' }",
        &[
            (
                "conf/a.toml",
                "include = ['b.toml']
                 workspace = { name = 'new', env.B = 'a', includes = ['stores'] }
                 daemon.max_restarts = 2",
            ),
            ("conf/b.toml", &format!("agent = [{{ name = 'second' }}]\n{RIG}")),
        ],
    );
    assert_eq!(agents(&city), ["first", "inn/k.cook", "inn/k.washer", "porter", "second"]);
    let (settings, second) = (city.config.settings(), agent(&city, "second"));
    assert_eq!((city.config.name(), second.max_active_sessions), ("new", Some(7)));
    assert_eq!(Vec::from_iter(second.process.env.values()), ["city", "a"]);
    assert_eq!(second.process.config_dir, "conf");
    assert_eq!(
        (
            settings.max_restarts,
            settings.shutdown_timeout.as_secs(),
            settings.setup_timeout.as_secs()
        ),
        (2, 5, 2)
    );
    assert_eq!(
        warnings(&city),
        ["city.toml:2: this table is not applied: conf/a.toml:3 replaces it whole"]
    );
}

#[test]
fn the_site_file_has_the_last_word_on_names_and_paths() {
    let site = "workspace_name = 'here'
                rig = [{ name = 'a', path = '/srv/a' }, { name = 'gone', path = '/srv/gone' }]";
    let city = loaded(
        "rigs = [{ name = 'a' }, { name = 'b', path = 'b' }, { name = 'c', path = 'c', suspended_on_start = true }]
         patches.rigs = [{ name = 'a', path = 'x' }, { name = 'b', path = 'y', suspended = true }]
         [workspace]
         name = 'anywhere'",
        &[(".gc/site.toml", site)],
    );
    let rigs: Vec<_> = city.config.rigs().map(|rig| (rig.path.as_str(), rig.suspended)).collect();
    assert_eq!(rigs, [("/srv/a", false), ("y", true), ("c", true)]);
    assert_eq!(city.config.name(), "here");
    assert_eq!(warnings(&city), [".gc/site.toml:2: there is no rig `gone`"]);
}

#[test]
fn a_pack_may_require_agents() {
    let needy = [(
        "needy/pack.toml",
        "pack.requires = [{ scope = 'city', agent = 'chef' },\n{ scope = 'rig', agent = 'cook' }]",
    )];
    let rig = format!("{RIG}includes = ['needy']\n");
    loaded(&[IMPORT, &rig].concat(), &needy);
    assert_eq!(
        refusal(&rig, &needy),
        "needy/pack.toml:1: this pack requires an agent `chef` in the city"
    );
    assert_eq!(
        refusal(&[IMPORT, &rig.replace("kitchen", "stores")].concat(), &needy),
        "needy/pack.toml:2: this pack requires an agent `cook` in rig `inn`"
    );
}

#[test]
fn toml_1_1_is_read() {
    let city = loaded("agent = [{\n  name = 'a', # why\n  nudge = \"\\x41\",\n},]", &[]);
    assert_eq!(agent(&city, "a").nudge.as_deref(), Some("A"));
}

#[test]
fn faults_of_composition_name_their_line() {
    let files = [
        ("loop.toml", "\ninclude = ['city.toml']"),
        ("ring/pack.toml", "imports.again.source = '.'"),
        ("huge.toml", &"#".repeat((4 << 20) + 1)),
    ];
    let cases = [
        ("include = ['no.toml']", "city.toml:1: the fragment no.toml is missing"),
        ("include = ['loop.toml']", "loop.toml:2: include cycle"),
        ("include = ['huge.toml']", "huge.toml: cannot be read: it is larger than 4 MiB"),
        ("imports.r.source = 'ring'", "ring/pack.toml:1: include cycle: ring -> ."),
        ("imports.'a.b'.source = 'stores'", "city.toml:1: the binding \"a.b\" is not allowed"),
        ("\n[imports.x]", "city.toml:2: `imports.x.source` is missing"),
        ("patches.agent = [{ name = 'x' }]", "city.toml:1: there is no agent `x` to change"),
        ("patches.rigs = [{ name = 'x' }]", "city.toml:1: there is no rig `x`"),
        ("patches.named_session = [{ name = 'x' }]", "city.toml:1: there is no named session `x`"),
        (
            &format!("{RIG}overrides = [{{ agent = 'chef' }}]"),
            "city.toml:5: there is no agent `chef`",
        ),
        (&format!("{RIG}{RIG}"), "city.toml:6: rig `inn` is declared twice"),
        (
            &format!("{IMPORT}[[patches.agent]]\nname = 'chef'\npool.min = 9\npool.max = 1"),
            "city.toml:4: agent `k.chef` has a minimum of 9",
        ),
        ("imports.x.source = 'file:///p#v1'", "city.toml:1: file:///p#v1 has not been fetched"),
        ("imports.x.source = 'file:///p#--all'", "city.toml:1: \"--all\" starts with `-`"),
        ("packs.x.source = '--quiet'", "city.toml:1: \"--quiet\" starts with `-`"),
        (
            "imports.x.source = 'file:///p//../q'",
            "city.toml:1: the directory \"../q\" may lie outside",
        ),
        (
            "imports.x = { source = 'file:///p#a', version = 'b' }",
            "city.toml:1: this import asks for both",
        ),
    ];
    for (city_toml, expected) in cases {
        let summary = refusal(city_toml, &files);
        assert!(summary.starts_with(expected), "{city_toml:?} gave {summary}");
    }
}

#[test]
fn the_depth_of_fragments_and_the_number_of_packs_are_bounded() {
    let paths: Vec<_> = (0..40).map(|depth| format!("{}f.toml", "d/".repeat(depth))).collect();
    let files: Vec<_> = paths.iter().map(|path| (&path[..], "include = ['d/f.toml']")).collect();
    assert!(refusal("include = ['f.toml']", &files).contains("more than 32 deep"));
    let imports: String = (0..=1000).map(|n| format!("imports.b{n}.source = 'stores'\n")).collect();
    assert!(refusal(&imports, &[]).contains("more than 1000 packs"));
}

#[test]
fn providers_merge_across_fragments_and_take_patches() {
    let city = loaded(
        "include = ['more.toml']
         providers.a = { command = 'a', env = { A = '1', B = '2' } }
         providers.b = { command = 'b', args = ['-x'] }
         patches.providers = [{ name = 'a', env_remove = ['A'] },
                              { name = 'b', command = 'new', _replace = true }]",
        &[("more.toml", "providers.a = { args = ['-v'], env.C = '3' }")],
    );
    let (a, b) = (&agent(&city, "a").process, &agent(&city, "b").process);
    assert_eq!([&a.command, &b.command], ["a -v", "new"]);
    assert_eq!(Vec::from_iter(a.env.keys()), ["B", "C"]);
}

#[test]
fn packs_surround_the_agents_of_their_city_or_rig() {
    let city = loaded(
        "agent_defaults.append_fragments = ['all', 'own']
         agent = [{ name = 'a', prompt_template = 'a.md', inject_fragments = ['in'], append_fragments = ['own'] }]
         rigs = [{ name = 'r', path = 'r', includes = ['wide', 'near'] }]
         [workspace]
         includes = ['wide']
         global_fragments = ['top']",
        &[
            ("wide/pack.toml", "global.session_live = ['theme']"),
            ("wide/overlay/file", ""),
            (
                "near/pack.toml",
                "global.session_live = ['keys']
                 agents.append_fragments = ['near']
                 agent = [{ name = 'b', prompt_template = '//b.md', overlay_dir = 'mine', session_live = ['b'] }]",
            ),
        ],
    );
    let (a, b) = (&agent(&city, "a").process, &agent(&city, "r/b").process);
    assert_eq!(a.prompt.fragments, ["top", "in", "own", "all"]);
    assert_eq!(b.prompt.fragments, ["top", "near", "all", "own"]);
    assert_eq!(b.prompt.file.as_deref(), Some("b.md"));
    let dirs = b.prompt.fragment_dirs.iter().filter_map(|dir| dir.strip_suffix("prompts/shared"));
    assert_eq!(Vec::from_iter(dirs), ["wide/", "near/", ""]);
    assert_eq!(a.overlays, ["wide/overlay"]);
    assert_eq!(b.overlays, ["wide/overlay", "near/mine"]);
    let live = [a, b].map(|process| {
        Vec::from_iter(process.session_live.iter().map(|it| [&it.command, &it.config_dir]))
    });
    assert_eq!(live[0], [["theme", "wide"]]);
    assert_eq!(live[1], [["b", "near"], ["theme", "wide"], ["keys", "near"]]);
}
