//! What the adapters of other programs share.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use coretrace_analyzer::input::{Unit, path};
use coretrace_findings::{Diagnostic, Failure, Location, Severity, ToolRun, sarif};
use regex::Regex;

use super::Job;
use super::job::join;
use crate::process::{self, Ending, Finished};

/// How much of a failed tool's output its failure quotes.
const QUOTED_LINES: usize = 10;

impl Job<'_> {
    /// The tool's program, with `options` and then the user's.
    pub fn command(&self, options: impl IntoIterator<Item = impl AsRef<str>>) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.folders.current);
        for option in options {
            command.arg(option.as_ref());
        }
        command.args(&self.settings.args);
        command
    }

    /// Runs `command` for `files`. If it exits with one of `exit_codes`, `read` gets its output.
    pub fn call(
        &self,
        command: &mut Command,
        files: &[&Path],
        exit_codes: &[i32],
        read: impl FnOnce(&Finished) -> Result<ToolRun>,
    ) -> ToolRun {
        let count = files.len().try_into().unwrap_or(u32::MAX);
        let timeout = self.settings.timeout.map(|each| each.saturating_mul(count));
        let finished = match process::run(command, timeout) {
            Ok(finished) => finished,
            Err(error) => {
                return self.failed(files, &format!("could not be started: {error}"), Vec::new());
            }
        };
        let outcome = match finished.ending {
            Ending::Exited(code) if exit_codes.contains(&code) => read(&finished),
            ending => Err(anyhow::Error::msg(ending.describe())),
        };
        let mut run = outcome
            .unwrap_or_else(|error| self.failed(files, &format!("{error:#}"), quote(&finished)));
        let has_failed = |file: &Path| {
            run.failures.iter().any(|failure| failure.file.as_deref().is_none_or(|it| it == file))
        };
        let covered = files.iter().filter(|file| !run.is_uninterpreted && !has_failed(file));
        run.covered_files = covered.map(|file| file.to_path_buf()).collect();
        ToolRun { units: files.len(), has_unlisted_rules: true, output: finished.output(), ..run }
    }

    /// Makes a run that failed on `files`. `what` is a phrase that follows the tool's name.
    pub fn failed(&self, files: &[&Path], what: &str, details: Vec<String>) -> ToolRun {
        let reason = format!("was not analyzed: {} {what}", self.name);
        let failure = |file: &&Path| Failure {
            file: Some(file.to_path_buf()),
            reason: reason.clone(),
            details: Vec::new(),
        };
        let mut failures: Vec<_> = files.iter().map(failure).collect();
        if let Some(last) = failures.last_mut() {
            last.details = details;
        }
        ToolRun { failures, units: files.len(), ..ToolRun::default() }
    }

    /// Where a tool's line of text points.
    pub fn location(&self, file: &str, line: &str, column: &str) -> Location {
        let [line, column] = [line, column].map(|number| number.parse().unwrap_or(0));
        Location { file: path::resolve(&self.folders.current, file), line, column }
    }

    pub fn diagnostic(
        &self,
        location: Location,
        severity: Severity,
        rule: &str,
        message: &str,
    ) -> Diagnostic {
        Diagnostic {
            tool: self.name.to_owned(),
            location,
            rule_id: rule.to_owned(),
            severity,
            message: message.to_owned(),
            cwe: None,
            function: None,
            related: Vec::new(),
            stacks: Vec::new(),
            causes: Vec::new(),
            path: Vec::new(),
            fix: None,
        }
    }

    /// Splits `FILE:LINE:COLUMN: KIND: TEXT`, which is how compilers write.
    pub fn compiler_line<'t>(&self, line: &'t str) -> Option<(Location, &'t str, &'t str)> {
        // A line that starts with a space is quoted source, and must not match.
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([^\s].*?):(\d+):(\d+): ([a-z]+): (.*)$").expect("a valid pattern")
        });
        let (_, [file, line, column, kind, text]) = FORM.captures(line)?.extract();
        Some((self.location(file, line, column), kind, text))
    }
}

fn quote(finished: &Finished) -> Vec<String> {
    let text = if finished.stderr.trim().is_empty() { &finished.stdout } else { &finished.stderr };
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.take(QUOTED_LINES).map(str::to_owned).collect()
}

/// Joins all the runs of a SARIF log into one. Relative paths start at `folder`.
pub fn read_sarif(log: &str, tool: &str, folder: &Path) -> Result<ToolRun> {
    let runs = sarif::read_as(log.as_bytes(), tool, folder).context("did not print SARIF")?;
    let Some(run) = runs.into_iter().reduce(join) else { bail!("printed SARIF with no run in it") };
    Ok(run)
}

/// Makes a run of `found`. The diagnostics that `is_fatal` picks mean that the tool gave up on
/// `file`.
pub fn run_of(
    file: &Path,
    tool: &str,
    found: Vec<Diagnostic>,
    is_fatal: impl Fn(&Diagnostic) -> bool,
) -> ToolRun {
    let (fatal, found): (Vec<_>, Vec<_>) = found.into_iter().partition(is_fatal);
    let failure = (!fatal.is_empty()).then(|| unparsed(file.to_owned(), tool, &fatal));
    ToolRun {
        findings: found.into_iter().map(Into::into).collect(),
        failures: Vec::from_iter(failure),
        ..ToolRun::default()
    }
}

pub fn unparsed(file: PathBuf, tool: &str, errors: &[Diagnostic]) -> Failure {
    let detail = |Diagnostic { location, message, .. }: &Diagnostic| match location.line {
        0 => message.clone(),
        line => format!("{}:{line}: {message}", location.file.display()),
    };
    let details = errors.iter().take(QUOTED_LINES).map(detail).collect();
    Failure { file: Some(file), reason: format!("could not be parsed by {tool}"), details }
}

/// The unit's own header folders and macros, as every preprocessor spells them.
pub fn preprocessor_flags(unit: &Unit) -> impl Iterator<Item = String> {
    unit.flags.iter().filter_map(|flag| match flag.strip_prefix("-iquote") {
        Some(folder) => Some(format!("-I{folder}")),
        None => ["-I", "-D", "-U"].iter().any(|name| flag.starts_with(name)).then(|| flag.clone()),
    })
}
