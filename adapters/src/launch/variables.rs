//! Fills the variables of a shell command in, so that their values stay text.

use super::template;

/// A variable's name and value.
pub(super) type Variable = (&'static str, String);

/// A value that means anything to a shell is assigned to a shell variable first and only referred
/// to in the command, so that it is never parsed, whatever construct it stands in.
///
/// What is not ours, such as the `{{.ID}}` of a `docker --format`, is left as it is written.
pub(super) fn in_command(command: &str, variables: &[Variable]) -> String {
    let find = |name: &str| variables.iter().find(|(known, _)| *known == name);
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-./".contains(letter);
    let rendered = template::render_text("command", command, |name| {
        let plain = find(name).filter(|(_, value)| value.chars().all(is_plain));
        Some(plain.map_or_else(|| format!("{{{{.{name}}}}}"), |(_, value)| value.clone()))
    });
    let (mut assignments, mut expanded) = (String::new(), String::new());
    let mut rest = rendered.as_deref().unwrap_or(command);
    while let Some((before, after)) = rest.split_once("{{") {
        expanded.push_str(before);
        let known = after
            .split_once("}}")
            .and_then(|(inner, tail)| Some((find(inner.trim().strip_prefix('.')?)?, tail)));
        let Some(((name, value), tail)) = known else {
            expanded.push_str("{{");
            rest = after;
            continue;
        };
        assignments.push_str(&format!("gc_{name}='{}'; ", value.replace('\'', r"'\''")));
        expanded.push_str(&match open_quote(&expanded) {
            Some('"') => format!("${{gc_{name}}}"),
            Some(_) => format!("'\"$gc_{name}\"'"),
            None => format!("\"$gc_{name}\""),
        });
        rest = tail;
    }
    assignments + &expanded + rest
}

/// The quote that the end of `command` is inside of, within its innermost `$(…)`.
pub(super) fn open_quote(command: &str) -> Option<char> {
    let (mut open, mut letters, mut previous) = (Vec::new(), command.chars(), ' ');
    while let Some(letter) = letters.next() {
        match (open.last(), letter) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(letters.next()),
            (Some('"'), '(') if previous == '$' => open.push(letter),
            (Some('"'), _) => {}
            (_, '\'' | '"' | '(') => open.push(letter),
            (_, '#') if previous.is_whitespace() => drop(letters.find(|letter| *letter == '\n')),
            _ => {}
        }
        previous = letter;
    }
    open.pop().filter(|open| *open != '(')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::fuzz;

    #[test]
    fn a_value_reaches_the_shell_as_text_wherever_it_stands() {
        let command = r#"# don't be fooled
            printf '%s\n' {{.V}} "{{ .V }}" '{{.V}}' "$(printf %s {{.V}})" "$(printf %s "{{.V}}")" {{.Other}}"#;
        for value in ["plain/path", r#"a b;$(x) 'q' "d" {{.V}}"#] {
            let command = in_command(command, &[("V", value.into())]);
            let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
            assert_eq!(
                String::from_utf8(output.stdout).unwrap(),
                format!("{value}\n").repeat(5) + "{{.Other}}\n"
            );
        }
    }

    #[test]
    fn a_command_is_a_template_unless_it_is_another_programs() {
        let variables = [("Rig", String::new()), ("Agent", "app/ada".into())];
        let expand = |command| in_command(command, &variables);
        assert_eq!(expand("run {{if .Rig}}--rig {{.Rig}}{{else}}--city{{end}}"), "run --city");
        assert_eq!(
            expand("ps '{{json .}}' {{.Agent}}"),
            "gc_Agent='app/ada'; ps '{{json .}}' \"$gc_Agent\""
        );
    }

    #[test]
    fn fuzz_values_in_commands() {
        let command = r#"printf '%s|' "{{.V}}" '{{.V}}' "$(printf %s- {{.V}})""#;
        fuzz(100, &[r#"a b;$(echo x) 'q' "d" {{.V}} `echo y` \ *"#], |value| {
            // No process can be given a NUL.
            let value = value.replace('\0', "");
            let command = in_command(command, &[("V", value.clone())]);
            // A value that did break out would find no program, and no file of ours.
            let (mut shell, dir) =
                (std::process::Command::new("/bin/sh"), tempfile::tempdir().unwrap());
            let output =
                shell.args(["-c", &command]).env("PATH", "").current_dir(&dir).output().unwrap();
            assert_eq!(
                String::from_utf8_lossy(&output.stdout),
                format!("{value}|{value}|{value}-|")
            );
            true
        });
    }

    #[test]
    fn fuzz_commands() {
        let samples =
            [r#"a "$(b '{{.V}}' \" {{ .V }})" # it's"#, "{{if .V}}{{.V}}{{end}} '{{.ID}}'"];
        fuzz(2000, &samples, |command| {
            let expanded = in_command(command, &[("V", "<value>".into())]);
            assert!(!expanded.trim_start_matches("gc_V='<value>'; ").contains("<value>"));
            expanded != command
        });
    }
}
