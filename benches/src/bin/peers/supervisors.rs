//! `gc`, runit and supervisord, each keeping the same children alive.

use std::{
    fmt::Write,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant, SystemTime},
};

use gc_benches::Fallible;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::bench::{BREATH, Bench, run, sibling};

/// The on-demand sessions that a city has besides its children.
pub(crate) const SLEEPER: &str = "sleeper";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Gc { runtime: &'static str },
    Runit,
    Supervisord,
}

/// A supervisor whose children are all up. Dropping it ends them.
pub(crate) struct Supervisor {
    pub(crate) bench: Bench,
    pub(crate) process: Child,
    pub(crate) children: Vec<Pid>,
    /// From its launch to the life of its last child.
    pub(crate) cold_start: Duration,
    kind: Kind,
}

impl Supervisor {
    pub(crate) fn start(kind: Kind, count: usize) -> Fallible<Self> {
        Self::start_on(Bench::new()?, kind, count)
    }

    pub(crate) fn start_on(bench: Bench, kind: Kind, count: usize) -> Fallible<Self> {
        let command = match kind {
            Kind::Gc { runtime } => configure_gc(&bench, runtime, count)?,
            Kind::Runit => configure_runit(&bench, count)?,
            Kind::Supervisord => configure_supervisord(&bench, count)?,
        };
        Self::launch(bench, command, kind, count)
    }

    /// `gc` on this config, which has `count` children at first.
    pub(crate) fn of_city(bench: Bench, city: &str, count: usize) -> Fallible<Self> {
        bench.write("city.toml", city)?;
        let command = gc(&bench, "start --foreground")?;
        let it = Self::launch(bench, command, Kind::Gc { runtime: "" }, count)?;
        thread::sleep(BREATH);
        Ok(it)
    }

    fn launch(bench: Bench, mut command: Command, kind: Kind, count: usize) -> Fallible<Self> {
        thread::sleep(BREATH);
        let began = Instant::now();
        let process = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
        let mut it = Self { bench, process, children: Vec::new(), cold_start: BREATH, kind };
        for _ in 0..count {
            it.children.push(it.bench.birth()?);
        }
        it.cold_start = began.elapsed();
        Ok(it)
    }

    pub(crate) fn status(&self) -> Fallible<Duration> {
        run(&mut match self.kind {
            Kind::Gc { .. } => gc(&self.bench, "status")?,
            Kind::Runit => {
                let services = (0..self.children.len()).map(|number| format!("./s{number}"));
                let mut command = Command::new("sv");
                command.current_dir(self.bench.path("services")).arg("status").args(services);
                command
            }
            Kind::Supervisord => {
                let mut command = Command::new("supervisorctl");
                command.arg("-c").arg(self.bench.path("supervisord.conf")).arg("status");
                command
            }
        })
    }

    /// Child `number` is killed for the first time, so that no supervisor backs off.
    pub(crate) fn replacement(&self, number: usize) -> Fallible<Duration> {
        self.bench.replacement(self.children[number])
    }

    /// From the launch of `gc session wake` to the life of the session's process.
    pub(crate) fn wake(&self) -> Fallible<Duration> {
        let took = self.bench.launch(&mut gc(&self.bench, &format!("session wake {SLEEPER}"))?)?;
        run(&mut gc(&self.bench, &format!("session kill {SLEEPER}"))?)?;
        Ok(took)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // What makes each of them end its children too.
        let signal = match self.kind {
            Kind::Gc { .. } => Signal::INT,
            Kind::Runit => Signal::HUP,
            Kind::Supervisord => Signal::TERM,
        };
        let _ = kill_process(Pid::from_child(&self.process), signal);
        let _ = self.process.wait();
        let began = Instant::now();
        while self.children.iter().any(|child| test_kill_process(*child).is_ok())
            && began.elapsed() < Duration::from_secs(5)
        {
            thread::sleep(BREATH);
        }
    }
}

pub(crate) fn gc(bench: &Bench, words: &str) -> Fallible<Command> {
    let mut command = Command::new(sibling("gc")?);
    command.args(words.split(' ')).env("GC_CITY", bench.path(""));
    Ok(command)
}

pub(crate) fn configure_gc(bench: &Bench, runtime: &str, count: usize) -> Fallible<Command> {
    let mut city = format!(
        "session.provider = '{runtime}'\n\
         agent = [{{ name = 'child', start_command = 'exec {}' }}]\n\
         named_session = [\n{{ name = '{SLEEPER}', template = 'child' }},\n",
        bench.child()?
    );
    for number in 0..count {
        writeln!(city, "{{ name = 's{number}', template = 'child', mode = 'always' }},")?;
    }
    bench.write("city.toml", &(city + "]"))?;
    gc(bench, "start --foreground")
}

fn configure_runit(bench: &Bench, count: usize) -> Fallible<Command> {
    for number in 0..count {
        let script = format!("#!/bin/sh\nexec {}\n", bench.child()?);
        let path = bench.write(&format!("services/s{number}/run"), &script)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
    }
    // runsvdir sleeps for a second before it reads a directory that has only just changed.
    File::open(bench.path("services"))?
        .set_modified(SystemTime::now() - Duration::from_secs(60))?;
    let mut command = Command::new("runsvdir");
    command.arg(bench.path("services"));
    Ok(command)
}

fn configure_supervisord(bench: &Bench, count: usize) -> Fallible<Command> {
    let config = format!(
        "[supervisord]\nnodaemon=true\nsilent=true\nlogfile=%(here)s/log\npidfile=%(here)s/pid\n\
         childlogdir=%(here)s\n\
         [unix_http_server]\nfile=%(here)s/control\n\
         [supervisorctl]\nserverurl=unix://%(here)s/control\n\
         [rpcinterface:supervisor]\n\
         supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n\
         [program:child]\ncommand={}\nnumprocs={count}\nprocess_name=s%(process_num)d\n\
         autorestart=true\nstartsecs=0\n",
        bench.child()?
    );
    let mut command = Command::new("supervisord");
    command.arg("-c").arg(bench.write("supervisord.conf", &config)?);
    Ok(command)
}
