//! Blames the temporary folder, and not the source, when a tool ran out of disk space.

use std::{env, io};

use anyhow::Result;
use coretrace_findings::{Failure, ToolRun};

/// How the C library words `ENOSPC` and `EDQUOT`. Other programs give us only their text.
const SYMPTOMS: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

/// Turns a tool's lack of disk space into an incomplete run that says so.
pub fn explain(outcome: Result<ToolRun>, tool: &str) -> Result<ToolRun> {
    let cause = || {
        let folder = env::temp_dir();
        format!("{tool} has no room in {}; set TMPDIR to another folder", folder.display())
    };
    let mut run = match outcome {
        Ok(run) => run,
        // The cache's errors name their own folder, and hold no `io::Error`.
        Err(error) if error.root_cause().is::<io::Error>() && tells(&format!("{error:#}")) => {
            let failure = Failure { file: None, reason: cause(), details: Vec::new() };
            return Ok(ToolRun { failures: vec![failure], ..ToolRun::default() });
        }
        Err(error) => return Err(error),
    };
    for failure in &mut run.failures {
        if tells(&failure.reason) || failure.details.iter().any(|line| tells(line)) {
            let start = if failure.file.is_some() { "was not analyzed: " } else { "" };
            failure.reason = format!("{start}{}", cause());
        }
    }
    Ok(run)
}

fn tells(text: &str) -> bool {
    SYMPTOMS.iter().any(|symptom| text.contains(symptom))
}
