//! coretrace-python-analyzer, which follows data through a whole project.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use coretrace_findings::ToolRun;
use serde_json::Value;

use super::external::{read_sarif, unparsed};
use super::{Job, Language, Tool};

const PROJECT_MARKS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", ".git"];
/// It reports a file that it could not read as a mere note.
const UNREADABLE: &str = "syntax-error";

pub struct PythonAnalyzer;

impl Tool for PythonAnalyzer {
    fn name(&self) -> &str {
        "coretrace-python-analyzer"
    }

    fn languages(&self) -> &[Language] {
        &[Language::Python]
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        let mut projects = BTreeMap::<_, Vec<_>>::new();
        for script in job.files() {
            projects.entry(project_of(script, job)).or_default().push(script);
        }
        Ok(job.each(&Vec::from_iter(projects), |(root, scripts)| {
            let mut command = job.command(["--check", "--format", "sarif"]);
            job.call(command.arg(root), scripts, &[0, 1], |finished| {
                Ok(narrowed(read_sarif(&escape_uris(&finished.stdout)?, root)?, scripts, job))
            })
        }))
    }
}

fn project_of<'a>(script: &'a Path, job: &Job) -> &'a Path {
    let Job { config, .. } = job;
    // A request may not read above the server's folder.
    let is_in_reach =
        |folder: &&Path| !config.is_request || folder.starts_with(&config.folders.current);
    let is_root = |folder: &&Path| PROJECT_MARKS.iter().any(|mark| folder.join(mark).exists());
    let root = script.ancestors().skip(1).take_while(is_in_reach).find(is_root);
    root.or(script.parent()).unwrap_or(script)
}

/// It writes paths where URIs belong.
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
