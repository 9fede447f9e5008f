//! The commands, hooks, templates and config keys that Gas City's packs rely on.

use std::{fs::File, process::Stdio};

use serde_json::{Value, json};

use crate::city::{City, MAYOR, SCRIBE, succeed, text, until};

fn in_dialect(body: &str) -> City {
    let city = City::new(body);
    city.write(".gc/site.toml", "dialect = 'gascity'");
    city
}

#[test]
fn a_providers_hook_exits_0_wherever_it_runs() {
    let (city, nowhere) = (City::new(SCRIBE), City::empty("subprocess"));
    for line in ["hook --inject", "mail check --inject", "nudge drain --inject", "handoff --auto"] {
        for place in [&city, &nowhere] {
            let output = place.run(&format!("{line} --hook-format codex"));
            assert_eq!(
                (output.status.code(), text(&output.stdout)),
                (Some(0), String::new()),
                "{line}"
            );
        }
    }
    // A test's city is stopped at its end, for which it must be one.
    nowhere.configure("");
    city.gc("mail send human hello");
    assert!(text(&city.run("mail check --inject").stdout).contains("1 unread"));
    let wrapped: Value =
        serde_json::from_slice(&city.run("mail check --inject --hook-format gemini").stdout)
            .unwrap();
    assert!(wrapped["hookSpecificOutput"]["additionalContext"].is_string());
}

#[test]
fn the_dialect_has_gas_citys_objects() {
    let rig = "[[rigs]]\nname = 'my-app'\npath = '.'\ndefault_sling_target = 'helper'\n";
    let city = in_dialect(&format!("{rig}{SCRIBE}"));
    assert_eq!(city.gc("rig list")["rigs"][0]["prefix"], "ma");
    assert_eq!(city.gc("rig status my-app")["path"], json!(city.root));
    assert_eq!(city.gc("mail inbox"), json!({"messages": []}));
    assert_eq!(city.gc("agent list"), json!({"sessions": []}));

    assert_eq!(city.gc("sling helper job --dry-run")["routed_to"], "helper");
    assert_eq!(city.gc("bd list"), json!([]));
    assert_eq!(city.gc("sling 'by default' --nudge")["routed_to"], "helper");
    city.write("letter", "From a file\r\nwith more\r\n");
    let mut sling = city.command(&["sling", "scribe", "--stdin"]);
    let item = succeed(sling.stdin(File::open(city.root.join("letter")).unwrap()));
    assert_eq!([&item["title"], &item["description"]], ["From a file", "with more"]);

    let hook = |args: &[&str]| {
        let mut command = city.command(&[&["hook", "--claim"], args].concat());
        command.env("GC_SESSION_ID", item["assignee"].as_str().unwrap()).output().unwrap()
    };
    let object = |args| serde_json::from_slice::<Value>(&hook(args).stdout).unwrap();
    assert_eq!(object(&["--json"])["reason"], "ready_assignment");
    let again = object(&["--json"]);
    assert_eq!(
        [&again["action"], &again["reason"], &again["assignee"]],
        ["work", "existing_assignment", "scribe"]
    );
    assert_eq!(text(&hook(&[]).stdout).trim(), item["id"]);
    city.gc(&format!("bd close {}", item["id"]));
    assert_eq!(
        (object(&["--json"])["reason"].as_str(), hook(&[]).status.code()),
        (Some("no_work"), Some(1))
    );
}

#[test]
fn mail_can_be_peeked_at_threaded_and_broadcast() {
    let city = City::new(MAYOR).start_with_mayor();
    let sent = city.gc("mail send --all 'all hands' now");
    assert_eq!(sent[0]["body"], "all hands now");
    let id = sent[0]["id"].as_str().unwrap();
    assert_eq!(city.gc(&format!("mail peek {id}"))["read"], false);
    assert_eq!(city.gc(&format!("mail mark-read {id}"))["read"], true);
    assert_eq!(city.gc(&format!("mail mark-unread {id}"))["read"], false);
    assert_eq!(city.gc("mail send --to human --from mayor apart")["from"], "mayor");
    let reply = city.gc(&format!("mail reply {id} aye"));
    let thread = city.gc(&format!("mail thread {}", reply["id"]));
    assert_eq!(
        Vec::from_iter(thread.as_array().unwrap().iter().map(|it| &it["body"])),
        ["all hands now", "aye"]
    );
    city.gc("nudge mayor/ 'by the old name'");
    until("it is typed", || city.read("heard-gc-1").contains("by the old name"));
}

#[test]
fn a_handoff_restarts_the_session_with_its_notes() {
    let script = "gc mail inbox > inbox; grep -q notes inbox || gc handoff notes; touch went-on-$GC_RUNTIME_EPOCH; exec cat";
    let city = City::new(
        &MAYOR.replace("name = 'helper'", &format!("name = 'helper'\nstart_command = '{script}'")),
    )
    .start();
    until("its second run has the notes", || city.root.join("went-on-2").exists());
    assert!(!city.root.join("went-on-1").exists());
}

#[test]
fn a_watch_ends_at_the_first_event_that_matches() {
    let city = City::new(SCRIBE);
    city.gc("bd create first");
    let after = city.gc("events --seq").to_string();
    let watch = [
        "events",
        "--watch",
        "--type=bead.updated",
        "--payload-match=assignee=scribe",
        "--after",
        &after,
    ];
    let watcher = city
        .command(&[&watch[..], &["--timeout=80s"]].concat())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    city.gc("bd create other");
    city.gc("bd update gc-2 -p 0");
    city.gc("bd update gc-1 --assignee scribe");
    let event: Value = serde_json::from_slice(&watcher.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(
        [&event["type"], &event["subject"], &event["actor"]],
        ["bead.updated", "gc-1", "gc"]
    );
    assert!(event["seq"].is_u64() && event["ts"].is_string());
    let quiet = city.run("events --watch --timeout 1ms");
    assert_eq!((quiet.status.code(), quiet.stdout.len()), (Some(0), 0));
}

#[test]
fn a_pack_adds_commands() {
    let city = City::new("[imports.crew]\nsource = 'packs/deck'");
    city.write("packs/deck/pack.toml", "pack.name = 'deck'");
    let script = r#"printf '%s|' "$GC_PACK_NAME" "$GC_CITY_NAME" "${GC_PACK_DIR#$GC_CITY/}" "$@"; gc events --seq; exit 7"#;
    city.write("packs/deck/commands/repo/sync/run.sh", script);
    city.write(
        "packs/deck/commands/other/command.toml",
        "command = ['up']\ndescription = 'Go up'\nrun = 'go.sh'",
    );
    city.write("packs/deck/commands/other/go.sh", "echo up");
    let output = city.run("crew repo sync 'a b' --json");
    assert_eq!(
        (text(&output.stdout).as_str(), output.status.code()),
        ("deck|test|packs/deck|a b|--json|0\n", Some(7))
    );
    assert_eq!(text(&city.run("--no-rig crew up").stdout), "up\n");
    assert!(text(&city.run("crew").stdout).contains("Go up"));
    assert!(text(&city.run("crew down").stderr).contains("gc crew repo sync, gc crew up"));
    assert_eq!(city.run("crow up").status.code(), Some(2));
}

#[test]
fn prompts_have_gas_citys_functions_and_variables() {
    let city = City::empty("tmux");
    city.write(
        "city.toml",
        "workspace.provider = 'mine'
        imports.crew.source = 'deck'
        patches.agent = [{ name = 'crew.boss', prompt_template = 'crew//assets/boss.template.md' }]
        [providers.mine]
        base = 'builtin:claude'
        display_name = 'My Own'
        options_schema_merge = 'by_key'
        options_schema = [
          { key = 'model', default = 'tiny', choices = [{ value = 'tiny', flag_args = ['--tiny'] }] },
          { key = 'permission_mode', omit = true },
        ]",
    );
    city.write("deck/pack.toml", "agent = [{ name = 'boss' }]");
    city.write(
        "deck/assets/boss.template.md",
        r#"{{define "note-mine"}}{{.ProviderDisplayName}} reads {{.InstructionsFile}}{{end}}{{define "note"}}plain{{end -}}
{{templateFirst . (printf "note-%s" .ProviderKey) "note"}}; {{templateFirst . "none" "note"}}{{templateFirst . "none"}}
{{.BindingPrefix}}{{.TemplateName}} {{if eq (index . "UNSET") ""}}unset{{end}}[{{.WorkDri}}] {{.RoutedPoolQuery}}"#,
    );
    let prompt = city.gc("prime boss")["prompt"].as_str().unwrap().to_owned();
    assert!(
        prompt.starts_with("My Own reads CLAUDE.md; plain\ncrew.boss unset[] gc bd ready"),
        "{prompt}"
    );
    let query = prompt.split_once("[] gc ").unwrap().1.trim_end_matches(" --json");
    assert_eq!(city.gc(query), json!([]));
    let warnings = city.gc("config check")["warnings"].clone();
    assert_eq!(warnings.as_array().unwrap().len(), 1, "{warnings}");
    assert!(
        warnings[0].as_str().unwrap().contains("`.WorkDri`, which is no variable"),
        "{warnings}"
    );

    let config = gc_adapters::config::load(&city.root).unwrap().config;
    let options = &config.template("crew.boss").unwrap().process.options;
    let model = options.iter().find(|option| option.key == "model").unwrap();
    assert!(model.default.as_deref() == Some("tiny") && model.choices.len() > 1, "{model:?}");
    assert!(options.iter().all(|option| option.key != "permission_mode"));
}

#[test]
fn in_the_dialect_each_rig_gets_what_has_its_scope_and_the_default_imports() {
    let body = "[defaults.rig.imports.crew]\nsource = 'deck'
        [[agent]]\nname = 'guard'\nscope = 'rig'\n[[named_session]]\ntemplate = 'guard'\nscope = 'rig'";
    let city = in_dialect(body);
    city.write("deck/pack.toml", "agent = [{ name = 'hand' }]");
    for rig in ["one", "two"] {
        city.write(&format!("{rig}/file"), "");
        city.gc(&format!("rig add {rig}"));
    }
    let checked = city.gc("config check");
    assert_eq!(
        checked["agents"],
        json!(["one/crew.hand", "one/guard", "two/crew.hand", "two/guard"])
    );
    assert_eq!(checked["named_sessions"], json!(["one/guard", "two/guard"]));
}
