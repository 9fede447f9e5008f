//! Builds the program, since Cargo gives the tests of one package no binary of another.

use std::{env, path::Path, process::Command};

fn main() {
    let variable = |name| env::var_os(name).expect("Cargo sets it");
    println!("cargo::rerun-if-changed=src/program.rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "src/program.rs", "--target"]).arg(variable("TARGET"));
    rustc.arg("-o").arg(Path::new(&variable("OUT_DIR")).join("stand-in"));
    assert!(rustc.status().expect("rustc runs").success());
}
