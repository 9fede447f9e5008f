//! Runs the commands of orders and the checks of steps, and reads a formula for where it is to run.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use gc_core::{
    config::{Config, Fingerprint},
    error::Error,
    names::{RigName, Token},
    workflow::{Answer, Blueprint, Script, Ticket},
};

use super::{
    Env, Launcher, checkout, packs,
    shell::{self, Job, ShellError},
};
use crate::{city::CityDir, config::Library, runtime::child::Leftovers, system::quoted};

/// How much of a failed script's output goes to its record.
const OUTPUT_LINES: usize = 10;

/// The formula of this name as `rig` has it.
pub fn blueprint(
    city: &CityDir,
    config: &Config,
    name: &str,
    rig: Option<&RigName>,
) -> Result<Blueprint, Error> {
    let mut blueprint = Library::of(city.root(), config, rig)?.blueprint(name)?;
    let rig = rig.and_then(|rig| config.rig(rig.as_str()));
    if let Some(rig) = rig.filter(|_| Blueprint::branch_variable(name).is_some()) {
        let policy = config.oversight().rigs.get(&rig.name);
        // In a rig that is no repository, the formula's own default stays.
        blueprint.default_branch =
            checkout::default_branch(city, rig, policy.and_then(|it| it.default_branch.as_deref()))
                .ok();
    }
    Ok(blueprint)
}

/// The file with what the latest command of this order has printed on this machine.
pub fn log_of_order(city: &CityDir, order: &Token) -> PathBuf {
    file_of(city, &Ticket::of_task(order.clone()), "log")
}

fn file_of(city: &CityDir, ticket: &Ticket, extension: &str) -> PathBuf {
    // A name may hold anything, and must not lead out of the directory.
    let name = Fingerprint::of_texts([ticket.subject.as_str(), &ticket.is_task.to_string()]).bits();
    city.state_dir().join(format!("errands/{name:016x}.{extension}"))
}

impl Launcher {
    pub(crate) fn city(&self) -> &CityDir {
        &self.city
    }

    /// Runs `script` in the directory of its rig, or of the city.
    pub(crate) fn run_errand(
        &self,
        ticket: &Ticket,
        script: &Script,
        cancel: &AtomicBool,
    ) -> Result<Answer, String> {
        let config = self.config();
        let rig = script.rig.as_ref().and_then(|rig| config.rig(rig.as_str()));
        let (dir, log) = (self.city.home_of(rig), file_of(&self.city, ticket, "log"));
        let command = match &script.order {
            Some(_) => script.text.clone(),
            None => self.command_of_check(&script.text, &dir)?,
        };
        // The script holds this lock as its input. So one that has outlived its controller is seen.
        let lock_file = file_of(&self.city, ticket, "lock");
        let unwritable = |error| format!("cannot write {}: {error}", lock_file.display());
        fs::create_dir_all(self.city.state_dir().join("errands")).map_err(unwritable)?;
        let lock = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&lock_file)
            .map_err(unwritable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                "its last run has outlived its controller, and still goes on".into()
            }
            TryLockError::Error(error) => unwritable(error),
        })?;
        let env = self.errand_env(&config, script, &dir)?;
        let job = Job { command: &command, dir: &dir, env: &env, limit: script.limit, cancel };
        let input = lock.try_clone().map_err(unwritable)?.into();
        let ran = shell::run_into(&job, input, &log, Leftovers::End(self.mark));
        let said =
            |error| format!("{error}\n{}", shell::end_of(&log, OUTPUT_LINES)).trim_end().to_owned();
        let answer = match ran {
            Ok(()) => Ok(Answer::Passed),
            // These are the shell's statuses for what it cannot find or start.
            Err(error @ ShellError::Failed { status: 126 | 127, .. }) => Err(said(error)),
            Err(error @ ShellError::TimedOut(_)) if script.order.is_some() && !ticket.is_task => {
                Err(said(error))
            }
            Err(error @ (ShellError::Failed { .. } | ShellError::TimedOut(_))) => {
                Ok(Answer::Failed(said(error)))
            }
            Err(error) => Err(error.to_string()),
        };
        let _ = fs::remove_file(&lock_file);
        if script.order.is_none() {
            let _ = fs::remove_file(&log);
        }
        answer
    }

    /// A path is read in the rig and then in the city. A leading `//` means the city.
    fn command_of_check(&self, written: &str, dir: &Path) -> Result<String, String> {
        let places = match written.strip_prefix("//") {
            Some(rest) => vec![self.city.root().join(rest)],
            None => vec![dir.join(written), self.city.root().join(written)],
        };
        let path = places
            .iter()
            .find(|it| it.is_file())
            .ok_or(format!("there is no file {}", places[0].display()))?;
        let path = quoted(&path.to_string_lossy());
        // A copy or an archive may have lost the permission to execute.
        Ok(format!("if [ -x {path} ]; then {path}; else sh {path}; fi"))
    }

    fn errand_env(&self, config: &Config, script: &Script, dir: &Path) -> Result<Env, String> {
        let (mut env, mut pack) = (self.inherited.clone(), (config.name(), Path::new("")));
        if let Some((name, spec)) = &script.order {
            let orders = Path::new(&spec.file).parent().unwrap_or(Path::new(""));
            pack = (&spec.pack, orders.parent().unwrap_or(orders));
            env.extend(
                spec.env.iter().map(|(name, value)| (name.into(), self.expand_env(value).into())),
            );
            env.insert("ORDER_DIR".into(), self.city.root().join(orders).into());
            env.insert("GC_ORDER".into(), name.as_str().into());
            env.insert("BEADS_ACTOR".into(), format!("order:{name}").into());
        }
        env.extend(
            packs::variables(&self.city, config, pack.0, pack.1)
                .map(|(name, value)| (name.into(), value)),
        );
        env.extend(script.env.iter().map(|(name, value)| (name.into(), value.into())));
        if let Some(rig) = &script.rig {
            env.extend([
                ("GC_RIG".into(), rig.as_str().into()),
                ("GC_RIG_ROOT".into(), dir.into()),
            ]);
        }
        env.insert("PWD".into(), dir.into());
        self.put_gc_on_path(&mut env)?;
        Ok(env)
    }
}
