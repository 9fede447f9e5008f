//! Runs a rig's commands in its worktrees: the setup of each, and the check of a landing.

use std::{ffi::OsStr, path::Path, process::Stdio, sync::atomic::AtomicBool, time::Duration};

use gc_core::checkout::{Finding, Job, Landable};

use super::{
    Env, Launcher, Prepared,
    checkout::{self, Tree, Verdict},
    shell::{self, ShellError},
};
use crate::runtime::child::Leftovers;

/// How much of a failed check's output goes to its item.
const OUTPUT_LINES: usize = 40;

impl Launcher {
    /// Makes the worktree of a run that is to have one, and gives what is amiss but no failure.
    pub(super) fn make_worktree(
        &self,
        prepared: &Prepared<'_>,
        cancel: &AtomicBool,
    ) -> Result<Vec<String>, String> {
        let (site, launch) = (&prepared.site, prepared.site.launch);
        let Some((tree, rig)) = site.tree.as_ref().zip(launch.rig.as_ref()) else {
            return Ok(Vec::new());
        };
        let policy = self.config().oversight().policy_of(&rig.name);
        let (is_new, trouble) = tree.take_up(launch.tag.epoch, policy.default_branch.as_deref())?;
        if let Some(command) = policy.setup.as_ref().filter(|_| is_new) {
            let limit = launch.startup_timeout;
            let job =
                shell::Job { command, dir: &site.work_dir, env: &prepared.env, limit, cancel };
            shell::run_leaving(&job, Leftovers::Stay(self.mark))
                .map_err(|error| format!("worktree_setup `{command}`: {error}"))?;
            tree.note_set_up()?;
        }
        Ok(Vec::from_iter(trouble))
    }

    /// Performs a job of the controller's.
    pub(crate) fn git(&self, job: &Job, cancel: &AtomicBool) -> Finding {
        checkout::perform_checking(&self.city, job, |dir| match job {
            Job::Merge(landable) => self.check_merge(landable, dir, cancel),
            _ => Ok(Verdict::Passed),
        })
    }

    fn check_merge(
        &self,
        landable: &Landable,
        dir: &Path,
        cancel: &AtomicBool,
    ) -> Result<Verdict, String> {
        let (Landable { branch, policy, .. }, mut env) = (landable, self.inherited.clone());
        env.insert("GC_RIG".into(), branch.rig.name.as_str().into());
        env.insert("GC_RIG_ROOT".into(), self.city.home_of(Some(&branch.rig)).into());
        env.insert("GC_ITEM".into(), branch.item.as_str().into());
        env.extend(["GC_DIR", "PWD"].map(|name| (name.into(), dir.into())));
        self.put_gc_on_path(&mut env)?;
        for (key, command) in [("worktree_setup", &policy.setup), ("check", &policy.check)] {
            let Some(command) = command else { continue };
            if let Some(output) =
                self.failure_of(command, dir, &env, policy.check_timeout, cancel)?
            {
                return Ok(Verdict::Failed(format!(
                    "on the merged tree, the {key} `{command}` {output}"
                )));
            }
        }
        Ok(Verdict::Passed)
    }

    /// How `command` has failed, with the end of its output. That goes to a file, since a test
    /// suite may print any amount.
    fn failure_of(
        &self,
        command: &str,
        dir: &Path,
        env: &Env,
        limit: Duration,
        cancel: &AtomicBool,
    ) -> Result<Option<String>, String> {
        let log = self.city.state_dir().join("check.log");
        let job = shell::Job { command, dir, env, limit, cancel };
        let ending = match shell::run_into(&job, Stdio::null(), &log, Leftovers::End(self.mark)) {
            Ok(()) => return Ok(None),
            Err(error @ (ShellError::Failed { .. } | ShellError::TimedOut(_))) => error,
            Err(error) => return Err(format!("its check did not finish: {error}")),
        };
        let end = shell::end_of(&log, OUTPUT_LINES);
        Ok(Some(format!("has failed ({ending})\n{end}").trim_end().into()))
    }
}

/// Keeps the files that overlays have `placed`, and those of the setup, out of the session's commits. The setting goes by
/// its environment, since any file of git's that could hold it is shared with the user's checkout.
pub(super) fn hide(tree: &Tree, placed: &[String], env: &mut Env) -> Result<(), String> {
    let Some(excludes) = tree.hide(placed)? else { return Ok(()) };
    let count = env.get(OsStr::new("GIT_CONFIG_COUNT")).and_then(|it| it.to_str()?.parse().ok());
    let count: u32 = count.unwrap_or(0);
    env.insert(format!("GIT_CONFIG_KEY_{count}").into(), "core.excludesFile".into());
    env.insert(format!("GIT_CONFIG_VALUE_{count}").into(), excludes.into());
    env.insert("GIT_CONFIG_COUNT".into(), count.saturating_add(1).to_string().into());
    Ok(())
}
