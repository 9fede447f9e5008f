//! Every fixed period and bound of the model.

use core::time::Duration;

/// The longest agent name, named-session name or alias.
pub const MAX_NAME_LENGTH: usize = 64;
/// The longest title, mail body or nudge, in bytes.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
/// The longest conversation, idempotency key or deduplication key, in bytes.
pub const MAX_KEY_BYTES: usize = 1024;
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

/// A runtime that dies sooner, having done nothing, has failed to start.
pub const PROBATION: Duration = Duration::from_secs(30);
/// The wait after the second failure in a row. It doubles with each further one.
pub const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// How long repeated failures block a session or a config. Backoff never exceeds it.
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
/// The time that a custom `work_query` is given.
pub const WORK_QUERY_LIMIT: Duration = Duration::from_secs(30);
