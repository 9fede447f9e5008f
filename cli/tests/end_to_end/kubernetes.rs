//! Sessions as pods of a real API server and scheduler, under the shipped Role. The kubelet is a
//! stand-in whose pods are processes of this machine, so they can write to the city's directory.

use std::{
    fs,
    io::{self, Write},
    net::{Shutdown, TcpListener, TcpStream},
    path::Path,
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use gc_stand_in::{
    Cue, Dialog, StandIn,
    servers::{IMAGE, Namespace, Servers},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    city::{City, MAYOR, SCRIBE, eventually, is_alive, signal, succeed, text, until},
    postgres::{await_leader, credentials, standby},
};

const GC: &str = env!("CARGO_BIN_EXE_gc");

/// The city comes first, so that it is stopped while its kubelet is still there.
pub(crate) struct Deployment {
    pub(crate) city: City,
    pub(crate) namespace: Namespace,
}

impl Deployment {
    pub(crate) fn new(servers: &Servers, body: &str) -> Self {
        let mut secret = credentials(servers);
        secret.push(("GC_STORE_URL", servers.database().url));
        let namespace = servers.namespace(&secret, Some(Path::new(GC)));
        secret.push(("KUBECONFIG", namespace.kubeconfig.display().to_string()));
        secret.extend(["HTTPS_PROXY", "https_proxy"].map(|name| (name, String::new())));
        let mut city = City::empty("k8s");
        city.env = secret;
        city.preamble = format!("session.k8s.namespace = '{}'\n", namespace.name);
        city.configure(&format!("session.k8s.image = '{IMAGE}'\n{body}"));
        Self { city, namespace }
    }

    /// The same, once `mayor` runs.
    fn with_mayor(servers: &Servers, body: &str) -> Self {
        let this = Self::new(servers, body);
        this.city.gc("start");
        this.city.once("mayor", "active");
        this
    }

    pub(crate) fn pods(&self) -> Vec<Value> {
        let list: Value =
            serde_json::from_str(&self.namespace.kubectl("get pods -o json")).unwrap();
        list["items"].as_array().unwrap().clone()
    }

    fn signal_kubelet(&self, what: Signal) {
        signal(self.namespace.kubelet.id().try_into().unwrap(), what);
    }
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn a_session_is_one_labelled_pod_that_can_be_read_and_typed_into() {
    let servers = Servers::shared();
    let config = r#"
        session.k8s.cpu_request = '500m'
        session.k8s.mem_limit = '2Gi'
        named_session = [{ name = 'mayor', template = 'helper', mode = 'always' }]
        [[agent]]
        name = 'helper'
        work_dir = 'desks/{{.Agent}}'
        env = { ODD = '$$(GC_ALIAS) "`$(x)', COPY = '$GC_STORE_PASSWORD', SEEN = '${COPY:+secret} ${UNSET:-$GC_ALIAS}' }
        pre_start = ['echo "prepared in ${PWD##*/}"']
        start_command = """echo "$ODD" "$SEEN" '$(GC_ALIAS) $$' "${KUBECONFIG-unset}"; exec cat >"$GC_CITY/heard" """
    "#;
    let deployment = Deployment::with_mayor(&servers, config);
    let (city, [pod]) = (&deployment.city, &deployment.pods()[..]) else { panic!("one pod") };
    let labels = ["gc/city", "gc/bead", "gc/epoch"].map(|key| &pod["metadata"]["labels"][key]);
    assert_eq!(labels, ["test", "gc-1", "1"]);
    assert!(pod["metadata"]["name"].as_str().unwrap().starts_with("gc-mayor-"));
    let resources = &pod["spec"]["containers"][0]["resources"];
    assert_eq!([&resources["requests"]["cpu"], &resources["limits"]["memory"]], ["500m", "2Gi"]);
    assert!(!pod.to_string().contains(&servers.read("password")));

    let expected = "prepared in mayor\n$(GC_ALIAS) \"`$(x) secret mayor $(GC_ALIAS) $$ unset";
    until("it has said its piece", || city.gc("session peek mayor")["output"] == expected);
    let message = format!("-n; 'q' \"d\" $(x) C-c\n{}\nend", "long ".repeat(4000));
    let nudged = city.command(&["session", "nudge", "mayor", "--", &message]).output().unwrap();
    assert!(nudged.status.success(), "{nudged:?}");
    until("the message arrives whole", || city.read("heard") == format!("{message}\n"));

    deployment.namespace.kubectl("label pods --all gc/store- gc/epoch-");
    city.gc("session kill mayor");
    until("its successor runs", || city.gc("session show mayor")["epoch"] == 2);
    city.once("mayor", "active");
    let [next] = &deployment.pods()[..] else { panic!("one pod") };
    assert_eq!(next["metadata"]["name"], pod["metadata"]["name"]);
    city.gc("stop");
    assert_eq!(deployment.pods(), [Value::Null; 0]);
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn an_agent_in_a_pod_is_typed_into_only_at_its_prompt() {
    let servers = Servers::shared();
    let deployment = Deployment::new(&servers, "");
    let (city, stand_in) = (&deployment.city, StandIn::at(&deployment.city.root));
    let agent = format!(
        "session.provider = 'k8s'\nsession.k8s.image = '{IMAGE}'\n{}\
         providers.claude.command = '\"$GC_CITY\"/stand-in/bin/claude'\n{SCRIBE}provider = 'claude'",
        city.preamble
    );
    city.write("city.toml", &agent);
    stand_in.install("claude");
    stand_in.cue(Cue::Dialogs(&[Dialog::Trust, Dialog::Permission]));
    city.gc("start");
    city.gc("session pin scribe");
    city.gc("session nudge scribe hello");
    until("it asks", || city.gc("session show scribe")["activity"] == "asking");
    assert_eq!(stand_in.starts("scribe")[0].answers, ["Yes, I trust this folder"]);
    city.gc("session answer scribe no");
    until("it is delivered", || city.gc("session show scribe")["nudges"] == json!([]));
    let start = &stand_in.starts("scribe")[0];
    assert_eq!((&start.answers[1][..], &start.messages[..]), ("2. No", &["hello".to_owned()][..]));
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn a_pod_reports_its_own_usage() {
    let servers = Servers::shared();
    let deployment = Deployment::new(&servers, "");
    let (city, stand_in) = (&deployment.city, StandIn::at(&deployment.city.root));
    let config = format!(
        "session.provider = 'k8s'\nsession.k8s.image = '{IMAGE}'\n{}budget = [{{ max_tokens = 770, period = 'total' }}]\n\
         providers.claude.command = '\"$GC_CITY\"/stand-in/bin/claude'\n\
         {SCRIBE}provider = 'claude'\nenv.CLAUDE_CONFIG_DIR = '{}/in-the-pod'",
        city.preamble,
        city.root.display()
    );
    city.write("city.toml", &config);
    stand_in.install("claude");
    city.gc("start");
    city.gc("session wake scribe");
    let recorded = include_str!("../../../tests/agents/transcripts/claude.jsonl");
    city.write("in-the-pod/projects/desk/key.jsonl", recorded);
    until("the budget is spent", || text(&city.run("attention").stdout).contains("770 of 770"));
    assert_eq!(city.gc("costs --by session")["groups"][0]["name"], "gc-1");
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn a_worker_in_a_pod_reaches_the_store_through_the_secret() {
    let servers = Servers::shared();
    let work = r#"cd /; export GC_CITY=/nowhere; item=$(gc hook --claim); gc work close "${item%% *}"; gc runtime drain-ack"#;
    let config = format!("[[agent]]\nname = 'worker'\nstart_command = '{work}'");
    let deployment = Deployment::new(&servers, &config);
    let city = &deployment.city;
    city.gc("start");
    city.gc("sling template:worker job");
    until("the job is done", || city.gc("work show gc-1")["status"] == "closed");
    city.once("gc-2", "drained");
    assert_eq!(city.gc("work show gc-1")["assignee"], "gc-2");
    until("its pod is gone", || deployment.pods().is_empty());
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn a_pod_that_cannot_run_fails_its_start_with_the_reason() {
    let servers = Servers::shared();
    let deployment = Deployment::new(&servers, SCRIBE);
    let city = &deployment.city;
    city.gc("start");
    let usual = format!("session.k8s.image = '{IMAGE}'");
    for (lines, reason) in [
        ("session.k8s.image = 'absent'".into(), "ErrImagePull: failed to pull image absent"),
        (format!("{usual}\nsession.k8s.secret = 'absent'"), "secret \"absent\" not found"),
        (
            format!("{usual}\nsession.k8s.cpu_request = '2000'\nsession.startup_timeout = '8s'"),
            "Insufficient cpu",
        ),
        (
            format!("{usual}\nsession.k8s.cpu_request = '2'\nsession.k8s.cpu_limit = '1'"),
            "less than or equal to cpu limit",
        ),
    ] {
        city.configure(&format!("{lines}\n{SCRIBE}"));
        city.gc("reload");
        let told = city.refused("session new helper", "start_failed");
        assert!(told.contains(reason), "{told}");
        assert_eq!(deployment.pods(), [Value::Null; 0]);
    }
    city.configure(&format!("{usual}\n{SCRIBE}pre_start = ['echo no checkout; exit 3']"));
    city.gc("reload");
    city.gc("session wake scribe --no-wait");
    let exit = eventually("it has failed", || {
        Some(city.gc("session show scribe")["last_exit"].clone()).filter(|exit| !exit.is_null())
    });
    assert_eq!([&exit["summary"], &exit["output"]], ["exited with status 3", "no checkout"]);
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn the_next_controller_clears_away_a_pod_that_was_never_scheduled() {
    let servers = Servers::shared();
    let config =
        format!("session.k8s.cpu_request = '2000'\nsession.startup_timeout = '12s'\n{SCRIBE}");
    let deployment = Deployment::new(&servers, &config);
    let city = &deployment.city;
    city.gc("start");
    city.gc("session wake scribe --no-wait");
    until("the pod is there", || deployment.pods().len() == 1);
    city.gc("stop --keep-sessions");
    assert_eq!(deployment.pods().len(), 1);
    city.gc("start");
    until("its start has failed", || {
        city.gc("session show scribe").to_string().contains("Insufficient cpu")
    });
    until("the pod is gone", || deployment.pods().is_empty());
    assert!(!text(&city.run("events").stdout).contains("-> active"));
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn a_pod_that_waits_for_a_node_holds_up_no_stop() {
    let servers = Servers::shared();
    let config =
        format!("session.k8s.cpu_request = '2000'\nsession.startup_timeout = '1h'\n{MAYOR}");
    let deployment = Deployment::new(&servers, &config);
    deployment.city.gc("start");
    until("the pod is there", || deployment.pods().len() == 1);
    deployment.city.gc("session suspend mayor");
    deployment.city.once("mayor", "suspended");
    assert_eq!(deployment.pods(), [Value::Null; 0]);
}

/// Relays connections to the API server until `is_cut`.
fn relay(listener: &TcpListener, port: &str, is_cut: &AtomicBool) {
    let mut relayed = Vec::new();
    listener.set_nonblocking(true).unwrap();
    until("the relay is cut", || {
        if let Ok((client, _)) = listener.accept() {
            client.set_nonblocking(false).unwrap();
            let server = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
            relayed.extend([client, server]);
        }
        is_cut.load(Ordering::Relaxed)
    });
    relayed.iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn a_leader_that_is_cut_off_from_the_cluster_yields_to_a_standby_that_is_not() {
    let servers = Servers::shared();
    let deployment = Deployment::new(&servers, MAYOR);
    let (city, port, is_cut) =
        (&deployment.city, servers.read("apiserver.port"), AtomicBool::new(false));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let direct = fs::read_to_string(&deployment.namespace.kubeconfig).unwrap();
    let relayed = listener.local_addr().unwrap().to_string();
    city.write("relayed", &direct.replace(&format!("127.0.0.1:{port}"), &relayed));
    let second = thread::scope(|scope| {
        scope.spawn(|| relay(&listener, &port, &is_cut));
        succeed(city.command(&["start"]).env("KUBECONFIG", city.root.join("relayed")));
        city.once("mayor", "active");
        city.gc("start --standby");
        is_cut.store(true, Ordering::Relaxed);
        standby(city)
    });
    drop(listener);
    await_leader(city, second);
    city.assert_mayor_is_unharmed();
    city.gc("stop --keep-sessions");
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn a_pod_that_is_terminating_or_on_a_lost_node_is_not_gone() {
    let servers = Servers::alone();
    let deployment = Deployment::with_mayor(&servers, MAYOR);
    let (city, first) = (&deployment.city, deployment.city.start_number(1));
    let deferral = |words: &str| {
        until(words, || text(&city.run("events").stdout).contains(words));
        let mayor = city.gc("session show mayor");
        assert_eq!((&mayor["state"], &mayor["epoch"]), (&json!("active"), &json!(1)));
    };
    deployment.signal_kubelet(Signal::STOP);
    deployment.namespace.kubectl("delete pods --all --wait=false");
    city.gc("session nudge mayor hello");
    deferral("its pod is terminating");

    servers.control("start node-controller");
    until("the node is given up", || {
        let pod = &deployment.pods()[0];
        let mut conditions = pod["status"]["conditions"].as_array().unwrap().iter();
        conditions.any(|it| it["type"] == "Ready" && it["status"] == "False")
    });
    servers.control("stop node-controller");
    until("status says so", || {
        text(&city.run("status").stdout).contains("mayor: the node is silent")
    });
    let mut stop = city.command(&["stop"]).spawn().unwrap();
    until("the stop has begun", || city.gc("status")["stopped"] == true);
    stop.kill().and_then(|()| stop.wait()).unwrap();
    assert!(city.refused("start --standby", "controller_running").contains("still stopping"));
    city.gc("stop --keep-sessions");
    let told = city.refused("reconcile", "runtime_failed");
    assert!(told.contains("not known whether session gc-1 still runs"), "{told}");
    assert!(is_alive(first) && city.gc("session show mayor")["epoch"] == 1);

    city.gc("start");
    let node = &deployment.namespace.name;
    deployment.namespace.kubectl(&format!(r#"patch node {node} -p {{"spec":{{"taints":[]}}}}"#));
    deployment.signal_kubelet(Signal::CONT);
    city.start_number(2);
    assert!(!is_alive(first));
    until("the nudge reaches the successor", || city.read("heard-gc-1") == "hello\n");
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn only_a_pod_whose_log_stands_still_is_idle() {
    let servers = Servers::shared();
    let config = "agent = [
        { name = 'talker', sleep_after_idle = '2s', start_command = 'while date; do sleep 1; done' },
        { name = 'mute', sleep_after_idle = '2s' },
    ]";
    let deployment = Deployment::new(&servers, config);
    let city = &deployment.city;
    city.gc("start");
    city.gc("session new talker");
    city.gc("session new mute");
    city.once("gc-2", "asleep");
    assert_eq!(city.gc("session show gc-1")["state"], "active");
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn attach_connects_a_terminal_until_the_detach_key() {
    let servers = Servers::shared();
    let agent = r#"start_command = 'while read -r line; do echo "$line" >>heard; echo "got $line in $(stty size)"; done'"#;
    let config = format!("{}{agent}", SCRIBE.replace("scribe", "mayor"));
    let deployment = Deployment::new(&servers, &config);
    let city = &deployment.city;
    city.gc("start");
    let attach = format!("stty rows 31 cols 97; '{GC}' session attach mayor");
    let mut script = city.program("script", &["-qefc", &attach, "screen"]);
    let mut script = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut keys = script.stdin.take().unwrap();
    until("it is attached", || city.read("screen").contains("Ctrl-] detaches"));
    until("the pod answers, in this terminal's size", || {
        keys.write_all(b"hello\r").unwrap();
        city.read("screen").contains("got hello in 31 97")
    });
    keys.write_all(b"\x1d").unwrap();
    assert!(script.wait().unwrap().success());
    assert_eq!(city.gc("session show mayor")["state"], "active");
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn another_store_or_namespace_gives_no_identity_a_second_pod() {
    let servers = Servers::shared();
    let deployment = Deployment::with_mayor(&servers, MAYOR);
    let (city, name) = (&deployment.city, &deployment.namespace.name);
    let mut restored = City::empty("k8s");
    restored.env = [city.env.clone(), vec![("GC_STORE_URL", servers.database().url)]].concat();
    restored.write("city.toml", &city.read("city.toml"));
    restored.gc("start");
    restored.logs("belongs to another store's city `test`");
    drop(restored);

    let good = city.read("city.toml");
    city.write("city.toml", &good.replace(name, "default"));
    assert!(city.refused("reload", "invalid_config").contains("run `gc stop` first"));
    city.write("city.toml", &good);
    city.assert_mayor_is_unharmed();

    let account = format!("--as system:serviceaccount:{name}:gc-controller");
    let granted = deployment.namespace.kubectl(&format!("auth can-i --list {account}"));
    assert!(granted.contains("pods/attach") && !granted.contains("secrets"), "{granted}");
}
