//! What `gc-core` assumes of a runtime provider, as one contract for the model's and the real ones.
//! The real ones have a further contract, about processes, in `gc-adapters`.

use std::{
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use gc_adapters::runtime::{self, PodOrder, Runtime, Spawn};
use gc_core::{
    config::Process,
    runtime::{Condition, Observation, Sighting, Stop, Tag},
};
use gc_model::{Sight, runtimes};
use tempfile::TempDir;

trait Provider {
    /// False if it is refused.
    fn start(&mut self, tag: &Tag, name: &str) -> bool;
    fn stop(&mut self, tag: &Tag, name: &str);
    /// Has the runtime end by itself, and returns when it has.
    fn exit(&mut self, tag: &Tag, name: &str, status: i32);
    fn sightings(&self) -> Vec<Sighting>;

    fn listing(&self) -> Vec<String> {
        let describe = |seen: Sighting| match seen.condition {
            Condition::Alive { .. } => format!("{} {} alive", seen.name, seen.tag),
            Condition::Exited(exit) => {
                format!("{} {} exited {:?}", seen.name, seen.tag, exit.status)
            }
            Condition::Starting => format!("{} {} starting", seen.name, seen.tag),
            Condition::Unknown => format!("{} {} unknown", seen.name, seen.tag),
        };
        let mut listing = Vec::from_iter(self.sightings().into_iter().map(describe));
        listing.sort();
        listing
    }
}

fn contract(mut provider: impl Provider) {
    let tag = |bead: &str, epoch| Tag { bead: bead.into(), epoch };
    let (first, second, third, other) =
        (tag("gc-1", 1), tag("gc-1", 2), tag("gc-3", 1), tag("gc-2", 1));
    assert_eq!(provider.listing(), [""; 0]);

    assert!(provider.start(&first, "w-1") && provider.start(&other, "w-10"));
    assert!(
        !provider.start(&second, "w-1") && !provider.start(&third, "w-1"),
        "a name has one live runtime"
    );
    provider.stop(&second, "w-1");
    assert_eq!(provider.listing(), ["w-1 gc-1#1 alive", "w-10 gc-2#1 alive"], "a stop goes by tag");

    provider.exit(&first, "w-1", 3);
    assert_eq!(
        provider.listing(),
        ["w-1 gc-1#1 exited Some(3)", "w-10 gc-2#1 alive"],
        "remains are listed"
    );
    assert!(provider.start(&second, "w-1"), "remains do not hold their name");
    provider.stop(&first, "w-1");
    assert_eq!(
        provider.listing(),
        ["w-1 gc-1#2 alive", "w-10 gc-2#1 alive"],
        "a late stop spares the successor"
    );

    provider.exit(&other, "w-10", 0);
    for _ in 0..2 {
        provider.stop(&other, "w-10");
        provider.stop(&second, "w-1");
        assert_eq!(
            provider.listing(),
            [""; 0],
            "a stop clears the living and the remains, and may be repeated"
        );
    }
}

impl Provider for runtimes::Runtimes {
    fn start(&mut self, tag: &Tag, name: &str) -> bool {
        let (tag, name, template, process) =
            (tag.clone(), name.into(), "agent".into(), Process::default());
        self.start(runtimes::Runtime {
            tag,
            name,
            template,
            process,
            status: None,
            attached: false,
            promoted: false,
        })
        .is_ok()
    }

    fn stop(&mut self, tag: &Tag, _: &str) {
        self.remove(tag);
    }

    fn exit(&mut self, tag: &Tag, _: &str, status: i32) {
        self.edit(tag, |runtime| runtime.status = Some(status));
    }

    fn sightings(&self) -> Vec<Sighting> {
        match self.observe(&Sight::Clear) {
            Observation::Listed(sightings) => sightings,
            Observation::Unknown(why) => panic!("{why}"),
        }
    }
}

struct Real {
    runtime: Arc<dyn Runtime>,
    dir: TempDir,
    pod: Option<PodOrder>,
}

impl Real {
    fn new(open: fn(&Path, &str) -> Arc<dyn Runtime>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { runtime: open(dir.path(), "store"), dir, pod: None }
    }
}

impl Provider for Real {
    fn start(&mut self, tag: &Tag, name: &str) -> bool {
        let command = r#"read -r status; exit "$status""#.into();
        let spawn = Spawn {
            tag: tag.clone(),
            name: name.into(),
            command,
            work_dir: self.dir.path().into(),
            env: [("NAME".into(), name.into())].into(),
            pod: self.pod.clone(),
        };
        match self.runtime.start(&spawn) {
            Err(runtime::RuntimeError::NameTaken(_)) => false,
            started => {
                started.and_then(|()| self.runtime.await_running(&spawn)).map(|()| true).unwrap()
            }
        }
    }

    fn stop(&mut self, tag: &Tag, name: &str) {
        self.runtime
            .stop(&Stop { tag: tag.clone(), name: name.into(), grace: Duration::from_secs(5) })
            .unwrap();
    }

    fn exit(&mut self, tag: &Tag, name: &str, status: i32) {
        self.runtime.nudge(tag, &name.into(), &status.to_string()).unwrap();
        let began = Instant::now();
        while !self
            .sightings()
            .iter()
            .any(|seen| seen.tag == *tag && matches!(seen.condition, Condition::Exited(_)))
        {
            assert!(began.elapsed() < Duration::from_secs(90), "{tag} never exited");
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn sightings(&self) -> Vec<Sighting> {
        self.runtime.observe().unwrap()
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        for seen in self.sightings() {
            self.stop(&seen.tag, seen.name.as_str());
        }
    }
}

#[test]
fn the_models_runtime_keeps_the_contract() {
    contract(runtimes::Runtimes::default());
}

#[test]
fn subprocess_keeps_the_contract() {
    contract(Real::new(runtime::subprocess));
}

#[test]
#[ignore = "needs tmux"]
fn tmux_keeps_the_contract() {
    contract(Real::new(runtime::tmux));
}

#[cfg(feature = "kubernetes")]
#[test]
#[ignore = "needs a Kubernetes API server"]
fn pods_keep_the_contract() {
    use gc_stand_in::servers::{IMAGE, Servers};
    let namespace = Servers::shared().namespace(&[("UNUSED", "1".into())], None);
    let (runtime, _) =
        runtime::pods::connect(Some(&namespace.kubeconfig), &namespace.name, "store").unwrap();
    let pods = gc_core::config::Pods {
        namespace: namespace.name.clone(),
        image: IMAGE.into(),
        secret: "gc-env".into(),
        requests: [].into(),
        limits: [].into(),
    };
    let pod = Some(PodOrder { pods, city_name: "test".into(), patience: Duration::from_secs(90) });
    contract(Real { runtime, dir: tempfile::tempdir().unwrap(), pod });
}
