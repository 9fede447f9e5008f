//! A `[providers.<name>]` table, and how one is laid over another.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gc_core::config::{Choice, ProviderWords, ScreenRule, Shows};

use super::{
    declaration::{read_env, read_option_defaults},
    oversight::or_warn,
};
use crate::config::text::{
    diagnostic::Diagnostic,
    table::{Origin, Table},
    unsupported,
};

/// A provider as written. What it leaves unset comes from its base.
#[derive(Clone)]
pub(crate) struct ProviderDecl {
    /// Empty for a provider that is to inherit nothing.
    pub(crate) base: Option<String>,
    pub(crate) command: Option<String>,
    pub(crate) args: Option<Vec<String>>,
    pub(crate) args_append: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) prompt_mode: Option<String>,
    pub(crate) prompt_flag: Option<String>,
    pub(crate) ready_prompt_prefix: Option<String>,
    pub(crate) ready_delay_ms: Option<u32>,
    pub(crate) process_names: Option<Vec<String>>,
    pub(crate) emits_permission_warning: Option<bool>,
    pub(crate) session_id_flag: Option<String>,
    pub(crate) resume_flag: Option<String>,
    pub(crate) resume_by_subcommand: Option<bool>,
    pub(crate) resume_command: Option<String>,
    pub(crate) options_schema: Option<Vec<OptionDecl>>,
    /// Whether its options are merged with those of its base, and do not replace them.
    pub(crate) merges_options: bool,
    pub(crate) words: ProviderWords,
    pub(crate) option_defaults: BTreeMap<String, String>,
    pub(crate) screen_rules: Vec<ScreenRule>,
    pub(crate) config_dir: PathBuf,
    pub(crate) origin: Origin,
}

impl ProviderDecl {
    /// A provider that sets nothing.
    pub(crate) fn empty(origin: Origin) -> Self {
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
            merges_options: false,
            words: ProviderWords::default(),
            option_defaults: BTreeMap::new(),
            screen_rules: Vec::new(),
            config_dir: PathBuf::new(),
            origin,
        }
    }

    pub(crate) fn read(mut table: Table<'_>, config_dir: &Path) -> Result<Self, Diagnostic> {
        let mut words = ProviderWords::default();
        words.display_name = table.text("display_name")?;
        let file = table.text("instructions_file");
        words.instructions_file = or_warn(&table, file);
        let merge = table.choice("options_schema_merge", &[("replace", false), ("by_key", true)]);
        let merges_options = or_warn(&table, merge).unwrap_or(false);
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
            merges_options,
            words,
            option_defaults: read_option_defaults(&mut table)?,
            screen_rules: table
                .tables("screen_rules")?
                .into_iter()
                .map(read_screen_rule)
                .collect::<Result<_, _>>()?,
            config_dir: config_dir.into(),
            origin: table.finish(&unsupported::PROVIDER),
        })
    }

    /// Lays `later` over this: what it sets replaces, except that tables merge and appended
    /// arguments add up.
    pub(crate) fn merge(&mut self, mut later: Self) {
        macro_rules! replace {
            ($($key:ident)+) => { $(self.$key = later.$key.or(self.$key.take());)+ };
        }
        if later.args.is_some() {
            self.args_append.clear();
        }
        // A provider that is put together from several files is merged with its base only later.
        self.merges_options |= later.merges_options;
        if let Some(earlier) = self.options_schema.as_mut().filter(|_| later.merges_options) {
            later.options_schema.take().into_iter().flatten().for_each(|it| it.merge_into(earlier));
        }
        self.words.display_name = later.words.display_name.or(self.words.display_name.take());
        self.words.instructions_file =
            later.words.instructions_file.or(self.words.instructions_file.take());
        replace!(base command args prompt_mode prompt_flag ready_prompt_prefix ready_delay_ms);
        replace!(process_names emits_permission_warning options_schema);
        replace!(session_id_flag resume_flag resume_by_subcommand resume_command);
        self.args_append.extend(later.args_append);
        self.screen_rules.retain(|rule| later.screen_rules.iter().all(|new| new.name != rule.name));
        self.screen_rules.splice(..0, later.screen_rules);
        self.env.extend(later.env);
        self.option_defaults.extend(later.option_defaults);
        self.config_dir = later.config_dir;
        self.origin.absorb(&later.origin);
        self.origin.place = later.origin.place;
    }
}

/// A `[[patches.providers]]` table.
#[derive(Clone)]
pub(crate) struct ProviderPatch {
    name: String,
    replaces: bool,
    env_remove: Vec<String>,
    sets: ProviderDecl,
}

impl ProviderPatch {
    pub(crate) fn read(mut table: Table<'_>, config_dir: &Path) -> Result<Self, Diagnostic> {
        Ok(Self {
            name: table.required_text("name")?,
            replaces: table.flag("_replace")?.unwrap_or(false),
            env_remove: table.texts("env_remove")?.unwrap_or_default(),
            sets: ProviderDecl::read(table, config_dir)?,
        })
    }

    pub(crate) fn apply(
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
pub(crate) struct OptionDecl {
    pub(crate) key: String,
    pub(crate) default: Option<String>,
    pub(crate) choices: BTreeMap<String, Choice>,
    /// The flag that passes a value that is not among the choices, if a config may give one.
    pub(crate) open_flag: Option<String>,
    /// Whether it only removes the option of this key.
    pub(crate) is_omitted: bool,
}

impl OptionDecl {
    fn merge_into(self, options: &mut Vec<Self>) {
        match options.iter_mut().find(|option| option.key == self.key) {
            Some(earlier) => {
                earlier.default = self.default.or(earlier.default.take());
                earlier.open_flag = self.open_flag.or(earlier.open_flag.take());
                earlier.choices.extend(self.choices);
                earlier.is_omitted = self.is_omitted;
            }
            None => options.push(self),
        }
    }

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
        let omit = table.flag("omit");
        let is_omitted = or_warn(&table, omit).unwrap_or(false);
        table.finish(&unsupported::NONE);
        Ok(Self { key, default, choices, open_flag: flag.filter(|_| open), is_omitted })
    }
}

/// The choice that passes `value` after `flag`.
pub(crate) fn flagged(flag: &str, value: &str) -> Choice {
    Choice { args: vec![flag.into(), value.into()], ..Choice::default() }
}

/// An entry of `screen_rules`.
fn read_screen_rule(mut table: Table<'_>) -> Result<ScreenRule, Diagnostic> {
    let kinds = Vec::from_iter(Shows::ALL.iter().map(|shows| (shows.as_str(), *shows)));
    let name = table.required_text("name")?;
    let Some(shows) = table.choice("shows", &kinds)? else {
        return Err(table.refuse(
            "shows",
            "is missing",
            "say what a match means, such as \"prompt\"",
        ));
    };
    let rule = ScreenRule::new(name, shows, table.required_text("pattern")?, table.text("choose")?);
    crate::screen::check(&rule).map_err(|fault| {
        let hint = "`gc screen` tries the rules on a saved screen";
        table.refuse("pattern", &format!("cannot be used: {fault}"), hint)
    })?;
    table.finish(&unsupported::NONE);
    Ok(rule)
}
