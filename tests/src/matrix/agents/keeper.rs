//! The store of one case, with the server in front of it if there is one.

use std::{fs, net::Ipv4Addr};

use gc_adapters::{
    city::CityDir,
    http::{Listener, Server},
    store::CityStore,
};
use gc_core::{
    city::{CityCommit, CityView, MemoryCity, client::Answering},
    command::Ambient,
    error::{Code, Error},
    store::Verdict,
    time::Timestamp,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{ANSWER_ROUTE, Backend};
use crate::Fallible;

pub(super) struct Keeper {
    records: Records,
    /// The server and its token.
    api: Option<(Server, String)>,
    _dir: TempDir,
}

enum Records {
    Memory(MemoryCity),
    Stored(Box<CityStore>),
}

impl Keeper {
    pub(super) fn new(backend: Backend) -> Fallible<Self> {
        let dir = tempfile::tempdir()?;
        fs::write(dir.path().join("city.toml"), "")?;
        let (city, mut api) = (CityDir::at(dir.path())?, None);
        if matches!(backend, Backend::Http) {
            let server = Listener::bind(&city, (Ipv4Addr::LOCALHOST, 0).into())?.serve()?;
            api = Some((server, fs::read_to_string(city.state_dir().join("api-token"))?));
        }
        let records = match backend {
            Backend::Memory => Records::Memory(MemoryCity::default()),
            Backend::Sqlite | Backend::Http => Records::Stored(city.store()?.into()),
            Backend::Given(store) => Records::Stored(store),
        };
        Ok(Self { records, api, _dir: dir })
    }

    pub(super) fn read<T>(&mut self, read: impl FnOnce(CityView<'_>) -> T) -> Fallible<T> {
        Ok(match &mut self.records {
            Records::Memory(store) => read(store.view()),
            Records::Stored(store) => store.read_city(read)?,
        })
    }

    pub(super) fn apply(
        &mut self,
        commits: &[CityCommit],
        now: Timestamp,
    ) -> Fallible<Vec<Verdict>> {
        Ok(match &mut self.records {
            Records::Memory(store) => {
                commits.iter().map(|commit| store.commit(commit)).collect::<Result<_, _>>()?
            }
            Records::Stored(store) => store.apply_city(commits, now)?,
        })
    }

    /// Gives an answer over HTTP. Gives `None` if there is no server, or HTTP cannot say it.
    pub(super) fn post(&self, answering: &Answering) -> Fallible<Option<Result<(), Error>>> {
        let Some((server, token)) = self.api.as_ref().filter(|_| answering.caller.is_none()) else {
            return Ok(None);
        };
        let rig = match &answering.rig {
            Ambient::Rig(rig) => Some(rig),
            Ambient::None | Ambient::CallerOr(_) => None,
        };
        let Answering { choice, question, .. } = answering;
        let body = json!({"choice": choice, "question": question, "rig": rig, "wait": false});
        let url = server.url() + &ANSWER_ROUTE.replace("{id}", answering.target.as_str());
        let request = ureq::post(url).config().http_status_as_error(false).proxy(None).build();
        let request = request.header("Authorization", format!("Bearer {}", token.trim()));
        let request = request.header("X-GC-Request", "1");
        let mut response = request.content_type("application/json").send(body.to_string())?;
        let reply: Value = serde_json::from_str(&response.body_mut().read_to_string()?)?;
        let text = |key: &str| reply[key].as_str().unwrap_or_default();
        Ok(Some(match Code::parse(text("code")) {
            Some(code) => Err(Error::new(code, text("message"), text("hint"))),
            None if response.status().is_success() => Ok(()),
            None => return Err(format!("{}: {reply}", response.status()).into()),
        }))
    }
}
