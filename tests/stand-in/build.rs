//! Builds the programs, since Cargo gives the tests of one package no binary of another.

use std::{env, path::Path, process::Command};

fn main() {
    let variable = |name| env::var_os(name).expect("Cargo sets it");
    for (source, kind, program) in [
        ("src/program.rs", "bin", "stand-in"),
        ("src/lock.rs", "bin", "lock"),
        ("src/wrong_clock.rs", "cdylib", "wrong_clock.so"),
    ] {
        println!("cargo::rerun-if-changed={source}");
        let mut rustc = Command::new(variable("RUSTC"));
        rustc
            .args(["--edition=2024", "--crate-type", kind, source, "--target"])
            .arg(variable("TARGET"));
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.arg("-o").arg(Path::new(&variable("OUT_DIR")).join(program));
        assert!(rustc.status().expect("rustc runs").success());
    }
}
