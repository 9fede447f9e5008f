//! What may happen in the world of a cut.

use gc_core::{
    command::{Action, Command},
    config::{Mode, NamedSession},
    work::Work,
};

use super::{Bounds, cut::Cut};
use crate::{
    clock::NOW,
    world::{Budget, Fault, Order, World},
};

/// A state has a bit for each order.
const ORDERS: usize = u16::BITS as usize;
const ITEM: &str = "job";

impl Cut<'_> {
    fn has_check(&self) -> bool {
        self.config.templates().any(|member| member.scale_check.is_some())
    }

    /// Everyday commands. A pin, a hold or a manual session keeps a slot because someone chose so.
    pub(super) fn orders(&self) -> Vec<Order> {
        let order = |words, command: Command| Order {
            words,
            invocation: command.into(),
            from_session: false,
        };
        let session = |verb, action, named: &NamedSession| {
            order(
                format!("session {verb} {}", named.id),
                Command::Session(action, named.id.token()),
            )
        };
        let sling = |target: String| {
            let words = format!("sling {target} {ITEM}");
            order(words, Command::Sling { target: target.into(), work: ITEM.into() })
        };
        let is_on_demand = |named: &&NamedSession| named.mode == Mode::OnDemand;
        let mut orders = Vec::from_iter(
            self.own_names().filter(is_on_demand).map(|named| sling(named.id.to_string())),
        );
        if self.is_pool && !self.has_check() {
            orders.push(sling(format!("template:{}", self.agent)));
        }
        if !orders.is_empty() {
            orders.push(order(format!("work close {ITEM}"), Command::Finish(ITEM.into())));
        }
        orders.extend(self.own_names().map(|named| session("close", Action::Close, named)));
        let others = self.config.named_sessions().filter(|named| named.template != self.agent);
        let sleepers = self.own_names().chain(others).filter(is_on_demand);
        orders.extend(sleepers.map(|named| session("wake", Action::Wake, named)));
        orders.truncate(ORDERS);
        orders
    }

    pub(super) fn world(&self, Bounds { commands, faults }: Bounds) -> World {
        let floors = self.config.templates().map(|member| member.min_active_sessions.max(1));
        World {
            seeds: vec![vec![Work::new(ITEM.into(), ITEM.into(), NOW).into()]],
            orders: self.orders(),
            clients: 1,
            faults: vec![Fault::Death, Fault::FailedStart],
            answers: if self.has_check() { vec![Some(0), Some(1)] } else { Vec::new() },
            budget: Budget {
                commands,
                faults,
                answers: if self.has_check() { commands } else { 0 },
                ..Budget::default()
            },
            size: floors.chain(self.config.named_sessions().map(|_| 1)).sum(),
            ..World::new("verify", self.config.clone())
        }
    }
}
