//! `gc import`, `gc export`, `gc backup` and `gc restore`.

use std::{collections::BTreeMap, path::Path, process::ExitCode, sync::Arc};

use gc_adapters::{city::backup, transfer};
use gc_core::{
    city::{self, Detail},
    command::{Command, Outcome},
    error::Error,
    transfer::{Import, ImportReport},
};
use serde_json::json;

use crate::{
    context::{Context, unexpected},
    output::{self, Ran, cannot_print, cells, fields, line},
};

pub(super) fn import(context: &Context, file: &Path) -> Ran {
    let (import, details) = transfer::load_city(file)?;
    if import.native.is_empty() && import.legacy.is_empty() {
        let hint = "if it is the output of `bd export`, check that that has succeeded";
        context.out.warning(format_args!("{} holds no record", file.display()), hint);
    }
    let report = take_in(context, import, details)?;
    context.out.answer(&report, || {
        fields([
            ("imported", counts(&report.imported).or_else(|| Some("nothing".into()))),
            ("already here", counts(&report.already_present)),
            ("not taken", counts(&report.skipped)),
        ])
    })
}

pub(super) fn take_in(
    context: &Context,
    import: Import,
    details: Vec<Detail>,
) -> Result<ImportReport, Error> {
    let with_details = |invocation| city::client::Command::Import(invocation, details);
    match context.run_in_city(Command::Import(Arc::new(import)), with_details)? {
        Outcome::Imported(report) => Ok(report),
        other => Err(unexpected(&other)),
    }
}

pub(super) fn counts(kinds: &BTreeMap<String, u64>) -> Option<String> {
    (!kinds.is_empty()).then(|| cells(kinds.iter().map(|(kind, count)| format!("{count} {kind}"))))
}

pub(super) fn export(context: &Context) -> Ran {
    let (records, details) = context
        .view_city(|view| Ok((gc_core::transfer::export(view.sessions)?, city::export(view)?)))?;
    let lines = records.into_iter().map(transfer::export_line);
    for line in lines.chain(details.into_iter().map(transfer::export_detail)) {
        output::json(&line.map_err(cannot_print)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn back_up(context: &Context, file: &Path) -> Ran {
    backup::back_up(&context.city, file)?;
    let shown = file.to_string_lossy();
    context.out.answer(&json!({"backup": shown}), || line(format_args!("Backed up to {shown}.")))
}

pub(super) fn restore(context: &Context, file: &Path) -> Ran {
    let former = backup::restore(&context.city, file)?;
    let former = former.as_deref().map(Path::to_string_lossy);
    context.out.answer(&json!({"replaced": former}), || {
        let kept = former.iter().map(|dir| format!(" The former store is in {dir}."));
        line(format_args!("Restored.{} `gc start` runs the city.", String::from_iter(kept)))
    })
}
