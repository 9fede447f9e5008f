//! `gc session why`.

use std::sync::Arc;

use gc_adapters::{
    clock, objects, presence,
    store::{Line, Store, Topic},
};
use gc_core::{
    agent::Activity,
    attention::Kind,
    attention::Search,
    bead::Bead,
    city::CityEvent,
    command::{Command, Outcome},
    error::Error,
    journal::Reason,
    names::Token,
    standing::Desired,
    store::Key,
    time::Timestamp,
    why::{Cap, Factor, SessionWhy, TemplateWhy, Why},
};
use serde_json::{Value, json};

use super::attention;
use crate::{
    context::{Context, unexpected},
    output::{Ran, cells, line, screen},
};

/// How many changes, holders of a cap and lines of output are shown.
const SHOWN: usize = 8;

pub(super) fn run(context: &Context, command: Command) -> Ran {
    let outcome = context.run(command.clone());
    if let (Err(_), Command::Why(target)) = (&outcome, &command)
        && context.view_item(target.as_str(), |_, _| Ok(())).is_ok()
        && !context.out.json
    {
        return super::workflow::why(context, target.as_str());
    }
    let mut why = match outcome? {
        Outcome::Why(why) => *why,
        other => return Err(unexpected(&other)),
    };
    add_controller(context, &mut why)?;
    let (changes, died) = history(context, &why)?;
    let exit = died.as_ref().and_then(|bead| Some((bead, bead.last_exit.as_ref()?)));

    let bead = match &why {
        Why::Session(session) => session.bead.clone(),
        Why::Template(_) => None,
    };
    let agents = context.agents(bead.as_slice())?;
    let mut needs = context.attention(Search::Quick)?;
    let subjects = subjects(context, &why)?;
    needs.retain(|entry| subjects.contains(&entry.subject));

    let mut report = json!(why);
    if let Why::Session(session) = &why {
        report["session"] = json!(bead.as_ref().map(|bead| objects::session_among(bead, &agents)));
        report["reason"] = json!(session.reason());
    }
    for list in ["causes", "blockers", "waits"] {
        for factor in report.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            factor["until"] = json!(factor["until"].as_i64().map(Timestamp).map(clock::rfc3339));
        }
    }
    report["attention"] = json!(needs);
    // The text has a suspension among its blockers already.
    needs.retain(|entry| entry.kind != Kind::Suspended.as_str());
    report["changes"] = json!(Vec::from_iter(changes.iter().map(objects::line)));
    report["last_exit"] = json!(exit.map(|(_, exit)| exit));

    context.out.answer(&report, || {
        let now = clock::now();
        let (standing, remedy) = match &why {
            Why::Session(session) => (of_session(session, now), &session.remedy),
            Why::Template(template) => (of_template(template, now), &template.remedy),
        };
        let changes = changes.iter().map(|Line { at, event, .. }| {
            let what = match (&bead, event) {
                (Some(_), CityEvent::Session(event)) => {
                    let state = event.state.map(|state| format!(" -> {state}")).unwrap_or_default();
                    format!("{}{state}", event.reason)
                }
                (Some(_), CityEvent::Agent(event)) => event.note.to_string(),
                _ => event.to_string(),
            };
            format!("{:>4} ago  {}", span(now, *at), line(what))
        });
        let output = exit.map(|(bead, exit)| {
            let heading = format!("Last output of {}, start {}", bead.id, exit.epoch);
            let output = screen(&exit.output);
            let lines = Vec::from_iter(output.trim_end().lines());
            let last = &lines[lines.len().saturating_sub(SHOWN)..];
            section(&heading, last.iter().map(|text| format!("| {text}")))
        });
        let remedy = remedy.as_ref().map(|command| format!("To change this: {}\n", line(command)));
        let activity = bead.as_ref().and_then(|bead| agents.condition(bead).activity);
        let agent = activity
            .filter(|it| *it != Activity::Unknown)
            .map(|it| format!("Its agent is {it}.\n"));
        let agent = Some(agent.unwrap_or_default() + &attention::describe(&needs))
            .filter(|it| !it.is_empty());
        let parts =
            [Some(standing), agent, section("Last changes", changes), output.flatten(), remedy];
        Vec::from_iter(parts.into_iter().flatten()).join("\n")
    })
}

/// All that an attention entry may be about, if it bears on this session or config.
fn subjects(context: &Context, why: &Why) -> Result<Vec<Token>, Error> {
    let (template, mut subjects) = match why {
        Why::Session(why) => {
            let bead = why.bead.as_ref().map(|bead| bead.id.token());
            (&why.template, Vec::from_iter(bead.into_iter().chain([why.name.clone()])))
        }
        Why::Template(why) => (&why.template, vec![why.template.token()]),
    };
    let config = context.view(|snapshot| Ok(snapshot.city_and_config()?.1))?;
    subjects.extend(config.template(template).map(|it| it.process.account()));
    let budgets = config.oversight().budgets.iter().filter(|budget| budget.scope.holds(template));
    subjects.extend(budgets.map(|budget| budget.scope.to_string().into()));
    subjects.push("controller".into());
    Ok(subjects)
}

/// The projection takes a controller that can see for granted.
fn add_controller(context: &Context, why: &mut Why) -> Result<(), Error> {
    let (detail, remedy) = match presence::serving(&context.city)? {
        Some(_) => (presence::blindness(&context.city)?, None),
        None => (Some("none runs, so nothing starts or stops".into()), Some("gc start".to_owned())),
    };
    let (waits, next, expected) = match why {
        Why::Session(why) => {
            let is_up = why.bead.as_ref().is_some_and(|bead| bead.is_up());
            (&mut why.waits, &mut why.remedy, why.desired == Desired::Running && !is_up)
        }
        Why::Template(why) => (&mut why.waits, &mut why.remedy, why.demand != Some(why.supply)),
    };
    if let Some(detail) = detail {
        if expected && next.is_none() {
            next.clone_from(&remedy);
        }
        waits.push(Factor { kind: "controller", detail, until: None, remedy });
    }
    Ok(())
}

/// The last changes, and the bead whose last exit has a bearing on them.
fn history(context: &Context, why: &Why) -> Result<(Vec<Line>, Option<Arc<Bead>>), Error> {
    let Some(mut store) = context.city.existing_store()? else { return Ok((Vec::new(), None)) };
    Ok(match why {
        Why::Session(SessionWhy { bead: None, template, name, .. }) => {
            (store.latest_lines(Topic::Name(template, name.as_str()), SHOWN)?, None)
        }
        Why::Session(SessionWhy { bead: Some(bead), .. }) => {
            let changes = store.latest_lines(Topic::Bead(&bead.id), SHOWN)?;
            let ended = bead.last_exit.as_ref().is_some_and(|exit| exit.epoch == bead.epoch);
            (changes, (ended || bead.health.failures() > 0).then(|| bead.clone()))
        }
        Why::Template(why) => {
            let changes = store.latest_lines(Topic::Template(&why.template), SHOWN)?;
            let failure = changes.iter().rfind(|it| matches!(&it.event, CityEvent::Session(it) if matches!(it.reason, Reason::Failed(_))));
            let bead = match failure.map(|entry| Key::Id(entry.event.subject().clone())) {
                Some(key) => store.read(|snapshot| snapshot.value(&key))??,
                None => None,
            };
            (changes, bead)
        }
    })
}

fn of_session(why: &SessionWhy, now: Timestamp) -> String {
    let is = why.bead.as_ref().map_or_else(
        || "is reserved, and has no session".into(),
        |bead| format!("({}) is {}", bead.id, bead.state),
    );
    let runs = why.bead.as_ref().is_some_and(|bead| bead.run.is_some());
    let wish = match why.desired {
        Desired::Running => "It should run",
        Desired::Blocked => "It would run, but is blocked",
        Desired::Asleep if runs => "It has no cause of its own to run",
        Desired::Asleep | Desired::Undesired => "Nothing asks for it to run",
    };
    let heading = line(format_args!("{} {is}. {wish} ({}).", why.name, why.desired));
    let factors = [("cause", &why.causes), ("blocker", &why.blockers), ("waits", &why.waits)];
    let rows = factors.into_iter().flat_map(|(role, factors)| rows(role, factors, now));
    heading + "\n" + &aligned(rows.collect())
}

fn of_template(why: &TemplateWhy, now: Timestamp) -> String {
    let demand = why.demand.map_or_else(|| "unknown".into(), |demand| demand.to_string());
    let sessions = if why.sessions.len() == 1 { "session" } else { "sessions" };
    let heading = line(format_args!(
        "{} has {} {sessions}. Its supply of ephemerals is {}, and demand is {demand}.",
        why.template,
        why.sessions.len(),
        why.supply,
    ));
    let caps = why.caps.iter().map(|Cap { scope, max_active_sessions, holders }| {
        let more = (holders.len() > SHOWN).then(|| "…".into());
        let names = cells(holders.iter().take(SHOWN).cloned().chain(more));
        let names = if holders.is_empty() { String::new() } else { format!(": {names}") };
        (
            "slots",
            scope.as_str(),
            format!("{} of {max_active_sessions} taken{names}", holders.len()),
        )
    });
    let rows = rows("demand", &why.causes, now).chain(caps).chain(rows("waits", &why.waits, now));
    heading + "\n" + &aligned(rows.collect())
}

/// A role, a kind and the particulars.
type Row<'a> = (&'a str, &'a str, String);

fn rows<'a>(role: &'a str, factors: &'a [Factor], now: Timestamp) -> impl Iterator<Item = Row<'a>> {
    factors.iter().map(move |factor| {
        let left = factor.until.map(|until| format!(" ({} left)", span(until, now)));
        (role, factor.kind, format!("{}{}", factor.detail, left.unwrap_or_default()))
    })
}

fn aligned(rows: Vec<Row<'_>>) -> String {
    let width = rows.iter().map(|(_, kind, _)| kind.chars().count()).max().unwrap_or(0);
    let row = |(role, kind, detail)| line(format_args!("  {role:<7}  {kind:<width$}  {detail}"));
    rows.into_iter().map(|it| row(it) + "\n").collect()
}

fn section(heading: &str, lines: impl Iterator<Item = String>) -> Option<String> {
    let body: String = lines.map(|text| format!("  {text}\n")).collect();
    (!body.is_empty()).then(|| format!("{}:\n{body}", line(heading)))
}

/// The time between two instants, in its largest unit.
fn span(later: Timestamp, earlier: Timestamp) -> String {
    let seconds = later.since(earlier).as_secs();
    let units = [(86_400, "d"), (3_600, "h"), (60, "m")];
    let (length, unit) = units.into_iter().find(|(it, _)| seconds >= *it).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / length)
}
