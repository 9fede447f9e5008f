//! The real PostgreSQL and Kubernetes API server that `.ci/servers.sh run` has started, with a
//! stand-in for the kubelet.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{self, Child, Command, Stdio},
    sync::{
        PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard,
        atomic::{AtomicU32, Ordering},
    },
    time::UNIX_EPOCH,
};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The only image that the stand-in kubelet has.
pub const IMAGE: &str = "gc-agent";

static USE: RwLock<()> = RwLock::new(());

/// The right to use the servers.
pub struct Servers {
    dir: PathBuf,
    _shared: Option<RwLockReadGuard<'static, ()>>,
    alone: Option<RwLockWriteGuard<'static, ()>>,
}

/// An empty schema.
pub struct Database {
    /// Its URL, over TLS and without the password.
    pub url: String,
    /// Its URL with the password, and without TLS.
    pub plain_url: String,
}

/// A namespace as `docs/kubernetes.md` sets one up, with a node of its own.
pub struct Namespace {
    /// Its name, and its node's.
    pub name: String,
    /// The credentials of the shipped service account.
    pub kubeconfig: PathBuf,
    /// The stand-in kubelet.
    pub kubelet: Child,
    dir: PathBuf,
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn fresh_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let second = UNIX_EPOCH.elapsed().unwrap().as_secs() % 100_000;
    format!("t{second}p{}n{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

fn dir() -> PathBuf {
    env::var_os("GC_TEST_SERVERS").expect("run this test under `.ci/servers.sh run`").into()
}

fn kubectl(dir: &Path, namespace: &str) -> Command {
    let mut command = Command::new(dir.join("bin/kubectl"));
    command.arg("--kubeconfig").arg(dir.join("admin.kubeconfig"));
    command.arg("--cache-dir").arg(dir.join("cache")).args(["--namespace", namespace]);
    command
}

impl Servers {
    /// The servers, beside the other tests of this process.
    pub fn shared() -> Self {
        let guard = USE.read().unwrap_or_else(PoisonError::into_inner);
        Self { dir: dir(), _shared: Some(guard), alone: None }
    }

    /// The servers, for a test that [starts and stops](Self::control) them.
    pub fn alone() -> Self {
        let guard = USE.write().unwrap_or_else(PoisonError::into_inner);
        Self { dir: dir(), _shared: None, alone: Some(guard) }
    }

    /// Runs `.ci/servers.sh` with these words, such as `stop postgres`.
    pub fn control(&self, words: &str) {
        assert!(self.alone.is_some(), "other tests are using the servers");
        succeed(Command::new(format!("{REPOSITORY}/.ci/servers.sh")).args(words.split(' ')));
    }

    /// The contents of one of the script's files: `password`, `ca.pem` or `postgres.port`.
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap()
    }

    /// Makes one.
    pub fn database(&self) -> Database {
        let (schema, password) = (fresh_name(), self.read("password"));
        let place = format!(
            "127.0.0.1:{}/postgres?options=-csearch_path%3D{schema}",
            self.read("postgres.port")
        );
        let database = Database {
            url: format!("postgres://gc@{place}&sslmode=verify-full"),
            plain_url: format!("postgres://gc:{password}@{place}&sslmode=disable"),
        };
        database.sql(&format!("CREATE SCHEMA {schema}"));
        database
    }

    /// Makes one, whose Secret has these variables and whose pods have `program` on their `PATH`.
    pub fn namespace(&self, secret: &[(&str, String)], program: Option<&Path>) -> Namespace {
        let (name, dir) = (fresh_name(), self.dir.clone());
        let inherited = env::var_os("PATH").unwrap();
        let own = program.and_then(Path::parent).map(PathBuf::from);
        let path = env::join_paths(own.into_iter().chain(env::split_paths(&inherited))).unwrap();
        let mut kubelet = Command::new("python3");
        kubelet.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/kubelet.py")).arg(&dir).arg(&name);
        kubelet.env("PATH", path).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (kubeconfig, kubelet) =
            (dir.join(format!("{name}.kubeconfig")), kubelet.spawn().unwrap());
        let mut namespace = Namespace { name: name.clone(), kubeconfig, kubelet, dir };
        namespace.kubectl(&format!("create namespace {name}"));
        let selector = "scheduler.alpha.kubernetes.io/node-selector";
        namespace.kubectl(&format!("annotate namespace {name} {selector}=node={name}"));
        // In a whole cluster, the controller manager makes this.
        namespace.kubectl("create serviceaccount default");
        let manifests = format!("{REPOSITORY}/contrib/kubernetes");
        succeed(kubectl(&self.dir, &name).args(["apply", "--validate=strict", "-f", &manifests]));
        let keys = secret.iter().map(|(key, value)| format!("--from-literal={key}={value}"));
        succeed(
            kubectl(&self.dir, &name).args(["create", "secret", "generic", "gc-env"]).args(keys),
        );
        let token = namespace.kubectl("create token gc-controller");
        let config = self.read("admin.kubeconfig").replace(&self.read("password"), token.trim());
        fs::write(&namespace.kubeconfig, config).unwrap();
        let ready = BufReader::new(namespace.kubelet.stdout.take().unwrap()).lines().next();
        assert_eq!(ready.unwrap().unwrap(), "ready");
        namespace
    }
}

impl Database {
    /// What `psql` prints for `statements`.
    pub fn sql(&self, statements: &str) -> String {
        succeed(Command::new("psql").args(["-XAtq", "-c", statements, &self.plain_url]))
    }
}

impl Namespace {
    /// What `kubectl` prints for these words, as the cluster's administrator.
    #[track_caller]
    pub fn kubectl(&self, words: &str) -> String {
        succeed(kubectl(&self.dir, &self.name).args(words.split(' ')))
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // A test may have failed while it had the kubelet paused.
        let _ = Command::new("kill").args(["-CONT", &self.kubelet.id().to_string()]).output();
        drop(self.kubelet.stdin.take());
        let _ = self.kubelet.wait();
    }
}
