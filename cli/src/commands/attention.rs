//! `gc attention`.

use gc_adapters::objects::Attention;
use gc_core::attention::Search;

use crate::{
    context::Context,
    output::{Ran, line},
};

pub(super) fn run(context: &Context) -> Ran {
    let entries = context.attention(Search::Full)?;
    context.out.verdict(entries.is_empty(), &entries, || match entries.is_empty() {
        true => "Nothing needs you.".into(),
        false => describe(&entries),
    })
}

pub(super) fn describe(entries: &[Attention]) -> String {
    let describe = |Attention { kind, message, remedy, .. }: &Attention| {
        format!("{kind}: {}\n  fix: {}\n", line(message), line(remedy))
    };
    entries.iter().map(describe).collect()
}
