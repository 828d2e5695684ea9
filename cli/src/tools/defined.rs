//! A tool that the config defines: any program that prints SARIF.

use anyhow::Result;
use coretrace_findings::ToolRun;

use super::external::read_sarif;
use super::{Job, Language, Tool};
use crate::config::Definition;

impl Tool for &Definition {
    fn languages(&self) -> &[Language] {
        &self.languages
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        let files = job.files();
        let batch_size = if self.is_batch { files.len().max(1) } else { 1 };
        Ok(job.each(&Vec::from_iter(files.chunks(batch_size)), |&files| {
            let mut command = job.command(None::<&str>);
            job.call(command.args(files), files, &self.exit_codes, |finished| {
                read_sarif(&finished.stdout, job.name, &job.folders.current)
            })
        }))
    }
}
