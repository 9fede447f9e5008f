//! A `[providers.<name>]` table, and how one is laid over another.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gc_core::config::Choice;

use super::{
    declaration::{read_env, read_option_defaults},
    diagnostic::Diagnostic,
    table::{Origin, Table},
    unsupported,
};

/// A provider as written. What it leaves unset comes from its base.
#[derive(Clone)]
pub(super) struct ProviderDecl {
    /// Empty for a provider that is to inherit nothing.
    pub(super) base: Option<String>,
    pub(super) command: Option<String>,
    pub(super) args: Option<Vec<String>>,
    pub(super) args_append: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) prompt_mode: Option<String>,
    pub(super) prompt_flag: Option<String>,
    pub(super) ready_prompt_prefix: Option<String>,
    pub(super) ready_delay_ms: Option<u32>,
    pub(super) process_names: Option<Vec<String>>,
    pub(super) emits_permission_warning: Option<bool>,
    pub(super) session_id_flag: Option<String>,
    pub(super) resume_flag: Option<String>,
    pub(super) resume_by_subcommand: Option<bool>,
    pub(super) resume_command: Option<String>,
    pub(super) options_schema: Option<Vec<OptionDecl>>,
    pub(super) option_defaults: BTreeMap<String, String>,
    pub(super) config_dir: PathBuf,
    pub(super) origin: Origin,
}

impl ProviderDecl {
    /// A provider that sets nothing.
    pub(super) fn empty(origin: Origin) -> Self {
        Self {
            base: None,
            command: None,
            args: None,
            args_append: Vec::new(),
            env: BTreeMap::new(),
            prompt_mode: None,
            prompt_flag: None,
            ready_prompt_prefix: None,
            ready_delay_ms: None,
            process_names: None,
            emits_permission_warning: None,
            session_id_flag: None,
            resume_flag: None,
            resume_by_subcommand: None,
            resume_command: None,
            options_schema: None,
            option_defaults: BTreeMap::new(),
            config_dir: PathBuf::new(),
            origin,
        }
    }

    pub(super) fn read(mut table: Table<'_>, config_dir: &Path) -> Result<Self, Diagnostic> {
        table.text("display_name")?;
        let schema = table.holds_array("options_schema");
        let options = table.tables("options_schema")?.into_iter().map(OptionDecl::read);
        let options = options.collect::<Result<_, _>>()?;
        let styles = [("flag", false), ("subcommand", true)];
        Ok(Self {
            base: table.value("base", "text in quotes")?,
            command: table.text("command")?,
            args: table.texts("args")?,
            args_append: table.texts("args_append")?.unwrap_or_default(),
            env: read_env(&mut table)?,
            prompt_mode: table.text("prompt_mode")?,
            prompt_flag: table.text("prompt_flag")?,
            ready_prompt_prefix: table.value("ready_prompt_prefix", "text in quotes")?,
            ready_delay_ms: table.count("ready_delay_ms")?,
            process_names: table.texts("process_names")?,
            emits_permission_warning: table.flag("emits_permission_warning")?,
            session_id_flag: table.text("session_id_flag")?,
            resume_flag: table.text("resume_flag")?,
            resume_by_subcommand: table.choice("resume_style", &styles)?,
            resume_command: table.text("resume_command")?,
            options_schema: schema.then_some(options),
            option_defaults: read_option_defaults(&mut table)?,
            config_dir: config_dir.into(),
            origin: table.finish(&unsupported::PROVIDER),
        })
    }

    /// Lays `later` over this: what it sets replaces, except that tables merge and appended
    /// arguments add up.
    pub(super) fn merge(&mut self, later: Self) {
        macro_rules! replace {
            ($($key:ident)+) => { $(self.$key = later.$key.or(self.$key.take());)+ };
        }
        if later.args.is_some() {
            self.args_append.clear();
        }
        replace!(base command args prompt_mode prompt_flag ready_prompt_prefix ready_delay_ms);
        replace!(process_names emits_permission_warning options_schema);
        replace!(session_id_flag resume_flag resume_by_subcommand resume_command);
        self.args_append.extend(later.args_append);
        self.env.extend(later.env);
        self.option_defaults.extend(later.option_defaults);
        self.config_dir = later.config_dir;
        self.origin.absorb(&later.origin);
        self.origin.place = later.origin.place;
    }
}

/// A `[[patches.providers]]` table.
#[derive(Clone)]
pub(super) struct ProviderPatch {
    name: String,
    replaces: bool,
    env_remove: Vec<String>,
    sets: ProviderDecl,
}

impl ProviderPatch {
    pub(super) fn read(mut table: Table<'_>, config_dir: &Path) -> Result<Self, Diagnostic> {
        Ok(Self {
            name: table.required_text("name")?,
            replaces: table.flag("_replace")?.unwrap_or(false),
            env_remove: table.texts("env_remove")?.unwrap_or_default(),
            sets: ProviderDecl::read(table, config_dir)?,
        })
    }

    pub(super) fn apply(
        self,
        providers: &mut BTreeMap<String, ProviderDecl>,
    ) -> Result<(), Diagnostic> {
        let Some(provider) = providers.get_mut(&self.name) else {
            return Err(self.sets.origin.of("name").report(
                format!("there is no provider `{}` to patch", self.name),
                format!("set these keys under `[providers.{}]` instead", self.name),
            ));
        };
        if self.replaces {
            *provider = self.sets;
        } else {
            provider.merge(self.sets);
        }
        provider.env.retain(|name, _| !self.env_remove.contains(name));
        Ok(())
    }
}

/// An entry of `options_schema`.
#[derive(Clone)]
pub(super) struct OptionDecl {
    pub(super) key: String,
    pub(super) default: Option<String>,
    pub(super) choices: BTreeMap<String, Choice>,
    /// The flag that passes a value that is not among the choices, if a config may give one.
    pub(super) open_flag: Option<String>,
}

impl OptionDecl {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        table.text("label")?;
        table.text("type")?;
        let (key, default) = (table.required_text("key")?, table.text("default")?);
        let (flag, values) = (table.text("flag")?, table.texts("values")?.unwrap_or_default());
        let open = table.flag("open")?.unwrap_or(false);
        if flag.is_none() && (open || !values.is_empty()) {
            return Err(table.refuse("flag", "is missing", "name the flag that takes the value"));
        }
        let mut choices: BTreeMap<_, _> = flag
            .iter()
            .flat_map(|flag| values.iter().map(|value| (value.clone(), flagged(flag, value))))
            .collect();
        for mut choice in table.tables("choices")? {
            choice.text("label")?;
            let value = choice.value("value", "text in quotes")?.unwrap_or_default();
            let args = choice.texts("flag_args")?.unwrap_or_default();
            choices.insert(value, Choice { args, env: read_env(&mut choice)? });
            choice.finish(&unsupported::NONE);
        }
        table.finish(&unsupported::NONE);
        Ok(Self { key, default, choices, open_flag: flag.filter(|_| open) })
    }
}

/// The choice that passes `value` after `flag`.
pub(super) fn flagged(flag: &str, value: &str) -> Choice {
    Choice { args: vec![flag.into(), value.into()], ..Choice::default() }
}
