//! The `{{.Name}}` variables of commands and work directories.

/// `text` with each known variable replaced by what `insert` makes of the text so far and its value.
fn expand(text: &str, values: &[(&str, &str)], insert: impl Fn(&str, &str) -> String) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("{{") {
        expanded.push_str(before);
        let known = after.split_once("}}").and_then(|(inner, tail)| {
            let name = inner.trim().strip_prefix('.')?;
            values.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value, tail))
        });
        let (inserted, tail) = known
            .map_or_else(|| ("{{".into(), after), |(value, tail)| (insert(&expanded, value), tail));
        expanded.push_str(&inserted);
        rest = tail;
    }
    expanded + rest
}

pub(crate) fn in_path(path: &str, values: &[(&str, &str)]) -> String {
    expand(path, values, |_, value| value.into())
}

/// Each value stays one piece of text to the shell, inside whatever quotes the variable stands.
pub(crate) fn in_command(command: &str, values: &[(&str, &str)]) -> String {
    expand(command, values, |before, value| {
        let open = open_quote(before).map(String::from).unwrap_or_default();
        format!("{open}'{}'{open}", value.replace('\'', r"'\''"))
    })
}

fn open_quote(command: &str) -> Option<char> {
    let (mut open, mut letters) = (None, command.chars());
    while let Some(letter) = letters.next() {
        match (open, letter) {
            (None, '\'' | '"') => open = Some(letter),
            (Some(quote), _) if quote == letter => open = None,
            (None | Some('"'), '\\') => drop(letters.next()),
            _ => {}
        }
    }
    open
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_reaches_the_shell_as_text_inside_any_quotes() {
        let value = r#"a b;$(x) 'q' "d" {{.V}}"#;
        let command = in_command(
            r#"printf '%s\n' {{.V}} "<{{ .V }}>" '<{{.V}}>' {{.Other}}"#,
            &[("V", value)],
        );
        let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
        assert_eq!(
            String::from_utf8(output.stdout).unwrap(),
            format!("{value}\n<{value}>\n<{value}>\n{{{{.Other}}}}\n")
        );
    }
}
