//! `gc doctor`.

use gc_adapters::{objects::Diagnosis, presence};
use gc_core::doctor::Finding;

use super::attention;
use crate::{
    context::Context,
    output::{Ran, cells, line},
};

pub(super) fn run(context: &Context) -> Ran {
    let controller = presence::controller(&context.city)?;
    let report = context.view_city(|view| Diagnosis::of(&context.city, view, &controller))?;
    let findings = report.sessions.findings.iter().map(describe);
    let text = attention::describe(&report.attention) + &String::from_iter(findings);
    context
        .out
        .verdict(text.is_empty(), &report, || if text.is_empty() { "No findings." } else { &text })
}

fn describe(finding: &Finding) -> String {
    let Finding { kind, object, field, value, identity, scope, candidates, suggestion } = finding;
    let concerns =
        identity.iter().map(|identity| format!("; concerns {identity}")).collect::<String>();
    let candidates = if candidates.is_empty() {
        String::new()
    } else {
        format!("; compare {}", cells(candidates))
    };
    let fault = line(format_args!(
        "{kind}: {object} has {field} = {value} (scope {scope}{concerns}{candidates})"
    ));
    format!("{fault}\n  fix: {}\n", line(suggestion))
}
