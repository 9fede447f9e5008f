//! Puts the values of variables into a formula's texts. That is plain replacement: a value is never
//! searched for further names, so whatever it holds stays text.

use alloc::{collections::BTreeMap, format, string::String};

use crate::{
    base::{error::Error, limits::MAX_TEXT_BYTES},
    session::command::invalid,
};

/// The variables that only a formula which is put on an item has.
pub const ITEM_VARIABLES: [&str; 2] = ["issue", "convoy_id"];

pub(super) type Values = BTreeMap<String, String>;

/// `text` with each `{{name}}` replaced that has a value.
pub(super) fn fill(text: &str, values: &Values) -> Result<String, Error> {
    replace(text, "{{", "}}", |name| values.get(name.trim()).map(String::as_str))
}

/// The same for the `{name}` of an expansion. A `{{name}}` is left for later.
pub(super) fn fill_template(text: &str, values: &Values) -> Result<String, Error> {
    replace(text, "{", "}", |name| values.get(name).map(String::as_str))
}

fn replace<'a>(
    text: &str,
    open: &str,
    close: &str,
    value_of: impl Fn(&str) -> Option<&'a str>,
) -> Result<String, Error> {
    /// No name is longer, so the search for its end need not go further.
    const LONGEST_NAME: usize = 256;
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(open) {
        filled.push_str(before);
        let is_doubled = open == "{" && filled.ends_with('{');
        let near = &after[..after.floor_char_boundary(LONGEST_NAME)];
        let known = near.split_once(close).and_then(|(name, _)| Some((name, value_of(name)?)));
        match known.filter(|_| !is_doubled) {
            Some((name, value)) => {
                filled.push_str(value);
                rest = &after[name.len() + close.len()..];
            }
            None => {
                filled.push_str(open);
                rest = after;
            }
        }
        if filled.len() > MAX_TEXT_BYTES {
            let message =
                format!("a text of the formula comes to more than {MAX_TEXT_BYTES} bytes");
            return Err(invalid(message, "put long text in a file, and give its path"));
        }
    }
    Ok(filled + rest)
}

/// The variable of a condition, and whether a value of that meets it. `None` if it is no condition.
pub(super) fn condition(text: &str) -> Option<(&str, impl Fn(&str) -> bool + use<'_>)> {
    let (is_negated, text) = text.trim().strip_prefix('!').map_or((false, text), |it| (true, it));
    let (name, rest) = text.trim().strip_prefix("{{")?.split_once("}}")?;
    let comparison = match rest.trim().split_at_checked(2) {
        Some((sign @ ("==" | "!="), other)) if !is_negated => {
            Some((sign == "==", other.trim().trim_matches(['"', '\''])))
        }
        _ if rest.trim().is_empty() => None,
        _ => return None,
    };
    let holds = move |value: &str| match comparison {
        Some((is_equal, other)) => (value == other) == is_equal,
        None => {
            ["", "false", "0", "no", "off"].contains(&&*value.trim().to_lowercase()) == is_negated
        }
    };
    Some((name.trim(), holds))
}
