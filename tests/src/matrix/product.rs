//! The resolution product, of which every cell must be accounted for.

use super::Case;

const TOKENS: [&str; 7] = [
    "bead-id",
    "named-identity",
    "alias",
    "session-name",
    "historical-alias",
    "template-era",
    "provider-name",
];
const SURFACES: [&str; 3] = ["session", "factory", "compatibility"];
const SCOPES: [&str; 4] = ["city", "current-rig", "cross-rig", "no-rig"];
const STATES: [&str; 4] = ["open", "reserved", "closed", "duplicate"];

/// Checks that each cell has exactly one case, and that no case names another cell.
pub fn check_product(cases: &[Case]) -> Result<(), String> {
    let mut cells: Vec<_> = cases.iter().filter_map(|case| case.cell.as_ref()).collect();
    for token in TOKENS {
        for surface in SURFACES {
            for (scope, state) in
                SCOPES.into_iter().flat_map(|scope| STATES.map(|state| (scope, state)))
            {
                let cell = [token, surface, scope, state];
                let position = cells.iter().position(|candidate| **candidate == cell);
                cells
                    .swap_remove(position.ok_or_else(|| format!("no case has the cell {cell:?}"))?);
            }
        }
    }
    cells.first().map_or(Ok(()), |cell| Err(format!("the cell {cell:?} is unknown or taken twice")))
}
