//! Cppcheck, whose text output is parsed because version 2.10 has no SARIF.

mod conditions;

use std::path::Path;

use anyhow::{Context, Result, bail};
use coretrace_analyzer::input::Unit;
use coretrace_findings::{Diagnostic, Location, Related, Severity, ToolRun};

use super::external::{preprocessor_flags, run_of};
use super::preprocessor::Preprocessor;
use super::{Job, Language, Tool};
use crate::process::{Finished, Scratch};

const OPTIONS: [&str; 6] = [
    "--template={file}:{line}:{column}: {severity}: {message} [{id}] [CWE-{cwe}]",
    "--template-location={file}:{line}:{column}: note: {info}",
    "--enable=warning,style,performance,portability",
    "--inline-suppr",
    "--quiet",
    // With no macro given, cppcheck guesses configurations and silently drops any that meets
    // `#error`.
    "-D__CPPCHECK__",
];

/// With one of these options, cppcheck prints no findings, as if there were none.
const SILENCING: [&str; 2] = ["--output-file", "--check-config"];

/// After one of these errors, cppcheck checks no more of the file, and still exits with 0.
const GIVING_UP: [&str; 13] = [
    "cppcheckError",
    "cppcheckLimit",
    "includeNestedTooDeeply",
    "instantiationError",
    "internalAstError",
    "internalError",
    "missingFile",
    "premium-internalError",
    "premium-invalidArgument",
    "preprocessorErrorDirective",
    "syntaxError",
    "unhandledChar",
    "unknownMacro",
];

/// These are the only errors in a program that have no CWE. Any other is about cppcheck itself,
/// which is how a later version's new way of giving up is recognized.
const BUGS_WITHOUT_CWE: [&str; 4] =
    ["invalidFree", "overlappingWriteFunction", "overlappingWriteUnion", "stlcstrthrow"];

pub struct Cppcheck;

impl Tool for Cppcheck {
    fn run(&self, job: &Job) -> Result<ToolRun> {
        let preprocessor = Preprocessor::new(job.folders, job.policy, job.settings.timeout);
        Ok(job.each(&job.units, |unit| {
            check(job, unit, &preprocessor).unwrap_or_else(|error| {
                job.failed(&[&unit.file], &format!("{error:#}"), Vec::new())
            })
        }))
    }
}

fn check(job: &Job, unit: &Unit, preprocessor: &Preprocessor) -> Result<ToolRun> {
    let is_silencing = |word: &&String| SILENCING.iter().any(|it| word.starts_with(it));
    if let Some(word) = job.settings.args.iter().find(is_silencing) {
        bail!("prints no findings with {word}; remove that from tools.cppcheck.args");
    }
    preprocessor.check_headers(unit)?;
    let scratch = Scratch::new().context("needs a temporary folder")?;
    let macros = preprocessor.predefined_macros(unit, scratch.path())?;
    let answers = conditions::answer(unit, preprocessor, &macros, scratch.path())?;
    let forced = [&macros, &answers.header].map(|file| format!("--include={}", file.display()));
    // The stubs' folder comes last, so that it hides none of the project's headers.
    let stubs = format!("-I{}", answers.stubs.display());
    let mut command = job.command(forced.into_iter().chain(options(unit)).chain([stubs]));
    Ok(job.call(command.arg(&unit.file), &[&unit.file], &[0], |it| Ok(read(job, &unit.file, it))))
}

fn options(unit: &Unit) -> impl Iterator<Item = String> {
    let language = format!("--language={}", Language::of_unit(unit).key());
    let forced = unit.flags.iter().filter(|flag| flag.starts_with("--include=")).cloned();
    OPTIONS
        .map(String::from)
        .into_iter()
        .chain([language])
        .chain(preprocessor_flags(unit))
        .chain(forced)
}

pub(super) fn read(job: &Job, file: &Path, finished: &Finished) -> ToolRun {
    let mut found: Vec<Diagnostic> = Vec::new();
    let mut is_uninterpreted = !finished.stdout.trim().is_empty();
    for line in finished.stderr.lines().filter(|line| !line.trim().is_empty()) {
        match (job.compiler_line(line), found.last_mut()) {
            (Some((location, "note", message)), Some(last)) => {
                if location != last.location {
                    last.related.push(Related { location, message: message.to_owned() });
                }
            }
            (line, _) => {
                match line.and_then(|(place, kind, text)| diagnostic(job, place, kind, text)) {
                    Some(diagnostic) => found.push(diagnostic),
                    None => is_uninterpreted = true,
                }
            }
        }
    }
    ToolRun { is_uninterpreted, ..run_of(file, job.name, found, is_giving_up) }
}

fn is_giving_up(Diagnostic { rule_id, severity, cwe, .. }: &Diagnostic) -> bool {
    // The ids of addons, such as `misra-c2012-1.3`, have a hyphen.
    let is_bug = cwe.is_some() || BUGS_WITHOUT_CWE.contains(&&**rule_id) || rule_id.contains('-');
    GIVING_UP.contains(&&**rule_id) || *severity == Severity::Error && !is_bug
}

fn diagnostic(job: &Job, location: Location, kind: &str, text: &str) -> Option<Diagnostic> {
    let (text, cwe) = text.strip_suffix(']')?.rsplit_once("] [CWE-")?;
    let (message, rule) = text.rsplit_once(" [")?;
    let severity = match kind {
        "error" => Severity::Error,
        "information" | "debug" => Severity::Info,
        _ => Severity::Warning,
    };
    let cwe = cwe.parse().ok().filter(|&number| number != 0);
    Some(Diagnostic { cwe, ..job.diagnostic(location, severity, rule, message) })
}
