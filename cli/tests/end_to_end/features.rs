//! A config that asks for PostgreSQL or Kubernetes, in any build.

use crate::city::{City, MAYOR, text};

const URL: &str = "store.url = 'postgres://ada:hunter2@127.0.0.1:1/gc'";

/// What `command` says to a city that is never run.
fn refusal(runtime: &'static str, lines: &str, command: &str) -> String {
    let city = City::under(runtime, &format!("{lines}\n{MAYOR}"));
    let told = city.refused(command, "invalid_config");
    assert!(!told.contains("hunter2"), "{told}");
    assert!(!city.root.join(".gc").exists());
    city.write("city.toml", "");
    told
}

#[cfg(not(feature = "postgres"))]
#[test]
fn a_build_without_postgres_says_how_to_get_one() {
    for command in ["config check", "status", "start", "sling mayor job"] {
        let told = refusal("subprocess", URL, command);
        assert!(told.contains("cargo install --locked --path cli --features postgres"), "{told}");
    }
}

#[test]
fn pods_need_their_feature_and_a_shared_store() {
    let told = refusal("k8s", "session.k8s.image = 'agent'", "config check");
    let expected =
        if cfg!(feature = "kubernetes") { "set `store.url`" } else { "--features kubernetes" };
    assert!(told.contains(expected), "{told}");
}

#[test]
fn a_fault_on_the_line_of_a_password_does_not_show_it() {
    for line in [
        URL.replace('\'', ""),
        URL.replace("postgres:", "mysql:"),
        format!("{URL} x"),
        URL.replace("postgres://", ""),
        URL.replace("@127.0.0.1:1", ""),
        "store = { url = 1, password = 'hunter2' }".into(),
    ] {
        assert!(refusal("subprocess", &line, "config check").contains("city.toml:5"));
    }
}

#[test]
fn a_fragment_cannot_choose_the_store() {
    let city = City::new("include = ['more.toml']");
    city.write("more.toml", URL);
    assert!(text(&city.run("config check").stderr).contains("move `[store]` to city.toml"));
}

#[test]
fn the_embedded_store_has_no_standby() {
    assert!(City::new(MAYOR).refused("start --standby", "invalid_input").contains("store.url"));
}
