//! What the keys of a lone `city.toml` mean, and how its faults are shown.

use std::time::Duration;

use gc_adapters::config::parse;
use gc_core::config::{Config, IdleSleep, RuntimeKind, Template};

fn agent<'a>(config: &'a Config, id: &str) -> &'a Template {
    config.template(id).unwrap_or_else(|| panic!("no agent {id} in {config:#?}"))
}

#[test]
fn settings_are_read() {
    let config = parse(
        r#"
        session = { provider = "subprocess", startup_timeout = "5s", setup_timeout = "6s" }
        [daemon]
        patrol_interval = "1s"
        max_restarts = 2
        restart_window = "3s"
        shutdown_timeout = "4s"
        auto_reload = false
        "#,
    )
    .unwrap();
    let set = config.settings();
    let periods = [
        set.patrol_interval,
        set.restart_window,
        set.shutdown_timeout,
        set.startup_timeout,
        set.setup_timeout,
    ];
    assert_eq!(periods.map(|period| period.as_secs()), [1, 3, 4, 5, 6]);
    assert_eq!(
        (set.runtime, set.max_restarts, set.auto_reload),
        (RuntimeKind::Subprocess, 2, false)
    );
    assert_eq!(config.name(), "city");
}

#[test]
fn caps_come_from_the_agent_then_its_rig_then_the_city() {
    let config = parse(
        r#"
        workspace.max_active_sessions = 9
        rigs = [
            { name = "web", path = "w", max_active_sessions = 4 },
            { name = "open", path = "o", max_active_sessions = -1 },
            { name = "plain", path = "p" },
        ]
        agent = [
            { name = "a" },
            { name = "a", dir = "web" },
            { name = "a", dir = "open" },
            { name = "a", dir = "plain" },
            { name = "none", dir = "web", max_active_sessions = 0 },
            { name = "free", dir = "web", max_active_sessions = -1 },
        ]
        "#,
    )
    .unwrap();
    let caps = ["a", "web/a", "open/a", "plain/a", "web/none", "web/free"]
        .map(|id| agent(&config, id).max_active_sessions);
    assert_eq!(caps, [Some(9), Some(4), None, Some(9), Some(0), None]);
}

#[test]
fn idle_sleep_comes_from_the_agent_then_its_class_in_the_rig_then_in_the_city() {
    let config = parse(
        r#"
        session_sleep = { interactive_resume = "1s", noninteractive = "2s" }
        rigs = [{ name = "web", path = "w", session_sleep.interactive_resume = "3s" }]
        named_session = [{ template = "a", mode = "always" }]
        agent = [
            { name = "a", idle_timeout = "0" },
            { name = "batch", dir = "web", attach = false },
            { name = "a", dir = "web", idle_timeout = "1m" },
            { name = "awake", sleep_after_idle = "off" },
            { name = "fresh", wake_mode = "fresh" },
        ]
        "#,
    )
    .unwrap();
    let after = |seconds| IdleSleep::After(Duration::from_secs(seconds));
    let sleeps =
        ["a", "web/batch", "web/a", "awake", "fresh"].map(|id| agent(&config, id).sleep_after_idle);
    assert_eq!(sleeps, [after(1), after(2), after(3), IdleSleep::Off, IdleSleep::Default]);
    assert_eq!(
        ["a", "web/a"].map(|id| agent(&config, id).idle_timeout),
        [None, Some(Duration::from_secs(60))]
    );
}

#[test]
fn commands_come_from_the_agent_then_the_workspace_then_the_provider() {
    let rest = r#"
        providers.bot = { command = "run bot", args = ["-v", "a b; $X"] }
        agent = [
            { name = "own", start_command = "echo $HOME" },
            { name = "usual" },
            { name = "terse", args = [] },
            { name = "editor", provider = "cursor" },
        ]
    "#;
    let commands = |workspace: &str| {
        let config =
            parse(&format!("workspace = {{ provider = 'bot', {workspace} }}{rest}")).unwrap();
        ["own", "usual", "terse", "editor", "bot"]
            .map(|id| agent(&config, id).process.command.clone())
    };
    let usual = "run bot -v 'a b; $X'";
    assert_eq!(commands(""), ["echo $HOME", usual, "run bot", "cursor-agent", usual]);
    assert_eq!(commands("start_command = 'cat'"), ["echo $HOME", "cat", "cat", "cat", "cat"]);
}

#[test]
fn env_is_layered_and_stays_unexpanded() {
    let config = parse(
        r#"
        workspace = { provider = "bot", env = { A = "city", B = "city", C = "city" } }
        providers.bot.env = { B = "bot", C = "bot" }
        agent = [{ name = "a", env.C = "$KEY" }, { name = "script", start_command = "cat" }]
        "#,
    )
    .unwrap();
    let values = |id| agent(&config, id).process.env.values().cloned().collect::<Vec<_>>();
    assert_eq!(values("a"), ["city", "bot", "$KEY"]);
    assert_eq!(values("script"), ["city"; 3]);
}

#[test]
fn dir_names_a_rig_or_its_path_or_a_plain_directory() {
    let config = parse(
        r#"
        rigs = [{ name = "web", path = "./src/web" }]
        agent = [
            { name = "a", dir = "src/web/" },
            { name = "b", dir = "notes", depends_on = ["src/web/a"] },
        ]
        "#,
    )
    .unwrap();
    let (a, b) = (agent(&config, "web/a"), agent(&config, "notes/b"));
    assert_eq!((&a.rig, a.process.work_dir.as_deref()), (&Some("web".into()), None));
    assert_eq!((&b.rig, b.process.work_dir.as_deref()), (&None, Some("notes")));
    assert!(b.depends_on.contains("web/a"));
}

#[test]
fn a_fault_names_its_line_and_cause() {
    let cases = [
        ("\n[daemon\n", 2, "invalid TOML"),
        ("[daemon]\nmax_restarts\u{a0}= 1", 2, "U+00A0"),
        ("[daemon]\npatrol_interval = '1d'", 2, "\"1d\" is not a duration"),
        ("[daemon]\npatrol_interval = 30", 2, "`daemon.patrol_interval`"),
        ("[daemon]\n[session]\nsetup_timeout = '0'", 3, "at least 1ms"),
        ("[session]\nprovider = 'acp'", 2, "\"tmux\" or \"subprocess\" or \"k8s\""),
        ("[session]\nprovider = 'k8s'", 2, "`session.k8s.image` is missing"),
        ("[session.k8s]\nnamespace = 'My Agents'", 2, "lower-case"),
        ("[session.k8s]\nmem_limit = '2GB'", 2, "not a Kubernetes quantity"),
        ("\n[[rigs]]\nname = 'web'", 2, "`rigs.path` is missing"),
        ("[[rigs]]\npath = 'w'\nname = 'a/b'", 3, "rig name"),
        ("\n[agent]\nname = 'a'", 2, "list of tables"),
        ("[[agent]]\nname = 'web/a'", 2, "cannot hold `/`"),
        ("[[agent]]\nname = 'a'\n[[agent]]\nname = 'a'", 4, "first at city.toml:2"),
        ("[[agent]]\nname = 'a'\nmax_active_sessions = -2", 3, "cannot be -2"),
        ("[[agent]]\nname = 'a'\ndepends_on = ['a']", 3, "cycle"),
        ("[[agent]]\nname = 'a'\nnudge = \"\\u0000\"", 3, "NUL"),
        ("[[agent]]\nname = 'a'\n[agent.env]\nA = ''\nPORT = 80", 5, "expected a string"),
        ("[workspace]\nenv = { 'A=B' = '' }", 2, "environment variable"),
        ("[workspace]\nincludes = ['packs/x']", 2, "is missing"),
        ("\n[providers.'a b']", 2, "provider name"),
        ("\n[providers.'a b']", 2, "provider name"),
        ("[[named_session]]\nname = 'n'\ntemplate = 'ghost'", 3, "`ghost`"),
    ];
    for (text, line, cause) in cases {
        let summary = parse(text).unwrap_err().diagnostic.summary();
        let is_placed = summary.starts_with(&format!("city.toml:{line}: "));
        assert!(is_placed && summary.contains(cause), "{text:?} gave {summary}");
    }
}

#[test]
fn a_fault_displays_its_source_line() {
    let shown = parse("[session]\nprovider = 'pod'\n").unwrap_err().to_string();
    let expected = [
        "`session.provider`: \"pod\" is not \"tmux\" or \"subprocess\" or \"k8s\"",
        " --> city.toml:2:1",
        "  |",
        "2 | provider = 'pod'",
        "  | ^^^^^^^^",
    ];
    assert_eq!(shown, expected.join("\n"));
}

#[test]
fn no_cut_of_a_file_breaks_the_display_or_reaches_the_terminal() {
    let text =
        "[[agent]]\nname = \"é\\u001b[2J\u{9b}\u{202e}\"\n\tenv = { 日 = [\n1] } # \u{1b}[2J\r";
    let cuts = (0..=text.len()).filter_map(|end| text.get(..end));
    let errors: Vec<_> = cuts.filter_map(|cut| parse(cut).err()).collect();
    assert!(errors.len() > 40);
    for error in errors {
        let shown = format!("{error}{}{}", error.diagnostic.summary(), error.diagnostic.hint);
        let is_active =
            |letter: char| letter.is_control() && letter != '\n' || letter == '\u{202e}';
        assert!(!shown.contains(is_active), "{shown:?}");
    }
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let clean = "[[agent]]\nname = 'a'\nstart_command = '''\none\ntwo\n'''\n";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    assert_eq!(parse(&saved).unwrap(), parse(clean).unwrap());
}
