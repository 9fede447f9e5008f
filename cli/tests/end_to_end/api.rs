//! A client of a city's HTTP API.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use serde_json::Value;

use crate::city::City;

/// Put before a config, it has the API served on a port that nothing else has.
pub(crate) const AUTO_PORT: &str = "api.port = 'auto'\n";

pub(crate) struct Api {
    pub(crate) url: String,
    pub(crate) token: String,
}

impl City {
    pub(crate) fn serving(body: &str) -> Self {
        Self::new(&format!("{AUTO_PORT}{body}")).start()
    }

    pub(crate) fn api(&self) -> Api {
        self.api_with(&self.read(".gc/api-token"))
    }

    pub(crate) fn api_with(&self, token: &str) -> Api {
        let url = self.gc("status")["controller"]["api"].as_str().unwrap().into();
        Api { url, token: token.into() }
    }
}

impl Api {
    /// `line` is a method and a path. A header replaces the usual one of its name, and removes that if it is empty.
    pub(crate) fn open(
        &self,
        line: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
        let (method, path) = line.split_once(' ').unwrap();
        let bearer = format!("Bearer {}", self.token);
        let usual = [("Authorization", bearer.as_str()), ("X-GC-Request", "1")];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|given| given.0 != *name));
        let mut request =
            ureq::http::Request::builder().method(method).uri(self.url.clone() + path);
        for (name, value) in usual.chain(headers).filter(|(_, value)| !value.is_empty()) {
            request = request.header(*name, *value);
        }
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
        config.new_agent().run(request.body(body).unwrap())
    }

    #[track_caller]
    pub(crate) fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        let mut response = self.open(line, headers, body).unwrap();
        let body = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        (response.status().as_u16(), body)
    }

    /// The body of an answer that must have `status`.
    #[track_caller]
    pub(crate) fn expect(&self, status: u16, line: &str, body: &str) -> Value {
        let (actual, body) = self.send(line, &[], body);
        assert_eq!(actual, status, "{line}: {body}");
        body
    }

    /// The status and code of a refusal, which must give a cause and a next step.
    #[track_caller]
    pub(crate) fn refusal(&self, line: &str, headers: &[(&str, &str)], body: &str) -> String {
        let (status, error) = self.send(line, headers, body);
        let text = |key: &str| error[key].as_str().unwrap_or_default();
        assert!(!text("message").is_empty() && !text("hint").is_empty(), "{line}: {error}");
        format!("{status} {}", text("code"))
    }

    /// The ID and data of each event.
    pub(crate) fn events(
        &self,
        query: &str,
        headers: &[(&str, &str)],
    ) -> impl Iterator<Item = (String, Value)> + use<> {
        let response = self.open(&format!("GET /v0/events/stream{query}"), headers, "").unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let mut id = String::new();
        BufReader::new(response.into_body().into_reader()).lines().filter_map(move |line| {
            let line = line.unwrap();
            line.strip_prefix("id: ").inspect(|given| id = (*given).into());
            Some((id.clone(), serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
        })
    }

    /// A connection on which the head of a request has been sent, and nothing more.
    pub(crate) fn begin(&self, line: &str, headers: &str) -> TcpStream {
        let mut stream = self.connect();
        let usual =
            format!("Host: localhost\r\nAuthorization: Bearer {}\r\nX-GC-Request: 1", self.token);
        let head = format!("{line} HTTP/1.1\r\n{usual}\r\nConnection: close\r\n{headers}\r\n");
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    pub(crate) fn connect(&self) -> TcpStream {
        TcpStream::connect(self.url.trim_start_matches("http://")).unwrap()
    }
}

/// All that the server sends before it closes the connection.
pub(crate) fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}
