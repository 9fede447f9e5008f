//! In a layered module, the order of the `mod` lines is the order of the layers.

use std::path::Path;

use syn::{Item, ItemMod, ItemUse, UseTree, Visibility, visit::Visit};

use crate::{parse, sources};

const MOST_LAYERS: usize = 12;

/// The files that declare layers.
const LAYERED: [&str; 4] = [
    "core/src/lib.rs",
    "core/src/session/mod.rs",
    "adapters/src/lib.rs",
    "adapters/src/config/mod.rs",
];

/// The files whose public re-exports may point upward, since a release had those paths.
const KEEP_RELEASED_PATHS: [&str; 1] = ["adapters/src/config/mod.rs"];

/// Collects the paths into its own crate that one file names, each from the crate's root.
struct Paths {
    module: Vec<String>,
    keeps_released_paths: bool,
    found: Vec<Vec<String>>,
}

impl Paths {
    fn note(&mut self, path: &[String]) {
        let ups = path.iter().take_while(|segment| *segment == "super").count();
        match path.first().map(String::as_str) {
            Some("crate") => self.found.push(path[1..].into()),
            Some("super") => {
                self.found.push([&self.module[..self.module.len() - ups], &path[ups..]].concat());
            }
            _ => {}
        }
    }

    fn note_tree(&mut self, mut path: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(branch) => {
                path.push(branch.ident.to_string());
                return self.note_tree(path, &branch.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.note_tree(path.clone(), tree));
            }
            UseTree::Name(leaf) => path.push(leaf.ident.to_string()),
            UseTree::Rename(leaf) => path.push(leaf.ident.to_string()),
            UseTree::Glob(_) => {}
        }
        self.note(&path);
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &ItemUse) {
        if !(self.keeps_released_paths && matches!(item.vis, Visibility::Public(_))) {
            self.note_tree(Vec::new(), &item.tree);
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        // The body of a macro is not parsed, and its text has a space between any two tokens.
        let body = call.tokens.to_string().replace(" :: ", "::");
        for word in body.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter)) {
            self.note(&Vec::from_iter(word.split("::").map(String::from)));
        }
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.module.push(item.ident.to_string());
        syn::visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        syn::visit::visit_path(self, path);
    }
}

fn module_of(file: &Path) -> Vec<String> {
    let below_src = file.with_extension("");
    let names = below_src.iter().skip(2).map(|name| name.to_str().unwrap().to_owned());
    names.filter(|name| name != "mod" && name != "lib").collect()
}

/// What `file` imports against the order of `layers`, which are the children of `parent`.
fn faults(parent: &[String], layers: &[String], file: &Path, syntax: &syn::File) -> Vec<String> {
    let module = module_of(file);
    let rank = |name: &String| layers.iter().position(|layer| layer == name);
    let Some(own) = module.get(parent.len()).and_then(rank) else { return Vec::new() };
    let is_test = file.ends_with("tests.rs");
    let keeps_released_paths = KEEP_RELEASED_PATHS.iter().any(|it| file == Path::new(it));
    let mut paths = Paths { module, keeps_released_paths, found: Vec::new() };
    paths.visit_file(syntax);
    // A name that is no layer is a re-export, which would hide where it comes from.
    let is_wrong = |path: &&Vec<String>| match path.strip_prefix(parent).and_then(<[_]>::first) {
        Some(name) => !is_test && rank(name).is_none_or(|imported| imported > own),
        None => false,
    };
    let wrong = paths.found.iter().filter(is_wrong);
    wrong.map(|path| format!("{} imports {}", file.display(), path.join("::"))).collect()
}

#[test]
fn each_layer_imports_only_those_before_it() {
    let mut found = Vec::new();
    for declaring in LAYERED.map(Path::new) {
        let declared = parse(declaring).items.into_iter().filter_map(|item| match item {
            Item::Mod(module) if module.content.is_none() => Some(module.ident.to_string()),
            _ => None,
        });
        let layers = Vec::from_iter(declared);
        assert!((2..=MOST_LAYERS).contains(&layers.len()), "{}: {layers:?}", declaring.display());
        for file in sources(declaring.parent().unwrap().to_str().unwrap()) {
            found.extend(faults(&module_of(declaring), &layers, &file, &parse(&file)));
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn an_import_that_points_the_wrong_way_is_found() {
    let layers = ["low", "middle", "high"].map(String::from);
    let count = |source| {
        faults(&[], &layers, Path::new("x/src/middle/file.rs"), &syn::parse_file(source).unwrap())
            .len()
    };
    assert_eq!(count("use crate::{low::A, middle::B}; use super::C; pub use crate::low::D;"), 0);
    assert_eq!(count("pub use crate::high::A;"), 1);
    assert_eq!(count("fn f() { matches!(a, crate::high::B | crate::low::C) }"), 1);
    assert_eq!(count("use crate::{low::A, high::{B, C}};"), 2);
    assert_eq!(count("fn f() { super::super::high::g() }"), 1);
    assert_eq!(count("pub(crate) use crate::re_exported::A;"), 1);
}
