//! The built-in rules, and how a city's own are laid over them.

use std::{collections::BTreeMap, sync::LazyLock};

use gc_core::{
    agent::Program,
    config::{ScreenRule, Shows},
};
use regex_lite::{Regex, RegexBuilder};

/// The table of `rules.toml` for every program, and the one for a program that only hints describe.
const ANY: &str = "any";
const HINTED: &str = "hinted";
/// The hints of the known programs' presets, which their rules make needless. Another hint is the
/// city's word that its program looks different.
const PRESET_PROMPTS: [&str; 2] = ["❯ ", "> "];

#[derive(Clone)]
pub(super) struct Rule {
    pub(super) name: String,
    pub(super) shows: Shows,
    pub(super) regex: Regex,
    pub(super) choose: Option<String>,
}

type Tables = BTreeMap<String, Vec<ScreenRule>>;

static BUILT_IN: LazyLock<Result<Tables, String>> =
    LazyLock::new(|| toml::from_str(include_str!("rules.toml")).map_err(|it| it.to_string()));

/// The rules in the order in which they are tried. One of the city's `own` takes the place of its
/// built-in namesake, and comes first if it has none.
pub(super) fn compile(
    program: Option<Program>,
    ready_prompt: Option<&str>,
    own: &[ScreenRule],
) -> Result<Vec<Rule>, String> {
    let tables = BUILT_IN.as_ref()?;
    let table = |name: &str| tables.get(name).into_iter().flatten().cloned();
    let built_in: Vec<_> = match program {
        Some(program) => {
            let hint = ready_prompt.filter(|prefix| !PRESET_PROMPTS.contains(prefix));
            table(program.as_str()).chain(table(ANY)).chain(hint.map(prompt_rule)).collect()
        }
        None => table(ANY).chain(table(HINTED)).chain(ready_prompt.map(prompt_rule)).collect(),
    };
    let is_new = |rule: &&ScreenRule| built_in.iter().all(|known| known.name != rule.name);
    let replaced =
        built_in.iter().map(|it| own.iter().find(|own| own.name == it.name).unwrap_or(it));
    own.iter().filter(is_new).chain(replaced).map(Rule::new).collect()
}

/// Says what is wrong with a rule, if anything is.
pub(crate) fn check(rule: &ScreenRule) -> Result<(), String> {
    Rule::new(rule).map(drop)
}

impl Rule {
    fn new(rule: &ScreenRule) -> Result<Self, String> {
        let ScreenRule { name, shows, pattern, choose, .. } = rule.clone();
        let regex = RegexBuilder::new(&pattern).multi_line(true).build();
        let regex = regex.map_err(|error| format!("its pattern is faulty: {error}"))?;
        let has_group = |group| regex.capture_names().any(|name| name == Some(group));
        match shows {
            Shows::Menu if !has_group("options") => Err("it has no group `options`".into()),
            Shows::Prompt if !has_group("draft") => Err("it has no group `draft`".into()),
            Shows::TrustDialog | Shows::KeyDialog | Shows::BypassDialog | Shows::ModeDialog
                if choose.is_none() =>
            {
                Err("it has no `choose`".into())
            }
            _ => Ok(Self { name, shows, regex, choose }),
        }
    }
}

/// The rule for a `ready_prompt_prefix`. Programs pad a prompt with either kind of space, and a
/// prefix may stop short of the prompt's last signs.
fn prompt_rule(prefix: &str) -> ScreenRule {
    let words = Vec::from_iter(prefix.split_whitespace().map(regex_lite::escape));
    let end =
        if prefix.ends_with(char::is_whitespace) { r"(?:[ \x{a0}]|$)" } else { "[>:$#%❯›»]*" };
    let pattern = format!(r"^[ │┃]*{}{end}(?P<draft>.*)", words.join(r"[ \x{a0}]+"));
    ScreenRule::new("ready-prompt".into(), Shows::Prompt, pattern, None)
}
