//! How the worktrees of a rig are set up, and how its work lands.

use alloc::string::String;
use core::time::Duration;

use serde::{Deserialize, Serialize};

use super::Process;

/// The variable, and its value, by which a process asks for a worktree. As a part of its
/// environment it is drift, which a change of directory must be.
pub const WORKTREE_VARIABLE: (&str, &str) = ("GC_CHECKOUT", "worktree");

/// What one rig asks of worktrees and landings.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RigPolicy {
    /// The branch that work begins from and lands on. Without one, the repository says.
    pub default_branch: Option<String>,
    /// The shell command that supplies a new worktree with what git ignores.
    pub setup: Option<String>,
    /// The shell command that a merged tree must pass.
    pub check: Option<String>,
    /// The time that each of those gets in a landing.
    pub check_timeout: Duration,
    /// Whether an item lands as soon as it is closed.
    pub auto_land: bool,
}

impl Default for RigPolicy {
    fn default() -> Self {
        let check_timeout = Duration::from_secs(30 * 60);
        Self { default_branch: None, setup: None, check: None, check_timeout, auto_land: false }
    }
}

impl Process {
    /// Whether each of its sessions works in a git worktree of its own.
    pub fn has_worktree(&self) -> bool {
        let (name, value) = WORKTREE_VARIABLE;
        self.env.get(name).is_some_and(|own| own == value)
    }
}
