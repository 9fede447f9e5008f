//! What presets, `[providers.*]` and an agent's own keys add up to.

use std::{collections::BTreeMap, fs};

use gc_adapters::config::{load, parse, preset_names};
use gc_core::config::{Process, PromptDelivery, ResumeStyle};

/// The process of the agent `a`.
fn process(city: &str) -> Process {
    parse(city).unwrap().template("a").unwrap().process.clone()
}

fn option_args(process: &Process) -> String {
    let args = process.choices(const { &BTreeMap::new() }).flat_map(|choice| choice.args.clone());
    Vec::from_iter(args).join(" ")
}

fn refusal(city: &str) -> String {
    let diagnostic = parse(city).unwrap_err().diagnostic;
    format!("{}; {}", diagnostic.summary(), diagnostic.hint)
}

fn warnings(city: &str) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("city.toml"), city).unwrap();
    load(dir.path()).unwrap().warnings.iter().map(|warning| warning.summary()).collect()
}

#[test]
fn no_preset_turns_permission_checks_off_unless_asked() {
    assert_eq!(preset_names().count(), 10);
    for name in preset_names() {
        let launched = |defaults: &str| {
            let process = process(&format!("[[agent]]\nname='a'\nprovider='{name}'\n{defaults}"));
            let chosen: Vec<_> = process.choices(&BTreeMap::new()).cloned().collect();
            format!("{} {:?} {chosen:?}", process.command, process.env)
        };
        let bypasses = |launch: String| {
            ["dangerous", "yolo", "--force", "allow"].iter().any(|word| launch.contains(word))
        };
        assert!(!bypasses(launched("")), "{name}");
        // pi has no checks to turn off.
        let unrestricted = launched("option_defaults.permission_mode = 'unrestricted'");
        assert_eq!(bypasses(unrestricted), name != "pi", "{name}");
    }
}

#[test]
fn the_presets_have_no_key_that_the_reader_passes_over() {
    let remarks = warnings(include_str!("../src/config/resolve/presets.toml"));
    assert!(remarks.iter().all(|remark| remark.contains("keeps its permission")), "{remarks:?}");
}

#[test]
fn the_differing_default_is_pointed_out_once_until_the_config_chooses() {
    let city = "workspace.provider = 'claude'\nagent = [{ name = 'a' }, { name = 'b' }]\n";
    assert_eq!(
        warnings(city),
        ["city.toml:1: `claude` keeps its permission checks, which Gas City turns off by default"]
    );
    let chosen = format!("{city}providers.claude.option_defaults.permission_mode = 'default'");
    assert_eq!(warnings(&chosen), [""; 0]);
}

#[test]
fn a_provider_inherits_along_its_bases() {
    let process = process(
        r#"
        [providers.claude]
        base = "builtin:claude"
        args = ["--verbose"]
        env = { A = "1", B = "1" }
        option_defaults = { model = "opus", effort = "low" }
        [providers.careful]
        base = "claude"
        args_append = ["two words"]
        env = { B = "2" }
        option_defaults = { permission_mode = "plan" }
        [[agent]]
        name = "a"
        provider = "careful"
        option_defaults = { model = "a-model-of-next-year" }
        "#,
    );
    assert_eq!(process.command, "claude --verbose 'two words'");
    assert_eq!(
        option_args(&process),
        "--permission-mode plan --effort low --model a-model-of-next-year"
    );
    assert_eq!(process.env, [("A".into(), "1".into()), ("B".into(), "2".into())].into());
    assert_eq!(process.providers, ["careful", "claude"]);
    assert_eq!(process.resume.style, Some(ResumeStyle::Flag("--resume".into())));
    assert_eq!(process.terminal.ready_prompt.as_deref(), Some("❯ "));
}

#[test]
fn a_preset_is_implied_by_name_or_command_unless_the_base_is_empty() {
    let bases = |provider: &str, keys: &str| {
        let city = format!("agent = [{{ name = 'a', provider = '{provider}' }}]\n");
        process(&format!("{city}[providers.{provider}]\n{keys}")).resume.begin_flag.is_some()
    };
    assert!(bases("claude", "command = '/opt/claude'"));
    assert!(bases("mine", "command = 'claude'"));
    assert!(!bases("mine", "command = 'other'"));
    assert!(!bases("claude", "base = ''"));
}

#[test]
fn a_start_command_takes_no_preset_and_no_prompt_unless_it_asks() {
    let of = |keys: &str| {
        process(&format!(
            "workspace = {{ provider = 'claude', start_command = 'run' }}\n\
             [[agent]]\nname = 'a'\n{keys}"
        ))
    };
    let plain = of("");
    assert_eq!((plain.command.as_str(), option_args(&plain).as_str()), ("run", ""));
    assert_eq!((plain.resume.style, plain.prompt.delivery), (None, PromptDelivery::Withheld));
    assert_eq!(of("prompt_mode = 'none'").prompt.delivery, PromptDelivery::Withheld);
    assert_eq!(of("prompt_mode = 'type'").prompt.delivery, PromptDelivery::Typed);
    assert_eq!(
        of("prompt_mode = 'flag'\nprompt_flag = '-p'").prompt.delivery,
        PromptDelivery::Flag("-p".into())
    );
}

#[test]
fn a_schema_of_its_own_adds_arguments_in_its_order() {
    let process = process(
        r#"
        agent = [{ name = "a", provider = "mine", option_defaults = { colour = "red" } }]
        [[providers.mine.options_schema]]
        key = "speed"
        label = "Speed"
        type = "select"
        default = "slow"
        choices = [{ value = "slow", label = "Slow", flag_args = ["--speed", "1"] }]
        [[providers.mine.options_schema]]
        key = "colour"
        choices = [{ value = "", flag_args = [] }, { value = "red", flag_args = ["--red"] }]
        "#,
    );
    assert_eq!((process.command.as_str(), &*option_args(&process)), ("mine", "--speed 1 --red"));
}

#[test]
fn faults_name_their_line_and_the_way_out() {
    let agent = |keys: &str| refusal(&format!("[[agent]]\nname = 'a'\n{keys}"));
    assert_eq!(
        agent("provider = 'cluade'"),
        "city.toml:3: there is no provider `cluade`; did you mean claude?"
    );
    assert!(agent("provider = 'oracle'").starts_with(
        "city.toml:3: there is no provider `oracle`; declare it under `[providers.*]`, or choose"
    ));
    assert_eq!(
        agent("provider = 'gemini'\noption_defaults.permission_mode = 'yolo'"),
        "city.toml:4: option `permission_mode` cannot be \"yolo\"; \
         choose one of auto-edit, default, plan, unrestricted"
    );
    assert_eq!(
        agent("provider = 'codex'\nprompt_mode = 'flag'"),
        "city.toml:4: `prompt_mode` is \"flag\", but no flag is named; set `prompt_flag`"
    );
    assert!(
        refusal("providers.x.base = 'y'\nproviders.y.base = 'x'")
            .starts_with("city.toml:2: provider `x` is based on itself")
    );
    assert_eq!(
        warnings("providers.x = { resume_flag = '-r', option_defaults.size = 'big' }").len(),
        2
    );
}
