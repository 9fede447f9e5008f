//! `gc completion`, and the answers that its script asks for at each Tab.

use std::{env, ffi::OsString, path::PathBuf, sync::Arc};

use clap::{Arg, Args, CommandFactory, ValueEnum, ValueHint};
use clap_complete::{
    ArgValueCandidates, CompleteEnv, CompletionCandidate,
    env::{Bash, EnvCompleter, Fish, Zsh},
};
use gc_adapters::config::preset_names;
use gc_core::{
    bead::{Bead, State},
    error::Error,
    names::{base_name, qualifier},
    resolve::TEMPLATE_PREFIX,
    store::{Index, Snapshot, Stored},
    work::{Work, WorkStatus},
};
use serde_json::json;

use crate::{
    Cli, Globals,
    context::Context,
    output::{Output, Ran, cannot_print, line},
};

/// Names the shell that asks for completions.
const VARIABLE: &str = "GC_COMPLETE";
const MOST_ITEMS: u32 = 1000;

#[derive(Args)]
pub(crate) struct Completion {
    /// The shell
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Completion {
    pub(super) fn run(self, out: Output) -> Ran {
        let shell: &dyn EnvCompleter = match self.shell {
            Shell::Bash => &Bash,
            Shell::Zsh => &Zsh,
            Shell::Fish => &Fish,
        };
        let mut script = Vec::new();
        shell.write_registration(VARIABLE, "gc", "gc", "gc", &mut script).map_err(cannot_print)?;
        let script = String::from_utf8_lossy(&script);
        out.answer(&json!({"script": script}), || &script)
    }
}

/// The script calls `gc -- <the words so far>`.
pub(crate) fn answer_and_exit_if_asked() {
    let Some(shell) = env::var_os(VARIABLE) else { return };
    let mut words = Vec::from_iter(env::args_os());
    // Bash splits `template:wor` at the colon, and replaces only what follows. The first two pieces
    // become a flag that takes no value, so that every other word keeps its place and its meaning.
    let split = words.iter().position(|word| word == "template").filter(|_| shell == "bash");
    let split = split.filter(|at| at + 1 < words.len());
    if let Some(at) = split {
        let pieces = if words[at + 1] == ":" { 2 } else { 1 };
        words[at..at + pieces].fill("--json".into());
    }
    let typed = Arc::new(Typed { words: words.clone(), after_prefix: split.is_some() });
    let grammar = || {
        let mut grammar = Cli::command();
        grammar.build();
        with_candidates(grammar, &typed)
    };
    let here = env::current_dir().ok();
    match CompleteEnv::with_factory(grammar).var(VARIABLE).try_complete(words, here.as_deref()) {
        Ok(false) => {}
        answered => std::process::exit(answered.is_err().into()),
    }
}

fn with_candidates(command: clap::Command, typed: &Arc<Typed>) -> clap::Command {
    let offer = |argument: Arg| {
        let kind = argument.get_value_names().and_then(<[_]>::first).map(|name| name.as_str());
        let fixed = |values: Vec<&'static str>| {
            ArgValueCandidates::new(move || values.iter().map(CompletionCandidate::new).collect())
        };
        let names: &[Names] = match (argument.get_id().as_str(), kind.unwrap_or_default()) {
            (_, "SESSION") => &[Names::Sessions],
            (_, "CONFIG") => &[Names::Configs("")],
            (_, "TARGET") if typed.after_prefix => &[Names::Configs("")],
            (_, "TARGET") => &[Names::Sessions, Names::Configs(TEMPLATE_PREFIX)],
            (_, "ID" | "WORK") => &[Names::Work],
            (_, "RIG") | ("rig", _) => &[Names::Rigs],
            (_, "DIR") | ("city", _) => return argument.value_hint(ValueHint::DirPath),
            (_, "PROVIDER") => return argument.add(fixed(preset_names().collect())),
            (_, "STATE") => {
                let states = State::ALL.iter().map(|state| state.as_str());
                return argument.add(fixed(states.chain(["all"]).collect()));
            }
            (_, "STATUS") => {
                let statuses = WorkStatus::ALL.iter().map(|status| status.as_str());
                return argument.add(fixed(statuses.chain(["all"]).collect()));
            }
            _ => return argument,
        };
        let typed = typed.clone();
        // A city that cannot be read offers nothing. The command itself will say why.
        argument.add(ArgValueCandidates::new(move || typed.candidates(names).unwrap_or_default()))
    };
    command.mut_args(offer).mut_subcommands(|command| with_candidates(command, typed))
}

/// A kind of name that a city has.
#[derive(Clone, Copy)]
enum Names {
    Sessions,
    /// Each after this prefix.
    Configs(&'static str),
    Rigs,
    Work,
}

/// The command line so far.
struct Typed {
    words: Vec<OsString>,
    after_prefix: bool,
}

impl Typed {
    fn value_of(&self, flag: &str) -> Option<&str> {
        let words = Vec::from_iter(self.words.iter().map(|word| word.to_str().unwrap_or_default()));
        words.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(flag)? {
            // Bash makes a word of the `=`.
            "" => words[at + 1..].iter().copied().find(|next| *next != "="),
            joined => joined.strip_prefix('='),
        })
    }

    fn candidates(&self, kinds: &[Names]) -> Result<Vec<CompletionCandidate>, Error> {
        let city = self.value_of("--city").map(PathBuf::from);
        let globals = Globals { city, rig: None, no_rig: false, json: false };
        let context = Context::new(&globals, None, Output::new(false))?;
        context.view(|snapshot| {
            let config = snapshot.city_and_config()?.1;
            let around =
                env::current_dir().ok().and_then(|it| context.city.rig_around(&config, &it));
            let rig = self.value_of("--rig").or(around.as_ref().map(|rig| rig.as_str()));
            let mut candidates = Vec::new();
            for kind in kinds {
                let prefix = if let Names::Configs(prefix) = kind { prefix } else { "" };
                for (name, about) in kind.read(snapshot)? {
                    let bare = (rig.is_some() && qualifier(&name) == rig).then(|| base_name(&name));
                    let forms = bare.into_iter().chain([name.as_str()]).filter(|it| is_plain(it));
                    candidates.extend(forms.map(|form| {
                        CompletionCandidate::new(format!("{prefix}{form}"))
                            .help(Some(line(&about).into()))
                    }));
                }
            }
            Ok(candidates)
        })
    }
}

/// Bash puts a candidate on the command line unquoted.
fn is_plain(name: &str) -> bool {
    name.chars().all(|letter| letter.is_alphanumeric() || "_-./".contains(letter))
}

impl Names {
    /// Each name, with a word about it.
    fn read(self, snapshot: &dyn Snapshot) -> Result<Vec<(String, String)>, Error> {
        let config = snapshot.city_and_config()?.1;
        Ok(match self {
            Self::Sessions => {
                let named = config.named_sessions().map(|it| (it.id.to_string(), &it.template));
                let beads = snapshot.values::<Bead>(&Index::WorkingSet)?;
                let others = beads.iter().filter(|bead| bead.identity().is_none()).map(|bead| {
                    let name = bead.alias.as_ref().map_or(bead.id.as_str(), |it| it.as_str());
                    (name.to_owned(), &bead.template)
                });
                named.chain(others).map(|(name, of)| (name, format!("session of {of}"))).collect()
            }
            Self::Configs(_) => {
                config.templates().map(|it| (it.id.to_string(), "agent config".into())).collect()
            }
            Self::Rigs => config.rigs().map(|it| (it.name.to_string(), it.path.clone())).collect(),
            Self::Work => {
                let scan = |status| snapshot.scan(&Index::Work(status), MOST_ITEMS);
                let items = [scan(WorkStatus::InProgress)?, scan(WorkStatus::Open)?];
                let items = items.into_iter().flatten().filter_map(Work::of);
                items.map(|work| (work.id.to_string(), work.title.clone())).collect()
            }
        })
    }
}
