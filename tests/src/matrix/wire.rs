//! Gives a case's commands over real HTTP. The server is the product's, on a port that the system
//! picks; the commands that it makes are run in the case's simulated city.

use std::{fs, net::Ipv4Addr, sync::mpsc, thread};

use gc_adapters::{
    city::CityDir,
    http::{Listener, Server},
    store::Store,
};
use gc_core::{
    client::{Client, Presence, Reply, Request},
    command::{Ambient, Command},
    error::{Code, Error},
    store::{Preview, Record, Verdict, Write},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Step, route::Route};
use crate::{Fallible, simulation::Simulation};

enum Heard {
    /// The server wants this run to its end.
    Command(Box<Client>, mpsc::Sender<Client>),
    Response(Result<(u16, Value), String>),
}

pub(super) struct Wire {
    server: Server,
    token: String,
    tell: mpsc::Sender<Heard>,
    heard: mpsc::Receiver<Heard>,
    _dir: TempDir,
}

impl Wire {
    pub(super) fn new() -> Fallible<Self> {
        let dir = tempfile::tempdir()?;
        fs::write(dir.path().join("city.toml"), "")?;
        let city = CityDir::at(dir.path())?;
        let (tell, heard) = mpsc::channel();
        let to_stage = tell.clone();
        let driver = move |client: &mut Client| {
            let (give_back, given_back) = mpsc::channel();
            let _ = to_stage.send(Heard::Command(client.clone().into(), give_back));
            let gone = |_| Error::new(Code::RuntimeFailed, "the case has ended", "");
            given_back.recv().map(|finished| *client = finished).map_err(gone)
        };
        let server =
            Listener::bind(&city, (Ipv4Addr::LOCALHOST, 0).into())?.serve_with(Box::new(driver))?;
        let token = fs::read_to_string(city.state_dir().join("api-token"))?;
        Ok(Self { server, token, tell, heard, _dir: dir })
    }

    /// The step's answer, as the response alone gives it; `None` if HTTP cannot say the step.
    pub(super) fn play<S: Store>(
        &self,
        step: &Step,
        city: &mut Simulation<S>,
    ) -> Fallible<Option<Result<Value, Error>>> {
        let Some(route) = Route::of(step) else { return Ok(None) };
        let mut pretended = Vec::new();
        let (status, body) = self.exchange(&route, step, city, &mut pretended)?;
        let error = if status < 400 { &body["start_error"] } else { &body };
        if error.is_null() || (route.is_lookup && status < 400) {
            return Ok(Some(Ok(answer(&route, &body, &pretended))));
        }
        let text = |key: &str| error[key].as_str().unwrap_or_default();
        let code = Code::parse(text("code")).ok_or_else(|| format!("{status}: {body}"))?;
        if status >= 400 && !is_documented(code, status) {
            return Err(format!("{code} came with the status {status}").into());
        }
        // These are refusals of what was found, so the lookup itself succeeded.
        if route.is_lookup && matches!(code, Code::SessionBlocked | Code::TargetClosing) {
            let action = step.action.replace("resolve session", "session show");
            return self.play(&Step { action, ..step.clone() }, city);
        }
        Ok(Some(Err(Error::new(code, text("message"), text("hint")))))
    }

    fn exchange<S: Store>(
        &self,
        route: &Route,
        step: &Step,
        city: &mut Simulation<S>,
        pretended: &mut Vec<Write>,
    ) -> Fallible<(u16, Value)> {
        let mut request = ureq::http::Request::builder()
            .method(route.method.to_uppercase().as_str())
            .uri(self.server.url() + &route.path())
            .header("Authorization", format!("Bearer {}", self.token))
            .header("X-GC-Request", "1");
        if let Some(key) = &route.key {
            request = request.header("Idempotency-Key", key);
        }
        let request =
            request.body(route.body.as_ref().map(Value::to_string).unwrap_or_default())?;
        let tell = self.tell.clone();
        thread::spawn(move || {
            tell.send(Heard::Response(send(request).map_err(|error| error.to_string()))).is_ok()
        });
        let rig = step.rig.as_deref().map_or(Ambient::None, |rig| Ambient::Rig(rig.into()));
        let mut was_given = false;
        loop {
            match self.heard.recv()? {
                Heard::Command(mut client, give_back) => {
                    let given = client.invocation();
                    was_given |= (&given.command, given.wait) == (&route.command, route.wait)
                        && (given.rig == rig || given.command.surfaces().is_empty());
                    if route.is_lookup {
                        rehearse(&mut client, city, pretended)?;
                    } else {
                        let _told_by_the_response = city.drive(&mut client)?;
                    }
                    give_back.send(*client).map_err(|_| "the server has ended")?;
                }
                Heard::Response(response) if was_given => return Ok(response?),
                Heard::Response(response) => {
                    return Err(format!("the server never ran the command: {response:?}").into());
                }
            }
        }
    }
}

/// Whether the manual's table of errors has `code` under `status`.
fn is_documented(code: Code, status: u16) -> bool {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/http.md"));
    let rows = manual.iter().flat_map(|it| it.lines()).filter_map(|row| row.split_once(" | "));
    rows.filter(|(statuses, _)| statuses.contains(&status.to_string()))
        .any(|(_, codes)| codes.contains(&format!("`{code}`")))
}

fn send(request: ureq::http::Request<String>) -> Fallible<(u16, Value)> {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
    let mut response = config.new_agent().run(request)?;
    Ok((response.status().as_u16(), serde_json::from_reader(response.body_mut().as_reader())?))
}

/// Runs a command as if its commit were applied, and leaves the store as it is.
fn rehearse<S: Store>(
    client: &mut Client,
    city: &mut Simulation<S>,
    writes: &mut Vec<Write>,
) -> Fallible<()> {
    loop {
        match client.request() {
            Request::Done(_) => return Ok(()),
            Request::Read => city.store.read(|base| {
                client.reply(Reply::Read(&Preview { base, writes }, &city.now, Presence::Running))
            })?,
            Request::Commit(commit) => {
                writes.extend_from_slice(&commit.writes);
                client.reply(Reply::Committed(Verdict::Applied));
            }
            Request::Observe | Request::Wait => return Err("a lookup does not wait".into()),
        }
    }
}

fn answer(route: &Route, body: &Value, pretended: &[Write]) -> Value {
    let text = |key: &str| body[key].as_str().unwrap_or_default();
    let target = match &route.command {
        // The bead that a reserved name would get is only among the writes.
        Command::Nudge { .. } if route.is_lookup => {
            let minted = pretended.iter().find_map(|write| match write {
                Write::Put(Record::Bead(bead)) => bead.identity(),
                _ => None,
            });
            minted.map_or_else(|| body["to"].clone(), |name| json!(format!("reserved:{name}")))
        }
        _ if route.is_lookup => json!(format!("config:{}", text("template"))),
        Command::Session(..) if body["id"].is_null() => {
            json!(format!("reserved:{}", text("identity")))
        }
        Command::Bind { .. } | Command::Inbound { .. } => body["session_id"].clone(),
        Command::Unbind { .. } => body["unbound"][0]["session_id"].clone(),
        _ => body["id"].clone(),
    };
    let items =
        body["items"].as_array().map(|items| Vec::from_iter(items.iter().map(|it| &it["id"])));
    json!({"target": target, "items": items})
}
