//! One page for each command. A test parses every example.

pub(super) struct Page {
    pub(super) command: &'static str,
    /// What `--json` prints.
    pub(super) json: &'static str,
    pub(super) examples: &'static [&'static str],
}

macro_rules! pages {
    ($($command:literal => $json:literal: $($example:literal),+;)+) => {
        &[$(Page { command: $command, json: $json, examples: &[$($example),+] }),+]
    };
}

pub(super) const PAGES: &[Page] = pages! {
    "" => "":
        "gc init my-city && cd my-city",
        "gc start",
        "gc sling template:worker \"fix the build\"",
        "gc status";
    "init" => "{file}":
        "gc init my-city             # shell scripts stand in for agents",
        "gc init --provider claude   # a real agent, with prompts";
    "start" => "{controller}":
        "gc start",
        "gc start --foreground examples/demo";
    "stop" => "{controller}":
        "gc stop",
        "gc stop --keep-sessions && gc start   # a new controller, the same agents";
    "reconcile" => "{changes}":
        "gc reconcile   # as from cron, in place of a controller that stays";
    "reload" => "{changed}":
        "gc reload";
    "plan" => "{changed, actions, regardless, new_conversations, unknown_demand}":
        "gc plan   # after an edit, with daemon.auto_reload = false; then `gc reload`";
    "status" => "status":
        "gc status",
        "gc status --json | jq .degraded";
    "top" => "nothing; it needs a terminal":
        "gc top";
    "events" => "one event on each line":
        "gc events --follow",
        "gc events --session mayor --since 2h",
        "gc events --template worker --last 20";
    "doctor" => "{findings}":
        "gc doctor";
    "verify" => "{bounds, worlds, suspended, findings}":
        "gc verify",
        "gc verify --commands 3 --faults 2   # slower, and wider";
    "config check" => "{agents, implicit_agents, named_sessions, ignored_keys, warnings}":
        "gc config check";
    "config show" => "[{kind, name, from, values: [{key, value, from: [{file, line}]}]}]":
        "gc config show | grep max_active_sessions";
    "pack fetch" => "[{url, version, commit, previous}]":
        "gc pack fetch",
        "gc pack fetch --update";
    "session new" => "session":
        "gc session new worker --alias scratch",
        "gc session new claude --option model=opus --no-attach";
    "session list" => "[session]":
        "gc session list",
        "gc session list --template worker --state active,creating";
    "session show" => "session, with nudges":
        "gc session show mayor";
    "session why" => "{causes, waits, remedy, changes, last_exit, …}":
        "gc session why mayor",
        "gc session why template:worker";
    "session attach" => "session":
        "gc session attach mayor   # Ctrl-B D detaches";
    "session wake" => "session":
        "gc session wake mayor",
        "gc session wake web/reviewer --no-wait";
    "session suspend" => "session":
        "gc session suspend mayor";
    "session pin" => "session":
        "gc session pin reviewer";
    "session unpin" => "session":
        "gc session unpin reviewer";
    "session kill" => "session":
        "gc session kill worker-2";
    "session reset" => "session":
        "gc session reset mayor";
    "session close" => "session":
        "gc session close scratch";
    "session alias" => "session":
        "gc session alias gc-12 parser";
    "session nudge" => "nudge":
        "gc session nudge mayor \"the build is red\"";
    "session peek" => "{id, output}":
        "gc session peek mayor --lines 20";
    "session prune" => "[session]":
        "gc session prune --before 36h";
    "sling" => "work":
        "gc sling template:worker \"fix the build\"   # for any worker",
        "gc sling reviewer gc-7                     # for this session";
    "work create" => "work":
        "gc work create \"cut a release\" --blocked-by gc-7,gc-8";
    "work list" => "[work]":
        "gc work list",
        "gc work list --status closed";
    "work show" => "work":
        "gc work show gc-7";
    "work claim" => "work":
        "gc work claim gc-7";
    "work close" => "work":
        "gc work close gc-7";
    "work requeue" => "work":
        "gc work requeue gc-7";
    "work assign" => "work":
        "gc work assign gc-7 reviewer";
    "work route" => "work":
        "gc work route gc-7 worker";
    "hook" => "[work]":
        "gc hook",
        "item=$(gc hook --claim)   # \"<ID> <title>\"";
    "prime" => "{template, prompt}":
        "gc prime worker";
    "mail send" => "mail":
        "gc mail send mayor --notify -s \"gc-7 is done\" \"The build is green.\"",
        "gc mail send human \"I need a decision\"";
    "mail reply" => "mail":
        "gc mail reply gc-9 \"Go ahead.\"";
    "mail inbox" => "[mail]":
        "gc mail inbox",
        "gc mail inbox mayor";
    "mail check" => "{unread}":
        "gc mail check && gc mail inbox";
    "mail count" => "{total, unread}":
        "gc mail count mayor";
    "mail read" => "mail":
        "gc mail read gc-9";
    "mail archive" => "mail":
        "gc mail archive gc-9";
    "runtime drain-check" => "{draining}":
        "gc runtime drain-check && gc runtime drain-ack";
    "runtime drain-ack" => "session":
        "gc runtime drain-ack";
    "runtime request-restart" => "session":
        "gc runtime request-restart";
    "agent suspend" => "{scope, name, suspended}":
        "gc agent suspend web/worker";
    "agent resume" => "{scope, name, suspended}":
        "gc agent resume web/worker";
    "rig add" => "{name, path, agents, needs_fetch}":
        "gc rig add ../web --import crew=packs/crew";
    "rig list" => "[{name, path, suspended}]":
        "gc rig list";
    "rig suspend" => "{scope, name, suspended}":
        "gc rig suspend web";
    "rig resume" => "{scope, name, suspended}":
        "gc rig resume web";
    "suspend" => "{scope, name, suspended}":
        "gc suspend";
    "resume" => "{scope, name, suspended}":
        "gc resume";
    "import" => "{imported, already_present, skipped}":
        "gc import ../old-city/.gc/beads.json",
        "bd export | gc import -";
    "export" => "the same lines as without":
        "gc export > backup.jsonl";
    "completion" => "{script}":
        "eval \"$(gc completion bash)\"   # in ~/.bashrc",
        "eval \"$(gc completion zsh)\"    # in ~/.zshrc, after compinit",
        "gc completion fish | source    # in ~/.config/fish/config.fish";
};
