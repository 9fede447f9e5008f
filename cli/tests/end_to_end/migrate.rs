//! `gc migrate`, and a migrated city at work.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::{Value, json};

use crate::city::{City, text, until};

/// Neither script knows anything of `gc` but the drain at its end.
const WORKER: &str = r#"
id=$(bd ready --metadata-field gc.routed_to=$GC_TEMPLATE --unassigned | grep -o '^[a-z]*-[0-9]*' | head -1)
if [ -n "$id" ] && bd update "$id" --claim; then
  if bd show "$id" | grep -q rejection_reason; then
    bd close "$id" --reason "mended by $BEADS_ACTOR"
  else
    bd update "$id" --status=open --assignee=$GC_RIG/refinery --set-metadata gc.routed_to=$GC_RIG/refinery --set-metadata branch=fix
  fi
fi
gc runtime drain-ack
"#;
const REFINERY: &str = r#"
for id in $(bd list --assignee="$GC_AGENT" --status=open | grep -o '^[a-z]*-[0-9]*'); do
  bd update "$id" --status=open --assignee="" --set-metadata rejection_reason="too slow"
done
exec cat
"#;

/// A city as it is cloned: its rig has no path, and its work is in an export of `bd`.
fn cloned() -> City {
    let city = City::empty("subprocess");
    city.write(
        "city.toml",
        "session.provider = 'subprocess'\ndaemon.patrol_interval = '1s'
        [[rigs]]\nname = 'app'\n[rigs.imports.town]\nsource = 'packs/town'\n",
    );
    city.write(
        "packs/town/pack.toml",
        "[[named_session]]\ntemplate = 'refinery'\nscope = 'rig'
        [[agent]]\nname = 'polecat'\nmax_active_sessions = 1\nstart_command = 'sh \"$GC_CITY/packs/town/scripts/polecat.sh\"'
        pre_start = ['touch \"$GC_CITY/ran\"']
        [[agent]]\nname = 'refinery'\nstart_command = 'sh \"$GC_CITY/packs/town/scripts/refinery.sh\"'",
    );
    city.write("packs/town/scripts/polecat.sh", WORKER);
    city.write("packs/town/scripts/refinery.sh", REFINERY);
    city.write(
        "packs/town/prompts/dog.md",
        "Run `gc sling app/polecat ID`.\n\n```\ngc dolt status\nbd list --search x\n```\n",
    );
    city.write("rigs/app/.beads/issues.jsonl", r#"{"id":"ap-1","title":"old","status":"open"}"#);
    city
}

fn files(city: &City) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(&city.root).into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().into(), fs::read(entry.path()).unwrap_or_default())).collect()
}

fn places(report: &Value) -> Vec<String> {
    let refused = report["refused_commands"].as_array().unwrap().iter();
    refused.map(|it| format!("{}:{}", it["file"].as_str().unwrap(), it["line"])).collect()
}

#[test]
fn a_migrated_city_passes_an_item_around_by_bd_alone() {
    let city = cloned();
    let before = files(&city);
    let dry = city.gc("migrate --dry-run");
    assert_eq!(files(&city), before);
    assert_eq!(places(&dry), ["packs/town/prompts/dog.md:4", "packs/town/prompts/dog.md:5"]);

    let done = city.gc("migrate");
    assert_eq!(places(&done), places(&dry));
    assert_eq!(places(&city.gc("config check")), places(&dry));
    let mut after = files(&city);
    after.retain(|path, _| !path.starts_with(city.root.join(".gc")));
    assert_eq!(after, before);
    let again = city.gc("migrate")["steps"].clone();
    assert!(
        again.as_array().unwrap().len() == 1
            && again[0].as_str().unwrap().contains("already here: 1 work")
    );

    let city = city.start();
    assert_eq!(city.gc("sling app/polecat ap-1")["routed_to"], "app/town.polecat");
    until("it is closed", || city.gc("bd show ap-1")[0]["status"] == "closed");
    let item = &city.gc("bd show ap-1")[0];
    assert_eq!(
        [&item["metadata"]["branch"], &item["metadata"]["rejection_reason"]],
        ["fix", "too slow"]
    );
    assert_eq!(item["close_reason"], "mended by app/town.polecat-1");
}

#[test]
fn config_check_says_that_a_city_needs_the_dialect() {
    let city = cloned();
    city.write(".gc/site.toml", "rig = [{ name = 'app', path = 'rigs/app' }]");
    let checked = text(&city.run("config check").stdout);
    for words in [
        "dog.md:1: `app/polecat` is an agent config",
        "polecat.sh:2: here and below, `bd` does not reach",
    ] {
        assert!(checked.contains(words), "{checked}");
    }
}

#[test]
fn a_rig_that_is_not_found_is_asked_for() {
    let city = cloned();
    fs::rename(city.root.join("rigs/app"), city.root.join("elsewhere")).unwrap();
    city.refused("migrate", "invalid_config");
    assert!(!city.root.join(".gc").exists());
    city.refused("migrate --rig-path ap=elsewhere", "rig_not_found");
    city.gc("migrate --rig-path app=elsewhere");
    assert_eq!(city.gc("--rig app bd list")[0]["id"], "ap-1");
}

#[test]
#[ignore = "needs git"]
fn the_packs_of_gas_city_and_of_git_are_fetched() {
    let (city, source) = (City::empty("subprocess"), City::empty("subprocess"));
    source.write(
        "deep/town/pack.toml",
        "pack.includes = ['../upkeep']\nagent = [{ name = 'mayor' }]",
    );
    source.write("upkeep/pack.toml", "agent = [{ name = 'dog' }]");
    source.write("extra/pack.toml", "agent = [{ name = 'guest' }]");
    let commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm packs";
    assert!(source.program("sh", &["-c", commit]).status().unwrap().success());
    let url = format!("file://{}", source.root.display());
    let includes = format!("['.gc/system/packs/town', '.gc/system/packs/dolt', '{url}//extra']");
    city.write("city.toml", &format!("[workspace]\nstart_command = 'cat'\nincludes = {includes}"));

    assert_eq!(city.gc("migrate --dry-run")["refused_commands"], json!([]));
    assert!(!city.root.join(".gc").exists());
    city.gc(&format!("migrate --packs '{url}'"));
    assert_eq!(city.gc("config check")["agents"], json!(["dog", "guest", "mayor"]));
    assert_eq!(city.gc("migrate --packs file:///nowhere")["steps"], json!([]));
    source.configure("");
}

#[test]
fn a_city_whose_database_cannot_be_read_is_not_ready() {
    let city = cloned();
    city.write("rigs/app/.beads/dolt/sign", "");
    let output = city.command(&["migrate"]).env("PATH", "").output().unwrap();
    let told = text(&output.stdout);
    assert!(
        told.starts_with("The city is not ready") && told.contains("issues.jsonl alone"),
        "{told}"
    );
    assert_eq!((output.status.code(), city.gc("bd list")), (Some(1), json!([])));
}

#[test]
fn a_missing_argument_a_wrong_value_and_an_orders_script_are_reported() {
    let city = cloned();
    let prompt = "`gc mail send -s \"a b\" -m \"c\"`\n`gc mail send \"a b\"`\n`bd update <id> --status=escalated`\n\
                  `gc mail send`, `bd update --claim`, `bd list --status <status>`, `gc mail send <who>`";
    city.write("packs/town/prompts/dog.md", prompt);
    city.write("orders/o.toml", "order = { trigger = 'manual', exec = 'sh tools/x.sh' }");
    city.write("tools/x.sh", "gc frob");
    let in_prompt = [1, 2, 3].map(|line| format!("packs/town/prompts/dog.md:{line}"));
    assert_eq!(places(&city.gc("migrate")), [&in_prompt[..], &["tools/x.sh:1".into()]].concat());
}
