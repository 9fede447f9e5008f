//! Where one session runs, and the variables that say so.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use gc_core::{
    config::{Config, Conventions},
    names::base_name,
    runtime::Launch,
};

use super::{checkout::Tree, template, variables::Variable};
use crate::{city::CityDir, system::expand_path};

/// The directories of one launch. They need not exist yet.
pub(super) struct Site<'a> {
    pub(super) launch: &'a Launch,
    pub(super) root: &'a Path,
    /// Its rig's directory, or else the city's.
    pub(super) home: PathBuf,
    pub(super) work_dir: PathBuf,
    /// The worktree that its work directory is in, if it has one.
    pub(super) tree: Option<Tree>,
    /// The key of its conversation.
    pub(super) key: String,
    /// The config in force, for what a launch does not carry.
    pub(super) config: Option<Arc<Config>>,
}

impl<'a> Site<'a> {
    pub(super) fn of(city: &'a CityDir, launch: &'a Launch) -> Result<Self, String> {
        let (root, home) = (city.root(), city.home_of(launch.rig.as_ref()));
        let mut site = Self {
            launch,
            root,
            work_dir: home.clone(),
            home,
            tree: None,
            key: launch.conversation_key(),
            config: None,
        };
        if let Some(rig) = launch.rig.as_ref().filter(|_| launch.process.has_worktree()) {
            let tree = Tree::of_session(city, rig, &launch.tag.bead);
            (site.work_dir, site.tree) = (tree.work_dir(), Some(tree));
            return Ok(site);
        }
        if let Some(declared) = &launch.process.work_dir {
            let value_of = |name: &str| site.variable(name).filter(|_| name != "WorkDir");
            let faulty = |error| format!("its work_dir `{declared}` is faulty: {error}");
            let written = if site.is_here() { expand_path(declared) } else { declared.into() };
            if written.starts_with('~') || written.split('/').any(|part| part.starts_with('$')) {
                return Err(faulty("its `~` or variable has no value here".into()));
            }
            let dir = template::render_text("work_dir", &written, value_of).map_err(faulty)?;
            let begins_with_nothing = ["{{.Rig}}/", "{{.RigRoot}}/"]
                .iter()
                .any(|start| launch.rig.is_none() && written.replace(' ', "").starts_with(start));
            if begins_with_nothing && site.is_here() && !Path::new(&dir).is_dir() {
                return Err(faulty(format!("the agent has no rig, so that would be {dir}")));
            }
            site.work_dir = root.join(dir);
        }
        Ok(site)
    }

    pub(super) fn conventions(&self) -> Option<&Conventions> {
        self.config.as_deref().map(Config::conventions)
    }

    /// Whether it is on this machine. A pod has the same paths, in a file system of its own.
    pub(super) fn is_here(&self) -> bool {
        self.launch.pods.is_none()
    }

    /// Whether it works outside both the city's directory and its rig's.
    pub(super) fn is_abroad(&self) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let work_dir = real(&self.work_dir);
        ![self.root, &self.home].into_iter().any(|ours| work_dir.starts_with(real(ours)))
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
            ("SessionKey", self.key.clone()),
            ("WorkDir", text(&self.work_dir)),
            ("ConfigDir", text(&self.root.join(config_dir))),
        ]
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let mut variables = self.variables(&self.launch.process.config_dir).into_iter();
        variables.find(|(known, _)| *known == name).map(|(_, value)| value)
    }
}
