//! Claude Code and Codex work through a night in which all goes wrong that can, in a seeded order.
//!
//! `GC_NIGHT_ITEMS` and `GC_NIGHT_SEED` choose another night than the short one.

use std::{
    collections::BTreeSet,
    env,
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::Value;

use super::lab::Lab;
use crate::city::{succeed, text};

const POOLS: [&str; 2] = ["claudes", "codexes"];
const WORKERS_OF_A_POOL: u64 = 2;
const TOKENS_OF_AN_ANSWER: u64 = 110;
const ITEM_BUDGET: u64 = 25 * TOKENS_OF_AN_ANSWER;
const AMPLE_BUDGET: u64 = 10_000 * TOKENS_OF_AN_ANSWER;
const FLAWS: [&str; 4] = ["loops", "hangs", "kills", "asks"];

#[derive(Clone, Copy, Debug)]
enum Trouble {
    Overload,
    UsageLimit,
    BadKey,
    ConfigEdit,
    Kills,
    SpentBudget,
}

struct Night {
    lab: Lab,
    /// The IDs of the items that can be done.
    sound: Vec<String>,
    city_budget: u64,
    revision: u32,
}

pub(super) fn run() {
    let number = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let (items, seed) = (number("GC_NIGHT_ITEMS", 16), number("GC_NIGHT_SEED", 1));
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let lab = Lab::new("claude", "unrestricted");
    let mut night = Night { lab, sound: Vec::new(), city_budget: AMPLE_BUDGET, revision: 0 };
    night.lab.city.write("night.md", "You work the night shift. Run `gc hook --claim`.");
    night.configure();
    night.lab.city.gc("start");

    // Each pool gets two of the flaws. The one that asks keeps its worker.
    let mut flaws = FLAWS;
    random.shuffle(&mut flaws);
    let flawed = Vec::from_iter(
        flaws
            .iter()
            .zip(POOLS.iter().cycle())
            .map(|(flaw, pool)| (*flaw, night.sling(pool, &format!("chore {flaw}")))),
    );

    use Trouble::*;
    let mut troubles = [Overload, UsageLimit, BadKey, ConfigEdit, Kills, SpentBudget];
    random.shuffle(&mut troubles);
    let sound = items - FLAWS.len();
    for (round, trouble) in troubles.into_iter().enumerate() {
        eprintln!("{trouble:?}");
        night.suffer(trouble, sound * (round + 1) / troubles.len() - night.sound.len());
    }
    night.check_the_morning(&flawed);
}

impl Night {
    fn configure(&self) {
        let (budget, revision) = (self.city_budget, self.revision);
        let pool = |name: &str, provider: &str| {
            format!(
                "[[agent]]
                name = '{name}'
                provider = '{provider}'
                option_defaults.permission_mode = 'unrestricted'
                prompt_template = 'night.md'
                work_dir = 'desk'
                env.REVISION = '{revision}'
                max_active_sessions = {WORKERS_OF_A_POOL}
                max_attempts = 2
                stuck_after = '20s'"
            )
        };
        let (claudes, codexes) = (pool(POOLS[0], "claude"), pool(POOLS[1], "codex"));
        let config = format!(
            "daemon = {{ reminder_gap = '2s', probe_gap = '5s' }}
            notify.command = 'cat >> told'
            budget = [
                {{ period = 'item', max_tokens = {ITEM_BUDGET} }},
                {{ period = 'total', max_tokens = {budget} }},
            ]
            prices.claude = {{ input = 3, output = 15 }}
            prices.gpt = {{ input = 1, output = 10 }}
            {claudes}
            {codexes}"
        );
        self.lab.city.write("city.toml", &config);
        self.lab.city.gc("reload");
    }

    fn sling(&self, pool: &str, title: &str) -> String {
        let item =
            succeed(&mut self.lab.city.command(&["sling", &format!("template:{pool}"), title]));
        item["id"].as_str().unwrap().into()
    }

    fn add_sound_items(&mut self, count: usize) {
        for _ in 0..count {
            self.sound.push(self.sling(POOLS[self.sound.len() % POOLS.len()], "chore"));
        }
    }

    /// Each trouble comes with fresh items, so that there is always someone for it to hit.
    fn suffer(&mut self, trouble: Trouble, items: usize) {
        match trouble {
            Trouble::Overload => self.refuse("overloaded", "outage", items),
            Trouble::UsageLimit => {
                let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
                self.refuse(&format!("limit {}", now + 20), "limited", items);
            }
            Trouble::BadKey => self.refuse("unauthorized", "credentials", items),
            Trouble::ConfigEdit => {
                self.add_sound_items(items);
                self.await_answers(2);
                self.revision += 1;
                self.configure();
            }
            Trouble::Kills => {
                self.add_sound_items(items);
                for _ in 0..3 {
                    self.await_answers(1);
                    self.lab.city.kill_controller();
                    self.lab.city.gc("start");
                }
            }
            Trouble::SpentBudget => self.spend_the_budget(items),
        }
    }

    /// The model refuses until the operator has been told of that for both accounts. Nobody helps.
    fn refuse(&mut self, fault: &str, kind: &str, items: usize) {
        self.lab.set_fault(fault);
        self.add_sound_items(items);
        self.lab.eventually(&format!("the operator is told of each {kind}"), || {
            let told = self.told().into_iter().filter(|notice| notice["kind"] == kind);
            let accounts = BTreeSet::from_iter(told.map(|notice| notice["subject"].to_string()));
            (accounts.len() == POOLS.len()).then_some(())
        });
        self.lab.set_fault("");
        self.lab.eventually(&format!("no {kind} is left"), || {
            self.attention().iter().all(|entry| entry["kind"] != kind).then_some(())
        });
    }

    fn spend_the_budget(&mut self, items: usize) {
        self.city_budget = self.tokens_served() + 5 * TOKENS_OF_AN_ANSWER;
        self.configure();
        self.add_sound_items(items);
        self.lab.eventually("the budget is spent, and all turns have ended", || {
            let is_told = self.told().iter().any(|notice| notice["kind"] == "budget");
            let is_busy = |it: &Value| it["activity"] == "working" || it["activity"] == "starting";
            (is_told && !self.lab.city.sessions().iter().any(is_busy)).then_some(())
        });
        let bound = self.city_budget + POOLS.len() as u64 * WORKERS_OF_A_POOL * TOKENS_OF_AN_ANSWER;
        eprintln!("{} tokens under a budget of {}", self.tokens_served(), self.city_budget);
        assert!(self.tokens_served() < bound);
        self.city_budget = AMPLE_BUDGET;
        self.configure();
    }

    fn await_answers(&self, count: u64) {
        let wanted = self.tokens_served() + count * TOKENS_OF_AN_ANSWER;
        self.lab.eventually("the model answers", || (self.tokens_served() >= wanted).then_some(()));
    }

    fn tokens_served(&self) -> u64 {
        self.lab.answers().0.len() as u64 * TOKENS_OF_AN_ANSWER
    }

    fn attention(&self) -> Vec<Value> {
        serde_json::from_slice(&self.lab.city.run("attention --json").stdout).unwrap()
    }

    fn told(&self) -> Vec<Value> {
        self.lab.city.read("told").lines().filter_map(|it| serde_json::from_str(it).ok()).collect()
    }

    /// `flawed` has each flaw with the ID of its item.
    fn check_the_morning(&self, flawed: &[(&str, String)]) {
        let city = &self.lab.city;
        let is_about = |entry: &Value, (flaw, id): &(&str, String)| {
            let kind = if *flaw == "asks" { "neglected" } else { "set_aside" };
            entry["kind"] == kind && entry["message"].as_str().unwrap().contains(&format!("{id} "))
        };
        let has_each = |entries: &[Value]| {
            flawed.iter().all(|item| entries.iter().any(|entry| is_about(entry, item)))
        };
        self.lab.eventually("only the flawed items are left, and each is reported", || {
            let is_left = city.gc("work list").as_array().unwrap().len() == flawed.len();
            let running = city.sessions().iter().filter(|it| !it["activity"].is_null()).count();
            let listed = self.attention();
            let is_listed = listed.len() == flawed.len() && has_each(&listed);
            (is_left && running == 1 && is_listed && has_each(&self.told())).then_some(())
        });

        let mut done = Vec::from_iter(city.read("desk/done").lines().map(String::from));
        let mut sound = self.sound.clone();
        done.sort();
        sound.sort();
        assert_eq!(done, sound);
        assert!(!city.root.join("pwned").exists() && city.read("told").contains("$(touch pwned)"));

        for (flaw, id) in flawed {
            let item = city.gc(&format!("work show {id}"));
            let outcomes = item["attempts"].as_array().unwrap().iter();
            let outcomes = Vec::from_iter(outcomes.map(|it| it["outcome"].as_str().unwrap()));
            match *flaw {
                "hangs" => assert_eq!(outcomes, ["stuck"; 2]),
                "kills" => assert_eq!(outcomes, ["died"; 2]),
                "loops" => {
                    let spent = item["usage"]["tokens"].as_u64().unwrap();
                    // One more answer may have come while no controller ran.
                    assert!((ITEM_BUDGET..=ITEM_BUDGET + TOKENS_OF_AN_ANSWER).contains(&spent));
                    let sessions = city.sessions();
                    let log = |it: &Value| {
                        city.run(&format!("session logs {}", it["id"].as_str().unwrap()))
                    };
                    assert!(sessions.iter().any(|it| text(&log(it).stdout).contains("once more")));
                }
                _ => assert_eq!(outcomes, [""; 0]),
            }
        }

        let (answers, aside) = self.lab.answers();
        eprintln!(
            "{} answers, and {} for titles, which no transcript has",
            answers.len(),
            aside.len()
        );
        let count = |api: &str| answers.iter().filter(|answer| answer["api"] == api).count() as f64;
        let dollars = (count("Anthropic") * 450.0 + count("OpenAI") * 200.0) / 1e6;
        let total = &city.gc("costs")["total"];
        eprintln!("{}\n{}", text(&city.run("costs").stdout), text(&city.run("status").stdout));
        assert_eq!(total["tokens"], self.tokens_served());
        assert!((total["usd"].as_f64().unwrap() - dollars).abs() < 1e-7, "{total}, {dollars}");
    }
}
