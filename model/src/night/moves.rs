//! What agents and the operator do.

use std::{collections::BTreeSet, sync::Arc};

use gc_core::{
    agent::Trouble,
    attention::Kind,
    checkout::Job,
    city::client::{self, Directive},
    command::{Caller, Command, Invocation},
    config::Limit,
    names::{Token, WorkId},
    runtime::Tag,
    usage::{Charge, Spend, Tokens},
    work::{Work, WorkStatus},
};

use super::{
    Fault, Nature, Night,
    state::{INFALLIBLE, State},
};
use crate::{
    NOW,
    agent::{Mode, Puppet},
};

/// What can happen to a puppet. Each answer of the model costs one token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Move {
    /// The model answers, and the agent does as that says.
    Answer,
    /// The same, and it says to give a poisonous item back.
    GiveUp,
    BeRefused,
    Exit,
    GoDeaf,
}

impl Move {
    pub(super) fn fault(self) -> Option<Fault> {
        match self {
            Self::Answer | Self::GiveUp => None,
            Self::BeRefused => Some(Fault::Refusal),
            Self::Exit => Some(Fault::Exit),
            Self::GoDeaf => Some(Fault::Deafness),
        }
    }
}

impl State {
    pub(super) fn running(&self) -> Vec<Tag> {
        let live = self.machine.puppets.iter().filter(|(_, (_, puppet))| puppet.mode != Mode::Gone);
        live.map(|(tag, _)| tag.clone()).collect()
    }

    fn puppet(&mut self, tag: &Tag) -> &mut Puppet {
        &mut Arc::make_mut(&mut self.machine).puppets.get_mut(tag).expect("it runs").1
    }

    /// The item that the session of `tag` has in progress.
    pub(super) fn held(&self, tag: &Tag) -> Option<(WorkId, Nature)> {
        let is_held = |work: &Arc<Work>| {
            work.status == WorkStatus::InProgress && work.assignee == Some(tag.bead.token())
        };
        let work = self.records::<Work>().find(is_held)?;
        Some((work.id.clone(), self.truth.natures[&work.id]))
    }

    /// The sessions whose turns make no progress.
    pub(super) fn hung(&self) -> BTreeSet<Token> {
        let hangs = |tag: &Tag| matches!(self.held(tag), Some((_, Nature::Hanging)));
        self.running().into_iter().filter(hangs).map(|tag| tag.bead.token()).collect()
    }

    pub(super) fn moves_of(&self, tag: &Tag) -> Vec<Move> {
        let (_, puppet) = &self.machine.puppets[tag];
        // An answer takes longer than the controller needs to act on the one before it.
        if puppet.mode != Mode::Working || self.truth.answered.contains(&tag.bead) {
            return vec![Move::Exit];
        }
        match self.held(tag) {
            Some((_, Nature::Hanging)) => vec![Move::Exit],
            Some((_, Nature::Poisonous)) => vec![Move::Answer, Move::GiveUp, Move::BeRefused],
            Some(_) | None => vec![Move::Answer, Move::BeRefused, Move::Exit, Move::GoDeaf],
        }
    }

    pub(super) fn make_move(&mut self, tag: &Tag, which: Move) {
        self.is_stirred = true;
        match which {
            Move::Answer | Move::GiveUp => self.answer(tag, which == Move::GiveUp),
            Move::BeRefused => self.puppet(tag).fail(Trouble::Failing("529 overloaded".into())),
            Move::Exit => self.exit(tag),
            Move::GoDeaf => self.puppet(tag).is_deaf = true,
        }
    }

    fn answer(&mut self, tag: &Tag, gives_up: bool) {
        let token = Spend::new("model", Tokens::new([0, 1, 0, 0]), None);
        Arc::make_mut(&mut self.machine).answer(tag, Charge::new(NOW, token));
        self.truth.answered.insert(tag.bead.clone());
        let Some((item, nature)) = self.held(tag) else {
            self.give(tag, Command::Hook { claim: true });
            if self.held(tag).is_none() {
                self.give(tag, Command::DrainAck);
                self.puppet(tag).mode = Mode::Idle;
            }
            return;
        };
        if self.machine.is_metered {
            *self.truth.answers.entry(item.clone()).or_default() += 1;
        }
        match nature {
            Nature::Sound | Nature::Conflicting => {
                self.edit(
                    tag,
                    &format!("{item}{}", if nature == Nature::Sound { "" } else { "!" }),
                );
                Arc::make_mut(&mut self.machine).repository.commit(&tag.bead);
                self.give(tag, Command::Finish(item));
            }
            Nature::Untidy => {
                self.edit(tag, item.as_str());
                self.give(tag, Command::Finish(item.clone()));
                self.note_defeat(tag);
                self.give(tag, Command::Requeue(item));
            }
            Nature::Poisonous if gives_up => {
                self.note_defeat(tag);
                self.give(tag, Command::Requeue(item));
            }
            Nature::Poisonous => self.exit(tag),
            Nature::Puzzling => self.puppet(tag).mode = Mode::Idle,
            Nature::Looping | Nature::Hanging => {}
        }
    }

    fn edit(&mut self, tag: &Tag, change: &str) {
        if self.config().templates().any(|template| template.process.has_worktree()) {
            Arc::make_mut(&mut self.machine).repository.edit(&tag.bead, change);
        }
    }

    /// `gc worktree prune --force`.
    fn prune(&mut self) {
        for removal in client::prunings(self.store.view(), None, true).expect(INFALLIBLE) {
            let job = Job::Remove(removal.clone());
            let finding = Arc::make_mut(&mut self.machine).repository.perform(&job);
            self.run(client::Command::Direct(Directive::NoteRemoval(removal, finding), None));
        }
    }

    fn exit(&mut self, tag: &Tag) {
        self.note_defeat(tag);
        self.puppet(tag).mode = Mode::Gone;
    }

    fn note_defeat(&mut self, tag: &Tag) {
        if let Some((item, _)) = self.held(tag).filter(|_| self.outage().is_none()) {
            *self.truth.defeats.entry(item).or_default() += 1;
        }
    }

    fn give(&mut self, tag: &Tag, command: Command) {
        let caller = Some(Caller { bead: tag.bead.clone(), epoch: Some(tag.epoch) });
        self.run(Invocation { caller, ..command.into() });
    }

    /// The operator knows only what the attention list says.
    pub(super) fn mend(&mut self, night: &Night) -> Option<()> {
        let entries = self.attention();
        entries.first()?;
        self.truth.natures.values_mut().for_each(|nature| *nature = Nature::Sound);
        (self.truth.is_mended, self.truth.defeats) = (true, Default::default());
        for entry in entries {
            let direct = |directive| client::Command::Direct(directive, None);
            let item = WorkId::from(entry.subject.as_str());
            match entry.kind {
                Kind::SetAside if entry.remedy.starts_with("gc work retry") => {
                    self.run(direct(Directive::RetryItem(item)));
                }
                Kind::SetAside => {
                    _ = self.run(direct(Directive::LimitItem(item, Limit::new(None, Some(100)))))
                }
                Kind::Neglected => {
                    _ = self.run(Command::Nudge { target: entry.subject, text: "Yes.".into() })
                }
                Kind::KeptWorktree => self.prune(),
                Kind::Landing => Arc::make_mut(&mut self.machine).repository.is_obstructed = false,
                Kind::Budget => self.reload(night.raised.as_ref()?),
                _ => {}
            }
        }
        Some(())
    }
}
