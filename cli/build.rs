//! Tells the program which commit it is built from, and with which features.

use std::{env, fs, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let commit = of_package().or_else(of_checkout);
    let commit = commit.as_deref().and_then(|it| it.get(..12)).unwrap_or("unknown");
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default().replace(',', ", ");
    let features = if features.is_empty() { "none" } else { &features };
    println!("cargo::rustc-env=GC_BUILD=commit {commit}; features: {features}");
}

/// `cargo package` notes the commit in this file.
fn of_package() -> Option<String> {
    let notes = fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(notes.split_once("\"sha1\": \"")?.1.into())
}

fn of_checkout() -> Option<String> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(arguments).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    // These sources may only have been unpacked inside somebody else's repository.
    git(&["ls-files", "--error-unmatch", "Cargo.toml"])?;
    // The log of `HEAD` grows with each commit and each checkout.
    let log = git(&["rev-parse", "--git-path", "logs/HEAD"])?;
    if Path::new(&log).exists() {
        println!("cargo::rerun-if-changed={log}");
    }
    git(&["rev-parse", "HEAD"])
}
