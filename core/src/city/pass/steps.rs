//! The steps of workflows that wait for the controller: checks, and landings.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::ToString,
    vec::Vec,
};

use super::Pass;
use crate::{
    base::{error::Error, names::WorkId},
    checkout::{Branch, Landing},
    city::{DetailKey, client::land},
    session::{config::Fingerprint, store::ALL},
    tracker::{Judge, Listing, PASSED, Part, Repetition, Role, Tracked},
    workflow::{Answer, Errand, Script, Ticket},
};

impl Pass<'_, '_> {
    pub(super) fn advance_steps(&mut self) -> Result<(), Error> {
        if self.facts.city.stopped {
            return Ok(());
        }
        for work in self.facts.view.listed(&Listing::Due, ALL)? {
            let step = self.facts.view.tracked(work)?;
            match step.card.part.as_ref() {
                Some(part @ Part { role: Role::Repeat(repetition), .. }) => {
                    self.check(&step, part, repetition)?
                }
                Some(Part { role: Role::Land, .. }) => self.land_before(&step)?,
                Some(_) | None => {}
            }
        }
        Ok(())
    }

    /// A check only looks, so the next controller simply runs one again that this one has not seen end.
    fn check(&mut self, step: &Tracked, part: &Part, repetition: &Repetition) -> Result<(), Error> {
        let (Judge::Script(path, limit), Some(attempt)) =
            (&repetition.judge, repetition.attempts.last())
        else {
            return Ok(());
        };
        let (id, branch) =
            (&step.work.id, self.facts.view.get::<Branch>(&DetailKey::Branch(attempt.clone()))?);
        let mut env = BTreeMap::from([
            ("GC_BEAD_ID".into(), attempt.to_string()),
            ("GC_ITERATION".into(), repetition.attempts.len().to_string()),
            ("GC_WORKFLOW_ID".into(), part.root.to_string()),
        ]);
        env.extend(branch.map(|branch| ("GC_BRANCH".into(), branch.name.clone())));
        let script = Script {
            text: path.clone(),
            order: None,
            rig: step.work.rig.clone(),
            env,
            limit: *limit,
        };
        let (ticket, errand) =
            (Ticket { subject: id.token(), is_task: false }, Errand::Run(script.into()));
        let answer = self.ask(&ticket, Fingerprint::of_texts(["check", attempt.as_str()]), || {
            Some(errand.clone())
        });
        let result = match answer {
            None => return Ok(()),
            Some(Answer::Passed) => Ok(Ok(())),
            Some(Answer::Failed(why)) => Ok(Err(why)),
            // A check that cannot be run says nothing of the attempt, and must not use another up.
            Some(Answer::Undone(why)) => Err(why),
            Some(other) => Err(format!("{other:?}")),
        };
        if result.is_err() {
            self.ask_again_later(&ticket, errand);
        }
        let mut commit = self.begin();
        commit.go_on(self.view(), self.now(), |board| match result {
            Ok(verdict) => board.conclude_check(id, attempt, verdict),
            Err(obstacle) => board.note_obstacle(id, Some(obstacle)),
        })?;
        self.submit(commit)
    }

    /// Asks for the landing of each branch that leads up to `step`, which passes once all have landed.
    /// One that is rejected goes back to its agent, and is asked for again when that has closed it.
    fn land_before(&mut self, step: &Tracked) -> Result<(), Error> {
        let (mut unvisited, mut seen) =
            (Vec::from_iter(step.work.blocked_by.iter().cloned()), BTreeSet::<WorkId>::new());
        let mut is_complete = true;
        while let Some(id) = unvisited.pop() {
            let item =
                seen.insert(id.clone()).then(|| self.view().item(&id)).transpose()?.flatten();
            let Some(item) = item.filter(|item| item.card.part.is_some()) else { continue };
            unvisited.extend(item.work.blocked_by.iter().cloned());
            let Some(branch) = self.view().get::<Branch>(&DetailKey::Branch(id))? else { continue };
            let is_closed = !item.work.is_unfinished();
            is_complete &= is_closed && !branch.landing.is_outstanding();
            if is_closed && branch.landing == Landing::Unasked {
                let mut commit = land(self.view(), &item.work, true, self.now())?;
                commit.sessions = self.begin().sessions;
                self.submit(commit)?;
            }
        }
        if is_complete {
            let mut commit = self.begin();
            commit.go_on(self.view(), self.now(), |board| {
                board.close_as(&step.work.id, PASSED, "")
            })?;
            self.submit(commit)?;
        }
        Ok(())
    }
}
