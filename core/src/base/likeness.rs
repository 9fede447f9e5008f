//! What a mistyped name was meant to be. A guess goes into a hint, and is never acted on.

use alloc::{format, string::String, vec::Vec};

use super::{
    names::base_name,
    phrase::{list, word},
};

const MOST_GUESSES: usize = 5;

/// Those of `known` that `typed` comes closest to, if it is a likely slip for any. Case counts for
/// nothing, and a name is also compared without its rig and its binding.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let slips = |name: &str| {
        let base = base_name(name);
        let short = base.split_once('.').map_or(base, |(_, short)| short);
        let whole = slips(typed, name).map(|slips| (slips, false));
        let partial = [base, short].into_iter().filter_map(|form| slips(base_name(typed), form));
        partial.map(|slips| (slips, true)).chain(whole).min()
    };
    let mut near: Vec<_> = known.into_iter().filter_map(|it| Some((slips(it)?, it))).collect();
    near.sort_unstable();
    near.dedup();
    let best = near.iter().take_while(|(slips, _)| *slips == near[0].0);
    best.map(|(_, name)| *name).take(MOST_GUESSES).collect()
}

/// The hint that offers the [`nearest`] names.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let near = nearest(typed, known);
    (!near.is_empty()).then(|| format!("did you mean {}?", list(near.into_iter().map(word))))
}

/// How many letters were added, dropped, changed or swapped, if that is few for a name so long.
/// The crates that count a swap as one slip all need `std`.
fn slips(typed: &str, name: &str) -> Option<usize> {
    let (typed, name) = (typed.as_bytes(), name.as_bytes());
    let most = (name.len() / 4).clamp(1, 3).min(name.len().saturating_sub(1));
    if typed.len().abs_diff(name.len()) > most {
        return None;
    }
    let same = |t: usize, n: usize| typed[t].eq_ignore_ascii_case(&name[n]);
    let mut rows = Vec::from([Vec::from_iter(0..=name.len())]);
    for t in 0..typed.len() {
        let mut row = Vec::from([t + 1]);
        for n in 0..name.len() {
            let edit = (rows[t][n] + usize::from(!same(t, n))).min(rows[t][n + 1].min(row[n]) + 1);
            let swapped = t > 0 && n > 0 && same(t, n - 1) && same(t - 1, n);
            row.push(if swapped { edit.min(rows[t - 1][n - 1] + 1) } else { edit });
        }
        rows.push(row);
    }
    Some(rows[typed.len()][name.len()]).filter(|slips| *slips <= most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_finds_its_name_and_another_word_finds_none() {
        let known = ["a", "mayor", "major-domo", "app/crew.smith", "web/crew.smith"];
        for typed in ["myaor", "mayr", "mayorr", "meyor", "MAYOR", "app/mayor"] {
            assert_eq!(nearest(typed, known), ["mayor"], "{typed}");
        }
        assert_eq!(nearest("smiht", known), ["app/crew.smith", "web/crew.smith"]);
        assert_eq!(nearest("wbe/crew.smiht", known).len(), 2);
        assert_eq!(nearest("web/crew.smiht", known), ["web/crew.smith"]);
        for typed in ["", "b", "minor", "mayé", "deacon"] {
            assert_eq!(nearest(typed, known), [""; 0], "{typed}");
        }
    }
}
