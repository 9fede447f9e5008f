//! Formulas, workflows and convoys.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::city::{City, SCRIBE, succeed, text, until};

const V2: &str = "formula = 'f'\ncontract = 'graph.v2'\n";

fn all(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| it[key].clone()).collect()
}

pub(crate) fn example() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/change")
}

/// Takes a change through the example's formula, and kills the controller after each step.
/// `wait` returns once its condition holds, and `git` runs in the rig.
pub(crate) fn take_a_change_through(
    city: &City,
    wait: impl Fn(&dyn Fn() -> bool),
    git: impl Fn(&str) -> String,
) {
    city.gc("start");
    assert_eq!(city.gc("sling template:app/worker 'Greet the user' --on change")["id"], "gc-3");
    for step in ["plan", "code", "docs", "review.1", "review.2", "land"] {
        wait(&|| city.gc(&format!("work show gc-3.{step}"))["status"] == "closed");
        city.kill_controller();
        city.gc("start");
    }
    let workflow = city.gc("workflow show gc-1");
    assert_eq!(all(&workflow["steps"], "state"), json!(vec!["passed"; 5]), "{workflow}");
    assert_eq!(workflow["steps"][3]["attempts"], json!(["gc-3.review.1", "gc-3.review.2"]));
    assert_eq!((&workflow["state"], city.gc("work list")), (&json!("passed"), json!([])));
    assert_eq!(git("ls-files"), "gc-3.code\ngc-3.docs\ngc-3.plan\ngc-3.review.2\n");
    assert_eq!(
        git("show HEAD:gc-3.review.2").lines().count(),
        3,
        "the review has seen all the work"
    );
    assert_eq!(
        (city.gc("status")["unlanded"].clone(), city.gc("attention")),
        (json!(0), json!([]))
    );
}

#[test]
#[ignore = "needs git"]
fn the_example_takes_a_change_through_its_steps() {
    let mut city = City::empty("subprocess");
    city.copy_in(&example());
    city.write("gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
    city.env.push(("GIT_CONFIG_GLOBAL", city.root.join("gitconfig").display().to_string()));
    let sh = |script: &str| text(&city.program("sh", &["-ec", script]).output().unwrap().stdout);
    sh("git init app && git -C app commit --allow-empty -m first");
    assert_eq!(city.gc("verify --commands 1 --faults 0")["formulas"], json!([]));
    take_a_change_through(
        &city,
        |holds| until("a step ends", holds),
        |line| sh(&format!("git -C app {line}")),
    );
}

#[test]
fn a_workflow_is_drawn_and_its_values_stay_text() {
    let city = City::new(SCRIBE);
    let steps = "steps = [
        { id = 'plan', title = 'Plan {{what}}' },
        { id = 'left', needs = ['plan'], assignee = 'scribe' },
        { id = 'right', needs = ['plan'], retry.max_attempts = 2 },
        { id = 'end', depends_on = ['left', 'right'] }]";
    city.write("formulas/f.formula.toml", &format!("\u{feff}{V2}{steps}").replace('\n', "\r\n"));
    succeed(&mut city.command(&[
        "sling",
        "template:helper",
        "f",
        "-f",
        "--var",
        "what=\"]$(x)\x1b[2J",
    ]));
    city.gc("work close gc-1.plan");
    city.gc("work close gc-1.right.1 --failed");
    expect_test::expect![[r#"
        gc-1 f: running, 1 of 4 steps passed

             STEP   STATE                   WORKER  COST  TITLE
        ✓    plan   passed                  helper  -     Plan "]$(x)\u{1b}[2J
        ├─╮
        ○ │  left   ready                   scribe  -     left
        │ ○  right  ready (attempt 2 of 2)  helper  -     right
        ├─╯
        ○    end    waiting                 helper  -     end
    "#]]
    .assert_eq(&text(&city.run("workflow show gc-1").stdout));
    expect_test::expect![[r#"
        flowchart TD
          s0["plan<br>passed<br>helper<br>Plan #34;#93;#36;(x)#92;u#123;1b#125;#91;2J"]
          s1["left<br>ready<br>scribe<br>left"]
          s0 --> s1
          s2["right<br>ready (attempt 2 of 2)<br>helper<br>right"]
          s0 --> s2
          s3["end<br>waiting<br>helper<br>end"]
          s1 --> s3
          s2 --> s3
    "#]]
    .assert_eq(&text(&city.run("workflow show gc-1.end --mermaid").stdout));
    assert_eq!(
        city.gc("work why gc-1.end")["waits"],
        json!(["gc-1.left, which is ready", "gc-1.right, which is waiting"])
    );
    assert!(text(&city.run("session why gc-1.left").stdout).contains("waits for its owner"));
    assert_eq!(all(&city.gc("workflow list"), "formula"), json!(["f"]));
    city.gc("workflow cancel gc-1");
    assert_eq!((city.gc("workflow list"), city.gc("work list")), (json!([]), json!([])));
}

#[test]
fn a_faulty_formula_gets_its_file_its_line_and_its_cause() {
    let city = City::new(SCRIBE);
    for (body, words) in [
        ("[[steps]]\nid = 'a'\nloop.count = 2", "f.toml:5: `steps.loop` is not supported"),
        ("[vars.v]\nenum = ['a']", "f.toml:4: `vars.v.enum` is not supported"),
        ("vars.v = { required = true, default = '' }", "f.toml:3: `vars.v.default` is set"),
        ("[[steps]]\nid = 'a'\nneeds = ['b']", "f.toml:4: step `a` needs `b`, which is no step"),
        (
            "steps = [{ id = 'a', needs = ['b'] },\n{ id = 'b', needs = ['a'] }]",
            "needs itself: a -> b -> a",
        ),
        ("steps = [{ id = 'a' },\n{ id = 'a' }]", "f.toml:4: step `a` is there twice"),
        ("steps = [{ id = 'a', retry.max_attempts = 0 }]", "is not from 1 to 100"),
        ("extends = ['f']", "f.toml:3: formulas need one another"),
        ("extends = ['g']", "f.toml:3: there is no formula `g`"),
        ("steps = [", "f.toml:3: invalid TOML"),
    ] {
        city.write("formulas/f.toml", &format!("{V2}{body}"));
        let told = city.refused("sling template:helper f --formula", "invalid_config");
        assert!(told.contains(words), "{told}");
        assert!(city.gc("formula list")[0]["fault"].as_str().unwrap().contains(words));
        assert!(city.gc("config check")["warnings"][0].as_str().unwrap().contains(words));
    }
    assert_eq!(city.gc("work list --status all"), json!([]));
}

#[test]
fn formulas_and_their_values_are_layered() {
    let city = City::new(
        "workspace.dialect = 'gascity'\nworkspace.includes = ['base']
        [[rigs]]\nname = 'app'\npath = 'app'\nincludes = ['crew']\nformulas_dir = 'own'\nformula_vars.v = 'rig'",
    );
    city.write("base/pack.toml", "");
    city.write("crew/pack.toml", "agent = [{ name = 'hand', default_sling_formula = 'c' }]");
    let places =
        [("base/formulas", "abcd"), ("formulas", "bcd"), ("crew/formulas", "cd"), ("own", "d")];
    for (dir, name) in
        places.iter().flat_map(|(dir, names)| names.chars().map(move |name| (dir, name)))
    {
        let step = "steps = [{ id = 's', title = '{{v}} {{issue}} {{rig_name}}' }]";
        city.write(
            &format!("{dir}/{name}.toml"),
            &format!("formula = '{name}'\ndescription = '{dir}'\nvars.v = 'default'\n{step}"),
        );
    }
    assert_eq!(
        all(&city.gc("--rig app formula list"), "description"),
        json!(places.map(|it| it.0))
    );
    assert_eq!(city.gc("formula show d")["description"], "formulas");
    for (flags, title) in [("", "rig gc-1 app"), (" --var v=given", "given gc-1 app")] {
        let item = city.gc(&format!(
            "sling app/hand {}{flags}",
            if flags.is_empty() { "job" } else { "gc-1" }
        ));
        assert_eq!(item["routed_to"], "app/hand");
        assert_eq!(city.gc("bd mol current gc-1")[0]["next_step"]["title"], title);
    }
    let wisp = city.gc("bd mol wisp a --root-only")["new_epic_id"].as_str().unwrap().to_owned();
    assert_eq!(city.gc(&format!("bd show {wisp}"))[0]["ephemeral"], true);
    city.gc(&format!("bd mol burn {wisp} --force"));
    city.refused(&format!("work show {wisp}"), "work_not_found");
}

#[test]
fn a_check_is_a_script_that_is_told_its_attempt() {
    let city = City::new("[[agent]]\nname = 'helper'\nmax_active_sessions = 0");
    city.write("formulas/f.toml", &format!("{V2}steps = [{{ id = 'a', check = {{ max_attempts = 2, check.path = 'my check.sh' }} }}]"));
    city.write("my check.sh", "echo \"$GC_BEAD_ID is red\"; test $GC_ITERATION = 2");
    let city = city.start();
    city.gc("sling template:helper f --formula");
    city.gc("work close gc-1.a.1");
    until("there is a second attempt", || city.run("work show gc-1.a.2").status.success());
    assert!(city.gc("work show gc-1.a.2")["notes"].as_str().unwrap().contains("gc-1.a.1 is red"));
    city.gc("work close gc-1.a.2");
    until("it has passed", || city.gc("workflow show gc-1")["state"] == "passed");
}

#[test]
fn verify_finds_the_steps_that_could_never_be_done() {
    let city = City::new(
        "workspace.max_active_sessions = 1\norders.enabled = true
        named_session = [{ template = 'planner' }]
        agent = [{ name = 'planner', sleep_after_idle = 'off' }, { name = 'worker' }, { name = 'nobody', max_active_sessions = 0 }]",
    );
    let steps = "steps = [
        { id = 'sound', metadata.gc.run_target = 'worker' },
        { id = 'lost', metadata.gc.run_target = 'wroker' },
        { id = 'idle', metadata.gc.run_target = 'nobody' },
        { id = 'plan', assignee = 'planner' },
        { id = 'stuck', needs = ['plan'], metadata.gc.run_target = 'worker' }]";
    city.write("formulas/f.toml", &format!("{V2}{steps}"));
    city.write("orders/o.toml", "order = { trigger = 'manual', formula = 'g', pool = 'worker' }");
    let output = city.run("verify --commands 1 --faults 0 --json");
    let flaws = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["formulas"];
    assert_eq!(
        all(flaws, "kind"),
        json!(["routed-to-nothing", "no-worker", "deadlock", "unreadable"]),
        "{flaws}"
    );
    assert_eq!((&flaws[2]["site"], output.status.code()), (&json!("formulas/f.toml:8"), Some(1)));
}

#[test]
fn a_convoy_closes_with_its_members_unless_it_is_owned() {
    let city = City::new(SCRIBE);
    ["one", "two"].iter().for_each(|title| drop(city.gc(&format!("work create {title}"))));
    assert_eq!(city.gc("convoy create loose --notify human")["convoy"]["status"], "open");
    city.gc("convoy add gc-3 gc-1 gc-2");
    city.gc("convoy create held gc-1 gc-2 --owned --target next");
    city.refused("convoy add gc-1 gc-2", "invalid_input");
    city.gc("work close gc-1");
    assert_eq!(city.gc("convoy status gc-3")["progress"], json!({"closed": 1, "total": 2}));
    city.refused("convoy land gc-4", "invalid_input");
    city.gc("work close gc-2");
    assert_eq!(all(&all(&city.gc("convoy list"), "convoy"), "id"), json!(["gc-4"]));
    assert_eq!(city.gc("mail inbox")[0]["subject"], "Convoy gc-3 is complete");
    assert_eq!(city.gc("convoy land gc-4")["convoy"]["status"], "closed");
}
