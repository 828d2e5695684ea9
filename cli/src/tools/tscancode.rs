//! TscanCode, whose lines are `[FILE:LINE]: (SEVERITY) MESSAGE`.

use anyhow::Result;
use coretrace_findings::{Finding, Severity, ToolRun};

use super::preprocessor::Preprocessor;
use super::{Job, Tool};
use crate::process::Finished;

/// TscanCode's lines of progress start with one of these words.
const PROGRESS: [&str; 4] = ["Analyzing", "Checking", "Preprocess", "Start"];

pub struct Tscancode;

impl Tool for Tscancode {
    fn run(&self, job: &Job) -> Result<ToolRun> {
        let preprocessor = Preprocessor::new(job.folders, job.policy, job.settings.timeout);
        let by_file = Vec::from_iter(job.units.chunk_by(|a, b| a.file == b.file));
        Ok(job.each(&by_file, |units| {
            let file = &units[0].file;
            if let Err(error) = units.iter().try_for_each(|unit| preprocessor.check_headers(unit)) {
                return job.failed(&[file], &format!("{error:#}"), Vec::new());
            }
            job.call(job.command(["--enable=all"]).arg(file), &[file], &[0], |it| Ok(read(job, it)))
        }))
    }
}

pub(super) fn read(job: &Job, finished: &Finished) -> ToolRun {
    let lines = finished.stdout.lines().chain(finished.stderr.lines());
    let read: Vec<_> =
        lines.filter(|line| !is_progress(line)).map(|line| finding(job, line)).collect();
    ToolRun {
        is_uninterpreted: read.iter().any(Option::is_none),
        findings: read.into_iter().flatten().collect(),
        ..ToolRun::default()
    }
}

fn is_progress(line: &str) -> bool {
    let text = line.trim().trim_start_matches('[');
    let has_words =
        text.ends_with("% done") || PROGRESS.iter().any(|start| text.starts_with(start));
    text.is_empty() || has_words && !text.contains("]: (")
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
