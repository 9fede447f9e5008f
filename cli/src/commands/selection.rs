//! The values of `--state` and `--status`.

use std::fmt::Display;

use crate::output::cells;

/// One value, or all of them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Selection<T> {
    All,
    One(T),
}

impl<T: Copy + Display + PartialEq> Selection<T> {
    pub(super) fn parse(text: &str, choices: &[T]) -> Result<Self, String> {
        let one = choices.iter().find(|choice| choice.to_string() == text).copied().map(Self::One);
        one.or((text == "all").then_some(Self::All))
            .ok_or_else(|| format!("choose from {}, all", cells(choices)))
    }

    /// The choices that were selected or, if none was, those that are so by default.
    pub(super) fn resolve(
        selected: &[Self],
        choices: &[T],
        by_default: impl Fn(T) -> bool,
    ) -> Vec<T> {
        let is_selected = |choice: &T| match selected {
            [] => by_default(*choice),
            _ => selected.contains(&Self::All) || selected.contains(&Self::One(*choice)),
        };
        choices.iter().copied().filter(is_selected).collect()
    }
}
