//! Text stays text: in what `gc` prints, and in paths.

use std::process::Output;

use crate::city::{City, SCRIBE, text, until};

/// Sets a window title, clears the screen in two ways, reverses the text and returns the cursor.
const HOSTILE: &str = "X\x1b]0;a\x07\x1b[2J\u{9b}2J\x7f\u{202e}\rY";
/// The same in a TOML string.
const ESCAPED: &str = r"X\u001b]0;a\u0007\u001b[2J\u009b2J\u007f\u202e\rY";

/// Checks all that a command printed, and says whether the hostile text was in it.
#[track_caller]
fn shows_inertly(what: &str, output: &Output) -> bool {
    let printed = text(&output.stdout) + &text(&output.stderr);
    // Only our own colours may remain.
    let ours = ["\x1b[0m", "\x1b[1m", "\x1b[31m", "\x1b[33m", "\x1b[36m"];
    let printed = ours.iter().fold(printed, |rest, colour| rest.replace(colour, ""));
    let acts = |letter: char| letter.is_control() && letter != '\n' || letter == '\u{202e}';
    assert!(!printed.contains(acts), "{what}: {printed:?}");
    printed.contains("202e")
}

#[test]
fn no_title_body_prompt_path_or_output_becomes_an_escape() {
    let mut city = City::empty("subprocess");
    city.root.push(HOSTILE);
    city.configure(&format!(
        "{SCRIBE}prompt_template = 'prompt.md'\nenv.ODD = \"{ESCAPED}\"\nscale_check = 'cat prompt.md >&2; exit 1'
        [[agent]]\nname = 'dying'\nready_delay_ms = 30000\nstart_command = 'tr -d \"\\r\" <prompt.md; exit 1'\n\"{ESCAPED}\" = 1"
    ));
    city.write("prompt.md", HOSTILE);
    // With colours forced, nothing is stripped for not being a terminal.
    let run = |line: &str, json: bool| {
        let words = line.split(' ').map(|word| word.replace('*', HOSTILE));
        let mut command = city.command(&[]);
        command.args(words).args(json.then_some("--json")).env("CLICOLOR_FORCE", "1");
        command.output().unwrap()
    };
    let check = |lines: &[&str]| {
        for (line, json) in lines.iter().flat_map(|line| [(line, false), (line, true)]) {
            let shown = shows_inertly(line, &run(line, json));
            assert!(shown || json, "{line} does not show the text");
        }
    };
    assert!(shows_inertly("start", &run("start", false)));
    for line in ["work create *", "mail send human * -s *", "session nudge scribe *"] {
        let output = run(line, false);
        assert!(output.status.success(), "{output:?}");
        shows_inertly(line, &output);
    }
    check(&["work list", "work show gc-1", "mail inbox", "mail read gc-2", "session show scribe"]);
    check(&["events", "prime helper", "config show", "config check", "export"]);
    check(&["session show *", "session new helper --alias *"]);
    check(&["work show *", "import *", "--city * status", "--rig * hook"]);
    check(&["*", "session list --state *", "session peek scribe --lines *", "status --*"]);
    until("the failed check shows", || shows_inertly("status", &run("status", false)));
    assert!(shows_inertly("a death", &run("session new dying", false)));
    assert!(shows_inertly("its output", &run("session show gc-5", false)));
    assert_eq!(city.gc("work show gc-1")["title"], HOSTILE);
    city.gc("stop --keep-sessions");
    let log = Output { stdout: city.read(".gc/controller.log").into(), ..city.run("--version") };
    assert!(shows_inertly("the controller's log", &log));
    shows_inertly("reconcile", &run("reconcile", false));
}

#[test]
fn peek_shows_what_a_terminal_would_without_acting_on_one() {
    let city = City::new(&format!("{SCRIBE}start_command = 'cat out; exec cat'"));
    city.write("out", "\x1b]0;title\x07\x1b[31mred\x1b[0m\r\n10%\r100%\r\n\u{9b}2J\u{202e}\n");
    city.gc("start");
    city.gc("session wake scribe");
    until("the output", || shows_inertly("peek", &city.run("session peek scribe")));
    assert!(text(&city.run("session peek scribe").stdout).starts_with("red\n100%\n"));
}

fn an_awkward_path_works(runtime: &'static str) {
    let mut city = City::empty(runtime);
    city.root.push(format!("日本 'a' \"b\" $c #{{d}} `e`; {}", "long ".repeat(30)));
    city.configure(&format!(
        r#"{SCRIBE}work_dir = 'wörk dir'
        start_command = 'read -r line; gc work create "$line"; echo "in $PWD."; exec cat'"#
    ));
    city.gc("start");
    city.gc("session wake scribe");
    city.gc("session nudge scribe héllo");
    let expected = format!("in {}/wörk dir.", city.root.display());
    until("the output", || text(&city.run("session peek scribe").stdout).contains(&expected));
    assert_eq!(city.gc("work list")[0]["title"], "héllo");
    city.gc("session close scribe");
}

#[test]
fn a_path_too_long_for_a_socket_and_full_of_syntax_works() {
    an_awkward_path_works("subprocess");
}

#[test]
#[ignore = "needs tmux"]
fn such_a_path_works_under_tmux() {
    an_awkward_path_works("tmux");
}
