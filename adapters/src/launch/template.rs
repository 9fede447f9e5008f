//! Go's `text/template`, with variables that are looked up only when a template uses them.

use std::{collections::BTreeMap, fmt, sync::Arc};

use gotmpl::{MissingKey, Template, TemplateError, Value};

use super::meter::metered;

/// The most that one template may produce.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// The most variables that one template may use.
const MAX_VARIABLES: usize = 256;
const MAX_LOOP_TURNS: u64 = 100_000;
/// The engine's parser recurses for each `else if` without a limit, and would overflow its stack.
const MAX_CHAINED: usize = 100;

/// A template without a body, whose errors name `name`.
pub(super) fn named(name: &str) -> Template {
    Template::new(name).missing_key(MissingKey::Error).max_range_iters(MAX_LOOP_TURNS)
}

/// `templates`, with `text` as its body.
pub(super) fn parse(templates: Template, text: &str) -> Result<Template, String> {
    let is_chained =
        |rest: &&str| ["if", "with"].iter().any(|it| rest.trim_start().starts_with(it));
    if text.split("else").skip(1).filter(is_chained).count() > MAX_CHAINED {
        return Err(format!("it has more than {MAX_CHAINED} of `else if` and `else with`"));
    }
    templates.parse(text).map_err(|error| error.to_string())
}

/// The output of the template `name`. A variable for which `value_of` has nothing is an error.
/// Those that are `at_hand` are there from the start, for `index`, `range` and `with` to see.
pub(super) fn render(
    templates: &Template,
    name: &str,
    at_hand: &[&str],
    mut value_of: impl FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    let entry = |key: &&str| Some(((*key).into(), Value::String(value_of(key)?.into())));
    let mut values = BTreeMap::from_iter(at_hand.iter().filter_map(entry));
    let templates = metered(templates);
    for _ in 0..=MAX_VARIABLES {
        let (mut output, data) = (Bounded::default(), Value::Map(Arc::new(values.clone())));
        match templates.execute_template_fmt(&mut output, name, &data) {
            Ok(()) => return Ok(output.0),
            Err(TemplateError::MissingKey { key }) if !values.contains_key(key.as_str()) => {
                let value = value_of(&key).ok_or(format!("there is no variable `{key}`"))?;
                values.insert(key.into(), Value::String(value.into()));
            }
            Err(TemplateError::Write) => {
                return Err(format!("it gives more than {MAX_OUTPUT_BYTES} bytes"));
            }
            Err(error) => return Err(error.to_string()),
        }
    }
    Err(format!("it uses more than {MAX_VARIABLES} variables"))
}

/// The output of a template that stands by itself.
pub(super) fn render_text(
    name: &str,
    text: &str,
    value_of: impl FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    if !text.contains("{{") {
        return Ok(text.into());
    }
    render(&parse(named(name), text)?, name, &[], value_of)
}

#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_OUTPUT_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::fuzz::fuzz;

    fn attempt(text: &str) -> Result<String, String> {
        render_text("test", text, |name| Some(name.to_lowercase()))
    }

    #[test]
    fn a_template_that_would_not_end_is_refused() {
        let call = |depth| format!(r#"{{{{template "{depth}"}}}}"#);
        let doubling = (0..64).map(|depth| {
            format!(r#"{{{{define "{depth}"}}}}{}{{{{end}}}}"#, call(depth + 1).repeat(2))
        });
        let doubling = String::from_iter(doubling) + r#"{{define "64"}}{{end}}"# + &call(0);
        let nested = |depth| format!("{{{{{}1{}}}}}", "(print ".repeat(depth), ")".repeat(depth));
        for (text, cause) in [
            (&doubling[..], "steps"),
            (r#"{{$a := "a"}}{{range 64}}{{$a = print $a $a}}{{end}}"#, "steps"),
            (&format!("{{{{range 99999}}}}{}{{{{end}}}}", "{{$a := 1}}".repeat(1000)), "steps"),
            (&format!(r#"{{{{printf "{}" 1}}}}"#, "%65535[1]d".repeat(50_000)), "`printf`"),
            ("{{range 1000}}{{range 1000}}{{end}}{{end}}", "range"),
            ("{{range 99999}}eleven more{{end}}", "bytes"),
            (
                &format!(
                    r#"{{{{define "a"}}}}{}{{{{template "a"}}}}{{{{end}}}}{{{{template "a"}}}}"#,
                    nested(90)
                ),
                "recursion",
            ),
            (&nested(10_000), "depth"),
            (&"{{if 1}}".repeat(10_000), "depth"),
            (&format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(10_000)), "`else if`"),
        ] {
            let error = attempt(text).map(drop).unwrap_err();
            assert!(error.contains(cause), "{text:.80}: {error}");
        }
    }

    #[test]
    fn the_deepest_template_fits_the_stack_of_a_thread() {
        let (open, chain) = ("{{if 1}}".repeat(45), "{{else if 0}}".repeat(MAX_CHAINED));
        let value = format!("{{{{{}.A{}}}}}", "(print ".repeat(45), ")".repeat(45));
        let text = [&open, "{{if 0}}", &chain, "{{else}}", &value, &"{{end}}".repeat(46)].concat();
        assert_eq!(attempt(&text).as_deref(), Ok("a"));
    }

    /// Counting the steps changes nothing that a template gives.
    #[test]
    fn fuzz_templates() {
        let samples = [
            r#"{{define "x"}}[{{.A}}]{{end}}{{template "x" .}} {{template "x"}} {{- /* c */ -}} {{len .B}}"#,
            r#"{{range $i := 3}}{{if and $i (eq $i 1)}}{{continue}}{{else}}{{$i | printf "%3d %v" 7}}{{end}}{{end}}"#,
            r#"{{$a := or "" .A}}{{with $a = print $a nil 1.5}}{{slice . 1 2 | html}}{{end}}{{(.).B}}"#,
        ];
        let values =
            ["A", "B"].map(|name| (name.into(), Value::String(name.to_lowercase().into())));
        let data = Value::from_entries(values);
        fuzz(2000, &samples, |text| {
            let Ok(parsed) = parse(named("test").max_range_iters(100), text) else { return false };
            let run = |templates: &Template| {
                let mut output = Bounded::default();
                let ran = templates.execute_template_fmt(&mut output, "test", &data);
                ran.map(|()| output.0).map_err(|error| error.to_string())
            };
            let counted = run(&metered(&parsed));
            if !counted.as_ref().is_err_and(|error| error.contains("more than")) {
                assert_eq!(counted, run(&parsed));
            }
            counted.is_ok()
        });
    }
}
