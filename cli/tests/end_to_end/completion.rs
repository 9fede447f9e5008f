//! Tab, in real shells.

use crate::{
    city::{City, MAYOR},
    user::{PROMPT, User},
};

fn completes(shell: &[&str], setup: &str) {
    let city = City::new(&format!(
        "{MAYOR}[[rigs]]\nname = 'storefront'\npath = 'shop'\n[[agent]]\nname = 'welder'\ndir = 'storefront'
        [[agent]]\nname = 'odd'\ndir = 'he$(touch pwned)'"
    ));
    city.write("shop/.keep", "");
    city.write("far/city.toml", "agent = [{ name = 'hermit', start_command = 'cat' }]");
    city.gc("session new helper --alias scratchpad --no-wait");
    city.gc("work create job");
    let user = User::running(&city, shell);
    user.presses(&[setup, "Enter"]);
    user.sees(&format!("\n{PROMPT}"));
    for (typed, completed) in [
        ("gc sess", "gc session"),
        ("gc events --fol", "gc events --follow"),
        ("gc session wake ma", "gc session wake mayor"),
        ("gc session peek scr", "gc session peek scratchpad"),
        ("gc session new he", "gc session new helper"),
        ("gc prime st", "gc prime storefront/welder"),
        ("gc --rig storefront prime we", "gc --rig storefront prime welder"),
        ("gc --city far prime he", "gc --city far prime hermit"),
        ("gc sling ma", "gc sling mayor"),
        ("gc sling template:he", "gc sling template:helper"),
        ("gc sling template:helper gc", "gc sling template:helper gc-2"),
        ("gc session why template:st", "gc session why template:storefront/welder"),
        ("gc rig suspend st", "gc rig suspend storefront"),
        ("gc session list --state active,asl", "gc session list --state active,asleep"),
    ] {
        user.presses(&[typed, "Tab"]);
        user.sees(&format!("{PROMPT} {completed}"));
        // The mark tells a finished word from a suggestion that the shell only shows.
        user.presses(&["X"]);
        user.sees(&format!("{PROMPT} {completed} X"));
        user.presses(&["C-u"]);
    }
    assert!(!city.root.join("pwned").exists());
}

#[test]
#[ignore = "needs tmux and bash"]
fn bash_completes_commands_and_names() {
    let setup = format!(r#"eval "$(gc completion bash)"; unset HISTFILE; PS1='{PROMPT} '"#);
    completes(&["bash", "--norc", "--noprofile"], &setup);
}

#[test]
#[ignore = "needs tmux and zsh"]
fn zsh_completes_commands_and_names() {
    let setup = r#"autoload -U compinit; compinit -uD; eval "$(gc completion zsh)""#;
    completes(&["zsh", "-f"], &format!("{setup}; PS1='{PROMPT} '"));
}

#[test]
#[ignore = "needs tmux and fish"]
fn fish_completes_commands_and_names() {
    let setup = format!("gc completion fish | source; function fish_prompt; echo '{PROMPT} '; end");
    completes(&["fish", "--no-config", "--private"], &setup);
}
