//! The connection to the API server, for callers that are not async.

use std::{error::Error, iter, path::Path, time::Duration};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
    core::Status,
};
use tokio::time::timeout;

use crate::system::background::{self, with_causes};

/// The longest wait for the answer to one request.
pub(super) const PATIENCE: Duration = Duration::from_secs(15);
/// How long the server keeps one watch open.
pub(super) const WATCH_SECONDS: u32 = 30;
/// A little more. Five seconds more, and `kube` would try again by itself without a word.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 3);

/// A client for `kubeconfig`, or else for the ambient one or the pod's own service account.
pub(super) fn client(
    kubeconfig: Option<&Path>,
    silence: Option<Duration>,
) -> Result<Client, String> {
    let connect = async {
        let mut config = match kubeconfig {
            Some(path) => {
                let (file, options) = (Kubeconfig::read_from(path)?, KubeConfigOptions::default());
                Config::from_custom_kubeconfig(file, &options).await?
            }
            None => Config::infer().await?,
        };
        (config.read_timeout, config.reset_reader_on_write) = (silence, true);
        Ok::<_, Box<dyn Error>>(Client::try_from(config)?)
    };
    background::runtime()?.block_on(connect).map_err(|error| explain(&*error))
}

/// The answer to a request, unless none comes in time.
pub(super) fn ask<T>(request: impl Future<Output = T>) -> Result<T, String> {
    let answer = background::runtime()?.block_on(async { timeout(PATIENCE, request).await });
    answer.map_err(|_| "the API server does not answer".into())
}

/// The same, with a refusal put into words too.
pub(super) fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    ask(request)?.map_err(|error| explain(&error))
}

/// The server's own words if it has answered, or else what kept it from doing so.
pub(super) fn explain(error: &(dyn Error + 'static)) -> String {
    let mut causes = iter::successors(Some(error), |cause| (*cause).source());
    let answer = causes.find_map(|cause| cause.downcast_ref::<Box<Status>>());
    answer.map_or_else(|| with_causes(error), |status| status.message.clone())
}
