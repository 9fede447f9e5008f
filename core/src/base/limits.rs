//! Every fixed period and bound of the model.

use core::time::Duration;

/// The longest name of an agent config or a named session, and the longest alias.
pub const MAX_NAME_LENGTH: usize = 64;
/// The longest title, mail body or nudge, in bytes.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
/// The longest conversation, idempotency key or deduplication key, in bytes.
pub const MAX_KEY_BYTES: usize = 1024;
/// The most that may be written about one work item besides its title and description, in bytes.
pub const MAX_CARD_BYTES: usize = 4 << 20;
/// The most labels and metadata keys of one work item, together.
pub const MAX_CARD_ENTRIES: usize = 512;
/// How deeply a metadata value may be nested. A deeper one is kept as text.
pub const MAX_METADATA_DEPTH: usize = 32;
/// The most deferrals that one commit ends. The next pass ends the rest.
pub const MAX_DEFERRALS_PER_PASS: u32 = 256;
/// The most steps of one formula, once it is expanded.
pub const MAX_STEPS: usize = 5_000;
/// The most text that its steps may have together, in bytes.
pub const MAX_FORMULA_BYTES: usize = 32 << 20;
/// How deeply formulas may extend or expand one another, and steps may have children.
pub const MAX_FORMULA_DEPTH: usize = 8;
/// The most attempts that a step may ask for.
pub const MAX_STEP_ATTEMPTS: u32 = 100;
/// How many of an order's runs are remembered.
pub const KEPT_ORDER_RUNS: usize = 20;
/// From this many failures in a row an order waits, and a person is told.
pub const REPEATED_ORDER_FAILURES: u32 = 2;
/// The largest `scale_check` answer or `min_active_sessions` that is believed.
pub const MAX_DEMAND: u32 = 100_000;
/// The most ephemerals that one commit mints. The next pass mints the rest.
pub const MAX_WAVE: u32 = 256;
/// The most retired beads that one pass archives.
pub const MAX_ARCHIVED_PER_PASS: u32 = 64;
/// The most items that `hook` lists.
pub const MAX_HOOK_ITEMS: u32 = 20;
/// How many inbound events a binding remembers, to drop repeats.
pub const MAX_DEDUP_KEYS: usize = 256;
/// Failures in a row to resume a conversation before a new one is begun.
pub const MAX_RESUME_ATTEMPTS: u8 = 3;
/// Deliveries of one nudge before it is given up.
pub const MAX_NUDGE_ATTEMPTS: u8 = 5;
/// The most nudges that may wait for one session.
pub const MAX_QUEUED_NUDGES: u32 = 256;
/// Short runs in a row that finish nothing, before the next start has to wait.
pub const FREE_SHORT_RUNS: u32 = 3;

/// A runtime that dies sooner, having done nothing, has failed to start.
pub const PROBATION: Duration = Duration::from_secs(30);
/// The wait after the second failure in a row. It doubles with each further one.
pub const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// How long repeated failures block a session or an agent config. Backoff never exceeds it.
pub const QUARANTINE: Duration = Duration::from_secs(5 * 60);
/// The idle period of on-demand named and ephemeral sessions that configure none.
pub const DEFAULT_IDLE: Duration = Duration::from_secs(5 * 60);
/// How long an on-demand named session sleeps, with nothing to keep it, before it is drained.
pub const DORMANCY: Duration = Duration::from_secs(60 * 60);
/// How long a retired ephemeral can still be revived.
pub const RETENTION: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// The wait before a failed stop or observation is tried again.
pub const RETRY: Duration = Duration::from_secs(1);
/// The wait before a failed nudge is tried again.
pub const NUDGE_RETRY: Duration = Duration::from_secs(15);
/// The wait before a nudge is offered again to a session that could not take it.
pub const DEFERRED_NUDGE_GAP: Duration = Duration::from_secs(2);
/// The same for a reminder.
pub const DEFERRED_REMINDER_GAP: Duration = Duration::from_secs(10);
/// The first gap between reminders of waiting work.
pub const FIRST_REMINDER_GAP: Duration = Duration::from_secs(30);
/// The longest gap between reminders of waiting work.
pub const LONGEST_REMINDER_GAP: Duration = Duration::from_secs(10 * 60);
/// How long a woken runtime must last before the wake is reported as a success.
pub const CONFIRMATION: Duration = Duration::from_millis(100);
/// How long a command waits, beyond the start and stop timeouts, for its outcome.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// The least time that a `scale_check` is given. It gets one `patrol_interval` if that is longer.
pub const SHORTEST_CHECK_LIMIT: Duration = Duration::from_secs(5);
/// Two readings of the time that disagree by more than this have a jump of the clock between them.
pub const CLOCK_JUMP: Duration = Duration::from_secs(5);
/// How long a leader that cannot list its pods keeps a standby waiting. By then, a standby that
/// cannot reach the cluster either has withdrawn.
pub const LONGEST_BLINDNESS: Duration = Duration::from_secs(25);
/// The time that a custom `work_query` is given.
pub const WORK_QUERY_LIMIT: Duration = Duration::from_secs(30);

/// How long a start-up dialog gets to appear, where no prompt shows that none will.
pub const DIALOG_DELAY: Duration = Duration::from_secs(2);
/// How long a key gets to change the screen before it counts as lost.
pub const INPUT_LIMIT: Duration = Duration::from_secs(5);
/// How long a message gets to show at the prompt, and then in the transcript.
pub const RECEIPT_LIMIT: Duration = Duration::from_secs(10);
/// How long after a key a person counts as typing.
pub const TYPING_PAUSE: Duration = Duration::from_secs(5);
/// The same, for one who has left text at the prompt or is reading the history.
pub const LONG_TYPING_PAUSE: Duration = Duration::from_secs(5 * 60);
/// How long a program that only hints describe must be silent before it counts as idle anyway.
pub const STILLNESS: Duration = Duration::from_secs(60);
/// How long a draft or an unknown screen holds a message up before a person is told.
pub const HINDRANCE_DELAY: Duration = Duration::from_secs(15);
/// How long a turn may make no progress before it is stuck, by default.
pub const STUCK_AFTER: Duration = Duration::from_secs(10 * 60);
/// How long a command waits for an agent to take its answer.
pub const ANSWER_PATIENCE: Duration = Duration::from_secs(30);
/// How long an answer gets to be entered before its question is asked anew.
pub const ANSWER_LIMIT: Duration = Duration::from_secs(20);
/// How long an agent may go on retrying a refused request before that counts as an outage.
pub const REFUSAL_DELAY: Duration = Duration::from_secs(30);
/// So many refusals in a row of one agent are laid to its provider, even if that serves others.
pub const SHARED_REFUSALS: u8 = 2;
/// How long an agent leaves a probe to others, for each time that it has been refused again.
pub const GIVING_WAY: Duration = Duration::from_millis(100);
/// After so many setbacks of an item, a person is told that it gets nowhere.
pub const MAX_SETBACKS: u32 = 5;
/// The longest wait before a provider is probed, unless it has named the end of its limit.
pub const LONGEST_PROBE_GAP: Duration = Duration::from_secs(10 * 60);
/// How long a probe gets to be answered or refused, before other sessions may try.
pub const PROBE_LIMIT: Duration = Duration::from_secs(2 * 60);
/// How many sessions follow a probe that has succeeded, stage by stage. After these, all do.
pub const STAGE_SIZES: [u32; 4] = [2, 8, 32, 128];
/// The time between two of those stages, unless `probe_gap` is shorter.
pub const STAGE_GAP: Duration = Duration::from_secs(10);
/// How often an agent is reminded of one item before a person is told.
pub const MAX_REMINDERS: u8 = 3;
/// The gap between two presses of the interrupt key. OpenCode needs a second within five seconds.
pub const INTERRUPT_GAP: Duration = Duration::from_secs(2);
/// How long an agent gets to heed the interrupt key before it is stopped.
pub const INTERRUPT_LIMIT: Duration = Duration::from_secs(15);
/// How long a stop waits for the first look at an agent, which finds its transcript.
pub const LAST_LOOK_LIMIT: Duration = Duration::from_secs(3);
/// The longest gap between two readings of the usage of a turn that is under way.
pub const METER_GAP: Duration = Duration::from_secs(5);
/// The share of a budget, in percent, from which a person is warned.
pub const WARNING_PERCENT: u64 = 80;
/// The least time between two searches for news for the operator. Each session adds a millisecond.
pub const SURVEY_GAP: Duration = Duration::from_secs(1);
/// An entry that leaves the attention list and returns within this time is not told again.
pub const LINGER: Duration = Duration::from_secs(10 * 60);
/// The time that `notify.command` is given.
pub const NOTIFY_LIMIT: Duration = Duration::from_secs(30);
/// The longest wait before a notice that has failed is tried again.
pub const LONGEST_NOTIFY_GAP: Duration = Duration::from_secs(5 * 60);
/// How often a landing that is held up is tried again.
pub const LANDING_GAP: Duration = Duration::from_secs(5);
/// How often a worktree that is kept is looked at again.
pub const REMOVAL_GAP: Duration = Duration::from_secs(60);
/// The wait after an order's second failure in a row. It doubles with each further one.
pub const FIRST_ORDER_BACKOFF: Duration = Duration::from_secs(60);
/// The longest such wait.
pub const LONGEST_ORDER_BACKOFF: Duration = Duration::from_secs(60 * 60);
