//! The rules by which a program's screen is read. They are data: an adapter matches them.

use alloc::string::String;

use serde::{Deserialize, Serialize};

/// One rule for reading a screen.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScreenRule {
    /// Its name. A city's rule takes the place of the built-in rule of the same name.
    pub name: String,
    /// What a match means.
    pub shows: Shows,
    /// A regular expression, which is matched against the whole screen.
    pub pattern: String,
    /// For a start-up dialog, how the option to take begins.
    pub choose: Option<String>,
}

impl ScreenRule {
    /// A rule with these fields.
    pub fn new(name: String, shows: Shows, pattern: String, choose: Option<String>) -> Self {
        Self { name, shows, pattern, choose }
    }
}

spelled_enum! {
    /// What it means that a [`ScreenRule`] matches.
    #[non_exhaustive]
    pub enum Shows {
        /// The program takes input. The group `draft` holds what has been typed so far.
        Prompt = "prompt",
        /// A turn is under way.
        Working = "working",
        /// The program waits for a choice. The groups are `text` and `options`.
        Menu = "menu",
        /// The menu asks whether to trust the working directory.
        TrustDialog = "trust-dialog",
        /// The menu asks whether to use the key in the environment.
        KeyDialog = "key-dialog",
        /// The menu asks whether the program is really to run without permission checks.
        BypassDialog = "bypass-dialog",
        /// The menu offers another permission mode.
        ModeDialog = "mode-dialog",
        /// The provider has refused for a usage or rate limit.
        Limited = "limited",
        /// The provider has failed in another way.
        Failing = "failing",
        /// This text changes by itself, and is no sign of progress.
        Noise = "noise",
        /// A side panel begins at the column of this text. It is no part of the screen.
        SidePanel = "side-panel",
        /// This text stands in an empty prompt.
        Placeholder = "placeholder",
    }
}
