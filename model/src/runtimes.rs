//! The runtime provider, as its contract has it: one live runtime per name, stops by tag, and
//! remains that are listed until they are stopped or their name is used again.

use gc_core::{
    config::Process,
    names::{AgentId, SessionName},
    runtime::{Condition, Exit, Launch, Observation, Sighting, Tag},
};

use crate::step::Sight;

/// One runtime, or its remains.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Runtime {
    /// The start that it came from.
    pub tag: Tag,
    /// Its name.
    pub name: SessionName,
    /// The config that it was launched from.
    pub template: AgentId,
    /// What it was launched with, and the `session_live` that was last run for it.
    pub process: Process,
    /// Its exit status, once it has ended.
    pub status: Option<i32>,
    /// Whether a terminal is attached.
    pub attached: bool,
    /// Whether its bead was ever `active` at its epoch. Only the properties read this.
    pub promoted: bool,
}

impl Runtime {
    /// What comes of `launch`.
    pub(crate) fn of(launch: &Launch) -> Self {
        Self {
            tag: launch.tag.clone(),
            name: launch.name.clone(),
            template: launch.template.clone(),
            process: Process { session_live: Vec::new(), ..launch.process.clone() },
            status: None,
            attached: false,
            promoted: false,
        }
    }
}

/// Every runtime of the city, in tag order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Runtimes(Vec<Runtime>);

impl Runtimes {
    /// Those that have not ended.
    pub fn live(&self) -> impl Iterator<Item = &Runtime> {
        self.0.iter().filter(|runtime| runtime.status.is_none())
    }

    /// The live one with this tag.
    pub fn find(&self, tag: &Tag) -> Option<&Runtime> {
        self.live().find(|runtime| runtime.tag == *tag)
    }

    /// Starts `runtime`, unless a live one has its name.
    pub fn start(&mut self, runtime: Runtime) -> Result<(), String> {
        if self.live().any(|other| other.name == runtime.name) {
            return Err("its name is in use".into());
        }
        self.0.retain(|remains| remains.name != runtime.name);
        self.add(runtime);
        Ok(())
    }

    pub(crate) fn add(&mut self, runtime: Runtime) {
        self.0.insert(self.0.partition_point(|other| other.tag < runtime.tag), runtime);
    }

    pub(crate) fn only(&self, wanted: impl Fn(&Tag) -> bool) -> Self {
        Self(self.0.iter().filter(|runtime| wanted(&runtime.tag)).cloned().collect())
    }

    /// Stops the one with this tag, and clears its remains.
    pub fn remove(&mut self, tag: &Tag) {
        self.0.retain(|runtime| runtime.tag != *tag);
    }

    /// Changes the one with this tag.
    pub fn edit(&mut self, tag: &Tag, edit: impl FnMut(&mut Runtime)) {
        self.0.iter_mut().filter(|runtime| runtime.tag == *tag).for_each(edit);
    }

    /// What a listing gives.
    pub fn observe(&self, sight: &Sight) -> Observation {
        let sighting = |runtime: &Runtime| Sighting {
            tag: runtime.tag.clone(),
            name: runtime.name.clone(),
            condition: match (sight, runtime.status) {
                (Sight::UnsureOf(tag), _) if *tag == runtime.tag => Condition::Unknown,
                (Sight::Starting(tag), _) if *tag == runtime.tag => Condition::Starting,
                (_, None) => Condition::Alive { last_activity: None, attached: runtime.attached },
                (_, status) => Condition::Exited(Exit { status, output: String::new() }),
            },
        };
        match sight {
            Sight::Blind => Observation::Unknown("the listing failed".into()),
            Sight::Clear | Sight::UnsureOf(_) | Sight::Starting(_) => {
                Observation::Listed(self.0.iter().map(sighting).collect())
            }
        }
    }
}
