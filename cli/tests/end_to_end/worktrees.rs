//! Worktrees, branches and landings, in real repositories. The test itself does each session's work.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Output,
};

use serde_json::{Value, json};

use crate::city::{City, gate, succeed, text, until};

/// It leaves its variables where the test can take them up, and then waits.
const AGENT: &str = r#"
[[agent]]
name = 'worker'
dir = 'app'
checkout = 'worktree'
max_attempts = 2
start_command = 'export -p > "$GC_CITY/env.draft.$$"; mv "$GC_CITY/env.draft.$$" "$GC_CITY/env-$GC_SESSION_ID"; exec cat'
"#;

struct Rig {
    city: City,
    repo: PathBuf,
}

impl Rig {
    /// `making` is run in an empty repository, and `keys` are the rig's. Its path is from there.
    fn new(making: &str, path: &str, keys: &str) -> Self {
        let mut city = City::empty("subprocess");
        let repo = city.root.with_file_name("it's $(a) repo");
        fs::create_dir(&repo).unwrap();
        let settings = city.root.with_file_name("gitconfig");
        fs::write(&settings, "[user]\nname = Ada\nemail = ada@example.com\n").unwrap();
        city.env.push(("GIT_CONFIG_GLOBAL", settings.display().to_string()));
        let rig = Self { city, repo };
        rig.sh(&format!("git init -q -b trunk; {making}"));
        rig.configure(path, keys, "");
        rig
    }

    fn usual(keys: &str) -> Self {
        Self::new(
            "echo one > a; echo .env > .gitignore; git add -A; git commit -qm first",
            ".",
            keys,
        )
    }

    fn configure(&self, path: &str, keys: &str, of_agent: &str) {
        let path = format!("../it's $(a) repo/{path}");
        self.city.configure(&format!(
            "[[rigs]]\nname = 'app'\npath = {path:?}\n{keys}\n{AGENT}{of_agent}"
        ));
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        succeeded(
            self.city.program("sh", &["-ec", script]).current_dir(&self.repo).output().unwrap(),
        )
    }

    /// A new session, once it runs.
    fn session(&self) -> Session<'_> {
        self.city.run("start");
        let id = self.city.gc("session new app/worker")["id"].as_str().unwrap().to_owned();
        until("it runs", || self.city.root.join(format!("env-{id}")).exists());
        Session { rig: self, id }
    }

    fn item(&self, title: &str) -> String {
        let item = succeed(&mut self.city.command(&["work", "create", title]));
        item["id"].as_str().unwrap().into()
    }

    fn show(&self, item: &str) -> Value {
        self.city.gc(&format!("work show {item}"))
    }

    fn attention(&self) -> String {
        text(&self.city.run("attention").stdout)
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        until("the worktrees are gone", || self.city.gc("worktree list") == json!([]));
        assert_eq!(fs::read_dir(self.city.root.join(".gc/worktrees")).unwrap().count(), 0);
        // The name of the temporary directory is random, and may have these letters.
        let temporary = self.repo.parent().unwrap().to_str().unwrap();
        let listed = self.sh("git worktree list; git branch").replace(temporary, "");
        assert!(!listed.contains("gc"), "{listed}");
    }
}

struct Session<'a> {
    rig: &'a Rig,
    id: String,
}

impl Session<'_> {
    fn try_sh(&self, script: &str) -> Output {
        let script = format!(". ./env-{}; cd \"$GC_DIR\"; {script}", self.id);
        self.rig.city.program("sh", &["-ec", &script]).output().unwrap()
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        succeeded(self.try_sh(script))
    }

    /// Takes a new item, does this, commits it and closes the item.
    #[track_caller]
    fn finish(&self, deed: &str) -> String {
        let item = self.rig.item("a $(touch pwned) 'title'");
        self.sh(&format!(
            "gc work claim {item}; {deed}; git add -A; git commit -qm {item}; gc work close {item}"
        ));
        item
    }

    fn tree(&self) -> PathBuf {
        self.rig.city.root.join(".gc/worktrees").join(&self.id)
    }

    fn close(&self) {
        self.rig.city.gc(&format!("session close {}", self.id));
    }
}

#[track_caller]
fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stdout) + &text(&output.stderr)
}

#[track_caller]
fn failed(output: Output) -> String {
    assert!(!output.status.success(), "{}", text(&output.stdout));
    text(&output.stderr)
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
#[ignore = "needs git"]
fn two_sessions_work_apart_and_only_a_landing_changes_the_rig() {
    let rig = Rig::usual("worktree_setup = 'cp \"$GC_RIG_ROOT/.env\" .'\ncheck = 'test -e .env'");
    rig.sh("echo secret > .env");
    let (ada, bo) = (rig.session(), rig.session());
    assert_eq!(ada.sh("cat .env"), "secret\n");
    let (first, second, third) =
        (ada.finish("echo b > b"), bo.finish("echo c > c"), ada.finish("echo d > d"));
    assert_eq!(rig.sh("ls; git status --short"), "a\n");
    assert_eq!(ada.sh("ls"), "a\nd\n");
    assert!(text(&rig.city.run("status").stdout).contains("3 finished items have not landed"));

    for item in [&first, &second] {
        rig.city.gc(&format!("work land {item}"));
    }
    assert_eq!(rig.sh("ls; git status --short"), "a\nb\nc\n");
    assert!(
        rig.sh("git log -1 --format=%s").starts_with(&format!("Land {second}: a $(touch pwned)"))
    );
    let diff = text(&rig.city.run(&format!("work diff {second}")).stdout);
    assert!(diff.contains("+++ b/c") && !diff.contains("+++ b/b"), "{diff}");
    assert_eq!(rig.show(&second)["branch"]["commits"].as_array().unwrap().len(), 1);
    rig.city.gc(&format!("work land {third} --abandon"));
    assert_eq!(rig.city.gc("status")["unlanded"], 0);
    rig.city.gc(&format!("work land {third}"));
    [ada, bo].iter().for_each(Session::close);
    rig.assert_nothing_is_left();
}

#[test]
#[ignore = "needs git"]
fn work_lands_in_each_kind_of_repository() {
    const FIRST: &str = "mkdir sub; echo one > sub/a; git add -A; git commit -qm first";
    for (making, path, landed) in [
        ("true".to_owned(), ".", "cat new; git show trunk:new"),
        (format!("{FIRST}; git switch -q --detach"), ".", "test ! -e new; git show trunk:new"),
        (
            format!("{FIRST}; git branch -m main; git switch -qc mine"),
            ".",
            "test ! -e new; git show main:new",
        ),
        (FIRST.to_owned(), "sub", "cat sub/new"),
        (
            format!("{FIRST}; git worktree add -q -b side linked"),
            "linked",
            "test ! -e new; cat linked/new",
        ),
    ] {
        let rig = Rig::new(&making, path, "auto_land = true\ncheck = 'test -e new'");
        let session = rig.session();
        let item = session.finish("echo fresh > new");
        until(&making, || rig.show(&item)["branch"]["landing"] == "landed");
        assert!(rig.sh(landed).contains("fresh"), "{making}");
        session.close();
        rig.assert_nothing_is_left();
    }
}

#[test]
#[ignore = "needs git"]
fn an_item_whose_commit_has_failed_cannot_be_closed() {
    let rig = Rig::usual("");
    let hook = rig.repo.join(".git/hooks/pre-commit");
    fs::create_dir_all(hook.parent().unwrap()).unwrap();
    fs::write(&hook, "#!/bin/sh\nexit 1\n").unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    rig.sh("git config status.showUntrackedFiles no");
    let (session, item) = (rig.session(), rig.item("job"));
    failed(
        session.try_sh(&format!(
            "gc work claim {item}; echo b > 'b c'; echo two > a; git commit -am x"
        )),
    );
    let refusal = failed(session.try_sh(&format!("gc work close {item}")));
    assert!(
        refusal.contains("not committed: a, b c") && refusal.contains("git clean"),
        "{refusal}"
    );
    rig.city.refused(&format!("work close {item}"), "invalid_input");

    // What it gives up on must not become a part of its next item.
    let next = rig.item("next");
    let remark = session.sh(&format!("gc work requeue {item}; gc work claim {next}"));
    assert_eq!(session.sh("ls; cat a"), "a\none\n");
    let saved = remark.split_whitespace().find(|word| word.starts_with("refs/gc/saved/")).unwrap();
    assert_eq!(rig.sh(&format!("git show '{saved}:b c' {saved}:a")), "b\ntwo\n");
}

#[test]
#[ignore = "needs git"]
fn a_branch_has_what_its_blockers_and_earlier_attempts_have_committed() {
    let rig = Rig::usual("");
    let (ada, bo) = (rig.session(), rig.session());
    let blockers = [ada.finish("echo b > b"), bo.finish("echo c > c")].join(",");
    let item = rig.city.gc(&format!("work create job --blocked-by {blockers}"))["id"].take();
    let item = item.as_str().unwrap();
    ada.sh(&format!("gc work claim {item}; cat b c > d; git add d; git commit -qm d; touch scrap; gc work requeue {item}"));
    assert!(bo.sh(&format!("gc work claim {item}; ls")).ends_with("a\nb\nc\nd\n"));

    // A branch of the agent's own making still counts for its item.
    bo.sh(&format!(
        "git switch -qc mine; echo e > e; git add e; git commit -qm e; gc work close {item}"
    ));
    rig.city.gc(&format!("work land {item}"));
    assert_eq!(rig.sh("ls"), "a\nb\nc\nd\ne\n");
    assert!(ada.tree().join("scrap").exists());
}

#[test]
#[ignore = "needs git"]
fn a_conflict_or_a_failed_check_reopens_the_item_with_the_output() {
    let rig = Rig::usual("check = 'seq 500000; ! grep broken a'");
    let session = rig.session();
    let item = session.finish("echo broken > a");
    rig.sh("echo mine > a; git commit -qam mine");
    let refusal = rig.city.refused(&format!("work land {item}"), "runtime_failed");
    assert!(refusal.contains("Merge conflict in a"), "{refusal}");
    assert_eq!(rig.show(&item)["assignee"], session.id);
    assert!(session.sh("gc hook --claim").contains("git merge trunk"));

    failed(session.try_sh("git merge trunk"));
    session.sh("git checkout --ours a; git add a");
    assert!(failed(session.try_sh(&format!("gc work close {item}"))).contains("middle of a merge"));
    session.sh(&format!("echo broken > a; git commit -qam merged; gc work close {item}"));
    rig.city.refused(&format!("work land {item}"), "runtime_failed");
    assert!(rig.show(&item)["branch"]["detail"].as_str().unwrap().ends_with("500000\nbroken"));
    assert!(rig.attention().starts_with("set_aside: "));
    assert_eq!(rig.sh("cat a; git status --short"), "mine\n");
}

#[test]
#[ignore = "needs git"]
fn a_landing_waits_for_the_users_files_and_locks() {
    let rig = Rig::usual("");
    let session = rig.session();
    let item = session.finish("echo two > a");
    rig.sh("echo mine > a; echo other > untouched; touch .git/index.lock");
    assert!(rig.city.refused(&format!("work land {item}"), "timed_out").contains("index.lock"));
    rig.sh("rm .git/index.lock");
    until("it names the file", || rig.attention().contains("overwritten by merge: a"));
    assert_eq!(read(&rig.repo.join("a")), "mine\n");
    // In this order, the changed file holds the landing back until the commit is there.
    rig.sh("git commit -q --allow-empty -m meanwhile; git checkout a");
    until("it lands", || rig.show(&item)["branch"]["landing"] == "landed");
    assert_eq!(rig.sh("cat a untouched; git log -1 --format=%s HEAD^1"), "two\nother\nmeanwhile\n");
}

#[test]
#[ignore = "needs git"]
fn a_kill_or_a_stop_during_the_check_lands_the_item_once() {
    let rig = Rig::usual(&format!("auto_land = true\ncheck = '''{}'''", gate("check")));
    let session = rig.session();
    let item = session.finish("echo b > b");
    let once_it_checks = || {
        rig.city.wait_at_gate("check");
        fs::remove_file(rig.city.root.join("check.asked")).unwrap();
    };
    once_it_checks();
    rig.city.kill_controller();
    rig.city.gc("start");
    once_it_checks();
    rig.city.gc("stop");
    rig.city.write("check", "");
    rig.city.gc("reconcile");
    assert_eq!(rig.sh("git log --first-parent --format=%s").matches("Land").count(), 1);
    assert_eq!(rig.show(&item)["attempts"], json!([]));
    rig.city.gc("start");
    session.close();
    rig.assert_nothing_is_left();
}

#[test]
#[ignore = "needs git"]
fn a_worktree_that_holds_work_stays_until_a_forced_prune_has_saved_that() {
    let rig = Rig::usual("");
    rig.sh("git worktree add -q ../users-own");
    let (untidy, detached, busy) = (rig.session(), rig.session(), rig.session());
    untidy.sh("echo staged > a; git add a; echo two > a; echo new > 'b $(c)'");
    detached.sh("echo d > d; git add d; git commit -qm d");
    assert!(
        failed(busy.try_sh("touch scrap; gc worktree prune --force")).contains("a session may not")
    );
    [&untidy, &detached].into_iter().for_each(Session::close);
    until("both are listed", || rig.attention().matches("kept_worktree").count() == 2);
    let listed = rig.city.gc("worktree list");
    assert!(
        listed[0]["state"] == "kept"
            && listed[0]["uncommitted"] == 2
            && listed[0]["bytes"].as_u64() > Some(0)
    );
    assert_eq!(rig.city.run("worktree prune").status.code(), Some(1));

    let pruned = rig.city.gc("worktree prune --force");
    let [first, second] = [0, 1].map(|at| pruned[at]["saved"].as_str().unwrap());
    rig.sh(&format!("git worktree add -q ../back {first}"));
    assert_eq!(
        rig.sh(&format!("cat ../back/*; git show {first}^:a {second}:d")),
        "two\nnew\nstaged\nd\n"
    );
    assert!(!untidy.tree().exists() && busy.tree().join("scrap").exists());
    assert!(
        rig.repo.with_file_name("users-own").exists() && !rig.attention().contains("kept_worktree")
    );
}

#[test]
#[ignore = "needs git"]
fn a_worktree_that_was_deleted_or_left_locked_serves_again_after_a_restart() {
    let rig = Rig::usual("");
    let (session, item) = (rig.session(), rig.item("job"));
    let restart = || {
        fs::remove_file(rig.city.root.join(format!("env-{}", session.id))).unwrap();
        rig.city.gc(&format!("session reset {}", session.id));
        until("it runs again", || rig.city.root.join(format!("env-{}", session.id)).exists());
    };
    session.sh("touch \"$(git rev-parse --git-path index.lock)\"");
    assert!(failed(session.try_sh(&format!("gc work claim {item}"))).contains("index.lock"));
    assert!(failed(session.try_sh(&format!("gc work close {item}"))).contains("gc work claim"));
    restart();
    session.sh("gc hook --claim; echo b > b; git add b; git commit -qm b");
    fs::remove_dir_all(session.tree()).unwrap();
    assert_eq!(rig.city.gc("worktree list")[0]["state"], "missing");
    restart();
    session.sh(&format!("test -e b; gc work close {item}"));
    rig.city.gc(&format!("work land {item}"));
    fs::remove_dir_all(session.tree()).unwrap();
    session.close();
    rig.assert_nothing_is_left();
}

#[test]
#[ignore = "needs git"]
fn submodules_come_from_the_rig_and_work_in_them_is_never_removed() {
    let making = "git init -q ../lib; (cd ../lib; echo l > l; git add l; git commit -qm l)
        git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm first; rm -rf ../lib";
    let rig = Rig::new(making, ".", "check = 'test -e lib/l'");
    let (tidy, digger) = (rig.session(), rig.session());
    let item = tidy.finish("cp lib/l copy");
    rig.city.gc(&format!("work land {item}"));
    digger.sh("cd lib; git switch -qc deep; echo m > m; git add m; git commit -qm m; git switch -q --detach HEAD^");
    let pointer = digger.finish("git -C lib switch -q deep");
    assert!(
        rig.city.refused(&format!("work land {pointer}"), "timed_out").contains("fetched into")
    );
    [&tidy, &digger].into_iter().for_each(Session::close);
    until("one is gone and one listed", || {
        !tidy.tree().exists() && rig.attention().contains("work that the rig lacks")
    });
    assert_eq!(rig.city.run("worktree prune --force").status.code(), Some(1));
    assert!(digger.tree().join("lib/l").exists());
    assert_eq!(rig.sh("cat copy; git -C lib log --format=%s; git status --short"), "l\nl\n");
}

#[test]
#[ignore = "needs git"]
fn overlays_are_in_no_commit_and_the_users_own_ignores_still_hold() {
    let rig = Rig::usual("");
    rig.sh("echo '*.swp' > ../ignored; git config core.excludesFile \"$PWD/../ignored\"");
    rig.city.write("overlay/.claude/[odd] name", "ours");
    rig.city.write("overlay/a", "ours");
    rig.configure(".", "", "overlay_dir = 'overlay'");
    let session = rig.session();
    for deed in ["echo b > b; touch b.swp", "echo c > c"] {
        rig.city.gc(&format!("work land {}", session.finish(deed)));
    }
    assert_eq!(session.sh("cat a .claude/*"), "oursours");
    assert_eq!(rig.sh("git ls-files; cat a"), ".gitignore\na\nb\nc\none\n");
    session.close();
    rig.assert_nothing_is_left();
}

#[test]
fn what_cannot_have_a_worktree_is_told_why() {
    let rig = "[[rigs]]\nname = 'app'\npath = 'app'";
    let city = City::new(&format!("{rig}{AGENT}"));
    city.write("app/file", "");
    city.gc("start");
    assert!(
        city.refused("session new app/worker", "start_failed").contains("is no git repository")
    );
    let item = city.gc("work create job")["id"].as_str().unwrap().to_owned();
    assert!(city.refused(&format!("work diff {item}"), "invalid_input").contains("has no branch"));

    for (runtime, config, words) in [
        ("subprocess", AGENT.replace("dir = 'app'", ""), "belongs to no rig"),
        ("subprocess", format!("{rig}{AGENT}work_dir = 'desk'"), "has a `work_dir`"),
        (
            "k8s",
            format!("session.k8s = {{ image = 'i', namespace = 'n' }}\n{rig}{AGENT}"),
            "runs in pods",
        ),
    ] {
        let city = City::under(runtime, &config);
        let refusal = city.refused("config check", "invalid_config");
        assert!(refusal.contains(words), "{refusal}");
        city.write("city.toml", "");
    }
}

#[test]
#[ignore = "needs git"]
fn a_covered_file_follows_a_switch_and_an_edit_of_it_is_not_lost() {
    let rig = Rig::usual("");
    rig.city.write("overlay/a", "ours");
    rig.configure(".", "worktree_setup = 'echo lock > lockfile'", "overlay_dir = 'overlay'");
    let session = rig.session();
    rig.sh("echo newer > a; git commit -qam newer");
    rig.city.gc(&format!("work land {}", session.finish("echo b > b")));
    assert_eq!(rig.sh("ls; cat a") + &session.sh("cat lockfile a"), "a\nb\nnewer\nlock\nours");

    let item = rig.item("job");
    let refusal = failed(
        session.try_sh(&format!("gc work claim {item}; echo edit > a; gc work close {item}")),
    );
    assert!(refusal.contains("an overlay covers it"), "{refusal}");
    rig.city.gc(&format!("work requeue {item}"));
    session.close();
    let saved = rig.city.gc("worktree prune --force")[0]["saved"].take();
    assert_eq!(rig.sh(&format!("git show {}:a", saved.as_str().unwrap())), "edit\n");
}

#[test]
#[ignore = "needs git"]
fn a_second_claim_clears_nothing_of_the_first_away() {
    let rig = Rig::usual("");
    let (session, [first, second]) = (rig.session(), ["first", "second"].map(|it| rig.item(it)));
    let claims = format!("gc work claim {first}; echo b > b; gc work claim {second}");
    assert!(failed(session.try_sh(&claims)).contains("its other item"));
    session.sh(&format!(
        "git add b; git commit -qm b; gc work claim {second}; gc work close {second}"
    ));
    session.sh(&format!("gc work claim {first}; gc work close {first}"));
    rig.city.gc(&format!("work land {first}"));
    assert_eq!(rig.sh("cat b"), "b\n");
}

#[test]
#[ignore = "needs git"]
fn a_landing_waits_if_it_would_bring_or_overwrite_what_it_should_not() {
    let rig = Rig::new("echo conf > .git/info/exclude; echo secret > conf", ".", "");
    let session = rig.session();
    let first = session.finish("echo theirs > conf; git add -f conf");
    let second = rig.city.gc(&format!("work create job --blocked-by {first}"))["id"].take();
    let second = second.as_str().unwrap();
    session.sh(&format!(
        "gc work claim {second}; touch b; git add b; git commit -qm b; gc work close {second}"
    ));
    assert!(
        rig.city.refused(&format!("work land {first}"), "timed_out").contains("would overwrite")
    );
    rig.city.gc(&format!("work land {first} --abandon"));
    assert!(
        rig.city.refused(&format!("work land {second}"), "timed_out").contains("must land first")
    );
    assert_eq!(rig.sh("ls; cat conf"), "conf\nsecret\n");
}

#[test]
#[ignore = "needs git"]
fn a_rig_that_has_moved_takes_its_branches_and_worktrees_along() {
    let rig = Rig::new("git init -q old; git -C old commit -q --allow-empty -m first", "old", "");
    let session = rig.session();
    let item = session.finish("echo b > b");
    rig.city.gc(&format!("session suspend {}", session.id));
    rig.sh("mv old new");
    rig.configure("new", "", "");
    rig.city.gc("reload");
    rig.city.gc(&format!("work land {item}"));
    assert_eq!(rig.sh("cat new/b"), "b\n");
    session.close();
    until("its worktree is gone", || !session.tree().exists());
}
