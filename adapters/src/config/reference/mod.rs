//! Writes the config reference. The keys and their forms are those that the loader asks for while it
//! reads a specimen, the defaults are those that it resolves, and `meanings.toml` adds the words.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use expect_test::expect_file;
use toml_edit::{DocumentMut, Item};

use super::{
    read::{city::City, pack::Pack},
    text::{files::Files, table::Remarks, vocabulary::Keys},
};

const PREAMBLE: &str = "\
# Config reference

<!-- Generated from adapters/src/config/reference. `UPDATE_EXPECT=1 cargo test reference` rewrites it. -->

Every key that `gc` reads. [Configuration](../config.md) explains the files, and [Packs and composition](../packs.md) how they combine.
";

/// One of every table that is read only where it is written.
const SPECIMEN: [(&str, &str); 3] = [
    (
        "city.toml",
        "agent = [{ name = 'a' }]
        named_session = [{ template = 'a' }]
        rigs = [{ name = 'r', overrides = [{ agent = 'a' }] }]
        providers.NAME.options_schema = [{ key = 'k', choices = [{}] }]
        providers.NAME.screen_rules = [{ name = 'r', shows = 'working', pattern = 'p' }]
        orders.overrides = [{ name = 'o' }]
        budget = [{ max_tokens = 1 }]
         prices.MODEL = {}
         imports.NAME.source = 'pack'
        defaults.rig.imports.NAME.source = 'pack'
        packs.NAME.source = 'https://example.com/pack.git'
        patches.agent = [{ name = 'a' }]
        patches.named_session = [{ name = 'a' }]
        patches.rigs = [{ name = 'r' }]
        patches.providers = [{ name = 'NAME' }]",
    ),
    ("pack.toml", "pack.requires = [{ scope = 'city', agent = 'a' }]"),
    (".gc/site.toml", "rig = [{ name = 'r' }]"),
];
const SMALLEST_CITY: &str =
    "agent = [{ name = 'a', start_command = 'a' }]\nnamed_session = [{ template = 'a' }]";

fn vocabulary() -> BTreeMap<String, Keys> {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join(".gc")).unwrap();
    SPECIMEN.iter().for_each(|(file, text)| fs::write(dir.path().join(file), text).unwrap());
    let (mut files, remarks) = (Files::of_city(dir.path()), Remarks::default());
    City::read(&files.city_file().unwrap(), &mut files, &remarks).unwrap();
    Pack::read(Path::new(""), &mut files, &remarks).unwrap();
    remarks.vocabulary.0.take()
}

/// By dotted path.
fn defaults() -> BTreeMap<String, String> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("city.toml"), SMALLEST_CITY).unwrap();
    let mut defaults = BTreeMap::new();
    for section in super::show(dir.path()).unwrap() {
        for setting in section.values.iter().filter(|setting| setting.from.is_empty()) {
            let path = match section.kind {
                "city" if setting.key.contains('.') => setting.key.clone(),
                "city" => format!("workspace.{}", setting.key),
                kind => format!("{kind}.{}", setting.key),
            };
            defaults.insert(path, format!("`{}`", setting.value));
        }
    }
    defaults
}

fn texts(item: Option<&Item>) -> Vec<&str> {
    let several = item.and_then(Item::as_array).into_iter().flatten().filter_map(|it| it.as_str());
    item.and_then(Item::as_str).into_iter().chain(several).collect()
}

#[test]
fn the_config_reference_is_current() {
    let (tables, defaults) = (vocabulary(), defaults());
    let meanings: DocumentMut = include_str!("meanings.toml").parse().unwrap();
    let mut undescribed = BTreeSet::from_iter(tables.keys().map(String::as_str));
    let mut page = String::from(PREAMBLE);
    for (heading, section) in meanings.iter() {
        let paths = texts(section.get("_paths"));
        paths.iter().for_each(|path| _ = undescribed.remove(path));
        let Keys { mut forms, mut without_effect } = tables[paths[0]].clone();
        for other in texts(section.get("_besides")) {
            forms.retain(|key, _| {
                section.get(key).is_some() || !tables[other].forms.contains_key(key)
            });
            without_effect.retain(|key| !tables[other].without_effect.contains(key));
        }
        page += &format!("\n## {heading}\n\n");
        page.extend(texts(section.get("_about")).iter().map(|about| format!("{about}\n\n")));
        page += "| Key | Takes | Default | Meaning |\n|---|---|---|---|\n";
        for (key, words) in section.as_table().unwrap().iter() {
            let Some(form) = forms.remove(key) else {
                assert!(["_paths", "_besides", "_about"].contains(&key), "{heading} has no {key}");
                continue;
            };
            let resolved = defaults.get(&format!("{}.{key}", paths[0])).map_or("", String::as_str);
            let (default, meaning) = match texts(Some(words))[..] {
                [default, meaning] => (default, meaning),
                ref meaning => (resolved, meaning[0]),
            };
            page += &format!("| `{key}` | {form} | {default} | {meaning} |\n");
        }
        assert!(forms.is_empty(), "add {forms:?} to {heading} in meanings.toml");
        let ignored = Vec::from_iter(without_effect.iter().map(|key| format!("`{key}`")));
        page.extend(
            (!ignored.is_empty()).then(|| format!("\nWithout effect: {}.\n", ignored.join(", "))),
        );
    }
    assert!(undescribed.is_empty(), "add {undescribed:?} to meanings.toml");
    expect_file!["../../../../docs/reference/config.md"].assert_eq(&page);
}
