//! `gc doctor`.

use gc_adapters::{clock, objects::Findings};
use gc_core::doctor::{Finding, doctor};

use crate::{
    context::Context,
    output::{Ran, cells, line},
};

pub(super) fn run(context: &Context) -> Ran {
    let report = Findings { findings: context.view(|snapshot| doctor(snapshot, clock::now()))? };
    context.out.verdict(report.findings.is_empty(), &report, || {
        report
            .findings
            .iter()
            .map(describe)
            .reduce(|all, next| all + &next)
            .unwrap_or_else(|| "No findings.".into())
    })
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
