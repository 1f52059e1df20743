//! The source keeps to the layers that `docs/architecture.md` lists, and no files import each other in a circle.

mod imports;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use self::imports::{Crate, top_modules};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const LAST_PURE_LAYER: &str = "api";
const IMPURE: [&str; 10] =
    ["tokio::", "tonic::", "sqlx::", "rand::", "async fn", "std::fs", "std::net", "SystemTime", "Instant", "::now()"];

/// The first column of the table of layers.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    section.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0.to_owned())).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path.with_extension("rs")).filter(|file| file.exists())),
    }
}

/// A layer's files, each without its comments and tests.
fn sources(layer: &str) -> Vec<(PathBuf, String)> {
    let is_test = |file: &PathBuf| {
        let mut parts = file.strip_prefix(ROOT).unwrap().iter();
        parts.any(|part| ["tests", "tests.rs", "testing.rs"].iter().any(|name| part == *name))
    };
    let read = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        (file, code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"))
    };
    let module = Path::new(ROOT).join("src").join(layer);
    let all: BTreeSet<_> = [files(&module), files(&module.with_extension("rs"))].concat().into_iter().collect();
    all.into_iter().filter(|file| !is_test(file)).map(read).collect()
}

#[test]
fn imports_are_found_in_every_spelling() {
    let code = "use crate::{\n a::{b, c},\n d as e,\n};\nfn f() { crate::g::h(); i, j }";
    assert_eq!(Vec::from_iter(top_modules(code)), ["a", "d", "g"]);
}

#[test]
fn every_module_is_a_layer() {
    let stems = fs::read_dir(format!("{ROOT}/src"))
        .unwrap()
        .map(|entry| entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned());
    let modules: BTreeSet<_> = stems.filter(|stem| !["lib", "main", "testing"].contains(&stem.as_str())).collect();
    assert_eq!(modules, BTreeSet::from_iter(layers()));
}

#[test]
fn a_module_imports_only_those_above_it() {
    let layers = layers();
    for (index, layer) in layers.iter().enumerate() {
        for (file, code) in sources(layer) {
            let below: Vec<_> =
                top_modules(&code).into_iter().filter(|module| !layers[..=index].contains(module)).collect();
            assert!(below.is_empty(), "{} imports {below:?}", file.display());
        }
    }
}

#[test]
fn the_core_has_no_io_no_clock_and_no_chance() {
    let layers = layers();
    let pure = layers.split_inclusive(|layer| layer == LAST_PURE_LAYER).next().unwrap();
    for (file, code) in pure.iter().flat_map(|layer| sources(layer)) {
        let found: Vec<_> = IMPURE.iter().filter(|name| code.contains(**name)).collect();
        assert!(found.is_empty(), "{} uses {found:?}", file.display());
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let src = Path::new(ROOT).join("src");
    let files = layers().into_iter().flat_map(|layer| sources(&layer));
    let files = files.map(|(file, code)| (file.strip_prefix(&src).unwrap().to_str().unwrap().to_owned(), code));
    let circles = Crate::new(files).circles();
    assert!(circles.is_empty(), "\n{}", Vec::from_iter(circles).join("\n"));
}
