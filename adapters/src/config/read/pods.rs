//! Reads the `[session.k8s]` table.

use std::collections::BTreeMap;

use gc_core::config::{Config, Pods, Template};

use super::city::City;
use crate::{
    config::text::{
        diagnostic::Diagnostic,
        table::{Origin, Remarks, Table},
        unsupported,
    },
    store::shared::{URL_VARIABLE, url_from_environment},
    system::feature,
};

const DEFAULT_NAMESPACE: &str = "gc";
const DEFAULT_SECRET: &str = "gc-env";
const LONGEST_LABEL: usize = 63;
const UNITS: [&str; 14] =
    ["", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// There are no pods without an image.
pub(crate) fn read(mut table: Table<'_>) -> Result<(Option<Pods>, Origin), Diagnostic> {
    let name = "a name in quotes, such as \"agents\"";
    let namespace = table.parsed("namespace", name, label)?.unwrap_or(DEFAULT_NAMESPACE.into());
    let secret = table.text("secret")?.unwrap_or(DEFAULT_SECRET.into());
    let image = table.text("image")?;
    let requests = resources(&mut table, "cpu_request", "mem_request")?;
    let limits = resources(&mut table, "cpu_limit", "mem_limit")?;
    let pods = image.map(|image| Pods { namespace, image, secret, requests, limits });
    Ok((pods, table.finish(&unsupported::K8S)))
}

fn resources(
    table: &mut Table<'_>,
    cpu: &'static str,
    memory: &'static str,
) -> Result<BTreeMap<String, String>, Diagnostic> {
    let mut resources = BTreeMap::new();
    for (resource, key) in [("cpu", cpu), ("memory", memory)] {
        let form = "a quantity in quotes, such as \"500m\" or \"2Gi\"";
        resources.extend(table.parsed(key, form, quantity)?.map(|it| (resource.into(), it)));
    }
    Ok(resources)
}

fn label(text: &str) -> Result<String, String> {
    let is_plain = text.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'));
    let fits = (1..=LONGEST_LABEL).contains(&text.len()) && text.trim_matches('-') == text;
    (is_plain && fits).then(|| text.into()).ok_or_else(|| {
        format!("{text:?} is not up to {LONGEST_LABEL} lower-case letters, digits and `-`")
    })
}

fn quantity(text: &str) -> Result<String, String> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let is_amount = number.parse().is_ok_and(|amount: f64| amount >= 0.0);
    (is_amount && text.strip_prefix(number).is_some_and(|unit| UNITS.contains(&unit)))
        .then(|| text.into())
        .ok_or_else(|| format!("{text:?} is not a Kubernetes quantity"))
}

/// Refuses a city whose pods could not run, and points out what they leave undone.
pub(crate) fn check(city: &City, config: &Config, remarks: &Remarks) -> Result<(), Diagnostic> {
    if config.settings().pods().is_none() {
        return Ok(());
    }
    let place = city.settings_origin.of("provider");
    if !cfg!(feature = "kubernetes") {
        let message = format!("`session.provider` is \"k8s\", but {}", feature::lack("kubernetes"));
        return Err(place.report(message, feature::remedy("kubernetes")));
    }
    if city.store.is_none() && url_from_environment().is_none() {
        let hint = format!("set `store.url`, or {URL_VARIABLE}, to a PostgreSQL database");
        return Err(place.report("pods cannot reach the embedded store", hint));
    }
    let needs_the_controller = |agent: &&Template| {
        let process = &agent.process;
        let commands = process.session_setup.len() + process.session_live.len();
        commands + process.overlays.len() > 0 || process.setup_script.is_some()
    };
    if let Some(agent) = config.templates().find(needs_the_controller) {
        remarks.warn(place.report(
            format!(
                "overlays, `session_setup` and `session_live`, as `{}` has, are not applied to pods",
                agent.id
            ),
            "put the files in the image, and the commands in `pre_start`",
        ));
    }
    Ok(())
}
