//! Compares what a step expects with what is.

use serde_json::{Map, Value};

/// One line for each value of `expected` that `actual` does not have.
pub(super) fn differences(expected: &Map<String, Value>, actual: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for (key, expected) in expected {
        match (key.as_str(), expected, &actual[key]) {
            ("message", Value::String(part), Value::String(whole)) if whole.contains(part) => {}
            _ => compare_field(key, key, expected, actual, &mut found),
        }
    }
    found
}

/// A record may be absent from a collection, but a misspelt field must not pass as absent.
fn compare_field(path: &str, key: &str, expected: &Value, parent: &Value, found: &mut Vec<String>) {
    const COLLECTIONS: [&str; 8] =
        ["beads", "work", "mail", "nudges", "named", "configs", "launched", "typed"];
    let owner = path.strip_suffix(key).and_then(|owner| owner.strip_suffix('.')).unwrap_or("");
    match parent.get(key) {
        Some(actual) => compare(path, expected, actual, found),
        None if COLLECTIONS.contains(&owner) || owner.ends_with(".env") => {
            compare(path, expected, &Value::Null, found);
        }
        None => found.push(format!("{path}: there is no such key")),
    }
}

fn compare(path: &str, expected: &Value, actual: &Value, found: &mut Vec<String>) {
    match (expected, actual) {
        (Value::String(text), Value::Null) if text.is_empty() => {}
        (Value::Object(fields), Value::Object(_)) => {
            for (key, expected) in fields {
                compare_field(&format!("{path}.{key}"), key, expected, actual, found);
            }
        }
        (Value::Array(expected), Value::Array(actual))
            if expected.len() == actual.len() && expected.iter().any(Value::is_object) =>
        {
            for (position, (expected, actual)) in expected.iter().zip(actual).enumerate() {
                compare(&format!("{path}[{position}]"), expected, actual, found);
            }
        }
        _ if expected == actual => {}
        _ => found.push(format!("{path}: expected {expected}, actual {actual}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn differ(expected: Value) -> Vec<String> {
        let actual =
            json!({"beads": {"gc-1": {"state": "active", "alias": null}}, "running": ["gc-1"]});
        differences(expected.as_object().unwrap(), &actual)
    }

    #[test]
    fn only_named_keys_count_and_empty_text_is_absence() {
        assert_eq!(differ(json!({"beads": {"gc-1": {"alias": ""}, "gc-2": ""}})), [""; 0]);
    }

    #[test]
    fn a_difference_shows_expected_beside_actual() {
        assert_eq!(
            differ(json!({"beads": {"gc-1": {"state": "asleep"}}, "running": []})),
            [
                r#"beads.gc-1.state: expected "asleep", actual "active""#,
                r#"running: expected [], actual ["gc-1"]"#
            ]
        );
    }

    #[test]
    fn a_misspelt_key_is_not_taken_for_an_absent_value() {
        assert_eq!(
            differ(json!({"beads": {"gc-1": {"alais": ""}}})),
            ["beads.gc-1.alais: there is no such key"]
        );
    }
}
