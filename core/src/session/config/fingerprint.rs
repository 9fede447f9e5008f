//! What counts as drift.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{Agent, Config, Process, Rig};
use crate::base::names::AgentId;

/// A digest of what a runtime was launched with.
///
/// It is stored, and an upgrade must not restart anything. So it is FNV-1a, which no library
/// release can change, over labelled fields, of which unset ones add nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fingerprint(u64);

impl Fingerprint {
    const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    pub(super) fn of(agent: &Agent, rig: Option<&Rig>) -> Self {
        let fields = launch_fields(agent, rig).into_iter();
        fields.fold(Self::EMPTY, |digest, (label, values)| digest.field(label, values))
    }

    /// The digest of some texts.
    pub fn of_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self::EMPTY.field("text", texts)
    }

    /// The digest as a number.
    pub fn bits(self) -> u64 {
        self.0
    }

    fn field<'a>(self, label: &str, values: impl IntoIterator<Item = &'a str>) -> Self {
        values.into_iter().fold(self, |digest, value| digest.text(label).text(value))
    }

    fn text(self, text: &str) -> Self {
        // 0xff occurs in no UTF-8 text, so it ends one unambiguously.
        let bytes = text.bytes().chain([0xff]);
        Self(
            bytes.fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)),
        )
    }
}

impl Config {
    /// The fields in which the fingerprint of `agent` differs from that of `successor` in `other`.
    pub(crate) fn launch_changes(
        &self,
        agent: &AgentId,
        other: &Self,
        successor: &AgentId,
    ) -> Option<Vec<&'static str>> {
        let (old, new) = (self.template(agent.as_str())?, other.template(successor.as_str())?);
        let pairs = launch_fields(old, self.rig_of(old))
            .into_iter()
            .zip(launch_fields(new, other.rig_of(new)));
        Some(pairs.filter(|(old, new)| old != new).map(|((label, _), _)| label).collect())
    }
}

/// What a runtime is launched with and cannot pick up later, by label.
fn launch_fields<'a>(agent: &'a Agent, rig: Option<&'a Rig>) -> [(&'static str, Vec<&'a str>); 9] {
    static NO_OPTIONS: BTreeMap<String, String> = BTreeMap::new();
    let process @ Process {
        command,
        env,
        work_dir,
        pre_start,
        session_setup,
        setup_script,
        config_dir,
        // Only what is chosen counts, so that a longer list of models restarts nothing.
        options: _,
        overlays: _,
        session_live: _,
        providers: _,
        prompt: _,
        resume: _,
        terminal: _,
    } = &agent.process;
    let choices = || process.choices(&NO_OPTIONS);
    let env = choices().flat_map(|choice| &choice.env).chain(env);
    let script = setup_script.as_deref().map(|path| path.strip_prefix(config_dir).unwrap_or(path));
    [
        ("template", [agent.id.as_str()].into()),
        ("command", [command.as_str()].into()),
        ("options", choices().flat_map(|choice| &choice.args).map(String::as_str).collect()),
        ("env", env.flat_map(|(name, value)| [name.as_str(), value.as_str()]).collect()),
        ("work_dir", Vec::from_iter(work_dir.as_deref())),
        ("rig_path", Vec::from_iter(rig.map(|rig| rig.path.as_str()))),
        ("pre_start", pre_start.iter().map(String::as_str).collect()),
        ("session_setup", session_setup.iter().map(String::as_str).collect()),
        ("setup_script", Vec::from_iter(script)),
    ]
}
