//! Stands where the Kubernetes runtime would, in a build without it.

use std::{path::Path, sync::Arc};

use gc_core::home::Home;

use super::{Console, Runtime, RuntimeError};
use crate::system::feature;

fn lacking() -> RuntimeError {
    let (lack, remedy) = (feature::lack("kubernetes"), feature::remedy("kubernetes"));
    RuntimeError::Failed(format!("the sessions are pods, but {lack}; {remedy}"))
}

/// Says how to get a build that can.
pub fn connect(
    _kubeconfig: Option<&Path>,
    _namespace: &str,
    _store_id: &str,
) -> Result<(Arc<dyn Runtime>, Home), RuntimeError> {
    Err(lacking())
}

/// Says how to get a build that can.
pub fn attach_terminal(_namespace: &str, _pod: &str) -> Result<(), RuntimeError> {
    Err(lacking())
}

pub(crate) fn console(
    _kubeconfig: Option<&Path>,
    _namespace: &str,
    _store_id: &str,
) -> Result<(Arc<dyn Console>, Home), RuntimeError> {
    Err(lacking())
}
