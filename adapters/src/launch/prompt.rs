//! Renders an agent's prompt from its files.

use std::{
    collections::BTreeSet,
    env, fs,
    io::{self, ErrorKind},
    path::Path,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use gc_core::{
    config::Config,
    likeness::did_you_mean,
    names::{NamedId, base_name},
    runtime::Launch,
    tracker::ROUTE,
};
use gotmpl::{Template, TemplateError, Value};

use super::{
    Site,
    shell::{self, Job},
    template,
    template_first::{self, TemplateFirst},
};
use crate::{city::CityDir, system::quoted};

const TEMPLATE_ENDINGS: [&str; 2] = [".template.md", ".md.tmpl"];
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The variables that cost nothing to look up.
const WITHOUT_GIT: [&str; 19] = [
    "AgentName",
    "AssignedInProgressQuery",
    "AssignedReadyQuery",
    "BindingName",
    "BindingPrefix",
    "CityRoot",
    "ConfigDir",
    "InstructionsFile",
    "IssuePrefix",
    "ProviderDisplayName",
    "ProviderKey",
    "Rig",
    "RigName",
    "RigRoot",
    "RoutedPoolQuery",
    "SlingQuery",
    "TemplateName",
    "WorkDir",
    "WorkQuery",
];
const WITH_GIT: [&str; 2] = ["Branch", "DefaultBranch"];
/// The titles of the presets whose names are not their titles.
const TITLES: [(&str, &str); 6] = [
    ("claude", "Claude Code"),
    ("codex", "Codex CLI"),
    ("copilot", "GitHub Copilot"),
    ("cursor", "Cursor Agent"),
    ("gemini", "Gemini CLI"),
    ("opencode", "OpenCode"),
];
const GIT_LIMIT: Duration = Duration::from_secs(5);

/// A prompt. A fault in its files does not keep an agent from starting with the rest.
#[derive(Debug, Default)]
pub struct Rendered {
    /// Its text, unless the agent has none.
    pub text: Option<String>,
    /// What went wrong, and what was done in its place.
    pub troubles: Vec<String>,
}

/// The prompt that `launch` begins a conversation with.
pub fn render_prompt(city: &CityDir, launch: &Launch) -> Rendered {
    render_prompt_under(city, None, launch)
}

/// The same, with what only `config` says of its provider.
pub fn render_prompt_under(
    city: &CityDir,
    config: Option<Arc<Config>>,
    launch: &Launch,
) -> Rendered {
    match Site::of(city, launch) {
        Ok(site) => render(&Site { config, ..site }),
        Err(trouble) => Rendered { text: None, troubles: vec![trouble] },
    }
}

pub(super) fn render(site: &Site) -> Rendered {
    let (asked_for, first) = Default::default();
    let mut rendering = Rendering { site, troubles: Vec::new(), asked_for, first };
    let file = site.launch.process.prompt.file.as_ref();
    let text = file.and_then(|file| rendering.text(file));
    for name in rendering.first.unknown() {
        let (file, known) =
            (file.map_or("", String::as_str), WITHOUT_GIT.into_iter().chain(WITH_GIT));
        let meant = did_you_mean(&name, known).map(|hint| format!("; {hint}")).unwrap_or_default();
        rendering
            .troubles
            .push(format!("{file} uses `.{name}`, which is no variable and is empty{meant}"));
    }
    Rendered { text: text.filter(|text| !text.trim().is_empty()), troubles: rendering.troubles }
}

struct Rendering<'a> {
    site: &'a Site<'a>,
    troubles: Vec<String>,
    /// The variables that must be in the data from the start, since they are not read as `.NAME`.
    asked_for: BTreeSet<String>,
    first: TemplateFirst,
}

impl Rendering<'_> {
    fn text(&mut self, file: &str) -> Option<String> {
        let source = self.read(Path::new(file))?;
        if !is_template(file) || source.trim().is_empty() {
            return Some(source);
        }
        let templates = template::parse(self.fragments(file), &source);
        let templates = templates.inspect(|all| self.first.look_among(all));
        let rendered = templates.and_then(|all| Ok((self.execute(&all, file)?, all)));
        let (mut text, templates) = match rendered {
            Ok(rendered) => rendered,
            Err(error) => {
                self.troubles.push(format!("{file} is used as it is written: {error}"));
                return Some(source);
            }
        };
        for name in &self.site.launch.process.prompt.fragments {
            match self.execute(&templates, name) {
                Ok(fragment) => text = format!("{}\n\n{fragment}", text.trim_end()),
                Err(error) => self.troubles.push(format!("fragment `{name}` is left out: {error}")),
            }
        }
        Some(text)
    }

    /// The templates that the prompt `name` can call.
    fn fragments(&mut self, name: &str) -> Template {
        let mut all = self.first.add_to(with_functions(template::named(name)));
        for dir in self.site.launch.process.prompt.fragment_dirs.iter().map(Path::new) {
            for file in self.templates_in(dir) {
                let path = dir.join(file);
                let Some(source) = self.read(&path) else { continue };
                // By itself, so that one broken file costs only its own definitions.
                let path = path.to_string_lossy();
                let empty = self.first.add_to(with_functions(template::named(&path)));
                match template::parse(empty, &source) {
                    Ok(parsed) => {
                        for name in parsed.templates() {
                            if let Some(tree) = parsed.lookup(name) {
                                all = all.add_parse_tree(name, tree.clone());
                            }
                        }
                    }
                    Err(error) => self.troubles.push(format!("{path} is left out: {error}")),
                }
            }
        }
        all
    }

    fn templates_in(&mut self, dir: &Path) -> Vec<String> {
        let entries = fs::read_dir(self.site.root.join(dir))
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let names: Vec<_> = entries.unwrap_or_else(|error: io::Error| {
            if error.kind() != ErrorKind::NotFound {
                self.troubles.push(format!("{} cannot be read: {error}", dir.display()));
            }
            Vec::new()
        });
        let names = names.into_iter().filter_map(|name| name.into_string().ok());
        let mut names: Vec<_> =
            names.filter(|name| is_template(name) && !name.starts_with('.')).collect();
        names.sort();
        names
    }

    fn read(&mut self, path: &Path) -> Option<String> {
        let absolute = self.site.root.join(path);
        let text = fs::metadata(&absolute).and_then(|metadata| {
            match metadata.is_file() && metadata.len() <= MAX_FILE_BYTES {
                true => fs::read_to_string(&absolute),
                false => Err(io::Error::other("it is not a regular file of at most 1 MiB")),
            }
        });
        let fault = match text {
            Ok(text) if !text.contains('\0') => {
                self.asked_for.extend(indexed_keys(&text));
                if text.contains(template_first::NAME) {
                    self.asked_for.extend(WITH_GIT.map(String::from));
                }
                return Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
            }
            Ok(_) => "it holds a NUL; save it as UTF-8".into(),
            Err(error) => error.to_string(),
        };
        self.troubles.push(format!("{} cannot be read: {fault}", path.display()));
        None
    }

    fn execute(&self, templates: &Template, name: &str) -> Result<String, String> {
        let env = self.site.launch.process.env.keys().chain(&self.asked_for).map(String::as_str);
        let at_hand = Vec::from_iter(WITHOUT_GIT.into_iter().chain(env));
        let value_of = |name: &str| {
            if !at_hand.contains(&name) && !WITH_GIT.contains(&name) {
                self.first.note_unknown(name);
            }
            Some(self.variable(name).unwrap_or_default())
        };
        template::render(templates, name, &at_hand, value_of)
    }

    fn variable(&self, name: &str) -> Option<String> {
        let (site, launch) = (self.site, self.site.launch);
        let prompt = &launch.process.prompt;
        let binding = base_name(launch.template.as_str()).rsplit_once('.').map(|it| it.0);
        let providers = &launch.process.providers;
        let declared = providers.iter().filter_map(|it| site.conventions()?.providers.get(it));
        match name {
            "CityRoot" | "ConfigDir" | "Rig" | "RigRoot" | "WorkDir" => site.variable(name),
            "BindingName" => binding.map(String::from),
            "BindingPrefix" => binding.map(|binding| format!("{binding}.")),
            "ProviderKey" => providers.first().cloned(),
            "ProviderDisplayName" => {
                let title =
                    TITLES.iter().find(|(name, _)| providers.last().is_some_and(|it| it == name));
                let own = declared.filter_map(|words| words.display_name.clone()).next();
                own.or(title.map(|it| it.1.into())).or(providers.first().cloned())
            }
            "InstructionsFile" => {
                let is_claude = providers.last().is_some_and(|preset| preset == "claude");
                let own = declared.filter_map(|words| words.instructions_file.clone()).next();
                own.or(Some(if is_claude { "CLAUDE.md" } else { "AGENTS.md" }.into()))
            }
            "AssignedInProgressQuery" => {
                Some(r#"gc bd list --assignee="$GC_SESSION_ID" --status=in_progress --json"#.into())
            }
            "AssignedReadyQuery" => {
                Some(r#"gc bd ready --assignee="$GC_SESSION_ID" --json"#.into())
            }
            "RoutedPoolQuery" => Some(format!(
                "gc bd ready --metadata-field {} --unassigned --exclude-type=epic \
                 --exclude-label=hold:mayor,hold:external --json",
                quoted(&format!("{ROUTE}={}", launch.template))
            )),
            "AgentName" => site.variable("Agent"),
            "RigName" => site.variable("Rig"),
            "TemplateName" => {
                base_name(launch.template.as_str()).rsplit('.').next().map(Into::into)
            }
            "IssuePrefix" => prompt.issue_prefix.clone(),
            "Branch" => self.git("symbolic-ref --short HEAD"),
            "DefaultBranch" => prompt.default_branch.clone().or_else(|| {
                let head = self.git("symbolic-ref --short refs/remotes/origin/HEAD");
                Some(
                    head.as_deref()
                        .and_then(|head| head.strip_prefix("origin/"))
                        .unwrap_or("main")
                        .into(),
                )
            }),
            "WorkQuery" => Some("gc hook".into()),
            "SlingQuery" => {
                Some(format!("gc sling {} {{}}", quoted(&format!("template:{}", launch.template))))
            }
            _ => launch.process.env.get(name).cloned(),
        }
    }

    /// What git says in the work directory or, before that exists, in the rig.
    fn git(&self, arguments: &str) -> Option<String> {
        let Site { work_dir, home, .. } = self.site;
        let job = Job {
            command: &format!("git {arguments}"),
            dir: if work_dir.is_dir() { work_dir } else { home },
            env: &env::vars_os().collect(),
            limit: GIT_LIMIT,
            cancel: &AtomicBool::new(false),
        };
        shell::run(&job).ok().map(|answer| answer.trim().into())
    }
}

/// The keys that `source` reads as `index . "KEY"`. To Go, one that a map of strings lacks is empty.
fn indexed_keys(source: &str) -> impl Iterator<Item = String> {
    source.split("index").skip(1).filter_map(|rest| {
        let key = rest.trim_start().strip_prefix(['.', '$'])?.trim_start().strip_prefix('"')?;
        Some(key.split_once('"')?.0.into())
    })
}

fn is_template(file: &str) -> bool {
    TEMPLATE_ENDINGS.iter().any(|ending| file.ends_with(ending))
}

fn with_functions(template: Template) -> Template {
    let of_text = |name: &'static str, apply: fn(&str) -> String| {
        move |arguments: &[Value]| match arguments {
            [Value::String(text)] => Ok(Value::String(apply(text).into())),
            _ => Err(TemplateError::Exec(format!("`{name}` takes one text"))),
        }
    };
    template
        .func("cmd", |_| Ok(Value::String("gc".into())))
        .func("basename", of_text("basename", |name| base_name(name).into()))
        .func("session", of_text("session", |name| NamedId::from(name).session_name().to_string()))
}
