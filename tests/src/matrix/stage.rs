//! Plays the steps of one case on a simulated city.

use std::{collections::BTreeMap, sync::Arc};

use gc_adapters::{config, store::Store};
use gc_core::{
    bead::Bead,
    client::Client,
    command::{Ambient, Caller, Command, Invocation, Trigger},
    controller::Role,
    error::Error,
    resolve::{self, Resolved, surface},
    runtime::Condition,
    store::Key,
    time::{Timestamp, parse_duration},
    transfer::Import,
};
use gc_model::verify::{Bounds, verify};
use serde_json::{Value, json};

use super::{
    Case, Step,
    grammar::{self, Words},
    seed::seed,
    view,
    wire::Wire,
};
use crate::{
    Fallible,
    simulation::{Behaviour, Simulation},
};

/// A case in the middle of being played.
pub struct Stage<S> {
    /// Its city.
    pub city: Simulation<S>,
    /// Commands that have begun and not finished.
    racing: BTreeMap<String, Client>,
    /// The server that commands go through, where they can.
    pub(super) wire: Option<Wire>,
}

/// The keys of a step's own answer, or its error.
type Answer = Result<Value, Error>;

impl<S: Store> Stage<S> {
    /// Puts the case's config and starting records into `store`, and elects a controller.
    pub fn new(case: &Case, store: S) -> Fallible<Self> {
        let mut city = Simulation::new(store);
        city.run(grammar::reload(
            case.config.as_deref().ok_or("the case has no `config`")?,
            Trigger::Explicit,
            None,
        ))??;
        let (_, config) = city.store.read(|snapshot| snapshot.city_and_config())??;
        let (native, runtimes) = seed(case, &config, city.host())?;
        city.run(Command::Import(Arc::new(Import { native, ..Import::default() })))??;
        city.machine.runtimes = runtimes;
        city.start_controller(Role::Serve)?;
        Ok(Self { city, racing: BTreeMap::new(), wire: None })
    }

    /// Plays one step, and returns the keys that `expect` may name, and `error`.
    pub fn play(&mut self, step: &Step) -> Fallible<Value> {
        let (writes, changes) = (self.city.writes, self.city.changes.len());
        let answer = self.perform(step)?;
        let answer = self.city.failure.take().map_or(answer, Err);
        let mut keys = self
            .city
            .store
            .read(|snapshot| view::of_city(snapshot, &self.city.machine, self.city.now))??;
        let answer = answer.unwrap_or_else(
            |error| json!({"error": error.code, "message": format!("{error}; {}", error.hint)}),
        );
        for key in
            ["target", "items", "answer", "why", "forecast", "verification", "error", "message"]
        {
            keys[key] = answer[key].clone();
        }
        keys["sleeps_ms"] = json!(self.city.controller_sleep().map(|sleep| sleep.as_millis()));
        keys["controller"] = json!(self.city.has_controller());
        keys["changes"] = json!(self.city.changes[changes..]);
        keys["writes"] = json!(self.city.writes - writes);
        Ok(keys)
    }

    fn perform(&mut self, step: &Step) -> Fallible<Answer> {
        if let Some(wire) = &self.wire
            && let Some(answer) = wire.play(step, &mut self.city)?
        {
            return Ok(answer);
        }
        let mut words = Words::of(step)?;
        let client = match *words.as_strs().as_slice() {
            ["resolve", class, token] => return self.resolve(class, token, step.rig.as_deref()),
            ["forecast"] => {
                let offered =
                    config::parse(step.config.as_deref().ok_or("this step needs a `config`")?);
                let offered = offered.map_err(|error| error.diagnostic.summary())?;
                return Ok(self.city.forecast(offered.into())?.map(|it| json!({"forecast": it})));
            }
            ["verify", commands, faults] => {
                let bounds = Bounds { commands: commands.parse()?, faults: faults.parse()? };
                let (_, config) = self.city.store.read(|snapshot| snapshot.city_and_config())??;
                let report = verify(&config, bounds, usize::MAX, |_| {});
                return Ok(report.map(|it| json!({"verification": it})));
            }
            ["finish", name] => {
                self.racing.remove(name).ok_or("no command of that name has begun")?
            }
            ["begin", name, ..] => {
                let name = name.to_owned();
                words.0.drain(..2);
                let invocation = self.invocation(words, step)?;
                let client = self.city.begin(invocation)?;
                let progress = view::of_progress(&client);
                self.racing.insert(name, client);
                return Ok(Ok(progress));
            }
            ["turn", name, ref timers @ ..] => {
                let client =
                    self.racing.get_mut(name).ok_or("no command of that name has begun")?;
                self.city.client_turn(client, timers)?;
                return Ok(Ok(view::of_progress(client)));
            }
            ref event if self.happen(event)? => return Ok(Ok(Value::Null)),
            _ => Client::new(self.invocation(words, step)?),
        };
        let stops = client.invocation().command == Command::Stop;
        let outcome = self.city.finish(client)?;
        if stops {
            self.city.see_stop_through()?;
        }
        Ok(outcome.map(|outcome| view::of_outcome(&outcome)))
    }

    fn invocation(&mut self, mut words: Words, step: &Step) -> Fallible<Invocation> {
        let wait = words.flag("--wait");
        let idempotency = grammar::idempotency(&mut words);
        let mut caller = None;
        if let Some(id) = step.caller.as_deref() {
            let bead =
                self.city.store.read(|snapshot| snapshot.value::<Bead>(&Key::Id(id.into())))??;
            caller =
                Some(Caller { bead: id.into(), epoch: step.epoch.or(bead.map(|bead| bead.epoch)) });
        }
        let rig = step.rig.as_deref().map_or(Ambient::None, |rig| Ambient::Rig(rig.into()));
        Ok(Invocation { command: grammar::command(words, step)?, rig, caller, wait, idempotency })
    }

    fn resolve(&mut self, class: &str, token: &str, rig: Option<&str>) -> Fallible<Answer> {
        let session = |resolved| match resolved {
            Resolved::Bead(bead) => bead.id.to_string(),
            Resolved::Reserved(identity) => format!("reserved:{identity}"),
        };
        self.city.store.read(|snapshot| {
            let (_, config) = snapshot.city_and_config()?;
            let factory = |surface| {
                resolve::factory(&config, surface, token, rig)
                    .map(|template| format!("config:{template}"))
            };
            let target = match class {
                "session" => resolve::session(snapshot, &surface::WAKE, token, rig).map(session),
                "compatibility" => {
                    resolve::compatibility(snapshot, &surface::STORED_OWNER, token, rig)
                        .map(session)
                }
                "factory" => factory(&surface::NEW),
                "provider" => factory(&surface::PROVIDER_CREATE),
                _ => return Err(format!("there is no class `{class}`").into()),
            };
            Ok(target.map(|target| json!({"target": target})))
        })?
    }

    /// Lets something happen to the controller, the machine or the clock; false if `words` is a command.
    fn happen(&mut self, words: &[&str]) -> Fallible<bool> {
        let (now, city) = (self.city.now, &mut self.city);
        match *words {
            // Doctor's findings are part of every step's view.
            ["doctor"] => {}
            ["settle"] => city.settle()?,
            ["pass"] => city.pass()?,
            ["plan"] => city.plan()?,
            ["commit"] => city.commit()?,
            ["perform"] => city.finish_pass()?,
            ["crash"] => city.crash()?,
            ["controller", "on", ref at @ ..] => city.start_controller_at(Role::Serve, at)?,
            ["controller", "once", ref at @ ..] => city.start_controller_at(Role::Settle, at)?,
            ["controller", "relieves", ref at @ ..] => {
                city.start_controller_at(Role::Relieve, at)?
            }
            ["controller", "resigns"] => city.resign(),
            ["controller", "off"] => city.end_controller(),
            ["controller", seat, ref turn @ ..] => city.controller_turn(seat.parse()?, turn)?,
            ["by-hand", "on"] => city.machine.by_hand = true,
            ["by-hand", "off"] => city.machine.let_go(),
            ["effect", "orphaned", label, outcome] => city.machine.end_effect(None, label, outcome),
            ["effect", seat, label, outcome] => {
                city.machine.end_effect(Some(seat.parse()?), label, outcome)
            }
            ["vanish", bead] => city.machine.runtimes.retain(|runtime| {
                runtime.tag.bead.as_str() != bead
                    || matches!(runtime.condition, Condition::Exited(_))
            }),
            ["power-cut"] => city.cut_power(),
            ["move"] => city.move_directory()?,
            ["reboot"] => city.reboot()?,
            ["advance", period] => city.now = now.after(parse_duration(period)?),
            ["jump", "forward", period] => city.jump_to(now.after(parse_duration(period)?)),
            ["jump", "back", period] => {
                city.jump_to(Timestamp(now.0 - i64::try_from(parse_duration(period)?.as_millis())?))
            }
            ["starts", how] => city.machine.starts = behaviour(how)?,
            ["stops", how] => city.machine.stops = behaviour(how)?,
            ["nudges", "busy"] => city.machine.nudges = Behaviour::Busy,
            ["nudges", how @ ("ok" | "fail")] => city.machine.nudges = behaviour(how)?,
            ["listing", how @ ("ok" | "fail")] => city.machine.blind = how == "fail",
            ["land", bead] => city.machine.land(bead, true)?,
            ["land", bead, "fail"] => city.machine.land(bead, false)?,
            ["exit", bead, status] => city.machine.exit(bead, status.parse()?)?,
            ["activity", bead] => {
                if let Condition::Alive { last_activity, .. } = city.machine.condition_of(bead)? {
                    *last_activity = Some(now);
                }
            }
            ["condition", bead, "unknown"] => {
                *city.machine.condition_of(bead)? = Condition::Unknown
            }
            ["condition", bead, "starting"] => {
                *city.machine.condition_of(bead)? = Condition::Starting
            }
            ["condition", bead, "alive"] => {
                *city.machine.condition_of(bead)? =
                    Condition::Alive { last_activity: None, attached: false };
            }
            ["terminal", bead, how @ ("attached" | "detached")] => {
                if let Condition::Alive { attached, .. } = city.machine.condition_of(bead)? {
                    *attached = how == "attached";
                }
            }
            ["check", template, "--hang"] => drop(city.machine.checks.remove(template)),
            ["check", template, "--fail"] => {
                drop(city.machine.checks.insert(template.into(), Err("exit status 1".into())))
            }
            ["check", template, output] => {
                drop(city.machine.checks.insert(template.into(), Ok(output.into())))
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn behaviour(word: &str) -> Fallible<Behaviour> {
    match word {
        "ok" => Ok(Behaviour::Ok),
        "fail" => Ok(Behaviour::Fail),
        "hang" => Ok(Behaviour::Hang),
        _ => Err("expected `ok`, `fail` or `hang`".into()),
    }
}
