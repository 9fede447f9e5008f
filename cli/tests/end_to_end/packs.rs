//! `gc pack fetch` against real repositories, `gc rig add` and `gc config show`.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    process::Command,
};

use serde_json::{Value, json};

use crate::city::{City, succeed, text};

/// A repository beside the city.
struct Upstream(PathBuf);

impl Upstream {
    fn beside(city: &City, name: &str) -> Self {
        let upstream = Self(city.root.with_file_name(name));
        fs::create_dir(&upstream.0).unwrap();
        upstream.git(&["init", "--quiet", "--initial-branch=main"]);
        upstream
    }

    fn url(&self) -> String {
        format!("file://{}", self.0.display())
    }

    fn git(&self, args: &[&str]) -> String {
        let output = Command::new("git")
            .args(["-c", "user.name=Ada", "-c", "user.email=ada@example.invalid"])
            .args(args)
            .current_dir(&self.0)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        text(&output.stdout).trim().into()
    }

    /// Commits a `pack.toml` in `dir`, and returns the commit.
    fn publish(&self, dir: &str, pack_toml: &str) -> String {
        fs::create_dir_all(self.0.join(dir)).unwrap();
        fs::write(self.0.join(dir).join("pack.toml"), pack_toml).unwrap();
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message=Publish"]);
        self.git(&["rev-parse", "HEAD"])
    }
}

fn agent(name: &str) -> String {
    format!("agent = [{{ name = '{name}' }}]")
}

fn agents(city: &City) -> Value {
    city.gc("config check")["agents"].take()
}

#[test]
#[ignore = "needs git"]
fn a_git_pack_stays_at_its_pin_until_it_is_updated() {
    let city = City::empty("subprocess");
    let upstream = Upstream::beside(&city, "their packs");
    let first = upstream.publish("crew", &agent("old"));
    city.configure(&format!("imports.c.source = '{}//crew'", upstream.url()));
    assert!(city.refused("config check", "invalid_config").contains("run `gc pack fetch`"));
    assert!(city.refused("status", "invalid_config").contains("`gc pack fetch`"));

    assert_eq!(
        city.gc("pack fetch"),
        json!([{"url": upstream.url(), "version": null, "commit": first, "previous": null}])
    );
    let lock = city.read("gc.lock");
    let second = upstream.publish("crew", &agent("new"));

    // As in a teammate's clone of the city.
    fs::remove_dir_all(city.root.join(".gc")).unwrap();
    assert!(city.refused("config check", "invalid_config").contains("run `gc pack fetch`"));
    city.gc("pack fetch");
    assert_eq!((agents(&city), city.read("gc.lock")), (json!(["c.old"]), lock));

    let updated = city.gc("pack fetch --update");
    assert_eq!((&updated[0]["previous"], &updated[0]["commit"]), (&json!(first), &json!(second)));

    // What has been fetched needs neither the repository nor git.
    fs::remove_dir_all(&upstream.0).unwrap();
    succeed(city.command(&["pack", "fetch"]).env("PATH", ""));
    assert_eq!(agents(&city), json!(["c.new"]));
}

#[test]
#[ignore = "needs git"]
fn a_version_is_a_tag_a_branch_a_commit_or_a_range() {
    let city = City::empty("subprocess");
    let upstream = Upstream::beside(&city, "upstream");
    let first = upstream.publish("", &agent("one"));
    upstream.git(&["tag", "v1.0.0"]);
    upstream.publish("", &agent("two"));
    upstream.git(&["tag", "--annotate", "--message=Release", "v1.1.0"]);
    upstream.publish("", &agent("three"));
    upstream.git(&["branch", "fix/it"]);
    upstream.publish("deep", &agent("four"));
    let url = upstream.url();
    city.configure(&format!(
        "workspace.includes = ['{url}#fix/it', 'shelf']
         packs.shelf = {{ source = '../upstream', ref = 'main', path = 'deep' }}
         imports.tag = {{ source = '{url}', version = 'v1.0.0' }}
         imports.range = {{ source = '{url}', version = '^1' }}
         imports.sha = {{ source = '{url}', version = 'sha:{first}' }}"
    ));
    // Git sets these for its hooks.
    succeed(city.command(&["pack", "fetch"]).env("GIT_DIR", "none").env("GIT_WORK_TREE", "none"));
    assert_eq!(agents(&city), json!(["four", "range.two", "sha.one", "tag.one", "three"]));
}

#[test]
#[ignore = "needs git"]
fn the_packs_of_a_git_pack_are_fetched_and_unused_pins_go() {
    let city = City::empty("subprocess");
    let (outer, inner) = (Upstream::beside(&city, "outer"), Upstream::beside(&city, "inner"));
    fs::write(inner.0.join("run.sh"), "").unwrap();
    fs::set_permissions(inner.0.join("run.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    let commit = inner.publish("", &agent("far"));
    outer.publish("b", &agent("near"));
    outer.publish("a", &format!("pack.includes = ['../b', '{}']", inner.url()));
    city.configure("");
    let city = city.start();
    fs::create_dir(city.root.join("app")).unwrap();
    let added = city.gc(&format!("rig add app --import o={}//a", outer.url()));
    assert_eq!(added["needs_fetch"], true);

    city.gc("pack fetch");
    assert_eq!(agents(&city), json!(["app/o.far", "app/o.near"]));
    assert_eq!(city.config_status("app/o.far")["active"], 0);
    let script = city.root.join(".gc/packs").join(commit).join("run.sh");
    assert_ne!(script.metadata().unwrap().permissions().mode() & 0o100, 0);

    city.configure(&format!("imports.i.source = '{}'", inner.url()));
    city.gc("pack fetch");
    assert!(!city.read("gc.lock").contains(&outer.url()));
}

#[test]
#[ignore = "needs git"]
fn a_failed_fetch_names_the_cause_and_keeps_the_pins() {
    let city = City::empty("subprocess");
    let upstream = Upstream::beside(&city, "upstream");
    let (url, commit) = (upstream.url(), upstream.publish("", &agent("good")));
    let import = format!("imports.u.source = '{url}'");
    city.configure(&import);
    city.gc("pack fetch");
    let lock = city.read("gc.lock");

    upstream.publish("", "agent = 3");
    assert!(city.refused("pack fetch --update", "invalid_config").contains("list of tables"));
    assert_eq!(agents(&city), json!(["u.good"]));
    for (source, code, cause) in [
        (format!("{url}-gone"), "runtime_failed", "git failed"),
        (format!("{url}#v9"), "invalid_config", "no tag, branch or commit"),
        (format!("{url}//nowhere"), "invalid_config", "is missing"),
    ] {
        city.configure(&format!("imports.u.source = '{source}'"));
        assert!(city.refused("pack fetch", code).contains(cause), "{source}");
    }
    assert_eq!(city.read("gc.lock"), lock);

    city.configure(&import);
    city.write("gc.lock", &lock.replace(&commit, &"1".repeat(40)));
    assert!(city.refused("pack fetch", "invalid_config").contains("gc pack fetch --update"));
    city.write("gc.lock", &lock.replace(&commit, "../.."));
    assert!(city.refused("config check", "invalid_config").contains("not a whole commit hash"));
}

#[test]
fn adding_a_rig_keeps_every_byte_of_the_file() {
    let city = City::empty("subprocess");
    let old = "\u{feff}# Ours\r\n[workspace]\r\nstart_command = 'cat'  # for now\r\n\
               default_rig_includes = ['crew']\r\n# name = 'later'";
    city.write("kept/city.toml", old);
    symlink("kept/city.toml", city.root.join("city.toml")).unwrap();
    city.write("crew/pack.toml", &agent("hand"));
    city.write("src/it's \"new\"/README", "");

    let added = succeed(&mut city.command(&["rig", "add", "src/it's \"new\"", "--name", "web"]));
    assert_eq!(added["agents"], json!(["web/hand"]));
    assert_eq!(
        city.gc("rig add src --import c=crew --start-suspended")["agents"],
        json!(["src/c.hand"])
    );
    assert_eq!(
        city.gc("rig list"),
        json!([
            {"name": "src", "path": "src", "suspended": true},
            {"name": "web", "path": "src/it's \"new\"", "suspended": false},
        ])
    );
    let new = city.read("kept/city.toml");
    assert!(new.starts_with(old) && !new.replace("\r\n", "").contains('\n'), "{new:?}");
}

#[test]
fn a_rig_joins_an_inline_list_and_a_running_city() {
    let city = City::new("rigs = [{ name = 'a', path = 'a' }] # so far").start();
    city.write("b/README", "");
    city.gc("rig add b");
    assert_eq!(city.gc("rig list")[1]["name"], "b");
    assert!(city.read("city.toml").contains("] # so far"));
}

#[test]
fn a_rig_that_would_break_the_city_is_not_added() {
    let city = City::new("[[rigs]]\nname = 'a'\npath = 'a'");
    city.write("a/README", "");
    let before = city.read("city.toml");
    for (line, code, cause) in [
        ("rig add a", "invalid_config", "rig `a` is declared twice"),
        ("rig add a --name b/c", "invalid_config", "rig name"),
        ("rig add a --name b --include nowhere", "invalid_config", "pack \"nowhere\" is missing"),
        ("rig add a --name b --import x=p --import x=q", "invalid_input", "two imports"),
        ("rig add nowhere", "invalid_input", "nowhere"),
        ("rig add a/README", "invalid_input", "a/README"),
    ] {
        assert!(city.refused(line, code).contains(cause), "{line}");
        assert_eq!(city.read("city.toml"), before);
    }
}

#[test]
fn show_traces_each_value_to_its_line() {
    let city = City::empty("subprocess");
    city.write(
        "city.toml",
        "workspace = { provider = 'bot', env.A = 'city' }
         providers.bot = { command = 'bot', env.B = 'bot' }
         [[rigs]]
         name = 'web'
         max_active_sessions = 2
         imports.c.source = 'crew'
         [[rigs.overrides]]
         agent = 'hand'
         pre_start_append = ['two']
         idle_timeout = '90m'",
    );
    city.write(".gc/site.toml", "[[rig]]\nname = 'web'\npath = 'w'");
    city.write("crew/pack.toml", "");
    city.write("crew/agents/hand/agent.toml", "pre_start = ['one']\n[env]\nC = \"\\u009b\"");

    let shown = text(&city.run("config show").stdout);
    let (rig, agent) = shown.split_once("[agent web/c.hand]  # crew/agents/hand\n").unwrap();
    assert!(rig.contains("path = \"w\"  # .gc/site.toml:3\n"), "{shown}");
    for expected in [
        "command = \"bot\"  # city.toml:2",
        "env.A = \"city\"  # city.toml:1",
        "env.B = \"bot\"  # city.toml:2",
        "env.C = \"\\u{9b}\"  # crew/agents/hand/agent.toml:3",
        "pre_start = [\"one\",\"two\"]  # crew/agents/hand/agent.toml:1, city.toml:9",
        "max_active_sessions = 2  # city.toml:5",
        "idle_timeout = \"1h30m\"  # city.toml:10",
        "wake_mode = \"resume\"  # default",
    ] {
        assert!(agent.lines().any(|line| line == expected), "no {expected} in {agent}");
    }
    assert_eq!(
        city.gc("config show")[1]["values"][0],
        json!({"key": "path", "value": "w", "from": [{"file": ".gc/site.toml", "line": 3}]})
    );
}
