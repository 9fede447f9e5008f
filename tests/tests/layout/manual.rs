//! Each rule of the manual names the properties that check it, or says why none does.

use std::fs;

use crate::{sources, workspace};

const MANUAL: &str = include_str!("../../../docs/session-model.md");
const REASONS: [&str; 3] = ["one step", "time", "paths"];

#[test]
fn each_rule_names_properties_that_exist_or_a_reason() {
    let read = |file| fs::read_to_string(workspace().join(file)).unwrap();
    let model = String::from_iter(sources("model/src").into_iter().map(read));
    let tables = MANUAL.split("| Rule | Properties | Cases |").skip(1);
    let rows = tables.flat_map(|it| it.lines().skip(2).take_while(|line| line.starts_with('|')));
    let cells = Vec::from_iter(rows.map(|row| row.rsplit(" | ").nth(1).unwrap()));
    assert!(cells.len() > 100, "only {} rules were found", cells.len());
    for number in cells.iter().filter(|it| !REASONS.contains(it)).flat_map(|it| it.split(", ")) {
        let function = format!("fn {}_", number.to_lowercase());
        assert!(model.contains(&function), "the model has no property `{number}`");
    }
}
