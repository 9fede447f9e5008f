//! Finds work items that wait for each other. Only an import can bring such a cycle in.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec::Vec,
};

use crate::{
    base::names::WorkId,
    session::{
        records::work::Work,
        store::{Key, Snapshot, Unreadable},
    },
};

fn blockers(snapshot: &dyn Snapshot, id: &WorkId) -> Result<Vec<WorkId>, Unreadable> {
    let work = snapshot.value::<Work>(&Key::Id(id.token()))?.filter(|work| work.is_unfinished());
    Ok(work.iter().flat_map(|work| work.waiting_for.iter().cloned()).collect())
}

/// Whether `item` is `other`, or waits for it, directly or not.
pub(crate) fn leads_to(
    snapshot: &dyn Snapshot,
    item: &WorkId,
    other: &WorkId,
) -> Result<bool, Unreadable> {
    let (mut unvisited, mut seen) = (Vec::from([item.clone()]), BTreeSet::new());
    while let Some(id) = unvisited.pop() {
        if id == *other {
            return Ok(true);
        }
        if seen.insert(id.clone()) {
            unvisited.extend(blockers(snapshot, &id)?);
        }
    }
    Ok(false)
}

/// An item on each cycle that can be reached from `items`, with the next item on that cycle.
pub(crate) fn cycles(
    snapshot: &dyn Snapshot,
    items: &[Arc<Work>],
) -> Result<BTreeMap<WorkId, WorkId>, Unreadable> {
    let (mut found, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for root in items.iter().filter(|work| !work.waiting_for.is_empty()) {
        if !seen.insert(root.id.clone()) {
            continue;
        }
        // A depth-first search. Each item on the path has the blockers that are yet to be followed.
        let mut path = Vec::from([(root.id.clone(), blockers(snapshot, &root.id)?)]);
        let mut on_path = BTreeSet::from([root.id.clone()]);
        while let Some((id, unfollowed)) = path.last_mut() {
            match unfollowed.pop() {
                None => {
                    on_path.remove(id);
                    path.pop();
                }
                Some(blocker) if on_path.contains(&blocker) => {
                    found.insert(id.clone(), blocker);
                }
                Some(blocker) if seen.insert(blocker.clone()) => {
                    on_path.insert(blocker.clone());
                    path.push((blocker.clone(), blockers(snapshot, &blocker)?));
                }
                Some(_) => {}
            }
        }
    }
    Ok(found)
}
