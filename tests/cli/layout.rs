//! The rules of `docs/architecture.md` about which folder may use what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use walkdir::WalkDir;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
const PURE_FOLDERS: [&str; 7] = ["account", "classad", "plan", "model", "window", "policy", "engine"];
const IMPURE_NAMES: [&str; 18] = [
    "rdkafka",
    "tokio",
    "prometheus",
    "clap",
    "tracing",
    "tempfile",
    "walkdir",
    "fs",
    "File",
    "net",
    "process",
    "env",
    "thread",
    "Instant",
    "SystemTime",
    "clock",
    "now",
    "runtime",
];

/// The text of each file of a folder, without comments and tests.
fn code_of(folder: &str) -> Vec<(String, String)> {
    let entries = WalkDir::new(Path::new(SOURCE).join(folder)).into_iter();
    let files = entries.filter_entry(|entry| entry.file_name() != "tests").map(|entry| entry.unwrap().into_path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let code = files.filter_map(|path| {
        let text = std::fs::read_to_string(&path).unwrap();
        let is_test_only = text.lines().any(|line| line == "#[test]" || line == "proptest! {");
        let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<&str> = before_tests.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (!is_test_only).then(|| (path.display().to_string(), lines.join("\n")))
    });
    code.collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The first part of each path in `crate::a::b` and `crate::{a, b::c}`.
fn folders_named(code: &str) -> BTreeSet<String> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| words(path.trim()).next()).map(str::to_owned).collect()
}

fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let entries = std::fs::read_dir(SOURCE).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir());
    let folders: BTreeSet<String> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    let imports_of = |folder: &String| {
        let named = code_of(folder).into_iter().flat_map(|(_, code)| folders_named(&code));
        named.filter(|other| other != folder && folders.contains(other)).collect()
    };
    folders.iter().map(|folder| (folder.clone(), imports_of(folder))).collect()
}

#[test]
fn the_scan_finds_imports_in_each_spelling() {
    let found = folders_named("use crate::{files, report::html};\nlet now = crate::runtime::clock::now_s();");
    assert_eq!(Vec::from_iter(found), ["files", "report", "runtime"]);
    assert!(imports()["engine"].contains("policy"));
}

#[test]
fn no_folders_import_each_other_even_by_a_detour() {
    let mut left = imports();
    while let Some(leaf) = left.keys().find(|folder| left[*folder].iter().all(|other| !left.contains_key(other))) {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "there is a cycle among {left:#?}");
}

#[test]
fn the_core_imports_only_itself_and_names_no_io_or_clock() {
    let imports = imports();
    assert_eq!(imports["model"], BTreeSet::new());
    assert_eq!(imports["classad"], BTreeSet::new());
    for folder in PURE_FOLDERS {
        assert!(imports[folder].iter().all(|other| PURE_FOLDERS.contains(&other.as_str())), "{:?}", imports[folder]);
        for (file, code) in code_of(folder) {
            // Each line that holds a path, without the text of its strings.
            for line in code.lines().filter(|line| line.contains("::")) {
                let outside_strings: String = line.split('"').step_by(2).collect();
                let impure = words(&outside_strings).find(|word| IMPURE_NAMES.contains(word));
                assert_eq!(impure, None, "{file}: {line}");
            }
        }
    }
}
