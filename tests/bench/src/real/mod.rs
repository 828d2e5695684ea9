//! Builds whole projects by their own sanitizer switches, with only `CC` and `CXX` changed.
//!
//! Each must pass part of its own suite without a report. Then bugs are planted in it, and its own
//! harness must fail because of their reports. AddressSanitizer, when it is among the variants,
//! confirms each recipe independently.

mod descendants;
mod projects;
pub mod timed;
mod tree;

use std::num::NonZeroUsize;
use std::path::{self, Path, PathBuf};
use std::thread;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::toolchain::Toolchain;
use crate::variant::Variant;
use projects::{Bug, Kind, PROJECTS, Project};
use tree::{Reuse, Setup, Step, Tree};

#[derive(Args)]
pub struct Options {
    /// The projects to try [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAME",
          value_parser = PossibleValuesParser::new(PROJECTS.iter().map(|project| project.name)))]
    only: Vec<String>,

    /// Where the sources, builds and logs are kept [default: target/real]
    #[arg(long, value_name = "DIR")]
    trees: Option<PathBuf>,

    /// Files compiled at once [default: one per core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Keep the objects of an earlier build, even if the plugin or the shim has changed
    #[arg(long)]
    keep_objects: bool,

    /// Run the suites, but plant no bugs
    #[arg(long)]
    no_bugs: bool,
}

fn one_job_per_core() -> NonZeroUsize {
    thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// Goes on after a project fails, because each takes minutes.
pub fn check(
    toolchain: &Toolchain,
    checkers: &[Variant],
    target_dir: &Path,
    options: &Options,
) -> Result<()> {
    let keeps_flags = |checker: &Variant| {
        matches!(checker.linked_as(), Variant::Asan | Variant::Coretrace | Variant::Uninit)
    };
    ensure!(
        !checkers.is_empty() && checkers.iter().all(keeps_flags),
        "the projects choose their own flags; pass --variants of asan, coretrace, real-stack, \
         aggressive, no-quarantine and uninit"
    );
    let trees = path::absolute(options.trees.clone().unwrap_or_else(|| target_dir.join("real")))?;
    let setup = Setup {
        toolchain,
        trees: &trees,
        downloads: &trees.join("downloads"),
        jobs: options.jobs.unwrap_or_else(one_job_per_core),
        reuse: if options.keep_objects { Reuse::Objects } else { Reuse::WhatIsValid },
        flags: None,
    };
    let chosen = |name: &str| options.only.is_empty() || options.only.iter().any(|n| n == name);
    let mut failed = Vec::new();
    for project in PROJECTS.iter().filter(|project| chosen(project.name)) {
        for &checker in checkers {
            let label = format!("{} under {}", project.name, checker.title());
            let outcome = Tree::prepare(project, checker, setup)
                .and_then(|tree| check_one(project, &tree, checker, &label, options));
            if let Err(error) = outcome {
                println!("{label}: FAILED: {error:#}");
                failed.push(label);
            }
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

fn check_one(
    project: &Project,
    tree: &Tree,
    checker: Variant,
    label: &str,
    options: &Options,
) -> Result<()> {
    let seconds = build(project, tree, checker)?.cost.cpu.as_secs_f64();
    println!("{label}: built {} in {seconds:.1} CPU seconds", tree.version);

    let (suite, passed) = pass_suite(project, tree, checker)?;
    println!("{label}: passed {passed} tests in {:.1} CPU seconds", suite.cost.cpu.as_secs_f64());

    for bug in project.bugs.iter().filter(|_| !options.no_bugs) {
        tree.plant(bug)?;
        let outcome = expect_failure(project, tree, checker, bug);
        tree.restore()?;
        outcome?;
        println!("{label}: its harness failed on the {} planted in {}", bug.kind.name(), bug.file);
    }
    Ok(())
}

fn build(project: &Project, tree: &Tree, variant: Variant) -> Result<Step> {
    let step = tree.require("build", project.build)?;
    ensure!(tree.has_our_runtime()? == variant.is_ours(), "the build linked the other runtime");
    Ok(step)
}

/// Also returns the number of tests that passed.
fn pass_suite(project: &Project, tree: &Tree, variant: Variant) -> Result<(Step, usize)> {
    let suite = tree.test("suite", project.tests, variant)?;
    let passed = suite.output.lines().filter(|line| (project.is_pass)(line)).count();
    let log = suite.log.display();
    ensure!(!has_report(&suite.output), "the suite drew a report; see {log}");
    ensure!(suite.succeeded, "the suite failed; see {log}");
    ensure!(passed > 0, "the suite ran no test; see {log}");
    Ok((suite, passed))
}

fn expect_failure(project: &Project, tree: &Tree, checker: Variant, bug: &Bug) -> Result<()> {
    let name = bug.kind.name();
    tree.require("rebuild", project.build)?;
    let run = tree.test(name, bug.tests, checker)?;
    let log = run.log.display();
    ensure!(!run.succeeded, "the harness passed with the planted {name}; see {log}");
    ensure!(
        reports(&run.output, bug.kind, bug.function),
        "the harness failed with no report of the {name} in {}; see {log}",
        bug.function
    );
    ensure!(
        run.output.contains(bug.verdict),
        "the harness never said `{}`; see {log}",
        bug.verdict
    );
    Ok(())
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Overflow => "overflow",
            Self::Leak => "leak",
        }
    }
}

fn has_report(output: &str) -> bool {
    ["ERROR: AddressSanitizer", "ERROR: LeakSanitizer", ": runtime error: ", "==ct=="]
        .iter()
        .any(|mark| output.contains(mark))
}

fn reports(output: &str, kind: Kind, function: &str) -> bool {
    let heading = match kind {
        Kind::Overflow => "ERROR: AddressSanitizer: heap-buffer-overflow",
        Kind::Leak => "ERROR: LeakSanitizer: detected memory leaks",
    };
    let is_frame = |line: &str| line.contains(" 0x") && line.contains(function);
    output.split_once(heading).is_some_and(|(_, report)| report.lines().any(is_frame))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_planted_bug_needs_a_report_of_its_kind_through_its_function() {
        let output = "#0 0x10 in earlier\n\
                      ==7==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x20\n\
                      #0 0x30 in parse a.c:3\n\
                      not ok 1 - render";
        assert!(has_report(output));
        assert!(reports(output, Kind::Overflow, "parse"));
        assert!(!reports(output, Kind::Leak, "parse"));
        assert!(!reports(output, Kind::Overflow, "earlier"));
        assert!(!reports(output, Kind::Overflow, "render"));
    }
}
