//! Fills the variables of a shell command in, so that their values stay text.

use super::{
    quoting::{Open, open_at_end},
    template,
};

/// A variable's name and value.
pub(super) type Variable = (&'static str, String);

/// A value that means anything to a shell is assigned to a shell variable first and only referred
/// to in the command, so that it is never parsed. Where no reference can stand for it, the result
/// is a command that fails and says so.
///
/// What is not ours, such as the `{{.ID}}` of a `docker --format`, is left as it is written.
pub(super) fn in_command(command: &str, variables: &[Variable]) -> String {
    let find = |name: &str| variables.iter().find(|(known, _)| *known == name);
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
        let Some(reference) = reference(name, value, &open_at_end(&expanded)) else {
            let fault = "cannot be kept as text where it stands; assign it to a variable first";
            return format!("echo 'gc: the value of {{{{.{name}}}}} {fault}' >&2; exit 2\n:");
        };
        expanded.push_str(&reference);
        rest = tail;
    }
    assignments + &expanded + rest
}

fn is_plain(letter: char) -> bool {
    letter.is_alphanumeric() || "_-./".contains(letter)
}

/// What stands for `value` as one piece of text inside `open`, if anything can.
fn reference(name: &str, value: &str, open: &[Open]) -> Option<String> {
    // Some shells evaluate the text of a variable in arithmetic.
    let is_command = |it: &&Open| matches!(it, Open::Substitution | Open::Backquote);
    if open.iter().rev().take_while(|it| !is_command(it)).any(|it| *it == Open::Arithmetic) {
        return None;
    }
    match open.last() {
        None | Some(Open::Substitution | Open::Parenthesis | Open::Case | Open::Backquote) => {
            Some(format!("\"$gc_{name}\""))
        }
        Some(Open::SingleQuote) => Some(format!("'\"$gc_{name}\"'")),
        Some(
            Open::DoubleQuote | Open::EscapedQuote | Open::HereDocument { is_literal: false, .. },
        ) => Some(format!("${{gc_{name}}}")),
        // Nothing is expanded in a literal here-document, and whatever reads it may be a shell.
        Some(Open::HereDocument { .. }) => value.chars().all(is_plain).then(|| value.into()),
        Some(Open::Arithmetic | Open::Escape) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::fuzz::fuzz;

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

    fn shell(command: &str, value: &str) -> (String, String) {
        let command = in_command(command, &[("V", value.into())]);
        let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[test]
    fn a_value_is_one_piece_of_text_in_backquotes_and_here_documents() {
        let value = r#"a  b;$(x) 'q' "d" `y` *"#;
        for (command, expected) in [
            (r#"printf '%s\n' "`printf '[%s]' {{.V}}`""#, "[V]\n"),
            (r#"x=`printf '[%s]' "{{.V}}"`; printf '%s\n' "$x" {{.V}}"#, "[V]\nV\n"),
            ("cat <<END\nit's {{.V}} \"{{.V}}\"\nEND\nprintf '%s|' {{.V}}", "it's V \"V\"\nV|"),
            ("cat <<-'END' # it's\n\t$x it's\n\tEND\nprintf '%s|' {{.V}}", "$x it's\nV|"),
            (r#"printf %s "`printf '[%s]' \"{{.V}}\" {{.V}}`""#, "[V][V]"),
            (r#"printf %s "$(case x in x) printf '[%s]' {{.V}};; esac) {{.V}}""#, "[V] V"),
            (r#"printf %s "$(echo in case of) {{.V}}""#, "in case of V"),
            ("true;# it's\nprintf '[%s]' {{.V}}", "[V]"),
            ("echo $(($(printf '%s\\n' {{.V}} | wc -l) + 1))", "2\n"),
            ("cat <<A; cat <<B\n$(printf '%s|' {{.V}})\nA\n'{{.V}}'\nB", "V|\n'V'\n"),
            ("printf '%s|' $((1 << (1 + 1)))\nprintf '%s|' {{.V}}", "4|V|"),
        ] {
            assert_eq!(shell(command, value), (expected.replace('V', value), String::new()));
        }
    }

    #[test]
    fn a_command_is_refused_where_a_value_cannot_stay_text() {
        for command in ["echo $(({{.V}}))", r"echo \{{.V}}", "sh <<'END'\necho {{.V}}\nEND"] {
            let (printed, complaint) = shell(command, "a; echo out");
            assert!(printed.is_empty() && complaint.contains("{{.V}} cannot be kept"), "{command}");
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
            let is_pasted = expanded.trim_start_matches("gc_V='<value>'; ").contains("<value>");
            assert!(!is_pasted);
            expanded != command
        });
    }
}
