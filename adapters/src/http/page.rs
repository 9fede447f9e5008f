//! Lists, a page at a time. A cursor is the last ID that was sent, so that what comes and goes
//! between two pages makes none of the rest skip or repeat.

use std::fmt::Display;

use serde::Serialize;
use utoipa::{
    ToSchema,
    openapi::{ObjectBuilder, Type},
};

use super::{
    limits::{DEFAULT_PAGE, LONGEST_PAGE},
    refusal::Refusal,
};

/// Part of a list, in the order of IDs.
#[derive(Serialize, ToSchema)]
pub(super) struct Page<T> {
    items: Vec<T>,
    /// The length of the whole list.
    total: usize,
    /// The `cursor` of the next page, if there is one.
    next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// A list that is never long.
    pub(super) fn whole(items: Vec<T>) -> Self {
        Self { total: items.len(), items, next_cursor: None }
    }

    /// The first `limit` of `records` whose `id` comes after `cursor`, each as its `object`.
    pub(super) fn of<R, Id: Ord + Display + From<String>>(
        mut records: Vec<R>,
        (limit, cursor): (Option<usize>, Option<String>),
        id: impl Fn(&R) -> &Id,
        object: impl Fn(&R) -> T,
    ) -> Result<Self, Refusal> {
        let limit = limit.unwrap_or(DEFAULT_PAGE);
        if !(1..=LONGEST_PAGE).contains(&limit) {
            let message = format!("`limit` is not from 1 to {LONGEST_PAGE}");
            return Err(Refusal::invalid(message, "follow `next_cursor` for more"));
        }
        let (total, cursor) = (records.len(), cursor.map(Id::from));
        records.retain(|record| Some(id(record)) > cursor.as_ref());
        records.sort_by(|left, right| id(left).cmp(id(right)));
        let more = records.len() > limit;
        records.truncate(limit);
        let next_cursor = records.last().filter(|_| more).map(|last| id(last).to_string());
        Ok(Self { items: records.iter().map(object).collect(), total, next_cursor })
    }
}

/// The schema of a filter that [`selected`] reads.
pub(super) fn filter(choices: &[impl Display]) -> ObjectBuilder {
    let word = choices.iter().fold("all".to_owned(), |words, choice| format!("{words}|{choice}"));
    ObjectBuilder::new().schema_type(Type::String).pattern(Some(format!("^({word})(,({word}))*$")))
}

/// The `choices` that a filter such as `open,closed` or `all` selects. With no filter, all but `closed`.
pub(super) fn selected<T: Copy + Display>(
    filter: Option<&str>,
    choices: &[T],
) -> Result<Vec<T>, Refusal> {
    let names = Vec::from_iter(choices.iter().map(T::to_string));
    let words = Vec::from_iter(filter.into_iter().flat_map(|filter| filter.split(',')));
    if let Some(word) =
        words.iter().find(|word| **word != "all" && !names.iter().any(|name| name == *word))
    {
        let hint = format!("choose from {}, all", names.join(", "));
        return Err(Refusal::invalid(format!("there is no `{word}` to filter by"), hint));
    }
    let is_selected = |name: &str| match filter {
        None => name != "closed",
        Some(_) => words.contains(&"all") || words.contains(&name),
    };
    let selection = choices.iter().zip(&names).filter(|(_, name)| is_selected(name));
    Ok(selection.map(|(choice, _)| *choice).collect())
}
