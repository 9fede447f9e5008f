//! Reads the `[api]` table.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde::Deserialize;

use crate::config::text::{diagnostic::Diagnostic, table::Table, unsupported};

#[derive(Deserialize)]
#[serde(untagged, expecting = "this is not a port")]
enum Port {
    Number(u16),
    Auto(Auto),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Auto {
    Auto,
}

/// Where to serve, if anywhere.
pub(crate) fn read(mut table: Table<'_>) -> Result<Option<SocketAddr>, Diagnostic> {
    let port = match table.value("port", "a number up to 65535, without quotes, or \"auto\"")? {
        None | Some(Port::Number(0)) => None,
        Some(Port::Number(port)) => Some(port),
        Some(Port::Auto(Auto::Auto)) => Some(0),
    };
    let address = match table.text("bind")?.as_deref() {
        None | Some("localhost") => Ipv4Addr::LOCALHOST.into(),
        Some(bind) => bind.parse().ok().filter(IpAddr::is_loopback).ok_or_else(|| {
            table.refuse(
                "bind",
                "is not a loopback address; the API starts programs, and has no TLS",
                "remove it, or write \"127.0.0.1\" or \"::1\"; reach it from elsewhere with `ssh -L`",
            )
        })?,
    };
    table.finish(&unsupported::API);
    Ok(port.map(|port| SocketAddr::new(address, port)))
}
