//! Works out what an agent or a provider runs.

use std::{collections::BTreeMap, path::Path};

use gc_core::config::Process;

use super::{
    city::Workspace,
    declaration::{AgentDecl, ProviderDecl},
    diagnostic::{Diagnostic, Place},
};

/// What a process inherits from.
pub(super) struct Launchers<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) providers: &'a BTreeMap<String, ProviderDecl>,
}

impl Launchers<'_> {
    /// The command is empty if nothing sets one.
    pub(super) fn of_agent(&self, agent: &AgentDecl) -> Result<Process, Diagnostic> {
        let dir = &agent.config_dir;
        let inherited = self.workspace.provider.as_ref().filter(|_| agent.start_command.is_none());
        let provider = agent.provider.as_ref().or(inherited).map(String::as_str);
        let mut process =
            self.inherited(provider, agent.args.as_deref(), dir, agent.origin.of("args"))?;
        if let Some(command) = &agent.start_command {
            process.command.clone_from(command);
        }
        process.env.extend(agent.env.clone());
        process.work_dir.clone_from(&agent.work_dir);
        process.pre_start.clone_from(&agent.pre_start);
        process.session_setup.clone_from(&agent.session_setup);
        Ok(process)
    }

    /// What the implicit agents of a provider run.
    pub(super) fn of_provider(&self, name: &str) -> Result<Process, Diagnostic> {
        let dir = self.providers.get(name).map_or(Path::new(""), |provider| &provider.config_dir);
        self.inherited(Some(name), None, dir, self.place_of(name))
    }

    /// Where a provider is declared, or else chosen.
    pub(super) fn place_of(&self, provider: &str) -> &Place {
        let declared = self.providers.get(provider).map(|provider| &provider.origin.place);
        declared.unwrap_or_else(|| self.workspace.origin.of("provider"))
    }

    fn inherited(
        &self,
        provider: Option<&str>,
        args: Option<&[String]>,
        dir: &Path,
        place: &Place,
    ) -> Result<Process, Diagnostic> {
        let declared = provider.and_then(|name| self.providers.get(name));
        let mut env = self.workspace.env.clone();
        env.extend(declared.into_iter().flat_map(|provider| provider.env.clone()));
        let command = match (&self.workspace.start_command, provider) {
            (Some(command), _) => command.clone(),
            (None, Some(name)) => provider_command(name, declared, args).map_err(|error| {
                place
                    .report(format!("an argument cannot be quoted: {error}"), "change the argument")
            })?,
            (None, None) => String::new(),
        };
        Ok(Process {
            command,
            env,
            config_dir: dir.to_string_lossy().into_owned(),
            ..Process::default()
        })
    }
}

fn provider_command(
    name: &str,
    declared: Option<&ProviderDecl>,
    args: Option<&[String]>,
) -> Result<String, shlex::QuoteError> {
    let mut line = match declared.and_then(|provider| provider.command.as_ref()) {
        Some(command) => command.trim_end().into(),
        None if name == "cursor" => "cursor-agent".into(),
        None => shlex::try_quote(name)?.into_owned(),
    };
    for arg in args.or(declared.map(|provider| provider.args.as_slice())).unwrap_or_default() {
        line.push(' ');
        line.push_str(&shlex::try_quote(arg)?);
    }
    Ok(line)
}
