//! Works out what an agent or a provider runs.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use gc_core::config::{
    LiveCommand, Process, Prompt, PromptDelivery, ProviderOption, Resume, ResumeStyle, ScreenRule,
    Terminal,
};

use super::presets::{Lineage, PERMISSION_MODE, lineage};
use crate::{
    config::{
        read::{
            city::{RigDecl, Workspace},
            declaration::AgentDecl,
            provider::{ProviderDecl, flagged},
        },
        text::{
            diagnostic::{Diagnostic, Place},
            table::{Origin, Remarks},
        },
    },
    system::quoted,
};

/// What a process inherits from.
pub(crate) struct Launchers<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(crate) providers: &'a BTreeMap<String, ProviderDecl>,
    pub(crate) remarks: &'a Remarks,
}

impl Launchers<'_> {
    /// The command is empty if nothing sets one.
    pub(crate) fn of_agent(
        &self,
        agent: &AgentDecl,
        rig: Option<&RigDecl>,
    ) -> Result<Process, Diagnostic> {
        let inherited = self.workspace.provider.as_ref().filter(|_| agent.start_command.is_none());
        let provider = match &agent.provider {
            Some(name) => Some((name.as_str(), agent.origin.of("provider"))),
            None => inherited.map(|name| (name.as_str(), self.workspace.origin.of("provider"))),
        };
        let start_command = agent.start_command.as_ref().or(self.workspace.start_command.as_ref());
        let process = self.process(provider, start_command, own_keys(agent))?;
        if let Some((name, place)) = provider.filter(|_| start_command.is_some())
            && agent.prompt_template.is_some()
            && agent.prompt_mode.is_none()
        {
            self.remarks.warn(place.report(
                format!("a `start_command` runs in place of `{name}`, and is given no prompt"),
                format!(
                    "set `prompt_mode` on its agents (\"arg\", or \"none\" to keep it so), or give \
                     the program as `command` under [providers.{name}]"
                ),
            ));
        }
        let live = |command: &String, dir: &Path| LiveCommand {
            command: command.clone(),
            config_dir: text(dir),
        };
        let own_live = agent.session_live.iter().map(|command| live(command, &agent.config_dir));
        let global_live = agent.global_live.iter().map(|it| live(&it.command, &it.config_dir));
        Ok(Process {
            work_dir: agent.work_dir.clone(),
            overlays: texts(&agent.overlays),
            pre_start: agent.pre_start.clone(),
            session_setup: agent.session_setup.clone(),
            setup_script: agent.session_setup_script.as_deref().map(text),
            session_live: own_live.chain(global_live).collect(),
            prompt: self.prompt(agent, rig, process.prompt.delivery.clone()),
            ..process
        })
    }

    /// What the implicit agents of a provider run.
    pub(crate) fn of_provider(&self, name: &str) -> Result<Process, Diagnostic> {
        let place = self.place_of(name);
        let mut own = ProviderDecl::empty(Origin::new(place.clone()));
        own.config_dir.extend(self.providers.get(name).map(|provider| &provider.config_dir));
        self.process(Some((name, place)), self.workspace.start_command.as_ref(), own)
    }

    /// The screen rules of each declared provider that has any, with those that it inherits.
    pub(crate) fn screen_rules(&self) -> Result<BTreeMap<String, Vec<ScreenRule>>, Diagnostic> {
        let mut all = BTreeMap::new();
        for name in self.providers.keys() {
            let rules = lineage(name, self.providers, self.place_of(name))?.provider.screen_rules;
            if !rules.is_empty() {
                all.insert(name.clone(), rules);
            }
        }
        Ok(all)
    }

    /// Where a provider is declared, or else chosen.
    pub(crate) fn place_of(&self, provider: &str) -> &Place {
        let declared = self.providers.get(provider).map(|provider| &provider.origin.place);
        declared.unwrap_or_else(|| self.workspace.origin.of("provider"))
    }

    fn process(
        &self,
        provider: Option<(&str, &Place)>,
        start_command: Option<&String>,
        own: ProviderDecl,
    ) -> Result<Process, Diagnostic> {
        let mut keys = ProviderDecl::empty(own.origin.clone());
        let mut providers = Vec::new();
        if let Some((name, place)) = provider {
            let inherited = lineage(name, self.providers, place)?;
            if start_command.is_some() {
                keys.env = inherited.provider.env;
            } else {
                self.note_permissions(&inherited, &own, place);
                (keys, providers) = (inherited.provider, inherited.names);
            }
        }
        keys.merge(own);
        let mut env = self.workspace.env.clone();
        env.extend(keys.env.clone());
        let (command, options) = match start_command {
            Some(command) => (command.clone(), Vec::new()),
            None => (command_line(&keys), self.options(&keys)?),
        };
        Ok(Process {
            command,
            options,
            env,
            config_dir: text(&keys.config_dir),
            providers,
            prompt: Prompt {
                delivery: delivery(&keys, start_command.is_some())?,
                ..Prompt::default()
            },
            resume: self.resume(&keys),
            terminal: terminal(keys),
            ..Process::default()
        })
    }

    fn prompt(&self, agent: &AgentDecl, rig: Option<&RigDecl>, delivery: PromptDelivery) -> Prompt {
        let Some(file) = &agent.prompt_template else {
            return Prompt { delivery, ..Prompt::default() };
        };
        let beside = ["shared", "template-fragments"].map(|name| file.with_file_name(name));
        let (prefix, name) = match rig {
            Some(rig) => (&rig.prefix, Some(&rig.name)),
            None => (&self.workspace.prefix, self.workspace.name.as_ref()),
        };
        Prompt {
            file: Some(text(file)),
            fragment_dirs: texts(agent.fragment_dirs.iter().chain(&beside)),
            fragments: agent.fragments(),
            issue_prefix: prefix.clone().or(name.map(|name| derived_prefix(name))),
            default_branch: rig.and_then(|rig| rig.policy.default_branch.clone()),
            delivery,
        }
    }

    /// Said once for each place at which such a provider is chosen.
    fn note_permissions(&self, inherited: &Lineage, own: &ProviderDecl, place: &Place) {
        let Lineage { provider, names, has_preset } = inherited;
        let mut schema = provider.options_schema.iter().flatten();
        let is_set = |keys: &ProviderDecl| keys.option_defaults.contains_key(PERMISSION_MODE);
        if let Some(name) = names.first()
            && *has_preset
            && schema.any(|option| option.key == PERMISSION_MODE)
            && !(is_set(provider) || is_set(own))
        {
            let place = self.providers.get(name).map_or(place, |declared| &declared.origin.place);
            self.remarks.warn(place.report(
                format!(
                    "`{name}` keeps its permission checks, which Gas City turns off by default"
                ),
                format!(
                    "under [providers.{name}], set `option_defaults.{PERMISSION_MODE}` to \
                     \"unrestricted\" to turn them off, or to \"default\" to keep them"
                ),
            ));
        }
    }

    fn options(&self, keys: &ProviderDecl) -> Result<Vec<ProviderOption>, Diagnostic> {
        let (schema, place) =
            (keys.options_schema.iter().flatten(), keys.origin.of("option_defaults"));
        let known = || schema.clone().map(|option| option.key.as_str());
        for key in keys.option_defaults.keys().filter(|key| known().all(|known| known != *key)) {
            let hint = match Vec::from_iter(known()).join(", ") {
                known if known.is_empty() => "remove it; this provider has no options".into(),
                known => format!("remove it, or use one of {known}"),
            };
            self.remarks.warn(place.report(format!("the provider has no option `{key}`"), hint));
        }
        let mut options = Vec::new();
        for declared in schema {
            let key = declared.key.clone();
            let default = keys.option_defaults.get(&key).or(declared.default.as_ref());
            let default = default.filter(|value| !value.is_empty()).cloned();
            let mut choices = declared.choices.clone();
            if let Some(value) = default.as_ref().filter(|value| !choices.contains_key(*value)) {
                let Some(flag) = &declared.open_flag else {
                    let values = Vec::from_iter(choices.keys().map(String::as_str)).join(", ");
                    let message = format!("option `{key}` cannot be {value:?}");
                    return Err(place.report(message, format!("choose one of {values}")));
                };
                choices.insert(value.clone(), flagged(flag, value));
            }
            options.push(ProviderOption { key, default, choices });
        }
        Ok(options)
    }

    fn resume(&self, keys: &ProviderDecl) -> Resume {
        let by_flag = keys.resume_flag.clone().map(match keys.resume_by_subcommand {
            Some(true) => ResumeStyle::Subcommand,
            Some(false) | None => ResumeStyle::Flag,
        });
        let style = match (&keys.resume_command, by_flag) {
            (Some(command), _) => Some(ResumeStyle::Command(command.clone())),
            (None, Some(_)) if keys.session_id_flag.is_none() => {
                self.remarks.warn(keys.origin.of("resume_flag").report(
                    "no conversation is resumed, because the provider is never told its key",
                    "set `session_id_flag` too, or give a whole `resume_command`",
                ));
                None
            }
            (None, by_flag) => by_flag,
        };
        Resume { begin_flag: keys.session_id_flag.clone(), style }
    }
}

/// The keys with which an agent overrides its provider.
pub(crate) fn own_keys(agent: &AgentDecl) -> ProviderDecl {
    ProviderDecl {
        args: agent.args.clone(),
        env: agent.env.clone(),
        prompt_mode: agent.prompt_mode.clone(),
        prompt_flag: agent.prompt_flag.clone(),
        ready_prompt_prefix: agent.ready_prompt_prefix.clone(),
        ready_delay_ms: agent.ready_delay_ms,
        process_names: agent.process_names.clone(),
        emits_permission_warning: agent.emits_permission_warning,
        resume_command: agent.resume_command.clone(),
        option_defaults: agent.option_defaults.clone(),
        config_dir: agent.config_dir.clone(),
        ..ProviderDecl::empty(agent.origin.clone())
    }
}

fn command_line(keys: &ProviderDecl) -> String {
    let Some(command) = &keys.command else { return String::new() };
    let args = keys.args.iter().flatten().chain(&keys.args_append);
    args.fold(command.trim_end().into(), |line, arg| format!("{line} {}", quoted(arg)))
}

fn delivery(keys: &ProviderDecl, is_start_command: bool) -> Result<PromptDelivery, Diagnostic> {
    let place = keys.origin.of("prompt_mode");
    match keys.prompt_mode.as_deref() {
        None | Some("none") if is_start_command => Ok(PromptDelivery::Withheld),
        None | Some("arg") => Ok(PromptDelivery::Argument),
        Some("none" | "type") => Ok(PromptDelivery::Typed),
        Some("flag") => keys.prompt_flag.clone().map(PromptDelivery::Flag).ok_or_else(|| {
            place.report("`prompt_mode` is \"flag\", but no flag is named", "set `prompt_flag`")
        }),
        Some(other) => Err(place.report(
            format!("`prompt_mode` cannot be {other:?}"),
            "write \"arg\", \"flag\", \"type\" or \"none\"",
        )),
    }
}

fn terminal(keys: ProviderDecl) -> Terminal {
    let process_names = keys.process_names.unwrap_or_default();
    Terminal {
        ready_prompt: keys.ready_prompt_prefix.filter(|prefix| !prefix.trim().is_empty()),
        ready_delay: Duration::from_millis(keys.ready_delay_ms.unwrap_or(0).into()),
        has_dialogs: keys.emits_permission_warning.unwrap_or(!process_names.is_empty()),
        process_names,
    }
}

/// The initials of a name of several words, or the start of a single word.
pub(super) fn derived_prefix(name: &str) -> String {
    let name = name.strip_suffix("-py").unwrap_or(name);
    let name = name.strip_suffix("-go").unwrap_or(name);
    let mut initials: String =
        name.split(['-', '_']).filter_map(|word| word.chars().next()).collect();
    if !name.contains(['-', '_']) {
        let pairs = name.chars().zip(name.chars().skip(1));
        let humps = pairs.filter(|(before, letter)| before.is_lowercase() && letter.is_uppercase());
        initials.extend(humps.map(|(_, letter)| letter));
    }
    match (initials.chars().count(), name.chars().count()) {
        (2.., _) => initials,
        (_, ..=3) => name.into(),
        _ => name.chars().take(2).collect(),
    }
    .to_lowercase()
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn texts<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| text(path)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_prefix_is_made_of_initials_or_first_letters() {
        let names = ["my-fine_app", "hello-go", "myApp", "API", "tools-py"];
        assert_eq!(names.map(super::derived_prefix), ["mfa", "he", "ma", "api", "to"]);
    }
}
