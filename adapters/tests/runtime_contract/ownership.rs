//! One runtime for each name, and no signal for what is not ours.

use std::{fs, process::Command, thread, time::Duration};

use gc_adapters::runtime::{RuntimeError, Spawn};
use gc_core::runtime::Stop;

use crate::city::{City, FOREVER, open, runs};

fn wins(city: &City, epoch: u32) -> bool {
    match city.runtime.start(&city.spawn("a", epoch, "echo $$ >>pids; exec sleep 600")) {
        Ok(()) => true,
        Err(RuntimeError::NameTaken(_)) => false,
        Err(error) => panic!("{error}"),
    }
}

pub(crate) fn one_of_many_threads_gets_a_name(city: &City) {
    for _ in 0..10 {
        let winners = thread::scope(|scope| {
            let racers: Vec<_> =
                (0..8).map(|epoch| scope.spawn(move || wins(city, epoch))).collect();
            racers.into_iter().filter_map(|racer| racer.join().unwrap().then_some(())).count()
        });
        assert_eq!((winners, city.runtime.observe().unwrap().len()), (1, 1));
        city.stop_all();
    }
}

pub(crate) fn one_of_many_processes_gets_a_name(city: &City) {
    if city.is_helper() {
        std::process::exit(if wins(city, std::process::id()) { 0 } else { 3 });
    }
    let racers: Vec<_> = (0..6).map(|_| city.helper("").spawn().unwrap()).collect();
    let mut codes: Vec<_> =
        racers.into_iter().map(|mut racer| racer.wait().unwrap().code()).collect();
    codes.sort();
    assert_eq!(codes, [0, 3, 3, 3, 3, 3].map(Some));
    assert!(runs(city.pid("pids")));
}

pub(crate) fn a_stale_tag_never_reaches_a_successor(city: &City) {
    for epoch in (0..20).step_by(2) {
        let stale = city.start("a", epoch, "true");
        city.exit(&stale);
        let (successor, pid) = thread::scope(|scope| {
            scope.spawn(|| (0..3).for_each(|_| city.stop(&stale, Duration::ZERO)));
            city.sleeper("a", epoch + 1)
        });
        let Spawn { tag, name, .. } = &stale;
        assert!(matches!(city.runtime.nudge(tag, name, "x"), Err(RuntimeError::NotRunning(_))));
        assert!(matches!(city.runtime.peek(tag, name, 1), Err(RuntimeError::NotRunning(_))));
        assert!(matches!(city.runtime.attach(tag, name), Err(RuntimeError::NotRunning(_))));
        assert!(runs(pid) && city.is_alive(&successor));
        city.stop(&successor, FOREVER);
    }
}

pub(crate) fn similar_names_and_cities_stay_apart(city: &City) {
    let twin = City::new(city.kind, "");
    let ((short, first), (long, second)) = (city.sleeper("w-1", 1), city.sleeper("w-10", 1));
    let ((_, third), (_, fourth)) = (twin.sleeper("w-1", 1), city.sleeper("-w", 1));
    let other_store = open(city.kind, &city.dir.join(".gc"), "store/2");
    assert_eq!(other_store.observe().unwrap(), []);
    other_store
        .stop(&Stop { tag: long.tag.clone(), name: long.name.clone(), grace: FOREVER })
        .unwrap();
    city.stop(&short, FOREVER);
    city.stop(&short, FOREVER);
    assert_eq!([first, second, third, fourth].map(runs), [false, true, true, true]);
    assert!(city.is_alive(&long) && twin.is_alive(&short));
}

pub(crate) fn a_copied_city_owns_nothing(city: &City) {
    let (spawn, pid) = city.sleeper("a", 1);
    let copy = City::new(city.kind, "");
    Command::new("cp").arg("-a").arg(city.dir.join(".gc")).arg(&copy.dir).status().unwrap();
    assert!(copy.file("json").is_file());
    assert_eq!(copy.runtime.observe().unwrap(), []);
    copy.stop(&spawn, Duration::ZERO);
    let (own, own_pid) = copy.sleeper("a", 1);
    copy.stop(&own, Duration::ZERO);
    assert!(!runs(own_pid) && runs(pid) && city.is_alive(&spawn));
}

pub(crate) fn a_reused_pid_is_left_alone(city: &City) {
    let spawn = city.start("a", 1, "true");
    city.exit(&spawn);
    let mut stranger = Command::new("sleep").arg("600").spawn().unwrap();
    let path = city.file("json");
    let mut record: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    record["keeper"]["pid"] = stranger.id().into();
    record["keeper"]["started"] = (record["keeper"]["started"].as_u64().unwrap() - 1).into();
    fs::write(&path, record.to_string()).unwrap();
    let listed_alive = city.is_alive(&spawn);
    city.stop(&spawn, Duration::ZERO);
    let survived = stranger.try_wait().unwrap().is_none();
    stranger.kill().unwrap();
    stranger.wait().unwrap();
    assert!(!listed_alive && survived);
}

pub(crate) fn deleted_records_are_an_error_and_no_death(city: &City) {
    let (spawn, pid) = city.sleeper("a", 1);
    assert!(city.is_alive(&spawn));
    let (dir, aside) = (city.file("json").parent().unwrap().to_owned(), city.dir.join("aside"));
    fs::rename(&dir, &aside).unwrap();
    let listings = [city.runtime.observe(), city.runtime.observe()];
    fs::rename(aside, dir).unwrap();
    assert!(listings.map(Result::unwrap_err).iter().all(|it| it.to_string().contains("deleted")));
    assert!(runs(pid) && city.is_alive(&spawn));
}

pub(crate) fn a_damaged_record_is_an_error(city: &City) {
    city.sleeper("a", 1);
    let path = city.file("json");
    let record = fs::read(&path).unwrap();
    fs::write(&path, "{").unwrap();
    let (listing, start) =
        (city.runtime.observe(), city.runtime.start(&city.spawn("a", 2, "true")));
    fs::write(&path, record).unwrap();
    assert!(listing.unwrap_err().to_string().contains("is damaged"));
    assert!(start.unwrap_err().to_string().contains("is damaged"));
}
