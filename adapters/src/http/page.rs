//! Lists, a page at a time. A cursor is the last ID that was sent, so that what comes and goes
//! between two pages makes none of the rest skip or repeat.

use std::{fmt::Display, sync::Arc};

use gc_core::{
    command::{Invocation, Outcome},
    error::Error,
    names::BeadId,
    store::{Key, Stored},
};
use serde::Serialize;
use utoipa::{
    ToSchema,
    openapi::{ObjectBuilder, Type},
};

use super::{
    limits::{DEFAULT_PAGE, LONGEST_PAGE},
    lists::Ids,
    refusal::Refusal,
    service::Service,
};
use crate::store::{CityStore, Store};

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

    pub(super) fn items(&self) -> &[T] {
        &self.items
    }

    /// The same page, with these in place of its items.
    pub(super) fn with_items<U>(self, items: Vec<U>) -> Page<U> {
        Page { items, total: self.total, next_cursor: self.next_cursor }
    }

    pub(super) fn map<U>(self, object: impl Fn(&T) -> U) -> Page<U> {
        let Self { items, total, next_cursor } = self;
        Page { items: items.iter().map(object).collect(), total, next_cursor }
    }
}

/// A list, and which page of it is asked for.
pub(super) struct Paging<F> {
    /// The command that gives the whole list.
    pub(super) command: Invocation,
    /// What else decides which records belong to it, as text.
    pub(super) filter: String,
    /// Whether a record does, or still does.
    pub(super) belongs: F,
    pub(super) limit: Option<usize>,
    pub(super) cursor: Option<String>,
}

impl<F> Paging<F> {
    /// The first and the last page read the whole list. Those between them read only their own
    /// records, by the IDs that the first one found.
    pub(super) async fn read<R: Stored + Send + Sync + 'static>(
        self,
        service: &Arc<Service>,
        records: fn(Outcome) -> Result<Vec<Arc<R>>, Refusal>,
    ) -> Result<Page<Arc<R>>, Refusal>
    where
        F: Fn(&R) -> bool,
    {
        let (limit, cursor) = (checked_limit(self.limit)?, self.cursor.clone().map(BeadId::from));
        let query = format!("{:?} {}", self.command, self.filter);
        let position = |ids: &[BeadId]| ids.partition_point(|id| Some(id) <= cursor.as_ref());
        if let Some(ids) = service.lists.recall(&query).filter(|_| cursor.is_some())
            && let Some([wanted @ .., _]) = ids.get(position(&ids)..=position(&ids) + limit)
        {
            let mut items = service.with_store(by_id(wanted.into())).await?;
            items.retain(|record| (self.belongs)(record));
            let next_cursor = wanted.last().map(BeadId::to_string);
            return Ok(Page { items, total: ids.len(), next_cursor });
        }
        let mut all = records(service.run(self.command).await?)?;
        all.retain(|record| (self.belongs)(record));
        let mut ids = Vec::from_iter(all.iter().map(id_of));
        let page = Page::of(all, self.limit, self.cursor)?;
        if page.next_cursor.is_some() && service.has_store() {
            ids.sort();
            service.lists.remember(query, ids.into());
        }
        Ok(page)
    }
}

impl<R: Stored> Page<Arc<R>> {
    /// The page of `all` that follows `cursor`.
    pub(super) fn of(
        mut all: Vec<Arc<R>>,
        limit: Option<usize>,
        cursor: Option<String>,
    ) -> Result<Self, Refusal> {
        let (limit, cursor, total) = (checked_limit(limit)?, cursor.map(BeadId::from), all.len());
        all.sort_by_cached_key(id_of);
        let first = all.partition_point(|record| Some(id_of(record)) <= cursor);
        let items = Vec::from_iter(all.into_iter().skip(first).take(limit));
        let last = items.last().filter(|_| first + limit < total);
        Ok(Self { next_cursor: last.map(|last| id_of(last).to_string()), items, total })
    }
}

fn id_of<R: Stored>(record: &Arc<R>) -> BeadId {
    R::record(record.clone()).key().name().into()
}

fn checked_limit(limit: Option<usize>) -> Result<usize, Refusal> {
    Some(limit.unwrap_or(DEFAULT_PAGE)).filter(|it| (1..=LONGEST_PAGE).contains(it)).ok_or_else(
        || {
            let message = format!("`limit` is not from 1 to {LONGEST_PAGE}");
            Refusal::invalid(message, "follow `next_cursor` for more")
        },
    )
}

fn by_id<R: Stored>(ids: Ids) -> impl FnOnce(&mut CityStore) -> Result<Vec<Arc<R>>, Error> {
    move |store| {
        let records = store.read(|snapshot| {
            let found = ids.iter().map(|id| snapshot.value(&Key::Id(id.token())));
            found.filter_map(Result::transpose).collect::<Result<_, _>>()
        });
        Ok(records??)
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
