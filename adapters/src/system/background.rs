//! The thread on which the network clients run. Their callers are not async, and wait for them.

use std::{error::Error, io, iter, sync::LazyLock};

use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("network").enable_all().build()
});

pub(crate) fn runtime() -> Result<&'static Runtime, String> {
    RUNTIME.as_ref().map_err(|error| format!("cannot start a thread: {error}"))
}

/// An error with each cause that it does not already spell out.
pub(crate) fn with_causes(error: &dyn Error) -> String {
    let causes = iter::successors(error.source(), |cause| (*cause).source());
    causes.map(ToString::to_string).fold(error.to_string(), |told, cause| {
        if told.contains(&cause) { told } else { format!("{told}: {cause}") }
    })
}
