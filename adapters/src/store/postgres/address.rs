//! Where the database is, and how to be let in.

use std::{
    env, fs,
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{store::shared::controller_name, system::background::with_causes};

const PASSWORD_VARIABLES: [&str; 2] = ["GC_STORE_PASSWORD", "PGPASSWORD"];
/// Holds certificates in PEM, for where a file is awkward.
const AUTHORITY_VARIABLE: &str = "GC_STORE_CA";
/// How long the network may be silent before a connection counts as lost.
const SILENCE: Duration = Duration::from_secs(10);

/// It has no `Debug`, since it holds the password.
pub(super) struct Address {
    pub(super) config: Config,
    /// The URL without its password or options.
    pub(super) shown: String,
    authority_file: Option<PathBuf>,
}

impl Address {
    /// No error repeats any of `url`'s credentials.
    pub(super) fn parse(url: &str, dir: &Path) -> Result<Self, String> {
        let (scheme, rest) = url
            .trim()
            .split_once("://")
            .filter(|(scheme, _)| ["postgres", "postgresql"].contains(scheme))
            .ok_or("it does not begin with `postgres://`")?;
        // The part of a password after an `@` would be taken for the host, and shown.
        if rest.matches('@').count() > 1 {
            return Err("it has more than one `@`; write any but the host's as `%40`".into());
        }
        let (credentials, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
        if credentials.contains(['/', '?']) {
            return Err("it has a `/` or `?` before its `@`; write `%2F`, `%3F` or `%40`".into());
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        if place.contains(['&', '=']) {
            return Err("its options do not begin with a `?`".into());
        }
        let (mut mode, mut authority_file, mut others) = (None, None, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", path)) => {
                    authority_file = Some(dir.join(&*percent_decode_str(path).decode_utf8_lossy()));
                }
                _ => others.push(option),
            }
        }
        let mut config: Config = format!("{scheme}://{credentials}{place}?{}", others.join("&"))
            .parse()
            .map_err(|error| with_causes(&error))?;
        if config.get_hosts().is_empty() {
            return Err("it names no host".into());
        }
        let is_near = config.get_hosts().iter().all(is_this_machine)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
            && authority_file.is_none();
        config.ssl_mode(match mode {
            Some("disable") => SslMode::Disable,
            None if is_near => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err("its `sslmode` is neither `verify-full` nor `disable`".into()),
        });
        fill_in(&mut config);
        let user = config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
        Ok(Self { config, shown: format!("{scheme}://{user}{place}"), authority_file })
    }

    /// What checks the server's certificate and its name.
    pub(super) fn tls(&self) -> Result<MakeRustlsConnect, String> {
        let mut roots = RootCertStore::empty();
        if self.config.get_ssl_mode() != SslMode::Disable {
            let (source, pem) = match (&self.authority_file, variable(AUTHORITY_VARIABLE)) {
                (Some(file), _) => {
                    let unreadable = |error| format!("cannot read {}: {error}", file.display());
                    (file.display().to_string(), fs::read(file).map_err(unreadable)?)
                }
                (None, Some(pem)) => (AUTHORITY_VARIABLE.into(), pem.into_bytes()),
                (None, None) => {
                    let none = |_| "this system trusts no authority; set `sslrootcert` in the URL";
                    return Ok(MakeRustlsConnect::with_native_certs().map_err(none)?.0);
                }
            };
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
            if roots.is_empty() {
                return Err(format!(
                    "{source} holds no certificate in PEM; `sslrootcert` names a file, and {AUTHORITY_VARIABLE} holds its text"
                ));
            }
        }
        #[expect(deprecated, reason = "it lacks post-quantum keys, but `kube` is built on it too")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
        Ok(MakeRustlsConnect::new(config.with_root_certificates(roots).with_no_client_auth()))
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Unix(_) => true,
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
    }
}

fn fill_in(config: &mut Config) {
    if config.get_password().is_none()
        && let Some(password) = PASSWORD_VARIABLES.into_iter().find_map(variable)
    {
        // A Secret that was made from a file ends as the file does.
        config.password(password.trim_end_matches(['\r', '\n']));
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(SILENCE);
    }
    config.tcp_user_timeout(SILENCE).keepalives_idle(SILENCE / 2).keepalives_interval(SILENCE / 10);
    config.application_name(format!("gc {}", controller_name(std::process::id())));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::fuzz::fuzz;

    fn parse(url: &str) -> Result<Address, String> {
        Address::parse(url, Path::new("/city"))
    }

    #[test]
    fn only_this_machine_is_reached_without_tls_unasked() {
        for (url, mode) in [
            ("postgres://localhost/gc", SslMode::Disable),
            ("postgresql:///gc?host=%2Frun%2Fpostgresql", SslMode::Disable),
            ("postgres://[::1]:5432/gc?sslrootcert=ca.pem", SslMode::Require),
            ("postgres://127.0.0.1,db.example/gc", SslMode::Require),
            ("postgres://localhost/gc?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://db.example/gc?sslmode=disable", SslMode::Disable),
            ("postgres://localhost/gc?sslmode=verify-full", SslMode::Require),
        ] {
            assert_eq!(parse(url).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
        assert!(parse("postgres://db.example/gc?sslmode=prefer").is_err());
    }

    #[test]
    fn the_password_shows_nowhere() {
        for url in [
            "postgres://ada:hunter2@db/gc",
            "postgres://db/gc?user=ada&password=hunter2",
            "postgres://db/gc?password=a@hunter2",
            "postgres://ada:a@hunter2@db/gc",
            "postgres://ada:a/hunter2@db/gc",
            "postgres://ada:hunter2/gc",
            "postgres://ada:hunter2@db:port/gc?colour=red",
            "postgres://db/gc&password=hunter2",
            "host=db password=hunter2",
        ] {
            let told = parse(url).map_or_else(|error| error, |address| address.shown);
            assert!(!told.contains("hunter2"), "{url}: {told}");
        }
    }

    #[test]
    fn fuzz_urls() {
        let samples = ["postgres://ada:p%40ss@db:5432,[::1]/gc?sslmode=require&sslrootcert=é.pem"];
        fuzz(2000, &samples, |url| {
            parse(url).inspect(|address| assert!(!address.config.get_hosts().is_empty())).is_ok()
        });
    }
}
