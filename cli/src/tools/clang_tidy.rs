//! clang-tidy, with the project's own checks.

use std::path::Path;

use anyhow::{Result, ensure};
use coretrace_abi::layout::SUPPORTED_LLVM;
use coretrace_analyzer::input::Unit;
use coretrace_findings::{Diagnostic, Location, Related, Severity, ToolRun};

use super::external::run_of;
use super::{Job, Tool};
use crate::process::Finished;

pub const NAME: &str = "clang-tidy";
/// Recent versions of clang-tidy enable no checks by default.
const DEFAULT_CHECKS: &str = "--config={Checks: 'clang-analyzer-*'}";
const COMPILE_ERROR: &str = "clang-diagnostic-error";

/// clang-tidy gives no CWEs, and without them no other tool's finding merges with its own. Each row
/// is the end of a check's name, words of its message, and the CWE.
const CWES: [(&str, &str, u32); 10] = [
    ("core.NullDereference", "", 476),
    ("core.DivideZero", "", 369),
    ("core.StackAddressEscape", "", 562),
    ("unix.Malloc", "Use of memory after", 416),
    ("unix.Malloc", "released memory", 415),
    ("unix.Malloc", "leak", 401),
    ("cplusplus.NewDelete", "Use of memory after", 416),
    ("cplusplus.NewDelete", "released memory", 415),
    ("cplusplus.NewDeleteLeaks", "", 401),
    ("unix.MismatchedDeallocator", "", 762),
];

pub struct ClangTidy;

impl Tool for ClangTidy {
    fn other_program_names(&self) -> Vec<String> {
        SUPPORTED_LLVM.rev().map(|version| format!("{NAME}-{version}")).collect()
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        Ok(job
            .each(&job.units, |unit| refusal(job, &unit.file).unwrap_or_else(|| check(job, unit))))
    }
}

fn has_project_config(file: &Path) -> bool {
    file.ancestors().any(|folder| folder.join(".clang-tidy").is_file())
}

/// A `.clang-tidy` can add any compiler flag, and a request must not get a plugin loaded.
fn refusal(job: &Job, file: &Path) -> Option<ToolRun> {
    if job.policy.trusts_project_files() || !has_project_config(file) {
        return None;
    }
    let mut command = job.command(["--dump-config"]);
    let run = job.call(command.arg(file).arg("--"), &[file], &[0], |finished| {
        ensure!(
            !finished.stdout.lines().any(|line| line.starts_with("ExtraArgs")),
            "would take ExtraArgs from a .clang-tidy, which the server does not allow; move them \
             to the compile database"
        );
        Ok(ToolRun::default())
    });
    (!run.failures.is_empty()).then_some(run)
}

fn check(job: &Job, unit: &Unit) -> ToolRun {
    let is_config = |word: &String| word.trim_start_matches('-').starts_with("config");
    let is_configured = has_project_config(&unit.file) || job.settings.args.iter().any(is_config);
    let options = ["--quiet", "--use-color=false"].into_iter();
    let mut command = job.command(options.chain((!is_configured).then_some(DEFAULT_CHECKS)));
    command.arg(&unit.file).arg("--").args(&unit.flags);
    job.call(&mut command, &[&unit.file], &[0, 1], |finished| read(job, &unit.file, finished))
}

pub(super) fn read(job: &Job, file: &Path, finished: &Finished) -> Result<ToolRun> {
    // After such an error, clang-tidy goes on without that file's checks.
    let is_unread = ["Error parsing ", "Can't read "].iter().any(|it| finished.stderr.contains(it));
    ensure!(!is_unread, "could not read its configuration");
    let (found, is_whole) = diagnostics(job, &finished.stdout);
    // Status 1 stands both for findings of severity error and for clang-tidy's own errors.
    let is_explained = found.iter().any(|it| it.severity == Severity::Error);
    ensure!(is_explained || finished.ending.is_success(), finished.ending.describe());
    let is_silent = finished.stdout.trim().is_empty() && finished.stderr.lines().all(is_tally);
    let is_uninterpreted = !is_whole || found.is_empty() && !is_silent;
    Ok(ToolRun { is_uninterpreted, ..run_of(file, NAME, found, |it| it.rule_id == COMPILE_ERROR) })
}

/// Whether the line only counts suppressed warnings, which is all that a clean run prints.
fn is_tally(line: &str) -> bool {
    line.trim().is_empty()
        || line.ends_with(" generated.")
        || ["Suppressed ", "Use -"].iter().any(|start| line.starts_with(start))
}

/// Parses the findings, and says whether each line that starts like a finding was one.
fn diagnostics(job: &Job, text: &str) -> (Vec<Diagnostic>, bool) {
    let (mut found, mut is_whole) = (Vec::<Diagnostic>::new(), true);
    let placeless = |line| {
        let nowhere = Location { file: Default::default(), line: 0, column: 0 };
        let (kind, text) = str::split_once(line, ": ")?;
        ["error", "warning"].contains(&kind).then_some((nowhere, kind, text))
    };
    for line in text.lines() {
        match (job.compiler_line(line).or_else(|| placeless(line)), found.last_mut()) {
            (Some((location, "note", message)), Some(last)) => {
                if location != last.location {
                    last.related.push(Related { location, message: message.to_owned() });
                }
            }
            (Some((location, kind, text)), _) => {
                // Old versions quote source without an indent, and that may be a label `error:`.
                let may_be_source = location.line == 0;
                let read = diagnostic(job, location, kind, text);
                is_whole &= read.is_some() || may_be_source;
                found.extend(read);
            }
            (None, _) => {}
        }
    }
    (found, is_whole)
}

fn diagnostic(job: &Job, location: Location, kind: &str, text: &str) -> Option<Diagnostic> {
    let (message, checks) = text.strip_suffix(']')?.rsplit_once(" [")?;
    // The first name is the check's own. Its aliases and `-warnings-as-errors` follow.
    let check = checks.split(',').next()?;
    let severity = match kind {
        "error" => Severity::Error,
        "remark" => Severity::Info,
        _ => Severity::Warning,
    };
    let known =
        CWES.iter().find(|(name, words, _)| check.ends_with(name) && message.contains(words));
    Some(Diagnostic {
        cwe: known.map(|row| row.2),
        ..job.diagnostic(location, severity, check, message)
    })
}
