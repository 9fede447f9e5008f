//! Renders an agent's prompt from its files.

use std::{
    env, fs,
    io::{self, ErrorKind},
    path::Path,
    sync::atomic::AtomicBool,
    time::Duration,
};

use gc_core::{
    names::{NamedId, base_name},
    runtime::Launch,
};
use gotmpl::{Template, TemplateError, Value};

use super::{Site, quoted, template};
use crate::{
    city::CityDir,
    shell::{self, Job},
};

const TEMPLATE_ENDINGS: [&str; 2] = [".template.md", ".md.tmpl"];
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The variables that cost nothing to look up.
const WITHOUT_GIT: [&str; 9] = [
    "AgentName",
    "CityRoot",
    "IssuePrefix",
    "RigName",
    "RigRoot",
    "SlingQuery",
    "TemplateName",
    "WorkDir",
    "WorkQuery",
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
    match Site::of(city, launch) {
        Ok(site) => render(&site),
        Err(trouble) => Rendered { text: None, troubles: vec![trouble] },
    }
}

pub(super) fn render(site: &Site) -> Rendered {
    let mut rendering = Rendering { site, troubles: Vec::new() };
    let text = site.launch.process.prompt.file.as_ref().and_then(|file| rendering.text(file));
    Rendered { text: text.filter(|text| !text.trim().is_empty()), troubles: rendering.troubles }
}

struct Rendering<'a> {
    site: &'a Site<'a>,
    troubles: Vec<String>,
}

impl Rendering<'_> {
    fn text(&mut self, file: &str) -> Option<String> {
        let source = self.read(Path::new(file))?;
        if !is_template(file) || source.trim().is_empty() {
            return Some(source);
        }
        let templates = template::parse(self.fragments(file), &source);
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
        let mut all = with_functions(template::named(name));
        for dir in self.site.launch.process.prompt.fragment_dirs.iter().map(Path::new) {
            for file in self.templates_in(dir) {
                let path = dir.join(file);
                let Some(source) = self.read(&path) else { continue };
                // By itself, so that one broken file costs only its own definitions.
                let path = path.to_string_lossy();
                match template::parse(with_functions(template::named(&path)), &source) {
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
                return Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
            }
            Ok(_) => "it holds a NUL; save it as UTF-8".into(),
            Err(error) => error.to_string(),
        };
        self.troubles.push(format!("{} cannot be read: {fault}", path.display()));
        None
    }

    fn execute(&self, templates: &Template, name: &str) -> Result<String, String> {
        let env = self.site.launch.process.env.keys().map(String::as_str);
        let at_hand = Vec::from_iter(WITHOUT_GIT.into_iter().chain(env));
        let value_of = |name: &str| Some(self.variable(name).unwrap_or_default());
        template::render(templates, name, &at_hand, value_of)
    }

    fn variable(&self, name: &str) -> Option<String> {
        let (site, launch) = (self.site, self.site.launch);
        let prompt = &launch.process.prompt;
        match name {
            "CityRoot" | "RigRoot" | "WorkDir" => site.variable(name),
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
