//! Prompts, overlays, and the commands around a start.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::city::{City, text, until};

fn prompt(city: &City, config: &str) -> String {
    city.gc(&format!("prime {config}"))["prompt"].as_str().unwrap().into()
}

fn executable(city: &City, path: &str, script: &str) {
    city.write(path, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(city.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_prompt_gets_its_variables_functions_and_fragments() {
    let city = City::new(
        r#"
        workspace.global_fragments = ["first"]
        [[rigs]]
        name = "web-shop"
        path = "shop"
        default_branch = "trunk"
        imports.crew.source = "pack"
        "#,
    );
    city.write("pack/pack.toml", "");
    city.write("pack/agents/cook/agent.toml", "inject_fragments = ['last']\nenv.DISH = 'soup'");
    city.write(
        "pack/agents/cook/prompt.template.md",
        "\u{feff}{{ .AgentName }} {{ basename .AgentName }} {{ .TemplateName }} {{ .RigName }}\r\n\
         {{ .IssuePrefix }} {{ .DefaultBranch }} {{ with . }}{{ index . \"DISH\" }}{{ end }} [{{ .Unheard }}] {{ session \"a/b.c\" }}\r\n\
         {{ cmd }}: {{ .WorkQuery }}; {{ .SlingQuery }}\r\n\
         {{ if eq .WorkDir .RigRoot }}{{ template \"greeting\" . }}{{ end }} {{ \"{{\" }}\r\n",
    );
    let define = |name: &str, body: &str| format!("{{{{define \"{name}\"}}}}{body}{{{{end}}}}");
    city.write("pack/prompts/shared/a.template.md", &define("greeting", "overridden"));
    city.write(
        "pack/template-fragments/a.template.md",
        &(define("first", "1") + &define("last", "2")),
    );
    city.write("pack/agents/cook/shared/a.md.tmpl", &define("greeting", "hello {{ .RigName }}"));
    assert_eq!(
        prompt(&city, "web-shop/crew.cook"),
        "web-shop/crew.cook crew.cook cook web-shop\n\
         ws trunk soup [] a--b__c\n\
         gc: gc hook; gc sling template:web-shop/crew.cook {}\n\
         hello web-shop {{\n\n1\n\n2"
    );
    let warnings = city.gc("config check")["warnings"].clone();
    let is_of_the_unknown = |it: &serde_json::Value| it.as_str().unwrap().contains("`.Unheard`");
    assert_eq!(Vec::from_iter(warnings.as_array().unwrap().iter().map(is_of_the_unknown)), [true]);
}

#[test]
fn a_faulty_prompt_is_reported_and_what_is_sound_is_kept() {
    let city = City::new(
        r#"agent = [
            { name = "verbatim", prompt_template = "plain.md" },
            { name = "broken", prompt_template = "broken.template.md" },
            { name = "endless", prompt_template = "endless.template.md" },
            { name = "partial", prompt_template = "fine.template.md", inject_fragments = ["nowhere"] },
            { name = "missing", prompt_template = "missing.md" },
        ]"#,
    );
    city.write("plain.md", "{{ .AgentName }}");
    city.write("broken.template.md", "{{ if }");
    city.write("endless.template.md", r#"{{define "x"}}{{template "x"}}{{end}}{{template "x"}}"#);
    city.write("fine.template.md", "I am {{ .AgentName }}");
    assert_eq!(prompt(&city, "verbatim"), "{{ .AgentName }}");
    assert_eq!(prompt(&city, "broken"), "{{ if }");
    assert_eq!(prompt(&city, "partial"), "I am partial");
    assert!(prompt(&city, "missing").contains("gc hook --claim"));
    let warnings = text(&city.run("config check").stderr);
    for expected in [
        "broken.template.md is used as it is written: template: broken.template.md:1:",
        "endless.template.md is used as it is written",
        "fragment `nowhere` is left out",
        "missing.md cannot be read",
    ] {
        assert!(warnings.contains(expected), "{expected} in {warnings}");
    }
}

#[test]
fn a_session_primes_itself_under_its_own_name() {
    let city = City::new(
        r#"
        named_session = [{ name = "chief", template = "helper", mode = "always" }]
        [[agent]]
        name = "helper"
        prompt_template = "p.template.md"
        start_command = "gc prime > draft && mv draft primed; exec cat"
        "#,
    );
    city.write("p.template.md", "{{ .AgentName }} of {{ .TemplateName }}\n");
    let city = city.start();
    until("it has primed itself", || city.read("primed") == "chief of helper\n");
}

#[test]
fn a_start_lays_overlays_then_sets_up_and_live_commands_follow_edits() {
    let body = |theme: &str| {
        format!(
            r#"
            named_session = [{{ template = "helper", mode = "always" }}]
            [[agent]]
            name = "helper"
            work_dir = "work/{{{{.AgentBase}}}}"
            overlay_dir = "overlay"
            pre_start = ["echo before $(ls) >> {{{{.CityRoot}}}}/order"]
            session_setup = ["echo setup $(ls) >> {{{{.CityRoot}}}}/order", "false"]
            session_setup_script = "my script.sh"
            session_live = ["echo {theme} {{{{.Session}}}} >> {{{{.ConfigDir}}}}/order"]
            "#
        )
    };
    let city = City::new(&body("dark"));
    executable(&city, "my script.sh", r#"echo script "$GC_SESSION" >> "$GC_CITY/order""#);
    executable(&city, "overlay/tool", "true");
    city.write("overlay/per-provider/codex/other", "");
    city.write("overlay/.claude/settings.json", r#"{"a": {"list": [2, 3], "new": true}}"#);
    city.write("work/helper/.claude/settings.json", r#"{"a": {"list": [1, 2]}, "own": 1}"#);
    let city = city.start();
    let order = "before\nsetup tool\nscript helper\ndark helper\n";
    until("everything has run", || city.read("order") == order);
    let settings: Value =
        serde_json::from_str(&city.read("work/helper/.claude/settings.json")).unwrap();
    assert_eq!(settings, json!({"a": {"list": [1, 2, 3], "new": true}, "own": 1}));
    let tool = fs::metadata(city.root.join("work/helper/tool")).unwrap();
    assert_eq!(tool.permissions().mode() & 0o777, 0o755);
    city.logs("session_setup `false`: exit status 1");

    city.configure(&body("light"));
    until("the edit is applied", || city.read("order") == format!("{order}light helper\n"));
    city.start_number(1);
    assert_eq!(city.gc("session show helper")["epoch"], 1);
}

#[test]
fn a_work_dir_with_an_unknown_variable_fails_the_start() {
    let city = City::new("agent = [{ name = 'a', work_dir = '{{.Agnet}}' }]").start();
    let refusal = city.refused("session new a --no-attach", "start_failed");
    assert!(refusal.contains("there is no variable `Agnet`"), "{refusal}");
}
