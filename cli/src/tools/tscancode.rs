//! TscanCode, whose lines are `[FILE:LINE]: (SEVERITY) MESSAGE`.

use anyhow::Result;
use coretrace_findings::{Finding, Severity, ToolRun};

use super::{Job, Tool};

pub struct Tscancode;

impl Tool for Tscancode {
    fn name(&self) -> &str {
        "tscancode"
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        Ok(job.each(&job.files(), |&file| {
            job.call(job.command(["--enable=all"]).arg(file), &[file], &[0], |finished| {
                let lines = || finished.stdout.lines().chain(finished.stderr.lines());
                // Progress lines come too, but only a finding opens with a bracket.
                let read: Vec<_> = lines()
                    .filter(|line| line.starts_with('['))
                    .map(|line| finding(job, line))
                    .collect();
                Ok(ToolRun {
                    is_uninterpreted: read.iter().any(Option::is_none),
                    findings: read.into_iter().flatten().collect(),
                    ..ToolRun::default()
                })
            })
        }))
    }
}

fn finding(job: &Job, line: &str) -> Option<Finding> {
    let (places, rest) = line.strip_prefix('[')?.split_once("]: (")?;
    // Of a chain of places, the last is where it goes wrong.
    let (file, line) = places.rsplit("] -> [").next()?.rsplit_once(':')?;
    let (kind, message) = rest.split_once(") ")?;
    let severity = match kind.to_lowercase().as_str() {
        "error" => Severity::Error,
        "information" => Severity::Info,
        _ => Severity::Warning,
    };
    Some(job.diagnostic(job.location(file, line, ""), severity, "", message).into())
}
