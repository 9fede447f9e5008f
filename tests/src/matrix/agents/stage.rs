//! Plays the steps of one case. Each agent of its city does as the steps say.

use std::{collections::BTreeMap, sync::Arc};

use gc_adapters::{
    objects,
    screen::{Picture, Reader},
};
use gc_core::{
    agent::{Input, Trouble},
    attention::Search,
    bead::Bead,
    checkout::Branch,
    city::{
        self, Agents, CityCommit, CityEvent, CityView, Client, Controller, DetailKey, Detailed,
        Grouping,
        client::{self, Answering, Directive},
        controller::{Effect, Reply, Report, Request},
    },
    client::Presence,
    command::{Ambient, Caller, Command, Invocation, Trigger},
    config::{Fingerprint, Limit, Money},
    controller::{Role, Wait},
    delivery::{Mail, Nudge},
    error::Error,
    names::BeadId,
    resolve::{self, surface},
    runtime::Tag,
    store::{Stored, Verdict},
    time::{Timestamp, parse_duration},
    tracker::Item,
    transfer::export,
    usage::{Charge, Spend, Tokens},
    work::Work,
    workflow::Schedule,
};
use gc_model::agent::{Deed, Dialog, Machine, Mode, Puppet};
use serde_json::{Value, json};

use super::{Backend, keeper::Keeper, tracker, workshop::Workshop};
use crate::{
    Fallible,
    matrix::{
        Case, Step,
        grammar::{self, Words},
    },
    simulation::BEGINNING,
};

/// A controller that needs more passes than this at one instant is running away.
const MAX_PASSES: usize = 200;

pub(super) struct Stage {
    keeper: Keeper,
    controller: Controller,
    machine: Machine,
    workshop: Workshop,
    now: Timestamp,
    reports: Vec<Report>,
    /// What looks say besides what a puppet shows.
    progressed_at: Timestamp,
    touched_at: Option<Timestamp>,
    is_frozen: bool,
    is_abroad: bool,
    resets_at: Option<Timestamp>,
    /// The session whose agent the current step is about. By default, that is the first that runs.
    subject: Option<BeadId>,
    /// Whether the agent's transcript is kept from catching up.
    is_transcript_held: bool,
    /// What effects have done in the current step, and what it has stored.
    deeds: Vec<Deed>,
    changes: Vec<String>,
    writes: usize,
}

impl Stage {
    pub(super) fn new(case: &Case, backend: Backend) -> Fallible<Self> {
        let config = case.config.as_deref().ok_or("the case has no `config`")?;
        let mut stage = Self {
            workshop: Workshop::new(config)?,
            keeper: Keeper::new(backend)?,
            controller: new_controller(),
            machine: Machine::default(),
            now: BEGINNING,
            reports: Vec::new(),
            progressed_at: BEGINNING,
            touched_at: None,
            is_frozen: false,
            is_abroad: false,
            resets_at: None,
            subject: None,
            is_transcript_held: false,
            deeds: Vec::new(),
            changes: Vec::new(),
            writes: 0,
        };
        stage.run(grammar::reload(config, Trigger::Explicit, None).into())??;
        Ok(stage)
    }

    /// Plays one step, lets the city settle unless the step says `--hold`, and gives the keys that
    /// `expect` may name.
    pub(super) fn play(&mut self, step: &Step) -> Fallible<Value> {
        (self.deeds, self.changes, self.writes, self.workshop.begun) = Default::default();
        self.subject = step.caller.as_deref().map(Into::into);
        let mut words = Words::of(step)?;
        let is_held = words.flag("--hold");
        let answer = self.perform(words, step)?;
        if !is_held {
            self.settle()?;
        }
        let mut keys = self.view()?;
        match answer {
            Ok(answer) => keys["answer"] = answer,
            Err(error) => {
                keys["error"] = json!(error.code);
                keys["message"] = json!(format!("{error}; {}", error.hint));
            }
        }
        Ok(keys)
    }

    fn perform(&mut self, mut words: Words, step: &Step) -> Fallible<Result<Value, Error>> {
        let [question, reason, max_tokens] =
            ["--question", "--reason", "--max-tokens"].map(|it| words.option(it));
        let rig = step.rig.as_deref().map_or(Ambient::None, |rig| Ambient::Rig(rig.into()));
        let caller = step.caller.as_deref().map(|bead| Caller { bead: bead.into(), epoch: None });
        let asking =
            Invocation { rig: rig.clone(), caller: caller.clone(), ..Command::DrainAck.into() };
        let casting = match tracker::formula(&mut words, &self.workshop).transpose() {
            Ok(casting) => casting,
            Err(error) => return Ok(Err(error)),
        };
        match tracker::request(&mut words, asking.clone(), casting, self.now)? {
            Some(tracker::Request::Write(command)) => {
                return Ok(self.run(*command)?.map(|()| Value::Null));
            }
            Some(tracker::Request::List(filter)) => {
                let found =
                    self.keeper.read(|view| city::select(view, &filter, &asking, self.now))?;
                return Ok(
                    found.map(|items| items.iter().map(|item| json!(item.work.id)).collect())
                );
            }
            None => {}
        }
        let outcome = match *words.as_strs().as_slice() {
            ["session", "answer", target, choice] => {
                let mut answering = Answering::new(target.into(), choice.into());
                (answering.question, answering.rig, answering.caller) = (question, rig, caller);
                match self.keeper.post(&answering)? {
                    Some(outcome) => outcome,
                    None => self.run(client::Command::Answer(answering))?,
                }
            }
            ["work", "retry", id] => {
                self.run(client::Command::Direct(Directive::RetryItem(id.into()), caller))?
            }
            ["write", path] => self.run(self.workshop.write(path, &step.lines)?.into())?,
            ["order", "run", name] => {
                self.run(client::Command::Direct(Directive::RunOrder(name.into()), caller))?
            }
            ["work", "why", id] => {
                let waits = self
                    .keeper
                    .read(|view| view.item(&id.into())?.map(|it| view.waits(&it)).transpose())?;
                return Ok(waits.map(|waits| json!(waits)));
            }
            ["work", "land", id] => {
                self.run(client::Command::Direct(Directive::Land(id.into(), true), caller))?
            }
            ["work", "update", id] if max_tokens.is_some() => {
                let limit = Limit::new(None, max_tokens.map(|it| it.parse()).transpose()?);
                self.run(client::Command::Direct(Directive::LimitItem(id.into(), limit), caller))?
            }
            ["agent", "retry", config] => self
                .run(client::Command::Direct(Directive::RetryAgent(config.into(), rig), caller))?,
            ["stop", "--drain"] => self.run(client::Command::Drain(Command::Stop.into()))?,
            ["session", "logs", target] => {
                let now = self.now;
                let found =
                    self.keeper.read(|view| city::meter_of(view, &target.into(), &rig, now))?;
                return Ok(
                    found.map(|(_, meter)| json!(meter.map_or(0, |it| it.conversations.len())))
                );
            }
            ["screen", token] => return self.read_screen(token, step),
            ref event if self.happen(event)? => Ok(()),
            _ => {
                let invocation =
                    Invocation { rig, caller, ..grammar::command(words, step)?.into() };
                self.run(match reason {
                    Some(reason) => client::Command::Finish(invocation, reason),
                    None => invocation.into(),
                })?
            }
        };
        Ok(outcome.map(|()| Value::Null))
    }

    /// The rules that match the step's `lines`.
    fn read_screen(&mut self, token: &str, step: &Step) -> Fallible<Result<Value, Error>> {
        let (_, config) = self.keeper.read(|view| view.sessions.city_and_config())??;
        let template = match resolve::factory(&config, &surface::SCREEN, token, step.rig.as_deref())
        {
            Ok(id) => config.template(&id).ok_or("it resolved to no config")?,
            Err(error) => return Ok(Err(error)),
        };
        let reader = Reader::new(&template.process, config.screen_rules(&template.process))?;
        Ok(Ok(json!(reader.read(&Picture::of_lines(&step.lines.join("\n"))).rules)))
    }

    /// Lets something happen to the controller, the agent or the clock; false if `words` is a command.
    fn happen(&mut self, words: &[&str]) -> Fallible<bool> {
        match *words {
            ["settle"] => {}
            ["pass"] => self.pass()?,
            ["crash"] => {
                self.controller = new_controller();
                (self.reports, self.machine.watched, self.workshop.running) = Default::default();
            }
            ["advance", period] => self.now = self.now.after(parse_duration(period)?),
            ["clock", "back", period] => {
                self.now.0 -= i64::try_from(parse_duration(period)?.as_millis())?
            }
            ["script", how] => self.reports.push(self.workshop.end_script(how)?),
            ["dialogs", ref names @ ..] => {
                self.machine.dialogs =
                    names.iter().copied().map(dialog).collect::<Fallible<_>>()?;
            }
            ["abroad"] => self.is_abroad = true,
            ["transcript", "none"] => self.machine.lacks_transcripts = true,
            ["transcript", how @ ("held" | "written")] => self.is_transcript_held = how == "held",
            ["agent", how @ ("freezes" | "thaws")] => self.is_frozen = how == "freezes",
            ["agent", "progresses"] => self.progressed_at = self.now,
            ["transcript", "metered"] => self.machine.is_metered = true,
            ["notify", how @ ("ok" | "fail")] => self.machine.fails_to_notify = how == "fail",
            ["agent", "spends", tokens] => {
                let (tag, tokens) =
                    (self.running()?.0.clone(), Tokens::new([0, tokens.parse()?, 0, 0]));
                self.machine.answer(&tag, Charge::new(self.now, Spend::new("model", tokens, None)));
                self.progressed_at = self.now;
            }
            ["agent", "fails", words] => self.puppet()?.fail(Trouble::Failing(words.into())),
            ["agent", "is", "limited", "for", period] => {
                self.resets_at = Some(self.now.after(parse_duration(period)?));
                self.puppet()?.fail(Trouble::Limited("usage limit".into()));
            }
            ["agent", "turns", "deaf"] => self.puppet()?.is_deaf = true,
            ["agent", "edits", change] => {
                let bead = self.running()?.0.bead.clone();
                self.machine.repository.edit(&bead, change);
            }
            ["agent", "commits"] => {
                let bead = self.running()?.0.bead.clone();
                self.machine.repository.commit(&bead);
            }
            ["checkout", how @ ("dirty" | "clean")] => {
                self.machine.repository.is_obstructed = how == "dirty"
            }
            ["agent", "loads"] => self.puppet()?.load(),
            ["agent", "finishes"] => self.puppet()?.mode = Mode::Idle,
            ["agent", "exits"] => self.puppet()?.mode = Mode::Gone,
            ["agent", "turns", "strange"] => self.puppet()?.mode = Mode::Strange,
            ["agent", "asks", name] => self.puppet()?.mode = Mode::Asking(dialog(name)?, 0),
            ["agent", "loses", "input"] => self.puppet()?.unread.clear(),
            ["agent", "loses", "prompt"] => self.puppet()?.argument = None,
            ["person", "types", text] => self.puppet()?.draft = text.into(),
            ["person", "attaches"] => self.touched_at = Some(self.now),
            ["person", "answers"] => match self.puppet()?.mode {
                Mode::Asking(dialog, _) => self.puppet()?.choose(dialog, 1),
                _ => return Err("the agent asks nothing".into()),
            },
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn running(&mut self) -> Fallible<(&Tag, &mut Puppet)> {
        let is_meant = |tag: &Tag| self.subject.as_ref().is_none_or(|bead| *bead == tag.bead);
        Ok(self.machine.running().find(|(tag, _)| is_meant(tag)).ok_or("no such agent runs")?)
    }

    fn puppet(&mut self) -> Fallible<&mut Puppet> {
        Ok(self.running()?.1)
    }

    fn run(&mut self, command: client::Command) -> Fallible<Result<(), Error>> {
        let (mut client, now) = (Client::new(command), self.now);
        loop {
            match client.request() {
                client::Request::Read => self.keeper.read(|view| {
                    client.reply(client::Reply::Read(view, &now, Presence::Running));
                })?,
                client::Request::Commit(commit) => {
                    let verdicts = self.apply(std::slice::from_ref(commit))?;
                    client.reply(client::Reply::Committed(verdicts[0]));
                }
                client::Request::Git(job) => {
                    let finding = self.machine.repository.perform(job);
                    client.reply(client::Reply::Git(finding));
                }
                client::Request::Done(outcome) => return Ok(outcome.clone().map(drop)),
                other => return Err(format!("a step cannot {other:?}").into()),
            }
        }
    }

    fn apply(&mut self, commits: &[CityCommit]) -> Fallible<Vec<Verdict>> {
        let verdicts = self.keeper.apply(commits, self.now)?;
        for (commit, _) in commits.iter().zip(&verdicts).filter(|it| *it.1 == Verdict::Applied) {
            self.writes += 1;
            self.workshop.note(commit.journal());
            self.changes.extend(commit.events.iter().map(|event| match event {
                CityEvent::Agent(event) => event.note.to_string(),
                other => other.to_string(),
            }));
        }
        Ok(verdicts)
    }

    /// Runs passes, and lets the agent load, read and write its transcript, until neither does more.
    fn settle(&mut self) -> Fallible<()> {
        for _ in 0..MAX_PASSES {
            let before = self.machine.clone();
            for (_, puppet) in self.machine.running() {
                if puppet.mode == Mode::Loading {
                    puppet.load();
                }
                puppet.read();
                if !self.is_transcript_held {
                    puppet.recorded = puppet.heard.len();
                }
            }
            if self.machine.looks() != before.looks() {
                self.progressed_at = self.now;
            }
            self.pass()?;
            let is_at_rest = !matches!(self.controller.request(), Request::Wait(Wait::No));
            if is_at_rest && self.reports.is_empty() && self.machine == before {
                return Ok(());
            }
        }
        Err(format!("the controller is still busy after {MAX_PASSES} passes").into())
    }

    /// Takes the controller from one wait to the next. Its effects land at once.
    fn pass(&mut self) -> Fallible<()> {
        let now = self.now;
        self.controller.reply(Reply::Woken(std::mem::take(&mut self.reports), now));
        loop {
            match self.controller.request() {
                Request::Observe => {
                    let mut looks = self.machine.looks();
                    for look in looks.values_mut() {
                        (look.progressed_at, look.touched_at) =
                            (self.progressed_at, self.touched_at);
                        look.resets_at = self.resets_at;
                        (look.is_frozen, look.is_abroad) = (self.is_frozen, self.is_abroad);
                    }
                    self.controller.reply(Reply::Observed(self.machine.observe(), looks));
                }
                Request::Read => {
                    self.keeper.read(|view| self.controller.reply(Reply::Read(view, &now)))?;
                }
                Request::Commit(commits) => {
                    let commits = commits.to_vec();
                    let verdicts = self.apply(&commits)?;
                    self.controller.reply(Reply::Committed(&verdicts));
                }
                Request::Issue(effects) => {
                    let effects: Vec<Effect> = effects.to_vec();
                    for effect in &effects {
                        let (report, deed) = match effect {
                            Effect::Errand(ticket, errand) => {
                                (self.workshop.perform(ticket, errand)?, None)
                            }
                            other => self.machine.perform(other),
                        };
                        self.reports.extend(report);
                        self.deeds.extend(deed);
                    }
                    self.controller.reply(Reply::Issued);
                }
                Request::Wait(_) | Request::Exit(Ok(())) => return Ok(()),
                other => return Err(format!("the controller asks for {other:?}").into()),
            }
        }
    }

    fn view(&mut self) -> Fallible<Value> {
        let now = self.now;
        let mut keys = self.keeper.read(|view| -> Fallible<Value> {
            let records = export(view.sessions)?;
            let beads = Vec::from_iter(records.iter().cloned().filter_map(Bead::of));
            let mail = records.iter().cloned().filter_map(Mail::of);
            let mail = Vec::from_iter(mail.map(|it| format!("{}: {}", it.to, it.subject)));
            let (bead, agents) = (beads.first(), Agents::of(view, &beads, Presence::Running)?);
            let record = bead.map(|bead| view.agent(&bead.id)).transpose()?.flatten();
            let nudges = records.iter().cloned().filter_map(Nudge::of);
            let nudges =
                BTreeMap::from_iter(nudges.map(|it| (it.text.clone(), objects::nudge(&it))));
            let attention = city::attention(view, Search::Full, now)?;
            let mut items = BTreeMap::new();
            for work in records.iter().cloned().filter_map(Work::of) {
                items.insert(work.id.clone(), of_item(&work, view)?);
            }
            let mut orders = BTreeMap::new();
            for schedule in view.every_detail()?.into_iter().filter_map(Schedule::of) {
                let outcomes = schedule.runs.iter().map(|run| objects::workflows::run("", run)["outcome"].take());
                orders.insert(schedule.order.clone(), Vec::from_iter(outcomes));
            }
            let costs = city::costs(view, Grouping::Agent, None, now)?.total;
            Ok(json!({
                "session": bead.map(|bead| objects::session_among(bead, &agents)),
                "sessions": BTreeMap::from_iter(beads.iter().map(|it| (&it.id, objects::session_among(it, &agents)))),
                "work": items,
                "letters": mail,
                "orders": orders,
                "tokens": costs.tokens.total(),
                "usd": costs.money().map(Money::dollars),
                "remedies": Vec::from_iter(attention.iter().map(|entry| &entry.remedy)),
                "stage": record.map(|record| record.stage.clone()),
                "nudges": nudges,
                "attention": Vec::from_iter(attention.iter().map(|entry| entry.kind)),
            }))
        })??;
        let deeds = self.deeds.iter().filter(|deed| !matches!(deed, Deed::Stopped(_))).map(
            |deed| match deed {
                Deed::Spawned(None) => "spawn".into(),
                Deed::Spawned(Some(_)) => "resume".into(),
                Deed::Typed(Input::Paste(text), _) => format!("paste {text}"),
                Deed::Typed(Input::Send(text), _) => format!("send {text}"),
                Deed::Typed(Input::Press(key), _) => key.to_string(),
                Deed::Told(notice) => format!("tell {}", notice.entry.kind),
                Deed::SetUp => "setup".into(),
                other => format!("{other:?}"),
            },
        );
        keys["done"] = json!(Vec::<String>::from_iter(deeds));
        keys["running"] = json!(Vec::from_iter(self.machine.running().map(|(tag, _)| &tag.bead)));
        keys["worktrees"] = json!(Vec::from_iter(self.machine.repository.trees.keys()));
        keys["scripts"] = json!(self.workshop.begun);
        keys["landed"] = json!(self.machine.repository.landed);
        keys["heard"] = json!(self.puppet().ok().map(|puppet| &puppet.heard));
        (keys["notes"], keys["writes"]) = (json!(self.changes), json!(self.writes));
        Ok(keys)
    }
}

fn of_item(work: &Arc<Work>, view: CityView<'_>) -> Fallible<Value> {
    let tracked = view.tracked(work.clone())?;
    let mut keys = json!(objects::item(&tracked));
    keys["state"] = json!(view.stage(&tracked)?);
    keys["owner"] = json!(objects::bd::assignee(view, &tracked)?);
    let item = view.get::<Item>(&DetailKey::Item(work.id.clone()))?;
    let item = item.unwrap_or_else(|| Item::new(work.id.clone()).into());
    keys["attempts"] = json!(Vec::from_iter(item.attempts.iter().map(|attempt| attempt.defeat)));
    keys["set_aside"] = json!(item.aside.as_ref().map(|aside| aside.ground));
    keys["tokens"] = json!(item.spent.cost(&BTreeMap::new()).tokens.total());
    let branch = view.get::<Branch>(&DetailKey::Branch(work.id.clone()))?;
    keys["landing"] = json!(branch.map(|branch| branch.landing.as_str()));
    Ok(keys)
}

fn new_controller() -> Controller {
    Controller::new(Role::Serve, Fingerprint::of_texts([]), None)
}

fn dialog(name: &str) -> Fallible<Dialog> {
    Ok(match name {
        "trust" => Dialog::Trust,
        "mode" => Dialog::Mode,
        "offer" => Dialog::Offer,
        "permission" => Dialog::Permission,
        _ => return Err("expected `trust`, `mode`, `offer` or `permission`".into()),
    })
}
