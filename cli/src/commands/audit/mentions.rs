//! Finds the `gc` and `bd` commands in the text of a prompt, a script or a config file.
//!
//! These are no programs that could be parsed: they have placeholders, templates and prose. So a
//! command counts where a shell or a reader would begin one, and a word in a sentence does not.

use std::path::Path;

/// What stands in for a template's action, or for `<a placeholder>`.
pub(super) const PLACEHOLDER: &str = "X";
/// What stands in for quoted text of several words.
pub(super) const SENTENCE: &str = "TEXT";
/// The words that a command may follow.
const KEYWORDS: [&str; 16] = [
    "!", "$", "(", "command", "do", "elif", "else", "env", "exec", "if", "nohup", "then", "time",
    "until", "while", "xargs",
];

/// The line, from 1, and the words of each command. The first word is `gc` or `bd`.
pub(super) fn mentions(file: &Path, text: &str) -> Vec<(usize, Vec<String>)> {
    let name = file.to_string_lossy();
    let is_markdown = name.ends_with(".md") || name.ends_with(".md.tmpl");
    let (mut found, mut is_fenced) = (Vec::new(), false);
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    while let Some((first, number)) = lines.next() {
        let mut line = String::from(first);
        while line.ends_with('\\')
            && let Some((next, _)) = lines.next()
        {
            line = format!("{} {next}", line.trim_end_matches('\\'));
        }
        is_fenced ^= line.trim_start().starts_with("```");
        let is_code = !is_markdown || is_fenced;
        if is_code && line.trim_start().starts_with('#') {
            continue;
        }
        let line = without_placeholders(&line);
        for (at, _) in line.match_indices("gc ").chain(line.match_indices("bd ")) {
            let (before, command) = line.split_at(at);
            let words = begins_command(before, is_code).then(|| words(command, before));
            found.extend(words.filter(|words| words.len() > 1).map(|words| (number, words)));
        }
    }
    found
}

fn without_placeholders(line: &str) -> String {
    let mut line = line.replace("\\\"", "\"");
    for own_path in ["\"$GC_BIN\"", "\"${GC_BIN}\"", "$GC_BIN ", "${GC_BIN} "] {
        line = line.replace(own_path, "gc ");
    }
    for (open, close) in [("{{", "}}"), ("<", ">")] {
        let mut from = 0;
        while let Some(start) = line[from..].find(open).map(|at| from + at)
            && let Some(length) = line[start..].find(close)
        {
            let inner = line[start + open.len()..start + length].to_owned();
            // A redirection has a space or another `<` after its sign.
            let is_placeholder = open == "{{" || inner.starts_with(char::is_alphabetic);
            let stand_in = if inner.trim_matches([' ', '-']) == "cmd" { "gc" } else { PLACEHOLDER };
            if is_placeholder {
                line.replace_range(start..start + length + close.len(), stand_in);
            }
            from = start + 1;
        }
    }
    line
}

fn begins_command(before: &str, is_code: bool) -> bool {
    let is_in_backquotes = before.matches('`').count() % 2 == 1;
    let inside =
        if is_in_backquotes { before.rsplit('`').next().unwrap_or(before) } else { before };
    if !inside.is_empty() && !inside.ends_with([' ', '\t', '(', '|', ';', '&', '"', '\'']) {
        return false;
    }
    let mut earlier = inside.trim_end();
    // Variables may be set for the command alone.
    while let Some(last) = earlier.split_whitespace().next_back().filter(|word| is_assignment(word))
    {
        earlier = earlier[..earlier.len() - last.len()].trim_end();
    }
    let follows_syntax = earlier.ends_with(['|', ';', '&', '{'])
        || earlier.ends_with("$(")
        || earlier.split_whitespace().next_back().is_some_and(|word| KEYWORDS.contains(&word))
        || earlier.split_whitespace().nth_back(1) == Some("timeout");
    let opens_value = inside.ends_with(['"', '\''])
        && inside[..inside.len() - 1].trim_end().ends_with(['=', ':', '[', ',']);
    earlier.is_empty() || ((is_code || is_in_backquotes) && (follows_syntax || opens_value))
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, value)| {
        !name.is_empty()
            && name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_')
            && !value.contains(['(', '"', '\''])
    })
}

/// The words of the command that `text` begins with, as far as a shell would read it.
fn words(text: &str, before: &str) -> Vec<String> {
    let (mut words, mut word, mut quote, mut depth) = (Vec::new(), String::new(), None, 0);
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (_, '`') if before.matches('`').count() % 2 == 1 => break,
            (Some(open), _) if letter == open => quote = None,
            (Some(_), _) => {}
            // A quote that is never closed ends a string that has the command in it, or begins a text of
            // several lines.
            (None, '"' | '\'') if !letters.clone().any(|later| later == letter) => break,
            (None, '"' | '\'') if !word.is_empty() && !word.ends_with('=') && depth == 0 => break,
            (None, '"' | '\'') => {
                quote = Some(letter);
                let mut inside = letters.clone().take_while(|later| *later != letter);
                word.push_str(if inside.any(|it| it == ' ') { SENTENCE } else { PLACEHOLDER });
            }
            (None, '(') => depth += 1,
            (None, ')') if depth > 0 => depth -= 1,
            (None, _) if depth > 0 => {}
            (None, '|' | ';' | '&' | ')' | '<' | '>') => break,
            (None, '#') if word.is_empty() => break,
            (None, ' ' | '\t') => words.push(std::mem::take(&mut word)),
            (None, _) => word.push(letter),
        }
    }
    words.push(word);
    // Prose brackets what may be left out, and ends a sentence after a command.
    let bare = words.iter().map(|word| word.trim_matches(['[', ']', ',', '.', ':']));
    bare.filter(|word| !word.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    fn found(file: &str, text: &str) -> Vec<String> {
        let found = super::mentions(file.as_ref(), text).into_iter();
        found.map(|(line, words)| format!("{line}: {}", words.join(" "))).collect()
    }

    #[test]
    fn a_prompt_has_commands_in_code_and_none_in_prose() {
        let prompt = "Use gc wisely, not ~~gc rig start~~. Run `{{ cmd }} nudge <some one> \"a; b\"` or `A=1 bd show x`.\n\
                      ```sh\n# gc is fine\nW=$(bd list \\\n  --json | jq .) && gc dolt status 2>&1\n```\nbd close ID";
        let expected = [
            "1: gc nudge X TEXT",
            "1: bd show x",
            "4: gc dolt status 2",
            "4: bd list --json",
            "7: bd close ID",
        ];
        assert_eq!(found("p.template.md", prompt), expected);
    }

    #[test]
    fn a_command_may_be_run_by_another() {
        let script = "timeout 5 gc a\nls | xargs bd b\n( gc c )\n\"$GC_BIN\" d";
        assert_eq!(found("s.sh", script), ["1: gc a", "2: bd b", "3: gc c", "4: gc d"]);
    }

    #[test]
    fn a_hook_file_and_a_config_have_them_in_strings() {
        let hook =
            r#"{"command": "export PATH=\"$HOME\" && gc hook --inject", "other": "gc prime"}"#;
        assert_eq!(found("settings.json", hook), ["1: gc hook --inject", "1: gc prime"]);
        let config = "work_query = 'bd ready --label=\"é\"'\nnudge = \"Run gc hook now\"";
        assert_eq!(found("agent.toml", config), ["1: bd ready --label=X"]);
    }
}
