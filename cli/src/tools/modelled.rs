//! The stack analyzer's rules that model files drive.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result};
use coretrace_abi::layout::{MODEL_DIR, MODELS};
use coretrace_analyzer::Models;
use coretrace_analyzer::rules::Rule;
use coretrace_findings::ToolRun;

use super::Job;
use crate::carried;

pub fn run(job: &Job, rules: &[&'static Rule]) -> Result<ToolRun> {
    if rules.is_empty() {
        return Ok(ToolRun::default());
    }
    let stack = &job.config.stack;
    let shipped = carried::environment()?.prefix.join(MODEL_DIR);
    let chosen = [&stack.resource_model, &stack.buffer_model, &stack.escape_model];
    let (mut models, mut warnings) = (Models::default(), Vec::new());
    for (chosen, name) in chosen.into_iter().zip(MODELS) {
        let path = chosen.clone().unwrap_or_else(|| shipped.join(name));
        let shown = path.display();
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && chosen.is_none() => {
                warnings.push(format!(
                    "the model {shown} is missing, so less is found; reinstall CoreTrace"
                ));
            }
            text => {
                let text = text.with_context(|| format!("cannot read the model {shown}"))?;
                models
                    .add(&text, chosen.is_none())
                    .with_context(|| format!("in the model {shown}"))?;
            }
        }
    }
    let mut run = super::rules::analyze(job, rules, models)?;
    if !warnings.is_empty() {
        // A baseline must not take what is no longer found for fixed.
        run.covered_files.clear();
    }
    Ok(ToolRun { warnings, ..run })
}
