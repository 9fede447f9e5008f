//! Builds the keeper, which this library carries inside it. Cargo gives a library no program of its
//! own, and whoever embeds the library must get a keeper too.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    process::Command,
};

fn main() {
    println!("cargo::rerun-if-changed=keeper");
    let variable = |name| env::var(name).expect("Cargo sets it");
    let program = Path::new(&variable("OUT_DIR")).join("keeper");
    let compile = |flags: &[&str]| {
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args(["--edition=2024", "keeper/main.rs", "--target", &variable("TARGET")]);
        rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"]).args(flags);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.arg("-o").arg(&program).output().expect("rustc runs")
    };
    // A static keeper starts sooner and takes half the memory, but not every system has a static libc.
    let is_built = variable("CARGO_CFG_TARGET_OS") == "linux"
        && compile(&["-Ctarget-feature=+crt-static", "-Crelocation-model=static"]).status.success();
    if !is_built {
        let output = compile(&[]);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let mut digest = DefaultHasher::new();
    fs::read(&program).expect("it was just written").hash(&mut digest);
    println!("cargo::rustc-env=KEEPER_DIGEST={:016x}", digest.finish());
}
