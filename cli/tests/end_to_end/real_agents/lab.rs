//! A city as `gc init --provider` writes it, with one repository as its rig, a home that has
//! trusted nothing, and the scripted model.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use gc_adapters::screen::{Picture, Reader};
use gc_core::{agent::Screen, config::Process};
use serde_json::Value;

use crate::city::{City, succeed, text};

/// The limit only turns a hang into a failure. Four agents share two cores.
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct Lab {
    pub(super) city: City,
    pub(super) repo: PathBuf,
    pub(super) home: PathBuf,
    model_dir: PathBuf,
    /// Declared after the city, so that it outlives the agents.
    _model: Model,
}

struct Model(Child);

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/agents").join(name)
}

impl Lab {
    pub(super) fn new(provider: &str, permission_mode: &str) -> Self {
        let interfaces = fs::read_to_string("/proc/net/dev").unwrap();
        let is_isolated = interfaces.lines().skip(2).all(|line| line.trim().starts_with("lo:"));
        assert!(is_isolated, "run these through tests/agents/run.sh, which takes the network away");

        let mut city = City::empty("tmux");
        let [repo, home, model_dir] =
            ["repo", "home", "model"].map(|it| city.root.with_file_name(it));
        fs::create_dir(&model_dir).unwrap();
        let mut model = Command::new("python3");
        model.arg(script("model.py")).arg(&model_dir).stdout(Stdio::piped());
        let mut model = Model(model.spawn().unwrap());
        let port = BufReader::new(model.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let mut make_home = Command::new(script("home.sh"));
        let variables = make_home.arg(&home).arg(format!("http://127.0.0.1:{port}")).output();
        for line in text(&variables.unwrap().stdout).leak().lines() {
            let (name, value) = line.split_once('=').unwrap();
            city.env.push((name, value.into()));
        }

        city.env.push(("CLAUDE_CONFIG_DIR", String::new()));
        // A controller may be started by a pipeline, or by someone who wants no colours.
        city.env.extend([("CI", "true".into()), ("NO_COLOR", "1".into())]);

        let lab = Self { city, repo, home, model_dir, _model: model };
        fs::create_dir(&lab.repo).unwrap();
        lab.git("init -q");
        lab.git("commit -q --allow-empty -m first");
        lab.city.gc(&format!("init --provider {provider}"));
        lab.city.gc("rig add ../repo");
        lab.edit_config(
            r#"permission_mode = "default""#,
            &format!("permission_mode = {permission_mode:?}"),
        );
        lab
    }

    pub(super) fn edit_config(&self, from: &str, to: &str) {
        let config = self.city.read("city.toml");
        assert!(config.contains(from));
        self.city.write("city.toml", &config.replace(from, to));
    }

    pub(super) fn git(&self, line: &str) -> String {
        let mut git = self.city.program("git", &Vec::from_iter(line.split(' ')));
        let output = git.current_dir(&self.repo).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        text(&output.stdout)
    }

    /// Runs `gc` inside the rig, where nothing but the directory says which city is meant.
    pub(super) fn in_rig(&self, arguments: &[&str]) -> Value {
        succeed(self.city.command(arguments).current_dir(&self.repo))
    }

    pub(super) fn show(&self, target: &str) -> Value {
        let output = self.city.run(&format!("session show {target} --json"));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Waits until `look` finds something. If it never does, says what every agent shows.
    #[track_caller]
    pub(super) fn eventually<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            if let Some(found) = look() {
                return found;
            }
            thread::sleep(Duration::from_millis(200));
        }
        panic!("never came true: {what}");
    }

    /// The session, once its agent is doing this.
    #[track_caller]
    pub(super) fn once(&self, target: &str, activity: &str) -> Value {
        self.eventually(&format!("{target} is {activity}"), || {
            self.decline_offers();
            Some(self.show(target)).filter(|session| session["activity"] == activity)
        })
    }

    /// Claude Code offers to change its permission mode, which in a safe mode is for a person to
    /// answer. Gives the other questions that are open.
    pub(super) fn decline_offers(&self) -> Vec<Value> {
        let mut others = Vec::new();
        for session in self.city.sessions().iter().filter(|it| !it["question"].is_null()) {
            let (id, question) = (session["id"].as_str().unwrap(), &session["question"]);
            if question["text"].as_str().unwrap().starts_with("Make auto mode") {
                let question = question["id"].as_str().unwrap();
                self.city.gc(&format!("session answer {id} no --question {question}"));
            } else {
                others.push(question.clone());
            }
        }
        others
    }

    /// Nudges a session, and returns once that counts as delivered.
    #[track_caller]
    pub(super) fn say(&self, target: &str, message: &str) {
        succeed(&mut self.city.command(&["session", "nudge", target, message]));
        self.eventually(&format!("{message:?} is delivered"), || {
            self.decline_offers();
            (self.show(target)["nudges"] == Value::Array(Vec::new())).then_some(())
        });
    }

    /// Has a session run a command, and gives what that printed.
    #[track_caller]
    pub(super) fn output_of(&self, target: &str, command: &str) -> String {
        self.say(target, &format!("run: {command}"));
        self.eventually(&format!("{command} has run"), || {
            let is_it = |request: &Value| request["steps"][0][0] == command;
            Some(self.requests().into_iter().rfind(is_it)?["steps"][0][1].as_str()?.into())
        })
    }

    /// What the mayor prints when its terminal changes size shows, as it must for a look at a pod.
    pub(super) fn redrawn(&self, provider: &str) -> Screen {
        let file = self.home.join("redrawn");
        self.city.tmux(&["pipe-pane", "-t", "mayor", &format!("cat > {}", file.display())]);
        for width in ["199", "200"] {
            self.city.tmux(&["resize-window", "-t", "mayor", "-x", width, "-y", "50"]);
            // The time that a pod's program gets.
            thread::sleep(Duration::from_millis(400));
        }
        let process = Process { providers: vec![provider.into()], ..Process::default() };
        let reader = Reader::new(&process, &[]).unwrap();
        self.eventually("it has drawn its screen anew", || {
            let screen = reader.read(&Picture::of_output(&fs::read(&file).ok()?, 50, 200)).screen;
            (screen != Screen::Unknown).then_some(screen)
        })
    }

    /// What the model has been asked so far.
    pub(super) fn requests(&self) -> Vec<Value> {
        self.log_of_model("requests.jsonl")
    }

    /// The answers that it has given in conversations, and those aside from them, as for a title.
    pub(super) fn answers(&self) -> (Vec<Value>, Vec<Value>) {
        self.log_of_model("answers.jsonl").into_iter().partition(|it| it["is_aside"] == false)
    }

    fn log_of_model(&self, name: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.model_dir.join(name)).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Has the model fail in this way, or with an empty text, work again.
    pub(super) fn set_fault(&self, fault: &str) {
        fs::write(self.model_dir.join("fault"), fault).unwrap();
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if !thread::panicking() {
            return;
        }
        for request in self.requests() {
            let step = request["steps"].as_array().and_then(|steps| steps.last());
            step.inspect(|step| eprintln!("the model was told: {step}"));
        }
        eprintln!("{}", text(&self.city.run("status").stdout));
        for session in self.city.sessions().iter().filter(|it| !it["activity"].is_null()) {
            for command in ["show", "peek"] {
                let line = format!("session {command} {}", session["id"].as_str().unwrap());
                eprintln!("{}", text(&self.city.run(&line).stdout));
            }
        }
    }
}
