//! Reads what a custom `work_query` printed.

use gc_core::names::WorkId;
use serde_json::Value;

/// What `bd` prints in place of an empty list.
const NOTHING: &str = "No ready work found";

/// The work that a query offers.
#[derive(Debug, PartialEq, Eq)]
pub struct Offer {
    /// The elements of its JSON array, its one JSON object, or else its lines.
    pub items: Vec<Value>,
}

impl Offer {
    /// Reads a query's standard output.
    pub fn parse(output: &str) -> Self {
        let items = match serde_json::from_str(output) {
            Ok(Value::Null) => Vec::new(),
            Ok(Value::Array(items)) => items,
            Ok(object @ Value::Object(_)) => vec![object],
            _ if output.contains(NOTHING) => Vec::new(),
            _ => output
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .map(Value::from)
                .collect(),
        };
        Self { items }
    }

    /// Each object's `id`, and each line's first word.
    pub fn ids(&self) -> Vec<WorkId> {
        let id = |item: &Value| {
            Some(item.get("id").unwrap_or(item).as_str()?.split_whitespace().next()?.into())
        };
        self.items.iter().filter_map(id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::fuzz::fuzz;

    #[test]
    fn the_ways_of_saying_nothing() {
        for output in ["", " \n", "[]", "null\n", "No ready work found.\n"] {
            assert_eq!(Offer::parse(output), Offer { items: Vec::new() }, "{output:?}");
        }
    }

    #[test]
    fn ids_come_from_objects_and_from_lines() {
        for output in [r#"[{"id": "gc-1"}, "gc-2"]"#, "gc-1 first\n\n gc-2\n"] {
            assert_eq!(Offer::parse(output).ids(), ["gc-1".into(), "gc-2".into()]);
        }
    }

    #[test]
    fn fuzz_answers() {
        fuzz(
            2000,
            &[r#"[{"id": "gc-1", "n": [1]}, "gc-2 b"]"#, "gc-1 first\n\n gc-2\n"],
            |output| {
                let ids = Offer::parse(output).ids();
                assert!(ids.iter().all(|id| id.as_str().split_whitespace().eq([id.as_str()])));
                !ids.is_empty()
            },
        );
    }
}
