//! The command line of one start: the program, its options, its conversation and its prompt.

use gc_core::{
    agent::{chooses_its_key, delivery},
    config::{PromptDelivery, ResumeStyle},
    runtime::Launch,
};

use super::{program::Fitting, quoting::open_at_end, site::Site, variables::in_command};
use crate::system::quoted;

/// Linux refuses an argument above 128 KiB, and the whole line is one argument of `sh -c`.
const MAX_PROMPT_ARGUMENT_BYTES: usize = 100 << 10;
const FETCH_PROMPT: &str = "Run `gc prime` and follow the instructions that it prints.";

/// Whether `launch` continues a conversation, which it does if it has one and its provider can.
pub(super) fn resumes(launch: &Launch) -> bool {
    launch.resumes() && (launch.process.resume.style.is_some() || chooses_its_key(&launch.process))
}

/// The line for `sh -c`. The prompt is added last, so that nothing in it is taken for a variable.
pub(super) fn command_line(site: &Site, fitting: &Fitting, prompt: Option<&str>) -> String {
    let Site { launch, key, .. } = site;
    let process = &launch.process;
    let variables = &site.variables(&process.config_dir);
    let mut words = Vec::from_iter(fitting.args.iter().map(String::as_str));
    let written = match process.resume.style.as_ref().filter(|_| launch.resumes()) {
        Some(ResumeStyle::Command(whole)) => return in_command(whole, variables),
        Some(ResumeStyle::Subcommand(verb)) => {
            let (program, rest) = split_program(&process.command);
            with_words(program, &[verb, key]) + rest
        }
        Some(ResumeStyle::Flag(flag)) => {
            words.extend([flag.as_str(), key]);
            process.command.clone()
        }
        None if resumes(launch) => {
            words.extend(fitting.resume.iter().map(String::as_str));
            process.command.clone()
        }
        None => {
            words.extend(process.resume.begin_flag.iter().flat_map(|flag| [flag.as_str(), key]));
            process.command.clone()
        }
    };
    let line = in_command(&with_words(&written, &words), variables);
    let fits = |prompt: &&str| quoted(prompt).len() <= MAX_PROMPT_ARGUMENT_BYTES;
    let prompt = prompt.map(|prompt| Some(prompt).filter(fits).unwrap_or(FETCH_PROMPT));
    match (prompt, &delivery(process)) {
        (Some(prompt), PromptDelivery::Argument) => with_words(&line, &[prompt]),
        (Some(prompt), PromptDelivery::Flag(flag)) => with_words(&line, &[flag, prompt]),
        (None, _) | (_, PromptDelivery::Withheld | PromptDelivery::Typed) => line,
    }
}

fn with_words(line: &str, words: &[&str]) -> String {
    words.iter().fold(line.into(), |line, word| format!("{} {}", line.trim_end(), quoted(word)))
}

/// The first word of a command, and the rest.
fn split_program(command: &str) -> (&str, &str) {
    let command = command.trim_start();
    let mut gaps = command.match_indices(char::is_whitespace).map(|(at, _)| command.split_at(at));
    gaps.find(|(word, _)| open_at_end(word).is_empty()).unwrap_or((command, ""))
}
