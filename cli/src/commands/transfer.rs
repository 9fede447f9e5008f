//! `gc import` and `gc export`.

use std::{collections::BTreeMap, path::Path, process::ExitCode, sync::Arc};

use gc_adapters::transfer;
use gc_core::{
    command::{Command, Outcome},
    legacy,
};

use crate::{
    context::{Context, unexpected},
    output::{self, Ran, cannot_print, cells, fields},
};

pub(super) fn import(context: &Context, file: &Path) -> Ran {
    let import = transfer::load(file)?;
    match context.run(Command::Import(Arc::new(import)))? {
        Outcome::Imported(report) => context.out.answer(&report, || {
            let counts = |kinds: &BTreeMap<String, u64>| {
                (!kinds.is_empty())
                    .then(|| cells(kinds.iter().map(|(kind, count)| format!("{count} {kind}"))))
            };
            fields([
                ("imported", counts(&report.imported).or_else(|| Some("nothing".into()))),
                ("already here", counts(&report.already_present)),
                ("not taken", counts(&report.skipped)),
            ])
        }),
        other => Err(unexpected(&other)),
    }
}

pub(super) fn export(context: &Context) -> Ran {
    for record in context.view(|snapshot| Ok(legacy::export(snapshot)?))? {
        output::json(&transfer::export_line(record).map_err(cannot_print)?)?;
    }
    Ok(ExitCode::SUCCESS)
}
