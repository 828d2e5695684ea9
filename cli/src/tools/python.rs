//! coretrace-python-analyzer, which follows data through a whole project.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use coretrace_findings::ToolRun;
use serde_json::Value;

use super::external::{read_sarif, unparsed};
use super::{Job, Language, Tool};

const PROJECT_MARKS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", ".git"];
/// The analyzer leaves these folders out when it walks a project.
const SKIPPED_FOLDERS: [&str; 6] =
    ["__pycache__", "build", "dist", "node_modules", "site-packages", "venv"];
/// The analyzer reports a file that it could not read as a mere note with this rule id.
const UNREADABLE: &str = "syntax-error";

pub struct PythonAnalyzer;

impl Tool for PythonAnalyzer {
    fn languages(&self) -> &[Language] {
        &[Language::Python]
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        for script in job.files() {
            let project = project_of(script, job);
            let target = if is_walked(script, project) { project } else { script };
            targets.entry(target).or_default().push(script);
        }
        Ok(job.each(&Vec::from_iter(targets), |(target, scripts)| {
            let mut command = job.command(["--check", "--format", "sarif"]);
            job.call(command.arg(target), scripts, &[0, 1], |finished| {
                let mut run = read_sarif(&escape_uris(&finished.stdout)?, job.name, target)?;
                if scripts.contains(target) {
                    // The analyzer read only this file, but names it by where its links lead.
                    for finding in &mut run.findings {
                        finding.diagnostic.location.file = target.to_path_buf();
                    }
                }
                Ok(narrowed(run, scripts, job))
            })
        }))
    }
}

fn project_of<'a>(script: &'a Path, job: &Job) -> &'a Path {
    let may_search = |folder: &&Path| job.policy.may_search(folder);
    let is_root = |folder: &&Path| PROJECT_MARKS.iter().any(|mark| folder.join(mark).exists());
    let root = script.ancestors().skip(1).take_while(may_search).find(is_root);
    root.or(script.parent()).unwrap_or(script)
}

/// Whether checking `project` reads `script`, under that name.
fn is_walked(script: &Path, project: &Path) -> bool {
    let is_skipped = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(b".")
            || SKIPPED_FOLDERS.iter().any(|it| name == *it)
            || path.is_symlink()
            || path.join("pyvenv.cfg").is_file()
    };
    !script.ancestors().take_while(|path| *path != project).any(is_skipped)
}

/// Escapes the log's URIs, since the analyzer writes plain paths in their place.
fn escape_uris(log: &str) -> Result<String> {
    let mut log: Value = serde_json::from_str(log).context("did not print SARIF")?;
    let results = log.pointer_mut("/runs/0/results").and_then(Value::as_array_mut);
    for result in results.into_iter().flatten() {
        let place = result.pointer_mut("/locations/0/physicalLocation/artifactLocation/uri");
        if let Some(Value::String(uri)) = place {
            *uri = uri.replace('%', "%25").replace('#', "%23").replace('?', "%3F");
        }
    }
    Ok(log.to_string())
}

/// Keeps what is about the inputs, or about files such as `requirements.txt`.
fn narrowed(mut run: ToolRun, scripts: &[&Path], job: &Job) -> ToolRun {
    run.findings.retain(|finding| {
        let found = &finding.diagnostic;
        let file = &found.location.file;
        if !scripts.contains(&file.as_path()) {
            return !Language::is_python(file);
        }
        let is_unreadable = found.rule_id == UNREADABLE;
        run.failures.extend(
            is_unreadable.then(|| unparsed(file.clone(), job.name, std::slice::from_ref(found))),
        );
        !is_unreadable
    });
    run
}
