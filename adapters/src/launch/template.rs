//! Go's `text/template`, with variables that are looked up only when a template uses them.

use std::{collections::BTreeMap, fmt, sync::Arc};

use gotmpl::{MissingKey, Template, TemplateError, Value};

/// The most that one template may produce.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// The most variables that one template may use.
const MAX_VARIABLES: usize = 256;
const MAX_LOOP_TURNS: u64 = 100_000;

/// A template without a body, whose errors name `name`.
pub(super) fn named(name: &str) -> Template {
    Template::new(name).missing_key(MissingKey::Error).max_range_iters(MAX_LOOP_TURNS)
}

/// The output of the template `name`. A variable for which `value_of` has nothing is an error.
pub(super) fn render(
    templates: &Template,
    name: &str,
    mut value_of: impl FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    let mut values = BTreeMap::new();
    while values.len() <= MAX_VARIABLES {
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
    render(&named(name).parse(text).map_err(|error| error.to_string())?, name, value_of)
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
