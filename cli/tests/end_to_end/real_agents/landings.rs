//! Two Claude Codes and two sandboxed Codexes work in one repository, while its controller is killed.

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use super::lab::Lab;

const ITEMS: usize = 20;
/// So many items add a line to the same file.
const RIVALS: usize = 3;

const CONFIG: &str = "
[[rigs]]
name = 'repo'
path = '../repo'
auto_land = true
worktree_setup = 'cp \"$GC_RIG_ROOT/.env\" .'
check = 'test -e .env && ! grep -r \"^<<<\" .'

[[agent]]
name = 'claudes'
provider = 'claude'
option_defaults.permission_mode = 'unrestricted'
REST

[[agent]]
name = 'codexes'
provider = 'codex'
option_defaults.permission_mode = 'auto-edit'
REST
";
const REST: &str = "dir = 'repo'
checkout = 'worktree'
max_active_sessions = 2
prompt_template = 'prompt.md'
overlay_dir = 'overlay'";

pub(super) fn run() {
    let lab = Lab::new("claude", "unrestricted");
    let city = &lab.city;
    city.write("city.toml", &CONFIG.replace("REST", REST));
    city.write("prompt.md", "You have your own worktree. Run `gc hook --claim`.");
    city.write("overlay/HOUSE-RULES.md", "Be kind.");
    fs::write(lab.repo.join(".gitignore"), ".env\n").unwrap();
    fs::write(lab.repo.join(".env"), "KEY=1\n").unwrap();
    lab.git("add .gitignore");
    lab.git("commit -q --amend -m first");

    let sling = |number: usize| {
        let file = if number < RIVALS { "shared.txt".into() } else { format!("{number}.txt") };
        let pool = ["template:repo/claudes", "template:repo/codexes"][number % 2];
        lab.in_rig(&["sling", pool, &format!("patch {file}")])["id"].as_str().unwrap().to_owned()
    };
    // No landing passes its check until the rivals have all begun, so that they do conflict.
    let items = Vec::from_iter((0..ITEMS).map(sling));
    lab.edit_config("check = '", "check = 'until test -e \"$GC_CITY/go\"; do sleep 0.1; done; ");
    city.gc("start");
    lab.eventually("the rivals are claimed", || {
        let is_claimed = |item: &String| city.gc(&format!("work show {item}"))["status"] != "open";
        items[..RIVALS].iter().all(is_claimed).then_some(())
    });
    city.write("go", "");
    let landings = || lab.git("log --first-parent --merges --format=%s").lines().count();
    for count in [1, 4, 8, 12, 16] {
        lab.eventually("more has landed", || (landings() >= count).then_some(()));
        city.kill_controller();
        city.gc("start");
    }
    lab.eventually("all has landed, and the worktrees are gone", || {
        let is_idle =
            ["work list", "worktree list"].iter().all(|it| city.gc(it) == Value::Array(Vec::new()));
        (is_idle && city.gc("status")["unlanded"] == 0).then_some(())
    });

    assert_eq!(landings(), ITEMS);
    for landing in lab.git("log --first-parent --merges --format=%H:%s").lines() {
        let (commit, subject) = landing.split_once(":Land ").unwrap();
        let (item, file) = subject.split_once(": patch ").unwrap();
        let change = format!("{commit}^1..{commit}");
        assert_eq!(lab.git(&format!("diff --numstat {change}")), format!("1\t0\t{file}\n"));
        assert!(lab.git(&format!("diff {change}")).contains(&format!("\n+{item}\n")), "{landing}");
    }
    let shared = fs::read_to_string(lab.repo.join("shared.txt")).unwrap();
    assert_eq!(
        BTreeSet::from_iter(shared.lines()),
        items[..RIVALS].iter().map(String::as_str).collect()
    );
    let was_rejected = |item: &&String| {
        city.gc(&format!("work show {item}"))["attempts"][0]["outcome"] == "rejected"
    };
    assert_eq!(items.iter().filter(was_rejected).count(), RIVALS - 1);

    assert_eq!(fs::read_dir(city.root.join(".gc/worktrees")).unwrap().count(), 0);
    assert_eq!(lab.git("worktree list").lines().count(), 1);
    assert_eq!(lab.git("for-each-ref").lines().count(), 1);
    assert_eq!(lab.git("status --porcelain"), "");
    assert!(city.run("attention").status.success());
}
