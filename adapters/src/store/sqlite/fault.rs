//! What to do about a failure of the SQLite file. It is part of the message, which the log has too.

use std::error::Error;

use rusqlite::{ErrorCode, types::FromSqlError};

/// The file holds what `gc` did not write.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Damaged(pub(super) String);

/// The end of the message about `error`.
pub(super) fn remedy(error: &(dyn Error + 'static)) -> &'static str {
    const DAMAGE: &str = "; it is damaged: restore it from a backup with `gc restore`, or move `store.db*` away to \
         start afresh";
    if error.is::<Damaged>() || error.is::<serde_json::Error>() || error.is::<FromSqlError>() {
        return DAMAGE;
    }
    match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => DAMAGE,
        Some(ErrorCode::DiskFull) => "; free some disk space",
        Some(ErrorCode::SystemIoFailure) => "; check the disk and its free space",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "; it and its directory must be writable"
        }
        Some(ErrorCode::DatabaseBusy) => "; end the process that holds it locked",
        _ => "",
    }
}
