//! The manual names the cases that pin each of its rules. This keeps those names true.

use super::Case;

const HEADING: &str = "| Rule | Properties | Cases |";

/// Checks that each row of each table of rules in `page` names cases, and that all of them exist.
pub fn check_manual(page: &str, cases: &[Case]) -> Result<(), String> {
    let exists = |name: &str| {
        cases.iter().any(|case| {
            case.name
                .strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
        })
    };
    let rows = page
        .split(HEADING)
        .skip(1)
        .flat_map(|table| table.lines().skip(2).take_while(|line| line.starts_with('|')));
    let mut faults = Vec::from_iter(
        rows.clone().next().is_none().then(|| format!("no table is headed {HEADING}")),
    );
    for row in rows {
        let cell = row.trim_end().trim_end_matches('|').rsplit('|').next().unwrap_or_default();
        let names: Vec<_> = cell.split('`').skip(1).step_by(2).collect();
        faults.extend(names.is_empty().then(|| format!("no case is named in {row}")));
        faults.extend(
            names
                .into_iter()
                .filter(|name| !exists(name))
                .map(|name| format!("there is no case {name}")),
        );
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
}
