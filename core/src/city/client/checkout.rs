//! The part that worktrees and branches have in a claim, a close and the commands of their own.

use alloc::{collections::BTreeSet, format, string::String, sync::Arc, vec, vec::Vec};

use super::accompany::not_for_a_session;
use crate::{
    base::{
        error::{Code, Error},
        names::BeadId,
        phrase::word,
        time::Timestamp,
    },
    checkout::{Branch, Delivery, Finding, Job, Landing, Remark, Removal, Switch, Worktree},
    city::{CityCommit, CityView, Detail, DetailIndex, DetailKey, News},
    session::{
        command::{Caller, Command, Invocation, Outcome},
        config::{Config, Rig},
        records::{
            bead::Bead,
            work::{Work, WorkStatus},
        },
        store::{Index, Key},
    },
};

/// How many files a refusal names.
const NAMED_FILES: usize = 10;

/// The rig of which `bead` has a worktree, if it has one.
fn rig_of_worktree<'a>(config: &'a Config, bead: &Bead) -> Option<&'a Rig> {
    config.rig_of(config.template(&bead.template).filter(|it| it.process.has_worktree())?)
}

impl CityCommit {
    /// Gives `work` a branch that `holder` holds, if that has a worktree.
    pub(super) fn take_branch(
        &mut self,
        view: CityView<'_>,
        config: &Config,
        holder: &Bead,
        work: &Work,
    ) -> Result<Option<Branch>, Error> {
        let Some(rig) = rig_of_worktree(config, holder) else { return Ok(None) };
        let stored = view.get::<Branch>(&DetailKey::Branch(work.id.clone()))?;
        let branch = match stored.as_deref().filter(|branch| branch.rig.name == rig.name) {
            Some(branch) => {
                Branch { holder: holder.id.clone(), rig: rig.clone(), ..branch.clone() }
            }
            None => Branch::new(work, rig.clone(), holder.id.clone()),
        };
        if stored.as_deref() != Some(&branch) {
            self.replace(stored.as_ref(), branch.clone());
        }
        Ok(Some(branch))
    }
}

/// Whether `invocation` claims for a session that has a worktree.
pub(super) fn is_followed_by_switch(
    view: CityView<'_>,
    invocation: &Invocation,
) -> Result<bool, Error> {
    let claims = matches!(
        invocation.command,
        Command::Claim(_) | Command::ClaimFirst(_) | Command::Hook { claim: true }
    );
    has_worktree(view, invocation.caller.as_ref().filter(|_| claims))
}

fn has_worktree(view: CityView<'_>, caller: Option<&Caller>) -> Result<bool, Error> {
    let Some(caller) = caller else { return Ok(false) };
    let (_, config) = view.sessions.city_and_config()?;
    let bead = view.sessions.value::<Bead>(&Key::Id(caller.bead.token()))?;
    Ok(bead.is_some_and(|bead| rig_of_worktree(&config, &bead).is_some()))
}

/// The switch that follows a claim with this outcome, and what must be stored first. An item that
/// was claimed before its session had a worktree gets its branch only now.
pub(super) fn switch_after(
    view: CityView<'_>,
    outcome: &Outcome,
) -> Result<Option<(CityCommit, Switch)>, Error> {
    let work = match outcome {
        Outcome::Work(work) => Some(work),
        Outcome::Items(items) => items.first(),
        _ => None,
    };
    let Some((work, owner)) = work.and_then(|work| Some((work, work.assignee.clone()?))) else {
        return Ok(None);
    };
    let Some(holder) = view.sessions.value::<Bead>(&Key::Id(owner))? else { return Ok(None) };
    let (mut commit, (_, config)) = (CityCommit::default(), view.sessions.city_and_config()?);
    let branch = commit.take_branch(view, &config, &holder, work)?;
    branch.map(|branch| Ok((commit, switch_to(view, work, branch)?))).transpose()
}

/// `branch`, which is that of `work`, with what it begins from.
pub fn switch_to(view: CityView<'_>, work: &Work, branch: Branch) -> Result<Switch, Error> {
    let (_, config) = view.sessions.city_and_config()?;
    let mut blockers = blockers_of(view, work, &branch)?;
    blockers.retain(|blocker| blocker.landing.is_outstanding());
    let is_other = |other: &Arc<Work>| other.id != work.id && is_held_by(other, &branch.holder);
    Ok(Switch {
        default_branch: config.oversight().policy_of(&branch.rig.name).default_branch,
        blockers: blockers.iter().filter_map(|blocker| blocker.tip.clone()).collect(),
        holds_others: view.sessions.values::<Work>(&Index::Assigned)?.iter().any(is_other),
        branch: Branch { rig: as_configured(&config, &branch.rig), ..branch },
    })
}

/// The branches of the blockers of `work`, in the repository of its own `branch`.
pub(in crate::city) fn blockers_of(
    view: CityView<'_>,
    work: &Work,
    branch: &Branch,
) -> Result<Vec<Arc<Branch>>, Error> {
    let mut blockers = Vec::new();
    let (mut unvisited, mut seen) =
        (Vec::from_iter(work.blocked_by.iter().rev().cloned()), BTreeSet::new());
    while let Some(id) = unvisited.pop() {
        if !seen.insert(id.clone()) {
            continue;
        }
        match view.get::<Branch>(&DetailKey::Branch(id.clone()))? {
            Some(blocker) => {
                blockers.extend((blocker.rig.name == branch.rig.name).then_some(blocker))
            }
            // A step that has no branch passes on the work of those that it needs.
            None => {
                let step = view.item(&id)?.filter(|item| item.card.part.is_some());
                unvisited.extend(
                    step.iter().flat_map(|step| step.work.blocked_by.iter().rev().cloned()),
                );
            }
        }
    }
    Ok(blockers)
}

/// A rig may have been moved since it was recorded, or have left the config.
pub(in crate::city) fn as_configured(config: &Config, rig: &Rig) -> Rig {
    config.rig(rig.name.as_str()).unwrap_or(rig).clone()
}

/// What the claimant is to hear once `switch` has ended so.
pub(super) fn remarks_on(switch: &Switch, finding: Finding) -> Result<Vec<Remark>, Error> {
    let Branch { item, name, landing, .. } = &switch.branch;
    let mut remarks = match finding {
        Finding::Switched(remarks) => remarks,
        other => {
            let message =
                format!("{item} is claimed, but its worktree is not on {name}: {}", cause(other));
            let hint =
                format!("correct that, then run `gc work claim {}` again", word(item.as_str()));
            return Err(Error::new(Code::RuntimeFailed, message, hint));
        }
    };
    if let Landing::Rejected(output) = landing {
        let hint = "correct that on this branch, commit, and close the item again";
        remarks.push(Remark::new(format!("{item} has failed to land: {output}"), hint.into()));
    }
    Ok(remarks)
}

fn cause(finding: Finding) -> String {
    match finding {
        Finding::Blocked(why) => why,
        other => format!("{other:?}"),
    }
}

/// What must be found out before `invocation` can close an item that has a branch.
pub(super) fn delivery_for(
    view: CityView<'_>,
    invocation: &Invocation,
) -> Result<Option<Job>, Error> {
    let Command::Finish(id) = &invocation.command else { return Ok(None) };
    let Some(work) = view.sessions.value::<Work>(&Key::Id(id.token()))? else { return Ok(None) };
    // What a session has done without a claim is on no branch, and would never land.
    let is_own = |caller: &Caller| work.assignee == Some(caller.bead.token());
    if work.status == WorkStatus::Open
        && has_worktree(view, invocation.caller.as_ref().filter(|it| is_own(it)))?
    {
        let hint = format!("`gc work claim {}` gives it its branch", word(id.as_str()));
        return Err(Error::new(Code::InvalidInput, format!("{id} has not been claimed"), hint));
    }
    let Some(branch) = view.get::<Branch>(&DetailKey::Branch(id.clone()))? else { return Ok(None) };
    let is_held = is_held_by(&work, &branch.holder);
    Ok(Some(Job::Deliver(switch_to(view, &work, Branch::clone(&branch))?, is_held)))
}

fn is_held_by(work: &Work, bead: &BeadId) -> bool {
    work.status == WorkStatus::InProgress && work.assignee == Some(bead.token())
}

/// Adds to the close of an item what `git` has found of its branch, or refuses that close.
pub(super) fn deliver(
    commit: &mut CityCommit,
    view: CityView<'_>,
    (job, finding): &(Job, Finding),
    now: Timestamp,
) -> Result<(), Error> {
    let Job::Deliver(Switch { branch, .. }, is_held) = job else { return Ok(()) };
    let (item, id) = (&branch.item, word(branch.item.as_str()));
    let delivery = match finding {
        Finding::Delivered(delivery) => delivery.clone(),
        // An item that nobody works on can always be closed, even if its repository is gone.
        _ if !is_held => Delivery::default(),
        other => {
            let message = format!("{item} cannot be closed: {}", cause(other.clone()));
            let hint = format!("correct that; or give the item up with `gc work requeue {id}`");
            return Err(Error::new(Code::RuntimeFailed, message, hint));
        }
    };
    if !delivery.uncommitted.is_empty() {
        let mut files = Vec::from_iter(delivery.uncommitted.iter().take(NAMED_FILES).cloned());
        files.extend((delivery.uncommitted.len() > NAMED_FILES).then(|| "and more".into()));
        let message = format!("{item} has changes that are not committed: {}", files.join(", "));
        let hint = format!(
            "commit them, or discard them with `git reset --hard && git clean -fd`, \
             and close it again; \
             or give it up with `gc work requeue {id}`"
        );
        return Err(Error::new(Code::InvalidInput, message, hint));
    }
    let (_, config) = view.sessions.city_and_config()?;
    let stored = view.get::<Branch>(&DetailKey::Branch(item.clone()))?;
    let mut after = branch.clone();
    // What has failed is not to land, any more than what was given up.
    let has_failed = commit
        .changes
        .iter()
        .any(|it| matches!(&it.after, Detail::Card(card) if card.id == *item && card.has_failed()));
    after.deliver(
        &delivery,
        *is_held && !has_failed,
        &config.oversight().policy_of(&branch.rig.name),
        now,
    );
    commit.replace(stored.as_ref(), after);
    Ok(())
}

/// Asks for the landing of `work`, or gives that up.
pub(in crate::city) fn land(
    view: CityView<'_>,
    work: &Work,
    lands: bool,
    now: Timestamp,
) -> Result<CityCommit, Error> {
    let (item, id) = (&work.id, word(work.id.as_str()));
    let refusal = |message, hint: String| Err(Error::new(Code::InvalidInput, message, hint));
    let Some(branch) = view.get::<Branch>(&DetailKey::Branch(item.clone()))? else {
        let hint = "only an agent config with `checkout = \"worktree\"` gives its items branches";
        return refusal(format!("{item} has no branch"), hint.into());
    };
    let landing = match (&branch.landing, lands) {
        _ if work.is_unfinished() => {
            return refusal(format!("{item} is not closed"), format!("see `gc work show {id}`"));
        }
        (Landing::Landed(_) | Landing::Pending(_), true) | (Landing::Abandoned, false) => {
            return Ok(CityCommit::default());
        }
        (Landing::Landed(_), false) => {
            return refusal(format!("{item} has landed"), "undo that with `git revert`".into());
        }
        // The fast-forward may be under way.
        (Landing::Pending(pending), false)
            if pending.merge.is_some() && pending.obstacle.is_none() =>
        {
            return refusal(format!("{item} is landing now"), "wait a moment".into());
        }
        (_, true) if branch.tip.is_none() => {
            let message = format!("{} was not found when {item} was closed", branch.name);
            return refusal(message, "merge its work with `git`".into());
        }
        (_, true) => Landing::asked(now),
        (_, false) => Landing::Abandoned,
    };
    let mut commit = CityCommit::default();
    commit.tell(item.token(), News::Landing(landing.clone()));
    commit.replace(Some(&branch), Branch { landing, ..Branch::clone(&branch) });
    // Its branch has the work of its blockers, so each of those lands first, under its own name.
    let mut blockers = if lands { blockers_of(view, work, &branch)? } else { Vec::new() };
    let mut seen = BTreeSet::from([item.clone()]);
    while let Some(blocker) = blockers.pop() {
        if blocker.landing == Landing::Unasked && seen.insert(blocker.item.clone()) {
            if let Some(work) = view.sessions.value::<Work>(&Key::Id(blocker.item.token()))? {
                blockers.extend(blockers_of(view, &work, &blocker)?);
            }
            commit.tell(blocker.item.token(), News::Landing(Landing::asked(now)));
            commit.replace(
                Some(&blocker),
                Branch { landing: Landing::asked(now), ..Branch::clone(&blocker) },
            );
        }
    }
    Ok(commit)
}

/// Each worktree that is not known to be gone, with its removal if its session has retired.
pub fn worktrees(view: CityView<'_>) -> Result<Vec<(Worktree, Option<Removal>)>, Error> {
    let all = view.all::<Worktree>(DetailIndex::PresentWorktrees)?;
    if all.is_empty() {
        return Ok(vec![]);
    }
    let assigned = view.sessions.values::<Work>(&Index::Assigned)?;
    let (_, config) = view.sessions.city_and_config()?;
    let with_removal = |worktree: Arc<Worktree>| {
        let worktree =
            Worktree { rig: as_configured(&config, &worktree.rig), ..Worktree::clone(&worktree) };
        let owner = worktree.bead.token();
        let owns_work = assigned.iter().any(|work| work.assignee.as_ref() == Some(&owner));
        let bead = view.sessions.value::<Bead>(&Key::Id(owner))?;
        let removal = bead.and_then(|bead| worktree.removal(&bead, owns_work));
        Ok((worktree, removal))
    };
    all.into_iter().map(with_removal).collect()
}

/// The removals that `gc worktree prune` makes.
pub fn prunings(
    view: CityView<'_>,
    caller: Option<&Caller>,
    is_forced: bool,
) -> Result<Vec<Removal>, Error> {
    if is_forced && caller.is_some() {
        return Err(not_for_a_session("force the removal of a worktree"));
    }
    let removals = worktrees(view)?.into_iter().filter_map(|(_, removal)| removal);
    Ok(removals.map(|removal| Removal { is_forced, ..removal }).collect())
}
