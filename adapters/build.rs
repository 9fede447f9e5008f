//! Builds the keeper, which this library carries inside it. Cargo gives a library no program of its
//! own, and whoever embeds the library must get a keeper too.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    process::Command,
};

/// A static program starts sooner, and takes half the memory.
const STATIC: [&str; 2] = ["-Ctarget-feature=+crt-static", "-Crelocation-model=static"];
/// The keeper that has no C library at all. Nothing would apply RELRO, whose padding costs a page.
const BARE: [&str; 3] =
    ["--cfg=bare", "-Crelocation-model=static", "-Clink-args=-nostdlib -static -Wl,-z,norelro"];

fn main() {
    println!("cargo::rerun-if-changed=keeper");
    println!("cargo::rustc-check-cfg=cfg(bare)");
    let target = variable("TARGET");
    // Each is tried in turn, since not every linker and system can make the smaller ones.
    let choices: &[&[&str]] = match target.as_str() {
        "x86_64-unknown-linux-gnu" => &[&BARE, &STATIC, &[]],
        _ if target.contains("-linux-") => &[&STATIC, &[]],
        _ => &[&[]],
    };
    build("KEEPER", choices);
    if env::var_os("CARGO_FEATURE_PORTABLE").is_some() {
        build("PORTABLE_KEEPER", &[&[]]);
    }
}

/// Builds the file `name` with the first of `choices` that works, and sets `<name>_DIGEST`.
fn build(name: &str, choices: &[&[&str]]) {
    let program = Path::new(&variable("OUT_DIR")).join(name);
    let mut complaint = Vec::new();
    let is_built = choices.iter().any(|flags| {
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args(["--edition=2024", "keeper/main.rs", "--target", &variable("TARGET")]);
        rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"]).args(*flags);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        let output = rustc.arg("-o").arg(&program).output().expect("rustc runs");
        complaint = output.stderr;
        output.status.success()
    });
    assert!(is_built, "{}", String::from_utf8_lossy(&complaint));
    let mut digest = DefaultHasher::new();
    fs::read(&program).expect("it was just written").hash(&mut digest);
    println!("cargo::rustc-env={name}_DIGEST={:016x}", digest.finish());
}

fn variable(name: &str) -> String {
    env::var(name).expect("Cargo sets it")
}
