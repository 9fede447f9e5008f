//! The README and the tutorial, played as they are written.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use rustix::process::Signal;

use crate::{
    city::{City, eventually, signal, text, until},
    user::path_with_gc,
};

const README: &str = include_str!("../../../README.md");
const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");
/// The reader's directory, as the pages spell it.
const HOME: &str = "/home/ada";
/// These only look, and what they show may take the controller a moment.
const LOOKS: [&str; 6] =
    ["worktree list", "status", "events", "work list", "session why", "session peek"];

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// `printed` without what differs from one run to the next: times, ages, and the IDs of processes and commits.
fn steady(printed: &str) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        let forms = "[0-9-]{10} [0-9:]{8}| *[0-9]+[smh] ago|(process|controller) [0-9]+|landed in [0-9a-f]+";
        Regex::new(forms).unwrap()
    });
    VARYING.replace_all(printed, "#").into()
}

/// A line `…` stands for any number of lines.
fn matches(expected: &[&str], printed: &[&str]) -> bool {
    match expected.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line.trim() == "…" => {
            (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..]))
        }
        Some((line, rest)) => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

/// A reader in an empty directory, who is going to make `my-city` in it.
struct Reader {
    city: City,
    home: PathBuf,
    dir: PathBuf,
}

impl Reader {
    fn new() -> Self {
        let mut city = City::empty("subprocess");
        let home = city.root.clone();
        city.root.push("my-city");
        Self { city, dir: home.clone(), home }
    }

    /// Returns how many commands the page has.
    fn follow(&mut self, page: &str) -> usize {
        let mut commands = 0;
        for (language, block) in blocks(page) {
            if language == "toml" {
                let file = block.lines().next().unwrap().strip_prefix("# Append to ").unwrap();
                self.city.write(file, &(self.city.read(file) + block));
            } else if language == "console" {
                for step in format!("\n{block}").split("\n$ ").skip(1) {
                    let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
                    self.enter(line, expected);
                    commands += 1;
                }
            }
        }
        commands
    }

    fn enter(&mut self, line: &str, expected: &str) {
        if let Some(dir) = line.strip_prefix("cd ") {
            return self.dir.push(dir);
        }
        let status = line.split_once("# exits with ").map_or(0, |(_, it)| it.parse().unwrap());
        let may_repeat = LOOKS.iter().any(|look| line.starts_with(&format!("gc {look}")));
        let (expected, mut last) = (steady(expected), None);
        until(&format!("`{line}` prints\n{expected}"), || {
            let mut shell = self.city.program("sh", &["-c", &format!("exec 2>&1; {line}")]);
            let output = shell.current_dir(&self.dir).env("PATH", path_with_gc()).output().unwrap();
            let printed = steady(&text(&output.stdout).replace(self.home.to_str().unwrap(), HOME));
            let is_right = output.status.code() == Some(status)
                && matches(&Vec::from_iter(expected.lines()), &Vec::from_iter(printed.lines()));
            assert!(is_right || may_repeat, "`{line}` gave {}:\n{printed}", output.status);
            if last.replace(printed.clone()).as_ref() != Some(&printed) {
                println!("$ {line}\n{printed}");
            }
            is_right
        });
    }
}

#[test]
#[ignore = "needs git"]
fn the_tutorial_is_true() {
    assert!(Reader::new().follow(TUTORIAL) > 20);
}

#[test]
fn the_readme_s_own_city_is_true() {
    assert!(Reader::new().follow(README) > 4);
}

#[test]
fn the_demo_prints_what_the_readme_quotes_and_ends_at_ctrl_c() {
    let line = blocks(README).find_map(|(_, block)| block.strip_prefix("cargo run -p gc-cli -- "));
    let words = Vec::from_iter(line.unwrap().split('#').next().unwrap().split_whitespace());
    let (demo, words) = words.split_last().unwrap();
    let city = City::empty("subprocess");
    city.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(demo));
    // Whoever has tried the demo has left its state there.
    let _ = fs::remove_dir_all(city.root.join(".gc"));
    let log = File::create(city.root.join("printed")).unwrap();
    let mut command = city.command(words);
    command.arg(".").stdout(log.try_clone().unwrap()).stderr(log);
    let mut controller = command.spawn().unwrap();

    // Workers and the planner race for the next ID.
    let id = Regex::new("gc-[0-9]+").unwrap();
    let (_, quoted) = blocks(README).find(|(language, _)| *language == "text").unwrap();
    for line in id.replace_all(quoted, "gc-#").lines() {
        until(line, || id.replace_all(&city.read("printed"), "gc-#").contains(line));
    }
    let asks = || city.gc("session show mayor")["question"]["id"].as_str().map(String::from);
    let first = eventually("the mayor asks", asks);
    city.gc("session answer mayor yes");
    until("the workers are at work", || text(&city.run("status").stdout).contains(" working"));
    until("it asks again", || asks().is_some_and(|next| next != first));
    city.gc("session answer mayor no");
    until("it rests", || city.gc("session show mayor")["activity"] == "idle");
    signal(controller.id().try_into().unwrap(), Signal::INT);
    assert!(controller.wait().unwrap().success());
    assert_eq!(city.gc("status")["stopped"], true);
}

#[test]
fn a_transcript_that_differs_does_not_match() {
    let printed = ["a", "b", "c"];
    assert!(matches(&["a", "…"], &printed) && matches(&["…", "b", "…", "c"], &printed));
    for expected in [&["a", "b"][..], &["a", "c"], &["…", "b"], &["c", "…"], &[]] {
        assert!(!matches(expected, &printed), "{expected:?}");
    }
}
