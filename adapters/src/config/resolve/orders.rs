//! Gathers the orders of a city's packs, and checks each. A faulty one does not stop the city.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use gc_core::{
    city::CityEvent,
    config::{Dialect, Occasion, OrderSpec, Task},
    names::Token,
};

use crate::{
    config::{
        read::{
            city::City,
            declaration::{Layer, PackScope},
            orders::{OrderKeys, Trigger},
        },
        text::{
            diagnostic::{Diagnostic, Place},
            files::Files,
            table::{Remarks, Table},
            unsupported,
        },
    },
    system::{clock, cron},
};

const ORDERS_DIR: &str = "orders";
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

/// The orders that a city's files have, by their qualified names.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Orders {
    /// Whether the city has turned orders on.
    pub are_on: bool,
    /// Those that are in force if it has.
    pub sound: BTreeMap<Token, OrderSpec>,
    /// Those that should be, and cannot.
    pub faulty: BTreeMap<Token, Diagnostic>,
    /// Those that are skipped, or not enabled.
    pub left_out: BTreeSet<Token>,
}

pub(crate) fn are_on(city: &City) -> bool {
    city.orders.enabled.unwrap_or(city.workspace.speech.dialect == Dialect::GasCity)
}

/// One order as its pack has it, for the city or for one rig.
struct Written<'a> {
    name: String,
    rig: Option<String>,
    layer: &'a Layer,
    keys: Result<OrderKeys, Diagnostic>,
}

pub(crate) fn resolve(
    city: &City,
    layers: &[Layer],
    files: &mut Files,
    remarks: &Remarks,
) -> Orders {
    let mut orders = Orders { are_on: are_on(city), ..Orders::default() };
    let gathered =
        city.orders.fault.clone().map_or_else(|| gather(city, layers, files, remarks), Err);
    let written = gathered.unwrap_or_else(|fault| {
        orders.faulty.insert("*".into(), fault);
        BTreeMap::new()
    });
    for change in city.orders.overrides.iter().filter(|_| orders.faulty.is_empty()) {
        if !written.values().any(|order| selects(&change.name, change.rig.as_deref(), order)) {
            let message = format!("this override of `{}` selects no order", change.name);
            let hint =
                "see `gc order list`; for the order of a rig, set `rig` too, or \"*\" for all";
            remarks.warn(change.keys.origin.of("name").report(message, hint));
        }
    }
    for (id, mut order) in written {
        for change in &city.orders.overrides {
            if selects(&change.name, change.rig.as_deref(), &order) {
                order.keys.iter_mut().for_each(|keys| keys.absorb(&change.keys));
            }
        }
        let is_skipped =
            city.orders.skip.iter().any(|(it, _)| *it == order.name || it == id.as_str());
        if is_skipped || order.keys.as_ref().is_ok_and(|keys| keys.enabled == Some(false)) {
            orders.left_out.insert(id);
            continue;
        }
        match order.keys.and_then(|keys| spec_of(keys, city.orders.max_timeout)) {
            Ok(mut spec) => {
                (spec.rig, spec.pack) = (order.rig.map(Into::into), order.layer.name.clone());
                orders.sound.insert(id, spec);
            }
            Err(fault) => _ = orders.faulty.insert(id, fault),
        }
    }
    orders.faulty.values().for_each(|fault| remarks.warn(fault.clone()));
    orders
}

fn selects(name: &str, rig: Option<&str>, order: &Written<'_>) -> bool {
    name == order.name && (rig == Some("*") || rig == order.rig.as_deref())
}

/// A later pack's order replaces an earlier one's, and the city's own replaces any.
fn gather<'a>(
    city: &City,
    layers: &'a [Layer],
    files: &mut Files,
    remarks: &Remarks,
) -> Result<BTreeMap<Token, Written<'a>>, Diagnostic> {
    let mut all = BTreeMap::new();
    let (own, of_packs): (Vec<_>, Vec<_>) =
        layers.iter().partition(|layer| layer.dir == Path::new(""));
    for layer in of_packs.into_iter().chain(own) {
        let dir = layer.dir.join(ORDERS_DIR);
        for file in files.toml_files(&dir)? {
            let name = file.trim_end_matches(".toml").trim_end_matches(".order");
            let keys = read_file(&dir.join(&file), files, remarks);
            let rigs = match (keys.as_ref().ok().and_then(|keys| keys.scope), &layer.rig) {
                (Some(PackScope::Rig), None) => {
                    city.rig_positions.keys().cloned().map(Some).collect()
                }
                (Some(PackScope::City), _) => vec![None],
                (_, rig) => vec![rig.clone()],
            };
            for rig in rigs {
                let id =
                    rig.as_ref().map_or_else(|| name.into(), |rig| format!("{rig}/{name}").into());
                all.insert(id, Written { name: name.into(), rig, layer, keys: keys.clone() });
            }
        }
    }
    Ok(all)
}

fn read_file(path: &Path, files: &mut Files, remarks: &Remarks) -> Result<OrderKeys, Diagnostic> {
    let lack =
        || Place::whole(path).report("it has no [order] table", "put its keys under `[order]`");
    let file = files.read(path)?.ok_or_else(lack)?;
    let mut top = Table::parse(&file, "", remarks)?;
    let table = Some(top.table("order")?).filter(|table| !table.is_empty()).ok_or_else(lack)?;
    top.finish(&unsupported::NONE);
    OrderKeys::read(table)
}

fn spec_of(keys: OrderKeys, max_timeout: Option<Duration>) -> Result<OrderSpec, Diagnostic> {
    let (origin, occasion) = (&keys.origin, occasion_of(&keys)?);
    let task = match (keys.exec, keys.formula, keys.pool) {
        (Some(command), None, None) => Task::Command(command),
        (None, Some(formula), pool) => Task::Formula(formula, pool),
        (None, None, _) => {
            return Err(origin.place.report("the order does nothing", "set `exec` or `formula`"));
        }
        (Some(_), ..) => {
            return Err(origin
                .of("exec")
                .report("`exec` excludes `formula` and `pool`", "keep one of the two"));
        }
    };
    let mut spec = OrderSpec::new(occasion, task);
    let timeout = keys.timeout.filter(|it| !it.is_zero()).unwrap_or(spec.timeout);
    spec.timeout = max_timeout.filter(|it| !it.is_zero()).map_or(timeout, |most| timeout.min(most));
    spec.file = origin.place.file().to_string_lossy().into();
    (spec.description, spec.env) = (keys.description.unwrap_or_default(), keys.env);
    Ok(spec)
}

fn occasion_of(keys: &OrderKeys) -> Result<Occasion, Diagnostic> {
    let fault = |key: &str, fault: &str, hint: &str| {
        keys.origin.of(key).report(format!("`order.{key}` {fault}"), hint)
    };
    let lack = |key: &str, example: &str| {
        fault(key, "is missing", &format!("set it, as in `{key} = \"{example}\"`"))
    };
    Ok(match keys.trigger.ok_or_else(|| lack("trigger", "cooldown"))? {
        Trigger::Cooldown => match keys.interval.ok_or_else(|| lack("interval", "10m"))? {
            interval if interval < Duration::from_secs(1) => {
                return Err(fault("interval", "is under a second", "write \"1s\" or more"));
            }
            interval => Occasion::Cooldown(interval),
        },
        Trigger::Cron => {
            let schedule = keys.schedule.clone().ok_or_else(|| lack("schedule", "0 3 * * *"))?;
            cron::zone(keys.tz.as_deref()).map_err(|why| {
                fault(
                    "tz",
                    &format!("is no time zone: {why}"),
                    "write one such as \"Europe/Berlin\"",
                )
            })?;
            let hint = "write the minute, hour, day, month and weekday, as in \"0 3 * * *\"";
            cron::next_time(&schedule, keys.tz.as_deref(), clock::now())
                .map_err(|why| fault("schedule", &format!("cannot be read: {why}"), hint))?
                .ok_or_else(|| fault("schedule", "has no time that ever comes", hint))?;
            Occasion::Cron(schedule, keys.tz.clone())
        }
        Trigger::Condition => {
            let check = keys.check.clone().ok_or_else(|| lack("check", "test -s inbox"))?;
            Occasion::Condition(
                check,
                keys.check_timeout.filter(|it| !it.is_zero()).unwrap_or(CHECK_TIMEOUT),
            )
        }
        Trigger::Event => match keys.on.clone().ok_or_else(|| lack("on", "bead.closed"))? {
            kind if CityEvent::GAS_CITY_TYPES.contains(&kind.as_str()) => Occasion::Event(kind),
            _ => {
                let hint = format!("write one of {}", CityEvent::GAS_CITY_TYPES.join(", "));
                return Err(fault("on", "is no type of event that ever comes here", &hint));
            }
        },
        Trigger::Manual => Occasion::Manual,
    })
}
