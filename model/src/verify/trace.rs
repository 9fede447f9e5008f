//! A run as its user would have seen it: commands, faults and the journal, without the controller's
//! reads and waits.

use gc_core::{journal::Reason, runtime::Effect};

use super::cut::Cut;
use crate::{
    graph::{Along, Graph, Node},
    step::{Action, Step},
    story::tell,
};

/// The most bystanders that are named.
const NAMED: usize = 5;

/// The shortest run that ends in `node`.
pub(super) fn to(node: Node, graph: &Graph, cut: &Cut<'_>) -> Vec<String> {
    let mut lines = vec![opening(cut)];
    for edge in graph.path(None, node, Along::All) {
        let (state, action) = graph.step(edge);
        lines.extend(graph.system.advance(&state, &action, |step, _| seen(step)).1);
    }
    lines
}

fn opening(cut: &Cut<'_>) -> String {
    let members = Vec::from_iter(cut.config.templates().map(|member| member.id.as_str()));
    let others = Vec::from_iter(cut.bystanders.iter().take(NAMED).map(|bead| bead.handle()));
    let running = match (others.join(", "), cut.bystanders.len()) {
        (_, 0) => return "the city starts".into(),
        (only, 1) => format!("{only} runs"),
        (all, ..=NAMED) => format!("{all} run"),
        (some, count) => format!("{some} and {} more run", count - NAMED),
    };
    format!("{running}, and no other session of {} does", members.join(" or "))
}

fn seen(step: &Step<'_>) -> Vec<String> {
    let name = |id: &str| {
        let bead = step.before.store.bead(id);
        bead.map_or_else(|| id.into(), |bead| format!("{} ({id})", bead.handle()))
    };
    match step.action {
        Action::Give(errand) => {
            vec![format!("someone runs `gc {}`", step.world.orders[errand.order].words)]
        }
        Action::Befall(tag, _) => vec![format!("{} dies", name(tag.bead.as_str()))],
        Action::Land(_, effect, Some(_)) => match &**effect {
            Effect::Start(launch) => {
                vec![format!("the start of {} fails", name(launch.tag.bead.as_str()))]
            }
            _ => vec![tell(step)],
        },
        Action::Answer(_) => vec![tell(step)],
        Action::Controller(..) if step.applied() => {
            let events = step.commit().into_iter().flat_map(|commit| &commit.events);
            let telling = events.filter(|event| {
                !matches!(
                    event.reason,
                    Reason::Materialized | Reason::SeenAlive | Reason::Stopping(_)
                )
            });
            telling.map(ToString::to_string).collect()
        }
        _ => Vec::new(),
    }
}
