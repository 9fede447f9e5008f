//! Every bound on what clients can take of the server.

use std::time::Duration;

/// The largest request body.
pub(super) const BODY_BYTES: usize = 1 << 20;
/// The largest request line and headers, together.
pub(super) const HEAD_BYTES: usize = 16 << 10;
/// The longest `Idempotency-Key`.
pub(super) const KEY_BYTES: usize = 255;
/// Open connections.
pub(super) const CONNECTIONS: usize = 192;
/// Further connections that are told so. Any more are closed without a word.
pub(super) const REFUSALS: usize = 32;
/// Requests that wait for an outcome. With the streams, they leave connections for the rest.
pub(super) const WAITERS: usize = 64;
/// Event streams.
pub(super) const STREAMS: usize = 32;
/// Threads, and so connections, that use the store at once.
pub(super) const STORE_THREADS: usize = 4;
/// Those of them that may write. A write can wait long for the store's lock, and reads must go on.
pub(super) const WRITERS: usize = STORE_THREADS - 1;
/// The long lists whose IDs are remembered from one page to the next.
pub(super) const LISTS: usize = 16;
/// How long they are remembered.
pub(super) const LIST_LIFE: Duration = Duration::from_secs(60);
/// The items on a page, unless the request says.
pub(super) const DEFAULT_PAGE: usize = 100;
/// The most items on a page.
pub(super) const LONGEST_PAGE: usize = 1000;

/// How long a client may take to send a head, to send a body, or to read any of an answer.
pub(super) const SLOWNESS: Duration = Duration::from_secs(10);
/// How long a connection that is being turned away or shut down is given.
pub(super) const GRACE: Duration = Duration::from_secs(1);
/// How often a waiting request looks at the clock. A change of the store wakes it at once.
pub(super) const MOMENT: Duration = Duration::from_millis(100);
