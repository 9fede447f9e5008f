//! Merges an overlay's settings into a file that has others, and takes them out again.

use serde_json::Value;

/// Objects merge by key, lists gain what they lack, and any other value is replaced.
pub(super) fn merge(into: &mut Value, overlay: Value) {
    match (into, overlay) {
        (Value::Object(into), Value::Object(overlay)) => {
            for (key, value) in overlay {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(into), Value::Array(mut overlay)) => {
            overlay.retain(|item| !into.contains(item));
            into.append(&mut overlay);
        }
        (into, overlay) => *into = overlay,
    }
}

/// `value` without what `part` has too, or `None` if that leaves nothing. This gives both what an
/// overlay adds to a file, and the file without what was added.
pub(super) fn without(value: Value, part: &Value) -> Option<Value> {
    match (value, part) {
        (value, part) if value == *part => None,
        (Value::Object(members), Value::Object(part)) => {
            let left = members.into_iter().filter_map(|(key, value)| match part.get(&key) {
                Some(part) => Some((key, without(value, part)?)),
                None => Some((key, value)),
            });
            Some(Value::Object(left.collect())).filter(|it| *it != serde_json::json!({}))
        }
        (Value::Array(mut items), Value::Array(part)) => {
            items.retain(|item| !part.contains(item));
            (!items.is_empty()).then_some(Value::Array(items))
        }
        (value, _) => Some(value),
    }
}

/// What a merge of `overlay` would replace in `value`.
pub(super) fn displaced(value: &Value, overlay: &Value) -> Option<Value> {
    match (value, overlay) {
        (Value::Object(members), Value::Object(overlay)) => {
            let lost = members.iter().filter_map(|(key, value)| {
                Some((key.clone(), displaced(value, overlay.get(key)?)?))
            });
            Some(Value::Object(lost.collect())).filter(|it| *it != serde_json::json!({}))
        }
        (Value::Array(_), Value::Array(_)) => None,
        (value, overlay) => (value != overlay).then(|| value.clone()),
    }
}
