//! Flawfinder, which looks for calls of risky functions.

use anyhow::Result;
use coretrace_findings::ToolRun;

use super::external::read_sarif;
use super::{Job, Tool};

pub struct Flawfinder;

impl Tool for Flawfinder {
    fn run(&self, job: &Job) -> Result<ToolRun> {
        Ok(job.each(&job.files(), |&file| {
            // Without `--allowlink`, flawfinder skips a link and reports nothing.
            let mut command = job.command(["--sarif", "--allowlink"]);
            job.call(command.env("PYTHONUTF8", "1").arg(file), &[file], &[0], |finished| {
                let mut run = read_sarif(&finished.stdout, job.name, &job.folders.current)?;
                // Flawfinder's URIs are unescaped paths, and it reads no file but this one.
                for finding in &mut run.findings {
                    finding.diagnostic.location.file = file.to_owned();
                }
                Ok(run)
            })
        }))
    }
}
