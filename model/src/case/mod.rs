//! A run, written as a case of the matrix. `docs/matrix.md` describes the steps.

mod setting;

use gc_core::{
    command::{Ambient, Command},
    names::BeadId,
    runtime::Effect,
};
use stateright::Model;
use toml::{Table, Value};

use self::setting::{bead_seed, city_toml, export_line, further_seeds, work_seed};
use crate::{
    clock::Due,
    interned::Interned,
    state::{Call, Errand, State},
    step::{Action, Sight, Step, Turn},
    system::System,
    world::{Fault, World},
};

/// What a case says of its run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moral {
    /// Each step must go just so.
    Expected,
    /// It must not end so.
    Forbidden,
    /// It must not end so, even when the controller then has all the time that it needs.
    ForbiddenForEver,
}

/// A random run of `world`, as a case that expects every outcome and state along it.
pub fn sample(world: World, seed: u64, length: usize) -> String {
    let (system, mut random) = (System::new(world), fastrand::Rng::with_seed(seed));
    let mut run = Vec::new();
    let mut next = random.choice(system.init_states());
    while let Some(state) = next.take().filter(|_| run.len() < length) {
        let mut steps = system.next_steps(&state);
        steps.retain(|(action, _)| *action != Action::Quiesce);
        if let Some((action, after)) = random.choice(steps) {
            run.push((state, action));
            next = Some(after);
        }
    }
    write(&system, &run, Moral::Expected, "The store and the runtimes behave as in the model.")
}

pub(crate) fn write(system: &System, run: &[(State, Action)], moral: Moral, rule: &str) -> String {
    let mut scribe =
        Scribe { system, clients: Vec::new(), given: 0, starts: Vec::new(), stops: Vec::new() };
    let mut steps = Vec::from_iter(system.world.shared.then(|| step("controller on at home")));
    steps.push(step("by-hand on"));
    let mut ending = None;
    for (state, action) in run {
        let (after, told) = system.advance(state, action, |step, _| scribe.steps(step));
        steps.extend(told);
        if let Some(last) = steps.last_mut().filter(|_| moral == Moral::Expected) {
            let mut expected = view(&after);
            expected.extend(
                last.remove("expect")
                    .and_then(|answer| answer.as_table().cloned())
                    .unwrap_or_default(),
            );
            last.insert("expect".into(), expected.into());
        }
        ending = Some(after);
    }
    if moral != Moral::Expected {
        // A step can be at fault by its answer alone, or by what it issued.
        let deed = steps.last().and_then(|last| last.get("expect")?.as_table().cloned());
        let deed = deed.filter(|_| moral == Moral::Forbidden).unwrap_or_default();
        steps.iter_mut().for_each(|step| drop(step.remove("expect")));
        steps.extend(
            (moral == Moral::ForbiddenForEver)
                .then(|| [step("by-hand off"), step("settle")])
                .into_iter()
                .flatten(),
        );
        if let Some((last, ending)) = steps.last_mut().zip(ending) {
            last.insert(
                "never".into(),
                Table::from_iter(view(&ending).into_iter().chain(deed)).into(),
            );
        }
    }
    let world = &system.world;
    let opening = run.first().map(|(state, _)| &state.store);
    let mut text =
        format!("[[case]]\nname = {}\nrule = {}\n", Value::from(world.name), Value::from(rule));
    text += &format!("config = '''\n{}'''\n", city_toml(&world.config));
    let beads = opening.into_iter().flat_map(|store| store.beads()).map(bead_seed).collect();
    let work =
        opening.into_iter().flat_map(|store| &store.work).map(|work| work_seed(work)).collect();
    if let Some(lines) = opening.map(|store| further_seeds(store)).filter(|it| !it.is_empty()) {
        text += &format!("lines = {}\n", Value::from(lines));
    }
    for (key, rows) in [("beads", beads), ("work", work), ("step", steps)] {
        let rows: String =
            rows.into_iter().map(|row| format!("  {},\n", Value::from(row))).collect();
        text += &format!("{key} = [\n{rows}]\n");
    }
    text
}

struct Scribe<'a> {
    system: &'a System,
    /// The commands under way, with the names that they were begun under.
    clients: Vec<(Interned<Errand>, String)>,
    given: usize,
    /// The bead of each start, and of each stop of a live runtime, that has been issued.
    starts: Vec<BeadId>,
    stops: Vec<BeadId>,
}

fn step(action: impl Into<String>) -> Table {
    table([("do", Some(action.into().trim_end().into()))])
}

fn table<const N: usize>(fields: [(&str, Option<Value>); N]) -> Table {
    fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

fn text(value: impl ToString) -> Option<Value> {
    Some(value.to_string().into())
}

fn texts(values: impl IntoIterator<Item = impl ToString>) -> Option<Value> {
    Some(Vec::from_iter(values.into_iter().map(|value| value.to_string())).into())
}

fn words(words: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(words).join(" ")
}

fn timers(due: &Due) -> String {
    words(due.iter().map(|(kind, subject)| format!("{kind}:{subject}")))
}

impl Scribe<'_> {
    fn steps(&mut self, step: &Step<'_>) -> Vec<Table> {
        let seated =
            || (0..step.after.seats.len()).filter(|seat| step.after.seats[*seat].is_some());
        let newcomer = || seated().find(|seat| step.before.seats[*seat].is_none()).unwrap_or(0);
        let at_home = if self.system.world.shared { " at home" } else { "" };
        let actions = match step.action {
            Action::Give(errand) | Action::Client(errand, _) => {
                return vec![self.client(step, errand)];
            }
            Action::Begin | Action::Quiesce | Action::Answer(_) => Vec::new(),
            Action::Controller(seat, Turn::Issue) => return vec![self.issue(step, *seat)],
            Action::Controller(seat, turn) => {
                vec![format!("controller {seat} {}", controller_turn(step, turn))]
            }
            Action::Land(owner, effect, fault) => {
                let outcome = match (&**effect, step.before.answer) {
                    (Effect::Check(_), Some(answer)) => answer.to_string(),
                    (Effect::Check(_), None) => "fails".into(),
                    _ if *fault == Some(Fault::Busy) => "busy".into(),
                    _ => fault.map_or("succeeds", |_| "fails").into(),
                };
                vec![format!(
                    "effect {} {} {outcome}",
                    owner.map_or_else(|| "orphaned".into(), |seat| seat.to_string()),
                    effect.label()
                )]
            }
            Action::Befall(tag, Fault::Terminal) => {
                let attached =
                    step.after.runtimes.find(tag).is_some_and(|runtime| runtime.attached);
                vec![format!(
                    "terminal {} {}",
                    tag.bead,
                    if attached { "attached" } else { "detached" }
                )]
            }
            Action::Befall(tag, Fault::Vanishing) => vec![format!("vanish {}", tag.bead)],
            Action::Befall(tag, fault) => {
                vec![format!("exit {} {}", tag.bead, u8::from(*fault != Fault::CleanExit))]
            }
            Action::Strike(Fault::Takeover) | Action::Start => {
                vec![format!("controller {} starts{at_home}", newcomer())]
            }
            Action::Strike(Fault::Relief) => {
                vec![format!("controller {} relieves{at_home}", newcomer())]
            }
            Action::Strike(Fault::Stranger) => {
                vec![format!("controller {} starts at away", newcomer())]
            }
            Action::Strike(Fault::Reboot) => {
                self.clients.clear();
                vec!["power-cut".into(), format!("controller 0 starts{at_home}")]
            }
            Action::Strike(_) => {
                vec!["controller off".into(), format!("controller 0 starts{at_home}")]
            }
        };
        actions.into_iter().map(self::step).collect()
    }

    fn issue(&mut self, step: &Step<'_>, seat: usize) -> Table {
        for effect in step.issued() {
            match effect {
                Effect::Start(launch) => self.starts.push(launch.tag.bead.clone()),
                Effect::Stop(stop) if step.before.runtimes.find(&stop.tag).is_some() => {
                    self.stops.push(stop.tag.bead.clone())
                }
                _ => {}
            }
        }
        let issued = table([("starts", texts(&self.starts)), ("stops", texts(&self.stops))]);
        let action = format!("controller {seat} {}", controller_turn(step, &Turn::Issue));
        table([("do", text(action)), ("expect", Some(issued.into()))])
    }

    fn client(&mut self, step: &Step<'_>, errand: &Interned<Errand>) -> Table {
        let mut others = step.before.errands.clone();
        let (name, mut told) = match step.action {
            Action::Client(_, due) => {
                if let Some(position) = others.iter().position(|other| other == errand) {
                    others.remove(position);
                }
                let position = self.clients.iter().position(|(other, _)| other == errand);
                let name =
                    position.map(|position| self.clients.remove(position).1).unwrap_or_default();
                (name.clone(), self::step(format!("turn {name} {}", timers(due))))
            }
            _ => {
                self.given += 1;
                let name = format!("c{}", self.given);
                (name.clone(), self.begin(&name, errand))
            }
        };
        let count = |errands: &[Interned<Errand>], errand: &Interned<Errand>| {
            errands.iter().filter(|other| *other == errand).count()
        };
        let moved = step
            .after
            .errands
            .iter()
            .find(|next| count(&step.after.errands, next) > count(&others, next));
        self.clients.extend(moved.map(|next| (next.clone(), name)));
        let answer = step.outcome().map_or("", |outcome| {
            outcome.as_ref().map_or_else(|error| error.code.as_str(), |_| "ok")
        });
        told.insert("expect".into(), table([("answer", text(answer))]).into());
        told
    }

    fn begin(&self, name: &str, errand: &Errand) -> Table {
        let invocation = errand.client.invocation();
        let words = self.system.world.orders.get(errand.order).map_or("", |order| &order.words);
        let (words, config) = match &invocation.command {
            Command::Reload(reload) => {
                // Any config that is refused will do, if each is refused in other words.
                let refused =
                    format!("[[named_session]]\ntemplate = \"missing{}\"\n", errand.order);
                let verb = reload.fence.map_or("reload".into(), |it| format!("save --fence {it}"));
                (verb, text(reload.offered.as_deref().map_or(refused, city_toml)))
            }
            Command::Import(_) => ("import".into(), None),
            _ => (words.to_owned(), None),
        };
        let lines = match &invocation.command {
            Command::Import(import) => texts(import.native.iter().map(export_line)),
            _ => None,
        };
        let rig = if let Ambient::Rig(rig) = &invocation.rig { Some(rig) } else { None };
        let words =
            rig.map_or_else(|| words.clone(), |rig| words.replace(&format!(" --rig {rig}"), ""));
        let caller = invocation.caller.as_ref();
        table([
            ("do", text(format!("begin {name} {words}"))),
            ("config", config),
            ("lines", lines),
            ("rig", rig.and_then(text)),
            ("as", caller.and_then(|caller| text(&caller.bead))),
            ("epoch", caller.and_then(|caller| caller.epoch).map(Value::from)),
        ])
    }
}

fn controller_turn(step: &Step<'_>, turn: &Turn) -> String {
    match turn {
        Turn::Wake(heard) => {
            let seat = if let Action::Controller(seat, _) = step.action { *seat } else { 0 };
            let waiting = step.before.calls.iter().filter_map(|call| match call {
                Call::Ended(owner, report) if *owner == seat => Some(report.label()),
                Call::Ended(..) | Call::Pending(..) => None,
            });
            format!(
                "wakes {}",
                words(
                    waiting
                        .enumerate()
                        .filter(|(bit, _)| heard & (1 << bit) != 0)
                        .map(|(_, report)| report)
                )
            )
        }
        Turn::Observe(Sight::Clear) => "observes".into(),
        Turn::Observe(Sight::Blind) => "observes nothing".into(),
        Turn::Observe(Sight::UnsureOf(tag)) => format!("observes all-but {}", tag.bead),
        Turn::Observe(Sight::Starting(tag)) => format!("observes starting {}", tag.bead),
        Turn::Read(due) => format!("reads {}", timers(due)),
        Turn::Commit => "commits".into(),
        Turn::CommitFails { reached: true } => "commits unconfirmed".into(),
        Turn::CommitFails { reached: false } => "commits in-vain".into(),
        Turn::Issue => "issues".into(),
    }
}

/// What a person could see of a state.
fn view(state: &State) -> Table {
    let beads = state.store.beads().map(|bead| {
        let keys = table([
            ("state", text(bead.state)),
            ("epoch", Some(bead.epoch.into())),
            ("alias", text(bead.alias.as_ref().map_or("", |alias| alias.as_str()))),
            ("continuity_eligible", Some(bead.eligible.into())),
            ("closing", Some(bead.closing.into())),
            ("stopping", Some(bead.stopping().is_some().into())),
            ("held", Some(bead.held.into())),
            ("pinned", Some(bead.pinned.into())),
            ("wake_pending", Some(bead.wake_pending.into())),
        ]);
        (bead.id.to_string(), keys.into())
    });
    let work = state.store.work.iter().map(|work| {
        let owner = work.assignee.as_ref().map_or("", |owner| owner.as_str());
        (
            work.id.to_string(),
            table([("status", text(work.status)), ("assignee", text(owner))]).into(),
        )
    });
    let mail = state
        .store
        .mail
        .iter()
        .map(|mail| (mail.id.to_string(), table([("to", text(&mail.to))]).into()));
    let nudges = state.store.nudges.iter().map(|nudge| {
        let keys = table([("to", text(nudge.to.token())), ("status", text(nudge.status))]);
        (nudge.id.to_string(), keys.into())
    });
    table([
        ("mail", Some(Table::from_iter(mail).into())),
        ("nudges", Some(Table::from_iter(nudges).into())),
        ("beads", Some(Table::from_iter(beads).into())),
        ("work", Some(Table::from_iter(work).into())),
        ("bead_count", i64::try_from(state.store.beads().count()).ok().map(Value::from)),
        ("running", texts(state.runtimes.live().map(|runtime| &runtime.tag.bead))),
    ])
}
