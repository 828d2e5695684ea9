//! The diagram at the top of `docs/internals/architecture.md`, against the crates' manifests.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use cargo_metadata::MetadataCommand;
use coretrace_e2e::folders::workspace;

use crate::ensure_none;
use crate::page::Page;

/// A crate and one that it imports, by their folders' names.
type Import = (String, String);

pub fn follow_the_diagram(pages: &[Page]) -> Result<()> {
    let diagram = Page::named(pages, "docs/internals/architecture.md")?
        .blocks
        .first()
        .context("no diagram")?;
    let (drawn, real) = (drawn(&diagram.text)?, real()?);
    let undrawn = real.difference(&drawn).map(|(a, b)| format!("{a} may not import {b}"));
    let unreal = drawn.difference(&real).map(|(a, b)| format!("{a} does not import {b}"));
    ensure_none(undrawn.chain(unreal))
}

/// A line is `CRATE, … ──► CRATE, …`.
fn drawn(diagram: &str) -> Result<BTreeSet<Import>> {
    let names = |list: &str| {
        Vec::from_iter(list.split(',').map(|name| name.trim_matches([' ', '─']).to_owned()))
    };
    let mut imports = BTreeSet::new();
    for line in diagram.lines() {
        let (users, used) = line.split_once('►').context("a line has no arrow")?;
        for user in names(users) {
            imports.extend(names(used).into_iter().map(|used| (user.clone(), used)));
        }
    }
    Ok(imports)
}

/// Tests and build scripts count too.
fn real() -> Result<BTreeSet<Import>> {
    let metadata = MetadataCommand::new().current_dir(workspace()).no_deps().exec()?;
    let mut imports = BTreeSet::new();
    for package in &metadata.packages {
        let user =
            package.manifest_path.parent().and_then(|it| it.file_name()).context("no crate")?;
        let used = package.dependencies.iter().filter_map(|it| it.path.as_ref()?.file_name());
        imports.extend(used.map(|used| (user.to_owned(), used.to_owned())));
    }
    Ok(imports)
}
