//! IKOS. Its output is passed on, and nothing in it is counted, so its run is incomplete.

use anyhow::{Context, Result};
use coretrace_analyzer::input::Unit;
use coretrace_findings::ToolRun;
use coretrace_findings::render::Format;

use super::external::preprocessor_flags;
use super::{Job, Language, Tool};
use crate::process::Scratch;

const ANALYSES: [&str; 3] =
    ["-a=upa,dfa,pcmp,poa,nullity,fca", "-d=congruence", "--partitioning=return"];

pub struct Ikos;

impl Tool for Ikos {
    fn name(&self) -> &str {
        "ikos"
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        let scratch = Scratch::new().context("cannot make a temporary folder for ikos")?;
        let format = if job.config.format == Format::Sarif { "json" } else { "text" };
        Ok(job.each(&Vec::from_iter(job.units.iter().enumerate()), |&(index, unit)| {
            let mut options = vec![
                format!("--format={format}"),
                format!("--output-db={}/{index}.db", scratch.path().display()),
                format!("--entry-points={}", entry_points(job, unit)),
            ];
            options.extend(ANALYSES.map(String::from).into_iter().chain(preprocessor_flags(unit)));
            job.call(job.command(options).arg(&unit.file), &[&unit.file], &[0], |_| {
                Ok(ToolRun { is_uninterpreted: true, ..ToolRun::default() })
            })
        }))
    }
}

fn entry_points(job: &Job, unit: &Unit) -> String {
    let is_cxx = Language::of_unit(unit) == Language::Cxx;
    let symbol = |name: &String| if is_cxx { mangled(name) } else { name.clone() };
    job.config.entry_points.iter().map(symbol).collect::<Vec<_>>().join(",")
}

/// As a function without parameters. For any other, the user gives the symbol.
fn mangled(name: &str) -> String {
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    match name {
        _ if name == "main" || name.starts_with("_Z") => name.to_owned(),
        _ if name.contains("::") => format!("_ZN{parts}Ev"),
        _ => format!("_Z{parts}v"),
    }
}
