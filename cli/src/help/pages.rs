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
        "gc stop --keep-sessions && gc start   # a new controller, the same agents",
        "gc stop --drain                       # each agent finishes its turn first";
    "reconcile" => "{changes}":
        "gc reconcile   # as from cron, in place of a controller that stays";
    "reload" => "{changed}":
        "gc reload";
    "plan" => "{changed, actions, regardless, new_conversations, unknown_demand, mid_turn}":
        "gc plan   # after an edit, with daemon.auto_reload = false; then `gc reload`";
    "status" => "status":
        "gc status",
        "gc status --json | jq .degraded";
    "attention" => "[{kind, subject, message, since, remedy}]":
        "gc attention";
    "costs" => "{by, since, total, groups, budgets, incomplete}":
        "gc costs",
        "gc costs --by item --since 12h";
    "top" => "nothing; it needs a terminal":
        "gc top";
    "events" => "one event on each line":
        "gc events --follow",
        "gc events --session mayor --since 2h",
        "gc events --template worker --last 20",
        "gc events --watch --type bead.closed --after 41 --timeout 5m";
    "doctor" => "{findings, attention}":
        "gc doctor";
    "verify" => "{bounds, worlds, suspended, findings, formulas}":
        "gc verify",
        "gc verify --commands 3 --faults 2   # slower, and wider";
    "config check" => "{agents, implicit_agents, named_sessions, ignored_keys, warnings, refused_commands}":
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
    "session answer" => "session":
        "gc session answer mayor 1",
        "gc session answer gc-7 no --question gc-7-q2";
    "session peek" => "{id, output}":
        "gc session peek mayor --lines 20";
    "session logs" => "{at, kind, text} on each line":
        "gc session logs gc-12",
        "gc session logs mayor --follow";
    "session prune" => "[session]":
        "gc session prune --before 36h";
    "sling" => "work":
        "gc sling template:worker \"fix the build\"   # for any worker",
        "gc sling reviewer gc-7                     # for this session",
        "gc sling template:worker gc-7 --on change  # through the steps of a formula",
        "gc sling template:worker release --formula --var version=1.2";
    "work create" => "work":
        "gc work create \"cut a release\" --blocked-by gc-7,gc-8";
    "work list" => "[work]":
        "gc work list",
        "gc work list --status closed";
    "work show" => "work, with {attempts, set_aside, usage, budget, history}":
        "gc work show gc-7";
    "work delete" => "work": "gc work delete gc-7";
    "bd show" => "[issue, with {dependencies, dependents, comments}]": "gc bd show gc-7 --json | jq '.[0].metadata'";
    "bd update" => "[issue]":
        "gc bd update gc-7 --claim",
        "gc bd update gc-7 --status open --assignee reviewer --set-metadata branch=fix";
    "bd close" => "[issue]": "gc bd close gc-7 --reason \"merged\"";
    "bd reopen" => "[issue]": "gc bd reopen gc-7";
    "bd list" => "[issue]": "gc bd list --assignee mayor --status in_progress";
    "bd ready" => "[issue]": "gc bd ready --unassigned --metadata-field gc.routed_to=app/worker";
    "bd blocked" => "[issue, with {blocked_by, blocked_by_count}]": "gc bd blocked";
    "bd children" => "[issue]": "gc bd children gc-7";
    "bd create" => "issue": "gc bd create \"Fix the login\" -t bug -p 1 -l auth";
    "bd delete" => "[{deleted}]": "gc bd delete gc-7 --force";
    "bd comment" => "{id, issue_id, author, text, created_at}": "gc bd comment gc-7 \"seen on staging too\"";
    "bd comments" => "[{id, issue_id, author, text, created_at}]": "gc bd comments gc-7";
    "bd dep add" => "{issue_id, depends_on_id, type, status}": "gc bd dep add gc-8 gc-7   # gc-8 waits for gc-7";
    "bd dep remove" => "{issue_id, depends_on_id, status}": "gc bd dep remove gc-8 gc-7";
    "bd dep list" => "[issue, with {dependency_type}]": "gc bd dep list gc-7 --direction up";
    "bd label add" => "[issue]": "gc bd label add gc-7 urgent";
    "bd label remove" => "[issue]": "gc bd label remove gc-7 urgent";
    "bd gate list" => "[issue]": "gc bd gate list";
    "bd gate check" => "[issue]": "gc bd gate check";
    "bd prime" => "{text}": "gc bd prime";
    "bd version" => "{version}": "gc bd version";
    "handoff" => "{to, restarts}": "gc handoff \"Half done\" \"The parser works; the tests are next\"";
    "mail peek" => "mail": "gc mail peek gc-9";
    "mail thread" => "[mail]": "gc mail thread gc-9";
    "mail mark-read" => "mail": "gc mail mark-read gc-9";
    "mail mark-unread" => "mail": "gc mail mark-unread gc-9";
    "runtime drain" => "session": "gc runtime drain app/ada";
    "rig status" => "{name, path, suspended, agents, sessions}": "gc rig status app";
    "migrate" => "{dry_run, steps, warnings, unread_work, refused_commands}":
        "gc migrate --dry-run",
        "gc migrate --rig-path app=../my-app";
    "work claim" => "work":
        "gc work claim gc-7";
    "work close" => "work":
        "gc work close gc-7",
        "gc work close gc-7 --reason \"fixed by gc-9\"";
    "work diff" => "{branch, commits, patch}": "gc work diff gc-7";
    "work land" => "branch":
        "gc work land gc-7",
        "gc work land gc-7 --abandon";
    "worktree list" => "[{session, rig, path, state, branch, uncommitted, bytes, why}]":
        "gc worktree list";
    "worktree prune" => "[{session, removed, saved, why}]":
        "gc worktree prune",
        "gc worktree prune --force   # saves uncommitted files under a ref first";
    "work retry" => "work": "gc work retry gc-7";
    "work update" => "work":
        "gc work update gc-7 --priority 0 --add-label urgent",
        "gc work update gc-7 --defer +2h",
        "gc work update gc-7 --max-usd 5";
    "work requeue" => "work":
        "gc work requeue gc-7";
    "work assign" => "work":
        "gc work assign gc-7 reviewer";
    "work route" => "work":
        "gc work route gc-7 worker";
    "formula list" => "[{name, from, version, steps, description, fault}]": "gc formula list";
    "formula show" => "{name, description, from, version, root_only, vars, steps}":
        "gc formula show change",
        "gc formula show change --var topic=login --mermaid";
    "workflow list" => "[{id, title, formula, item, state, reason, created_at, usage, steps}]": "gc workflow list --all";
    "workflow show" => "{id, title, formula, item, state, reason, created_at, usage, steps}":
        "gc workflow show gc-7",
        "gc workflow show gc-7 --mermaid";
    "workflow cancel" => "work": "gc workflow cancel gc-7";
    "workflow delete-source" => "work": "gc workflow delete-source gc-7";
    "workflow reopen-source" => "work": "gc workflow reopen-source gc-7";
    "convoy create" => "{convoy, children, progress}": "gc convoy create \"Release 1.2\" gc-7 gc-8 --notify mayor";
    "convoy add" => "{convoy, children, progress}": "gc convoy add gc-9 gc-10";
    "convoy list" => "[{convoy, children, progress}]": "gc convoy list";
    "convoy check" => "[{convoy, children, progress}]": "gc convoy check";
    "convoy status" => "{convoy, children, progress}": "gc convoy status gc-9 --json | jq -r '.children[0].id'";
    "convoy target" => "{convoy, children, progress}": "gc convoy target gc-9 release/1.2";
    "convoy close" => "{convoy, children, progress}": "gc convoy close gc-9";
    "convoy land" => "{convoy, children, progress}": "gc convoy land gc-9";
    "convoy delete-source" => "work": "gc convoy delete-source gc-7";
    "convoy reopen-source" => "work": "gc convoy reopen-source gc-7";
    "order list" => "[{name, state, trigger, when, exec, formula, pool, last_run, next_at, fault, …}]": "gc order list";
    "order show" => "{name, state, trigger, when, exec, formula, pool, last_run, next_at, fault, …}": "gc order show nightly";
    "order check" => "the same as `gc order list`": "gc order check";
    "order history" => "[{order, began_at, ended_at, outcome, reason, workflow, manual}]": "gc order history nightly";
    "order run" => "{name}": "gc order run nightly";
    "bd mol wisp" => "{id, new_epic_id, created, phase}": "gc bd mol wisp patrol --root-only";
    "bd mol pour" => "{id, new_epic_id, created, phase}": "gc bd mol pour release --var version=1.2";
    "bd mol burn" => "[{deleted}]": "gc bd mol burn gc-7 --force";
    "bd mol current" => "[{molecule_id, molecule_title, steps, current_step, next_step, completed, total}]": "gc bd mol current gc-7";
    "bd formula list" => "the same as `gc formula list`": "gc bd formula list";
    "bd formula show" => "the same as `gc formula show`": "gc bd formula show patrol";
    "work why" => "{id, state, waits, reason}": "gc work why gc-7.review";
    "hook" => "[work]":
        "gc hook",
        "item=$(gc hook --claim)   # \"<ID> <title>\"";
    "screen" => "{shows, rules, draft, question, limited, failing, text}":
        "gc screen claude screen.txt   # as `gc session peek` printed it";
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
    "agent retry" => "{name}": "gc agent retry web/worker   # after you have logged in again";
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
        "gc export > city.jsonl";
    "backup" => "{backup}":
        "gc backup ~/backups/city-monday.db";
    "restore" => "{replaced}":
        "gc restore ~/backups/city-monday.db   # after gc stop";
    "completion" => "{script}":
        "eval \"$(gc completion bash)\"   # in ~/.bashrc",
        "eval \"$(gc completion zsh)\"    # in ~/.zshrc, after compinit",
        "gc completion fish | source    # in ~/.config/fish/config.fish";
};
