//! Our own rules, as one tool of a report.

use anyhow::Result;
use coretrace_analyzer::rules::Rule;
use coretrace_findings::ToolRun;

use super::parse::Analyzer;
use super::{Job, Parse, Tool};

pub struct Rules<'a> {
    pub analyzer: Analyzer<'a>,
    pub rules: &'a [&'static Rule],
}

impl Tool for Rules<'_> {
    fn runs_with_group(&self) -> bool {
        !self.rules.is_empty()
    }

    fn join(&self, parse: &mut Parse) -> Result<()> {
        parse.rules.extend(self.rules);
        Ok(())
    }

    fn run(&self, job: &Job) -> Result<ToolRun> {
        let rules = self.rules.iter().map(|rule| (&rule.info).into()).collect();
        Ok(ToolRun { rules, ..self.analyzer.run(job)? })
    }
}
