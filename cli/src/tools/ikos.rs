//! IKOS, through the SARIF that it writes from version 3.1 on.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use coretrace_analyzer::input::Unit;
use coretrace_findings::ToolRun;

use super::external::{preprocessor_flags, read_sarif};
use super::{Job, Language, Tool};
use crate::process::Scratch;

const ANALYSES: [&str; 3] =
    ["-a=upa,dfa,pcmp,poa,nullity,fca", "-d=congruence", "--partitioning=return"];

/// IKOS prints one of these before the quoted name of an entry point that the unit does not define.
const NO_ENTRY_POINT: [&str; 2] =
    ["could not find function", "missing implementation for function"];

/// As an entry point, this stands for every function that the unit defines.
const EVERY_FUNCTION: &str = "*";

pub struct Ikos<'a> {
    pub entry_points: &'a [String],
}

impl Tool for Ikos<'_> {
    /// IKOS compiles with an old clang of its own, and takes no `-std`, `-U` or forced include. So
    /// it fails on many correct units, and merely installing it must not fail a group's run.
    fn runs_with_group(&self) -> bool {
        false
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        let scratch = Scratch::new().context("cannot make a temporary folder for ikos")?;
        Ok(job.each(&Vec::from_iter(job.units.iter().enumerate()), |&(index, unit)| {
            check(job, unit, self.entry_points, &scratch.path().join(index.to_string()))
        }))
    }
}

/// IKOS stops at an entry point that is in another unit, so it is run again without that one.
fn check(job: &Job, unit: &Unit, entry_points: &[String], stem: &Path) -> ToolRun {
    let is_cxx = Language::of_unit(unit) == Language::Cxx;
    let symbol = |name: &String| if is_cxx { mangled(name) } else { name.clone() };
    let mut entry_points: Vec<_> = entry_points.iter().map(symbol).collect();
    while !entry_points.is_empty() {
        let run = start_at(&entry_points.join(","), job, unit, stem);
        let is_missing = |name: &String| {
            let complaints = NO_ENTRY_POINT.map(|start| format!("{start} '{name}'"));
            run.output.iter().any(|said| complaints.iter().any(|it| said.text.contains(it)))
        };
        let Some(missing) = entry_points.iter().position(is_missing) else { return run };
        entry_points.remove(missing);
    }
    start_at(EVERY_FUNCTION, job, unit, stem)
}

fn start_at(entry_points: &str, job: &Job, unit: &Unit, stem: &Path) -> ToolRun {
    let report = stem.with_extension("sarif");
    let mut options = vec![
        "--format=sarif".to_owned(),
        format!("--report-file={}", report.display()),
        format!("--output-db={}", stem.with_extension("db").display()),
        format!("--entry-points={entry_points}"),
    ];
    options.extend(ANALYSES.map(String::from));
    options.extend(preprocessor_flags(unit).filter(|flag| !flag.starts_with("-U")));
    job.call(job.command(options).arg(&unit.file), &[&unit.file], &[0], |_| {
        // The user's `args` may have sent the report elsewhere.
        let Ok(log) = fs::read_to_string(&report) else {
            return Ok(ToolRun { is_uninterpreted: true, ..ToolRun::default() });
        };
        let mut run = read_sarif(&log, job.name, &job.folders.current)?;
        for finding in &mut run.findings {
            finding.diagnostic.message = unquoted(&finding.diagnostic.message);
        }
        Ok(run)
    })
}

/// Undoes the quoting of a message, which IKOS writes as the value of an XML attribute.
fn unquoted(message: &str) -> String {
    const ENTITIES: [(&str, &str); 6] = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#10;", " "),
        ("&#9;", " "),
        ("&amp;", "&"),
    ];
    let inside = |quote| message.strip_prefix(quote)?.strip_suffix(quote);
    let text = inside('"').or_else(|| inside('\'')).unwrap_or(message).to_owned();
    ENTITIES.iter().fold(text, |text, (entity, plain)| text.replace(entity, plain))
}

/// Mangles `name` as a function without parameters. For any other, the user gives the symbol.
fn mangled(name: &str) -> String {
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    match name {
        _ if name == "main" || name.starts_with("_Z") => name.to_owned(),
        _ if name.contains("::") => format!("_ZN{parts}Ev"),
        _ => format!("_Z{parts}v"),
    }
}
