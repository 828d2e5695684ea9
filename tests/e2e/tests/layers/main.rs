//! Holds each crate's top-level modules to importing in one direction only.

mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::MetadataCommand;
use coretrace_e2e::folders::workspace;

/// For each top-level module, those that it imports, each with a file that does so.
type Imports = BTreeMap<String, BTreeMap<String, PathBuf>>;

/// Stands for the functions of the crate's root file, which may call any module.
const ROOT: &str = "crate";

fn imports(crate_root: &Path) -> Result<Imports> {
    let mentions = source::mentions(crate_root)?;
    let modules = BTreeSet::from_iter(mentions.iter().filter_map(|it| it.module.first()));
    // A name that the root exports again still belongs to its module.
    let mut owners = BTreeMap::from_iter(modules.iter().map(|&module| (module, module.as_str())));
    for mention in mentions.iter().filter(|it| it.module.is_empty()) {
        let path = mention.path.strip_prefix(&[ROOT.to_owned()]).unwrap_or(&mention.path);
        if let [module, .., name] = path
            && modules.contains(module)
        {
            owners.entry(name).or_insert(module);
        }
    }

    let mut imports = Imports::new();
    for mention in &mentions {
        let user = mention.module.first().map_or(ROOT, String::as_str);
        let name = match &mention.path[..] {
            [start, name, ..] if start == ROOT => name,
            [name, _, ..] if user == ROOT && modules.contains(name) => name,
            _ => continue,
        };
        let is_function = name.starts_with(char::is_lowercase);
        let used = owners.get(name).copied().or(is_function.then_some(ROOT));
        if let Some(used) = used.filter(|&used| used != user) {
            imports.entry(user.into()).or_default().insert(used.into(), mention.file.clone());
        }
    }
    Ok(imports)
}

/// Describes each import that lies on a circle.
fn circles(imports: &Imports) -> Vec<String> {
    let leads_to = |start: &String, goal: &String| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(module) = pending.pop() {
            let next = imports.get(module).into_iter().flat_map(BTreeMap::keys);
            pending.extend(next.filter(|&used| seen.insert(used)));
        }
        seen.contains(goal)
    };
    let mut found = Vec::new();
    for (user, all_used) in imports {
        let circular = all_used.iter().filter(|(used, _)| leads_to(used, user));
        found
            .extend(circular.map(|(used, file)| format!("{user} -> {used} in {}", file.display())));
    }
    found
}

#[test]
fn no_crate_has_an_import_circle() -> Result<()> {
    let metadata = MetadataCommand::new().current_dir(workspace()).no_deps().exec()?;
    let targets = metadata.packages.iter().flat_map(|package| &package.targets);
    let mut found = Vec::new();
    for target in targets.filter(|target| !target.is_test()) {
        found.extend(circles(&imports(target.src_path.as_std_path())?));
    }
    ensure!(found.is_empty(), "these imports lie on a circle:\n{}", found.join("\n"));
    Ok(())
}

#[test]
fn each_form_of_import_can_close_a_circle_unless_only_tests_have_it() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path().join("lib.rs");
    fs::write(&root, "mod low; mod high { use crate::low::f; } use high::Item; fn run() {}")?;
    for (low, is_circular) in [
        ("use crate::high;", true),
        ("use crate::{low::f, high::{self, Item}};", true),
        ("mod inner { fn f() { print!(\"{}\", super::super::high::f()) } }", true),
        ("use crate::Item;", true),
        ("fn f() { crate::run() }", true),
        ("mod inner { use super::high; }", false),
        ("#[cfg(test)] mod tests { use crate::high; } fn f() {}", false),
    ] {
        fs::write(folder.path().join("low.rs"), low)?;
        assert_eq!(!circles(&imports(&root)?).is_empty(), is_circular, "{low}");
    }
    Ok(())
}
