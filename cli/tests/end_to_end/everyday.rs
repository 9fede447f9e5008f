//! What a person at a terminal gets: help, a status that fits, and word of long waits.

use crate::{
    city::{City, SCRIBE, gate, text},
    user::{PROMPT, User},
};

#[test]
fn every_way_of_asking_for_help_gives_examples() {
    let city = City::new(SCRIBE);
    for line in ["help session wake", "session help wake", "session wake --help", "session wake -h"]
    {
        let output = city.run(line);
        let help = text(&output.stdout);
        assert!(
            output.status.success() && help.contains("Examples:\n  gc session wake "),
            "{help}"
        );
    }
    assert!(text(&city.command(&[]).output().unwrap().stderr).contains("Examples:\n  gc init"));
}

#[test]
fn bad_usage_says_what_was_probably_meant() {
    let city = City::new(SCRIBE);
    for (line, advice) in [
        ("stauts", "'status'"),
        ("attach scribe", "did you mean `gc session attach`?"),
        ("list", "`gc session list` or `gc work list`"),
        ("sling template:helper fix the build", "in quotes"),
    ] {
        let output = city.run(line);
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains(advice),
            "{output:?}"
        );
    }
}

#[test]
#[ignore = "needs tmux"]
fn status_fits_the_screen_with_trouble_first() {
    let seat = |n| {
        format!(
            "[[agent]]\nname = 'a-long-agent-name-{n}'\n[[named_session]]\ntemplate = 'a-long-agent-name-{n}'\n"
        )
    };
    let city = City::new(&format!(
        "{}[[agent]]\nname = 'zed'\nsuspended = true\n[[named_session]]\ntemplate = 'zed'\nmode = 'always'",
        String::from_iter((0..40).map(seat))
    ))
    .start();
    let user = User::at_prompt(&city);
    user.presses(&["gc status", "Enter"]);
    let screen = user.sees(&format!("`gc status --all`\n{PROMPT}"));
    let lines = Vec::from_iter(screen.lines());
    assert!(lines[0].ends_with("gc status") && lines[1].contains("DEGRADED"), "{screen}");
    assert_eq!(
        lines[2..4],
        ["! zed should run, and cannot: agent zed is suspended", "  gc agent resume zed --no-rig"]
    );
    assert!(lines[6].starts_with("zed ") && lines[6].ends_with("config-suspended"), "{screen}");

    let piped = text(&city.run("status").stdout);
    assert_eq!(piped.matches("reserved-unmaterialized").count(), 41);
    user.presses(&["gc status --all", "Enter"]);
    user.sees(&format!("zed 0 - 0 0 suspended\n{PROMPT}"));
}

#[test]
#[ignore = "needs tmux"]
fn a_long_wait_says_what_it_is_for_and_leaves_no_trace() {
    let city = City::new(&format!(
        "daemon.shutdown_timeout = '1h'\nsession.setup_timeout = '1h'\n{SCRIBE}depends_on = ['base']
        [[agent]]\nname = 'base'\npre_start = ['{}']\nstart_command = '''trap '' TERM; {}'''",
        gate("up"),
        gate("down"),
    ))
    .start();
    let user = User::at_prompt(&city);
    user.presses(&["gc session new helper --alias pad", "Enter"]);
    user.sees("s] Waiting for pad: it needs base");
    city.write("up", "");
    user.sees(&format!("--alias pad\nSession pad (gc-1) is active.\n{PROMPT}"));

    city.wait_at_gate("down");
    user.presses(&["gc stop", "Enter"]);
    user.sees("s] Waiting for base-1 to stop");
    city.write("down", "");
    user.sees(&format!("gc stop\nCity stopped.\n{PROMPT}"));
}
