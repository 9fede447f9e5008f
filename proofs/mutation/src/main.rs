//! Plants a seeded sample of mutants in the session model, and prints a line for each.
//!
//! Each is behind a switch that `GC_MUTANT` sets, so that one build serves them all. It rewrites the
//! files that it is given, so `run.sh` gives it a copy.

mod sites;

use std::{cmp::Reverse, collections::BTreeMap, env, error::Error, fs, path::PathBuf};

use sites::{Change, Site};

const SWITCH: &str = r#"
extern crate std;
fn mutant(number: usize) -> bool {
    static CHOSEN: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("GC_MUTANT").ok()?.parse().ok());
    *CHOSEN == Some(number)
}
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, source_dir, seed, count] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: gc-mutation COPY_OF_CORE_SRC SEED COUNT".into());
    };
    let source_dir = PathBuf::from(source_dir);
    let mut all = Vec::new();
    for entry in walkdir::WalkDir::new(source_dir.join("session")).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let found = sites::find(&fs::read_to_string(&path)?)?;
            all.extend(found.into_iter().map(|site| (path.clone(), site)));
        }
    }
    eprintln!("{} possible mutants", all.len());
    fastrand::Rng::with_seed(seed.parse()?).shuffle(&mut all);

    let mut files: BTreeMap<PathBuf, Vec<(usize, Site)>> = BTreeMap::new();
    for (number, (path, site)) in all.into_iter().take(count.parse()?).enumerate() {
        files.entry(path).or_default().push((number, site));
    }
    for (path, mutants) in files {
        let source = fs::read_to_string(&path)?;
        for (number, site) in &mutants {
            let file = path.strip_prefix(&source_dir)?.display();
            println!("{number}\t{file}:{}\t{}", site.line, describe(&source, site));
        }
        fs::write(&path, plant(&source, mutants))?;
    }
    let root = source_dir.join("lib.rs");
    Ok(fs::write(&root, fs::read_to_string(&root)? + SWITCH)?)
}

fn describe(source: &str, site: &Site) -> String {
    let code = &source[site.bytes.clone()];
    let text = match &site.change {
        Change::Force(value) => format!("always {value}: {code}"),
        Change::Negate => format!("negated: {code}"),
        Change::Skip => format!("skipped: {code}"),
        Change::Replace(other) => format!("instead: {other}"),
    };
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// `source` with each mutant's code wrapped. Two sites are either apart, or one is inside the other.
fn plant(source: &str, mut mutants: Vec<(usize, Site)>) -> String {
    mutants.sort_by_key(|(_, site)| (site.bytes.start, Reverse(site.bytes.end)));
    let mut insertions: BTreeMap<usize, String> = BTreeMap::new();
    for (number, site) in mutants {
        let (before, after) = site.wrapping(&format!("crate::mutant({number})"));
        insertions.entry(site.bytes.start).or_default().push_str(&before);
        insertions.entry(site.bytes.end).or_default().insert_str(0, after);
    }
    let mut planted = source.to_owned();
    for (at, text) in insertions.iter().rev() {
        planted.insert_str(*at, text);
    }
    planted
}

#[test]
fn mutants_inside_each_other_still_parse() {
    let source = "fn f() { if a < b && !c { d = e.min(g).max(h); } }";
    let mutants = Vec::from_iter(sites::find(source).unwrap().into_iter().enumerate());
    let (count, planted) = (mutants.len(), plant(source, mutants));
    syn::parse_file(&planted).unwrap();
    assert_eq!((count, planted.matches("crate::mutant(").count()), (9, 9));
}
