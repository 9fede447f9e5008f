//! What to use in place of the commands and flags of Gas City and `bd` that `gc` lacks.

const NO_DOLT: &str = "there is no Dolt here, and the store needs no upkeep; `gc backup` copies it";
const STORED: &str = "every change is stored at once, so there is nothing to do; leave this out";

/// The words after `gc`, and the advice.
const ADVICE: [(&str, &str); 29] = [
    ("dolt", NO_DOLT),
    ("bd dolt", NO_DOLT),
    ("bd sql", "use `bd list --json` with its filters"),
    ("bd query", "use `bd list --json` with its filters"),
    ("bd sync", STORED),
    ("bd init", STORED),
    ("bd export", "use `gc export`"),
    ("bd import", "use `gc import`"),
    ("bd doctor", "use `gc doctor`"),
    ("bd stats", "use `gc status`"),
    ("bd status", "use `gc status`"),
    ("bd search", "use `bd list --title-contains TEXT`"),
    ("bd count", "use `bd list --json --limit 0 | jq length`"),
    ("bd defer", "use `bd update ID --defer TIME`"),
    ("bd assign", "use `bd update ID --assignee NAME`"),
    ("bd rename-prefix", "all rigs share one store and one sequence of IDs, so none can clash"),
    ("bd create --set-metadata", "use `--metadata '{\"KEY\": \"VALUE\"}'`"),
    ("bd create --prefix", "use `--rig NAME`"),
    ("bd list --search", "use `--title-contains`"),
    ("bd update --label", "use `--add-label`"),
    ("agent restart", "use `gc session kill`, after which it starts again"),
    ("rig start", "use `gc rig resume`"),
    ("rig stop", "use `gc rig suspend`"),
    ("rig restart", "use `gc rig suspend`, and then `gc rig resume`"),
    ("restart", "use `gc stop`, and then `gc start`"),
    ("supervisor", "each city has its own controller, which `gc start` runs"),
    ("issue", "use `gc bd`, or `gc work`"),
    ("mail inbox --address", "name the session: `gc mail inbox SESSION`"),
    ("session nudge --delivery", "leave it out; a nudge is typed once its session is idle"),
];

/// The advice for `word`, which the command of this path does not have.
pub(crate) fn advice(path: &str, word: &str) -> Option<&'static str> {
    let written = format!("{path} {word}");
    ADVICE.iter().find(|(lacking, _)| *lacking == written.trim_start()).map(|(_, advice)| *advice)
}
