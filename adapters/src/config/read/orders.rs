//! Reads the keys of an order, and the city's `[orders]` table.

use std::{collections::BTreeMap, time::Duration};

use super::declaration::{PackScope, read_env, read_scope};
use crate::config::text::{
    diagnostic::{Diagnostic, Place},
    table::{Origin, Table},
    unsupported,
};

/// The `[orders]` of `city.toml` and of `site.toml` together.
#[derive(Default)]
pub(crate) struct OrdersDecl {
    pub(crate) enabled: Option<bool>,
    pub(crate) skip: Vec<(String, Place)>,
    pub(crate) max_timeout: Option<Duration>,
    pub(crate) overrides: Vec<Override>,
    /// Why it could not be read. It may have meant to hold any order back, so none is then in force.
    pub(crate) fault: Option<Diagnostic>,
}

impl OrdersDecl {
    /// Adds what the top level of one file says. The released `gc` took any value here.
    pub(crate) fn read(&mut self, top: &mut Table<'_>) {
        if let Err(fault) = top.table("orders").and_then(|table| self.read_table(table)) {
            top.remarks.warn(fault.clone());
            self.fault = Some(fault);
        }
    }

    fn read_table(&mut self, mut table: Table<'_>) -> Result<(), Diagnostic> {
        self.enabled = table.flag("enabled")?.or(self.enabled);
        self.skip.extend(table.placed_texts("skip")?);
        self.max_timeout = table.duration("max_timeout")?.or(self.max_timeout);
        self.overrides.extend(table.each("overrides", |mut table| {
            let (name, rig) = (table.required_text("name")?, table.text("rig")?);
            Ok(Override { name, rig, keys: OrderKeys::read(table)? })
        })?);
        table.finish(&unsupported::NONE);
        Ok(())
    }
}

/// An `[[orders.overrides]]` table.
pub(crate) struct Override {
    pub(crate) name: String,
    /// `*` is every rig, and the city too.
    pub(crate) rig: Option<String>,
    pub(crate) keys: OrderKeys,
}

/// The kinds of occasion.
#[derive(Clone, Copy)]
pub(crate) enum Trigger {
    Cooldown,
    Cron,
    Condition,
    Event,
    Manual,
}

/// An `[order]` table, or what an override changes in one.
#[derive(Clone)]
pub(crate) struct OrderKeys {
    pub(crate) trigger: Option<Trigger>,
    pub(crate) interval: Option<Duration>,
    pub(crate) schedule: Option<String>,
    pub(crate) tz: Option<String>,
    pub(crate) check: Option<String>,
    pub(crate) check_timeout: Option<Duration>,
    pub(crate) on: Option<String>,
    pub(crate) exec: Option<String>,
    pub(crate) formula: Option<String>,
    pub(crate) pool: Option<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) enabled: Option<bool>,
    pub(crate) description: Option<String>,
    pub(crate) scope: Option<PackScope>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) origin: Origin,
}

impl OrderKeys {
    pub(crate) fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        let triggers = [
            ("cooldown", Trigger::Cooldown),
            ("cron", Trigger::Cron),
            ("condition", Trigger::Condition),
            ("event", Trigger::Event),
            ("manual", Trigger::Manual),
        ];
        Ok(Self {
            trigger: table.choice("trigger", &triggers)?.or(table.choice("gate", &triggers)?),
            interval: table.duration("interval")?,
            schedule: table.text("schedule")?,
            tz: table.text("tz")?,
            check: table.text("check")?,
            check_timeout: table.duration("check_timeout")?,
            on: table.text("on")?,
            exec: table.text("exec")?,
            formula: table.text("formula")?,
            pool: table.text("pool")?,
            timeout: table.duration("timeout")?,
            enabled: table.flag("enabled")?,
            description: table.text("description")?,
            scope: read_scope(&mut table)?,
            env: read_env(&mut table)?,
            origin: table.finish(&unsupported::ORDER),
        })
    }

    /// Takes over each key that `later` has.
    pub(crate) fn absorb(&mut self, later: &Self) {
        macro_rules! replace {
            ($($key:ident)*) => {$(self.$key = later.$key.as_ref().or(self.$key.as_ref()).cloned();)*};
        }
        replace! {
            trigger interval schedule tz check check_timeout on exec formula pool timeout enabled
            description
        }
        self.env.extend(later.env.clone());
        self.origin.absorb(&later.origin);
    }
}
