//! Where one session runs, and the variables that say so.

use std::path::{Path, PathBuf};

use gc_core::{names::base_name, runtime::Launch};

use super::{template, variables::Variable};
use crate::city::CityDir;

/// The directories of one launch. They need not exist yet.
pub(super) struct Site<'a> {
    pub(super) launch: &'a Launch,
    pub(super) root: &'a Path,
    /// Its rig's directory, or else the city's.
    pub(super) home: PathBuf,
    pub(super) work_dir: PathBuf,
}

impl<'a> Site<'a> {
    pub(super) fn of(city: &'a CityDir, launch: &'a Launch) -> Result<Self, String> {
        let (root, home) = (city.root(), city.home_of(launch.rig.as_ref()));
        let mut site = Self { launch, root, work_dir: home.clone(), home };
        if let Some(declared) = &launch.process.work_dir {
            let value_of = |name: &str| site.variable(name).filter(|_| name != "WorkDir");
            let dir = template::render_text("work_dir", declared, value_of)
                .map_err(|error| format!("its work_dir `{declared}` is faulty: {error}"))?;
            site.work_dir = root.join(dir);
        }
        Ok(site)
    }

    /// Whether it is on this machine. A pod has the same paths, in a file system of its own.
    pub(super) fn is_here(&self) -> bool {
        self.launch.pods.is_none()
    }

    /// The variables of a command that was declared in `config_dir`.
    pub(super) fn variables(&self, config_dir: &str) -> [Variable; 10] {
        let launch = self.launch;
        let agent = launch.alias.as_ref().map_or(launch.name.as_str(), |alias| alias.as_str());
        let text = |path: &Path| path.components().as_path().to_string_lossy().into_owned();
        let rig = launch.rig.as_ref();
        [
            ("Agent", agent.into()),
            ("AgentBase", base_name(agent).into()),
            ("Rig", rig.map(|rig| rig.name.to_string()).unwrap_or_default()),
            ("RigRoot", rig.map(|_| text(&self.home)).unwrap_or_default()),
            ("CityRoot", text(self.root)),
            ("CityName", launch.city_name.clone()),
            ("Session", launch.name.to_string()),
            ("SessionKey", launch.conversation_key()),
            ("WorkDir", text(&self.work_dir)),
            ("ConfigDir", text(&self.root.join(config_dir))),
        ]
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let mut variables = self.variables(&self.launch.process.config_dir).into_iter();
        variables.find(|(known, _)| *known == name).map(|(_, value)| value)
    }
}
