//! An agent config's own scripts, which answer a question: `scale_check` and `work_query`.

use std::{env, fs, sync::atomic::AtomicBool};

use gc_core::{
    bead::Bead,
    config::WORKTREE_VARIABLE,
    runtime::{Launch, Script},
};

use super::{
    Env, INSTANCE_TOKEN, Launcher,
    shell::{self, Job},
    site::Site,
    variables::in_command,
};
use crate::{
    city::CityDir,
    runtime::{Mark, child::Leftovers},
};

/// `script`, with the variables in its command as the session of `launch` has them.
pub fn fill_in(city: &CityDir, launch: &Launch, script: &Script) -> Result<Script, String> {
    let variables = Site::of(city, launch)?.variables(&launch.process.config_dir);
    Ok(Script { command: in_command(&script.command, &variables), ..script.clone() })
}

/// Runs a `work_query` in this process's own environment, and returns what it printed.
pub fn run_query(city: &CityDir, script: &Script) -> Result<String, String> {
    // An agent runs `gc hook` without being asked, and could write a city whose query is anything.
    let own_city = env::var_os(INSTANCE_TOKEN).and(env::var_os("GC_CITY"));
    if own_city.is_some_and(|own| fs::canonicalize(own).is_ok_and(|own| own != city.root())) {
        return Err("a session runs only the queries of its own city".into());
    }
    ask(city, script, &env::vars_os().collect(), &AtomicBool::new(false), None)
}

/// These scripts run again and again, so what they leave in the background would pile up.
fn ask(
    city: &CityDir,
    script: &Script,
    env: &Env,
    cancel: &AtomicBool,
    mark: Option<Mark>,
) -> Result<String, String> {
    let dir = city.home_of(script.rig.as_ref());
    let job = Job { command: &script.command, dir: &dir, env, limit: script.limit, cancel };
    shell::run_leaving(&job, Leftovers::End(mark)).map_err(|error| error.to_string())
}

impl Launcher {
    /// Runs a `scale_check` with all that a session of its agent config gets, but its identity.
    pub(crate) fn check(&self, script: &Script, cancel: &AtomicBool) -> Result<String, String> {
        let config = self.config();
        let template = config.template(&script.template).ok_or("its agent config is gone")?;
        let mut launch = Launch::new(&Bead::specimen(&template.id), template, &config);
        // It runs here and in the rig's directory, wherever the sessions work.
        launch.process.work_dir = None;
        launch.process.env.remove(WORKTREE_VARIABLE.0);
        if launch.pods.take().is_some() {
            launch.process.env.clear();
        }
        let mut env = self.config_env(&Site::of(&self.city, &launch)?)?;
        env.insert("GC_TEMPLATE".into(), script.template.as_str().into());
        ask(&self.city, &fill_in(&self.city, &launch, script)?, &env, cancel, self.mark)
    }
}
