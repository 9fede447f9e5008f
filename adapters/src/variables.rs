//! The `{{.Name}}` variables of commands and work directories.

/// A variable's name and value.
pub(crate) type Variable<'a> = (&'a str, &'a str);

/// `text` with each known variable replaced by what `insert` makes of it and of the text so far.
fn expand(
    text: &str,
    variables: &[Variable],
    mut insert: impl FnMut(&str, Variable) -> String,
) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("{{") {
        expanded.push_str(before);
        let known = after.split_once("}}").and_then(|(inner, tail)| {
            let name = inner.trim().strip_prefix('.')?;
            Some((*variables.iter().find(|(known, _)| *known == name)?, tail))
        });
        let (inserted, tail) = known.map_or_else(
            || ("{{".into(), after),
            |(variable, tail)| (insert(&expanded, variable), tail),
        );
        expanded.push_str(&inserted);
        rest = tail;
    }
    expanded + rest
}

pub(crate) fn in_path(path: &str, variables: &[Variable]) -> String {
    expand(path, variables, |_, (_, value)| value.into())
}

/// A value that means anything to a shell is assigned to a shell variable first and only referred
/// to in the command, so that it is never parsed, whatever construct it stands in.
pub(crate) fn in_command(command: &str, variables: &[Variable]) -> String {
    let mut assignments = String::new();
    let expanded = expand(command, variables, |before, (name, value)| {
        if value.chars().all(|letter| letter.is_alphanumeric() || "_-./".contains(letter)) {
            return value.into();
        }
        assignments.push_str(&format!("gc_{name}='{}'; ", value.replace('\'', r"'\''")));
        match open_quote(before) {
            Some('"') => format!("${{gc_{name}}}"),
            Some(_) => format!("'\"$gc_{name}\"'"),
            None => format!("\"$gc_{name}\""),
        }
    });
    assignments + &expanded
}

/// The quote that the end of `command` is inside of, within its innermost `$(…)`.
fn open_quote(command: &str) -> Option<char> {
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

    #[test]
    fn a_value_reaches_the_shell_as_text_wherever_it_stands() {
        let command = r#"# don't be fooled
            printf '%s\n' {{.V}} "{{ .V }}" '{{.V}}' "$(printf %s {{.V}})" "$(printf %s "{{.V}}")" {{.Other}}"#;
        for value in ["plain/path", r#"a b;$(x) 'q' "d" {{.V}}"#] {
            let command = in_command(command, &[("V", value)]);
            let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
            assert_eq!(
                String::from_utf8(output.stdout).unwrap(),
                format!("{value}\n").repeat(5) + "{{.Other}}\n"
            );
        }
    }
}
