//! The licences that go with every copy: ours, and those of the crates that are linked in.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, bail};
use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, Package};

use crate::{File, Tree};

pub const PLACE: &str = "share/doc/coretrace/LICENSE";
pub const THIRD_PARTY: &str = "THIRD-PARTY-LICENSES";

/// Those whose code is installed.
const SHIPPED: [&str; 4] =
    ["coretrace", "coretrace-compilerlib", "coretrace-passes", "coretrace-rt"];

/// How the names of files with terms start, in capitals.
const TERMS: [&str; 6] = ["COPYING", "COPYRIGHT", "LICENCE", "LICENSE", "NOTICE", "UNLICENSE"];

/// The terms of the MIT licence, which follow the holder's notice.
const MIT: &str = include_str!("mit.txt");

const INTRODUCTION: &str = "\
CoreTrace's binaries hold the Rust crates below, and Rust's standard library. The source of each
crate, at the version given, is at https://crates.io/crates/NAME. A text that several crates share
is given once, after their names.
";

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let third_party = format!("share/doc/coretrace/{THIRD_PARTY}");
    Ok(vec![tree.source("LICENSE", PLACE), tree.generated(third_party, third_party_texts(tree)?)?])
}

fn third_party_texts(tree: &Tree) -> Result<String> {
    // Crates that pack no text may all be taken under Apache's terms, which need no holder's name.
    let ours = fs::read_to_string(tree.root.join("LICENSE"))?;
    let start = ours.find("Apache License\n").context("LICENSE lacks Apache's terms")?;
    let end = ours.find("---- LLVM Exceptions").context("LICENSE has no exceptions")?;
    let apache = ours[start..end].trim().to_owned();
    let library = "Rust's standard library (MIT OR Apache-2.0), by the Rust Project Developers";
    let mut users = BTreeMap::from([(apache.clone(), vec![library.to_owned()])]);

    for package in linked(&metadata(tree)?) {
        let Package { name, version, license, .. } = package;
        let license = license.as_deref().unwrap_or("see the text");
        let mut texts = texts_of(package)?;
        if texts.is_empty() {
            let offers = |name| license.split(" OR ").any(|choice| choice == name);
            let text = match copyright_line(package) {
                _ if offers("Apache-2.0") => apache.clone(),
                Some(holder) if offers("MIT") => format!("{holder}\n\n{}", MIT.trim()),
                _ => bail!(
                    "the crate {name} {version} packs no text of its licence ({license}); use another"
                ),
            };
            texts.insert(text);
        }
        for text in texts {
            users.entry(text).or_default().push(format!("{name} {version} ({license})"));
        }
    }

    let mut document = INTRODUCTION.to_owned();
    let rule = "=".repeat(80);
    for (names, text) in BTreeSet::from_iter(users.iter().map(|(text, names)| (names, text))) {
        write!(document, "\n{rule}\n{}\n{rule}\n\n{text}\n", names.join("\n"))?;
    }
    Ok(document)
}

fn metadata(tree: &Tree) -> Result<Metadata> {
    let options = ["--locked", "--filter-platform", &tree.rust_triple()].map(String::from);
    let mut cargo = MetadataCommand::new();
    cargo.current_dir(&tree.root).other_options(options).exec().context("cannot list the crates")
}

/// By name. Macros, build scripts and tests leave none of their crates in a binary.
fn linked(metadata: &Metadata) -> Vec<&Package> {
    let nodes = metadata.resolve.iter().flat_map(|resolve| &resolve.nodes);
    let edges = BTreeMap::from_iter(nodes.map(|node| (&node.id, &node.deps)));
    let mut pending = metadata.workspace_packages();
    pending.retain(|package| SHIPPED.contains(&package.name.as_str()));
    let mut found = BTreeMap::new();
    while let Some(package) = pending.pop() {
        let is_macro = package.targets.iter().any(|target| target.is_proc_macro());
        if is_macro || found.insert((&package.name, &package.version), package).is_some() {
            continue;
        }
        for edge in edges[&package.id] {
            if edge.dep_kinds.iter().any(|it| it.kind == DependencyKind::Normal) {
                pending.push(&metadata[&edge.pkg]);
            }
        }
    }
    found.into_values().filter(|it| !metadata.workspace_members.contains(&it.id)).collect()
}

/// The notice in the comment that opens the crate's root file.
fn copyright_line(package: &Package) -> Option<String> {
    let root = fs::read_to_string(&package.targets.first()?.src_path).ok()?;
    let mut header = root.lines().map_while(|line| line.strip_prefix("// "));
    header.find(|line| line.starts_with("Copyright")).map(str::to_owned)
}

fn texts_of(package: &Package) -> Result<BTreeSet<String>> {
    let mut files = Vec::from_iter(package.license_file());
    for entry in package.manifest_path.with_file_name("").read_dir_utf8()? {
        let entry = entry?;
        let name = entry.file_name().to_uppercase();
        if TERMS.iter().any(|start| name.starts_with(start)) && entry.path().is_file() {
            files.push(entry.into_path());
        }
    }
    let read = |file| Ok(String::from_utf8_lossy(&fs::read(file)?).replace('\r', "").trim().into());
    files.iter().map(read).collect()
}

#[test]
fn each_linked_crate_has_its_terms_and_no_other_does() -> Result<()> {
    let texts = third_party_texts(&Tree::new()?)?;
    let terms_of = |name: &str| texts.split_once(&format!("\n{name} ")).map(|(_, rest)| rest);
    let text_of = |name| terms_of(name).and_then(|rest| rest.split("====\n").nth(1));
    for (name, words) in [
        ("tokio", "Tokio Contributors"),
        ("llvm-sys", "Permission is hereby granted"),
        ("inferno", "COMMON DEVELOPMENT AND DISTRIBUTION LICENSE"),
        ("iced-x86", "iced project and contributors\n\nPermission is hereby granted"),
        ("maud", "Apache License"),
    ] {
        assert!(text_of(name).is_some_and(|text| text.contains(words)), "{name}");
    }
    for absent in ["proptest", "cbindgen", "serde_derive", "coretrace-abi"] {
        assert!(terms_of(absent).is_none(), "{absent}");
    }
    Ok(())
}
