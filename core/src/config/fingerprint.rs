//! What counts as drift.

use alloc::{collections::BTreeMap, string::String};

use serde::{Deserialize, Serialize};

use super::{Agent, Process, Rig};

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
        let (no_options, script) = (BTreeMap::new(), setup_script.as_deref());
        let choices = || process.choices(&no_options);
        let env = choices().flat_map(|choice| &choice.env).chain(env);
        Self::EMPTY
            .field("template", [agent.id.as_str()])
            .field("command", [command.as_str()])
            .field("options", choices().flat_map(|choice| &choice.args).map(String::as_str))
            .field("env", env.flat_map(|(name, value)| [name.as_str(), value.as_str()]))
            .field("work_dir", work_dir.as_deref())
            .field("rig_path", rig.map(|rig| rig.path.as_str()))
            .field("pre_start", pre_start.iter().map(String::as_str))
            .field("session_setup", session_setup.iter().map(String::as_str))
            .field("setup_script", script.map(|path| path.strip_prefix(config_dir).unwrap_or(path)))
    }

    /// The digest of some texts.
    pub fn of_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self::EMPTY.field("text", texts)
    }

    pub(crate) fn bits(self) -> u64 {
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
