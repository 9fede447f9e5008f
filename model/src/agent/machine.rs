//! Everything outside the store: puppets, their terminals, and an adapter that does as the real one.

use std::collections::{BTreeMap, BTreeSet};

use gc_core::{
    agent::{Act, Input, Interest, Look, Opening, Order, Outcome, delivery},
    attention::Notice,
    city::controller::{Effect, Report},
    config::PromptDelivery,
    names::SessionName,
    runtime::{self, Condition, Exit, Observation, Sighting, Tag},
    usage::{Charge, Query, Reading},
};

use super::{Dialog, Mode, Puppet, Repository};

/// What every prompt renders to.
pub const PROMPT: &str = "the prompt";

/// The puppets of a city.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Machine {
    /// Those that run, and the remains of those that have exited.
    pub puppets: BTreeMap<Tag, (SessionName, Puppet)>,
    /// What each conversation that has begun had heard when its last run was stopped.
    pub conversations: BTreeMap<String, Vec<String>>,
    /// The runs that the controller has looked at.
    pub watched: BTreeSet<Tag>,
    /// The dialogs that each start opens with.
    pub dialogs: Vec<Dialog>,
    /// Whether no transcript can be read, as in a pod.
    pub lacks_transcripts: bool,
    /// Whether transcripts say what answers have cost.
    pub is_metered: bool,
    /// What each answer of each conversation has cost.
    pub charges: BTreeMap<String, Vec<Charge>>,
    /// Whether the operator cannot be told.
    pub fails_to_notify: bool,
    /// The repository of the sessions that have worktrees.
    pub repository: Repository,
}

/// Something that an effect did, for the properties to judge.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deed {
    /// A run was spawned. If it resumes, this says whether there was a conversation to resume.
    Spawned(Option<bool>),
    /// Its setup commands were run.
    SetUp,
    /// This input was given to a puppet that was as this.
    Typed(Input, Box<Puppet>),
    /// The session model's stop has ended a puppet that was as this.
    Stopped(Box<Puppet>),
    /// The operator was given this notice.
    Told(Box<Notice>),
}

impl Machine {
    /// What a listing gives.
    pub fn observe(&self) -> Observation {
        let sighting = |(tag, (name, puppet)): (&Tag, &(SessionName, Puppet))| Sighting {
            tag: tag.clone(),
            name: name.clone(),
            condition: match puppet.mode {
                Mode::Gone => Condition::Exited(Exit { status: Some(1), output: String::new() }),
                _ => Condition::Alive { last_activity: None, attached: false },
            },
        };
        Observation::Listed(self.puppets.iter().map(sighting).collect())
    }

    /// A fresh look at each run that is watched.
    pub fn looks(&self) -> BTreeMap<Tag, Look> {
        let look = |tag: &Tag| {
            let mut look = self.puppets.get(tag)?.1.look(!self.lacks_transcripts);
            if let Some(transcript) = look.transcript.as_mut().filter(|_| self.is_metered) {
                transcript.path.clone_from(&transcript.key);
            }
            Some((tag.clone(), look))
        };
        self.watched.iter().filter_map(look).collect()
    }

    /// Has the model give the puppet of `tag` an answer, which costs `charge`.
    pub fn answer(&mut self, tag: &Tag, charge: Charge) {
        if let Some((_, puppet)) = self.puppets.get_mut(tag) {
            puppet.replies += 1;
            if self.is_metered {
                self.charges.entry(puppet.key.clone()).or_default().push(charge);
            }
        }
    }

    fn read(&self, query: &Query) -> Reading {
        let charges = self.charges.get(&query.source.key).map_or(&[][..], Vec::as_slice);
        query.answered(Ok(vec![query.rest_of("", charges)]))
    }

    /// The puppets that run.
    pub fn running(&mut self) -> impl Iterator<Item = (&Tag, &mut Puppet)> {
        let all = self.puppets.iter_mut().map(|(tag, (_, puppet))| (tag, puppet));
        all.filter(|(_, puppet)| puppet.mode != Mode::Gone)
    }

    /// Performs `effect`, and says what is to be reported and what it did.
    pub fn perform(&mut self, effect: &Effect) -> (Option<Report>, Option<Deed>) {
        let tell = |tag: &Tag, outcome| Some(Report::Agent(tag.clone(), outcome));
        match effect {
            Effect::Agent(Order::Spawn(opening)) => {
                let deed = self.spawn(opening);
                let result = deed.as_ref().map(drop).ok_or_else(|| "the name is taken".into());
                let report = runtime::Report::Started(opening.launch.tag.clone(), result);
                (Some(Report::Session(report)), deed)
            }
            Effect::Agent(order @ Order::Watch(_, interest)) => {
                match interest {
                    Interest::None => self.watched.remove(order.tag()),
                    _ => self.watched.insert(order.tag().clone()),
                };
                (None, None)
            }
            Effect::Agent(order @ Order::SetUp(opening)) => {
                (tell(order.tag(), Outcome::SetUp(prompt(opening))), Some(Deed::SetUp))
            }
            Effect::Agent(Order::Act(act)) => {
                let deed = self.act(act);
                (tell(&act.tag, if deed.is_some() { Outcome::Done } else { Outcome::Stale }), deed)
            }
            Effect::Agent(Order::Stop(stop)) => {
                self.stop(&stop.tag);
                (tell(&stop.tag, Outcome::Done), None)
            }
            Effect::Session(runtime::Effect::Stop(stop)) => {
                let puppet = self.puppets.get(&stop.tag).map(|(_, puppet)| puppet.clone());
                self.stop(&stop.tag);
                let report = runtime::Report::Stopped(stop.tag.clone(), Ok(()));
                (Some(Report::Session(report)), puppet.map(|it| Deed::Stopped(it.into())))
            }
            Effect::Read(queries) => {
                (Some(Report::Read(queries.iter().map(|query| self.read(query)).collect())), None)
            }
            Effect::Notify(notice, _) if !self.fails_to_notify => {
                (Some(Report::Notified(Ok(()))), Some(Deed::Told(notice.clone())))
            }
            Effect::Git(job) => {
                (Some(Report::Git(job.clone(), self.repository.perform(job))), None)
            }
            other => (other.failed("the model has no scripts".into()), None),
        }
    }

    fn spawn(&mut self, opening: &Opening) -> Option<Deed> {
        let launch = &opening.launch;
        let is_holder = |(name, puppet): &(SessionName, Puppet)| {
            *name == launch.name && puppet.mode != Mode::Gone
        };
        if self.puppets.values().any(is_holder) {
            return None;
        }
        let remains = self.puppets.iter().find(|(_, (name, _))| *name == launch.name);
        if let Some(tag) = remains.map(|(tag, _)| tag.clone()) {
            self.stop(&tag);
        }
        if launch.process.has_worktree() {
            self.repository.take_up(&launch.tag);
        }
        let earlier = launch.resumes().then(|| self.conversations.get(&opening.key));
        let heard = earlier.flatten().cloned().unwrap_or_default();
        let is_argument = delivery(&launch.process) != PromptDelivery::Typed;
        let puppet = Puppet {
            key: opening.key.clone(),
            mode: if earlier == Some(None) { Mode::Gone } else { Mode::Loading },
            dialogs: self.dialogs.iter().copied().collect(),
            argument: prompt(opening).filter(|_| is_argument),
            draft: String::new(),
            unread: Default::default(),
            recorded: heard.len(),
            heard,
            results: 0,
            replies: self.charges.get(&opening.key).map_or(0, |all| all.len() as u32),
            trouble: None,
            is_deaf: false,
        };
        let deed = Deed::Spawned(earlier.map(|conversation| conversation.is_some()));
        self.puppets.insert(launch.tag.clone(), (launch.name.clone(), puppet));
        Some(deed)
    }

    /// Like the real adapter it looks once more, and does not type behind input that is unread.
    fn act(&mut self, act: &Act) -> Option<Deed> {
        let (_, puppet) = self.puppets.get_mut(&act.tag)?;
        let is_queued = !puppet.unread.is_empty() && !matches!(act.input, Input::Send(_));
        if is_queued || !act.fits(&puppet.look(!self.lacks_transcripts)) {
            return None;
        }
        let deed = Deed::Typed(act.input.clone(), puppet.clone().into());
        puppet.unread.push_back(act.input.clone());
        Some(deed)
    }

    fn stop(&mut self, tag: &Tag) {
        self.watched.remove(tag);
        if let Some((_, puppet)) = self.puppets.remove(tag)
            && !puppet.heard.is_empty()
        {
            self.conversations.insert(puppet.key, puppet.heard);
        }
    }
}

fn prompt(opening: &Opening) -> Option<String> {
    let launch = &opening.launch;
    (launch.process.prompt.file.is_some() && !launch.resumes()).then(|| PROMPT.into())
}
