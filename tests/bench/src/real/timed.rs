//! One project's whole job as a workload: configuring, building, and running its tests.
//!
//! Its memory is that of the tests' largest process, because the compiler's would hide it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result};

use super::projects::TIMED;
use super::tree::{Reuse, Setup, Tree};
use crate::build::Builder;
use crate::measure;
use crate::process::Cost;
use crate::results::Row;
use crate::variant::Variant;

pub const NAME: &str = TIMED.name;
const TITLE: &str = "FriBidi's suite";

/// A build's time is kept with its tree, and counts again in later runs unless `afresh` is set.
pub fn measure(
    builder: &Builder,
    variants: &[Variant],
    runs: NonZeroU32,
    afresh: bool,
) -> Result<Row> {
    let mut built = BTreeMap::new();
    for &variant in variants {
        if let Entry::Vacant(entry) = built.entry(built_as(variant)) {
            let variant = *entry.key();
            let reuse = if afresh { Reuse::Nothing } else { Reuse::WhatIsValid };
            let failure = || format!("cannot build {NAME} ({variant}, {})", builder.opt);
            entry.insert(build(builder, variant, reuse).with_context(failure)?);
        }
    }
    eprintln!("Running {NAME}");
    let builds = Vec::from_iter(variants.iter().map(|&v| (v, &built[&built_as(v)])));
    let costs = measure::least_costs(runs, &builds, |variant, (tree, build_time)| {
        let (suite, _) = super::pass_suite(&TIMED, tree, variant)
            .with_context(|| format!("{NAME} ({variant}) went wrong"))?;
        Ok(Cost { cpu: *build_time + suite.cost.cpu, ..suite.cost })
    })?;
    Ok(Row { name: NAME, title: TITLE, costs })
}

fn built_as(variant: Variant) -> Variant {
    if variant == Variant::Valgrind { Variant::Plain } else { variant.linked_as() }
}

/// Returns the CPU time that the tree took to configure and build from nothing.
fn build(builder: &Builder, variant: Variant, reuse: Reuse) -> Result<(Tree, Duration)> {
    eprintln!("Building {NAME} ({variant})");
    let setup = Setup {
        toolchain: builder.toolchain,
        trees: &builder.directory.join(format!("suites{}", builder.opt)),
        downloads: &builder.directory.with_file_name("downloads"),
        jobs: super::one_job_per_core(),
        reuse,
        flags: Some(&flags(builder, variant)),
    };
    let tree = Tree::prepare(&TIMED, variant, setup)?;
    let built_in = super::build(&TIMED, &tree, variant)?.cost.cpu;
    let record = tree.folder.join("microseconds");
    if let Some(configured_in) = tree.configured_in {
        let time = configured_in + built_in;
        fs::write(&record, time.as_micros().to_string())
            .with_context(|| format!("cannot write {}", record.display()))?;
        return Ok((tree, time));
    }
    match fs::read_to_string(&record).ok().and_then(|text| text.parse().ok()) {
        Some(microseconds) => Ok((tree, Duration::from_micros(microseconds))),
        // The first build was interrupted.
        None => build(builder, variant, Reuse::Nothing),
    }
}

fn flags(builder: &Builder, variant: Variant) -> String {
    let for_variant = match variant {
        // Valgrind runs this build too, and before 3.20 cannot read the DWARF 5 that clang writes.
        Variant::Plain => "-fdebug-default-version=4",
        Variant::Shared => "-fsanitize=address -shared-libsan",
        _ => "-fsanitize=address",
    };
    let common = builder.opt.flags().join(" ");
    format!("{common} {for_variant} {}", variant.own_flag().unwrap_or_default())
}
