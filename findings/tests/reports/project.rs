//! A scratch folder, and a tool that finds each `bug` in it.

use std::fs;
use std::path::PathBuf;

use coretrace_findings::{
    Diagnostic, FailOn, Failure, Finding, Folders, Location, Related, Report, RuleInfo, Severity,
    ToolRun,
};
use tempfile::TempDir;

pub static RULE: RuleInfo = RuleInfo {
    id: "some-bug",
    severity: Severity::Error,
    cwe: Some(416),
    summary: "A bug.",
    explanation: "Do *not* write `bug`.",
};

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Project {
        Project(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn note(&self, name: &str, line: u32, column: u32) -> Related {
        Related {
            location: Location { file: self.path(name), line, column },
            message: "see".into(),
        }
    }

    pub fn failure(&self) -> Failure {
        let details = vec!["broken.c:1:1: error: no".into()];
        Failure { file: Some(self.path("broken.c")), reason: "does not compile".into(), details }
    }

    pub fn analyze(&self, names: &[&str]) -> Report {
        let files = names.iter().map(|name| self.path(name));
        let run = ToolRun {
            tool: "tool".into(),
            rules: vec![(&RULE).into()],
            findings: files.clone().flat_map(bugs).collect(),
            covered_files: files.collect(),
            units: names.len(),
            ..ToolRun::default()
        };
        let root = self.0.path().to_owned();
        let folders = Folders { current: root.clone(), base: root };
        Report::new(vec![run], folders, FailOn::Error)
    }
}

fn bugs(file: PathBuf) -> Vec<Finding> {
    let bug = |(text, line): (&str, u32)| {
        Some(Finding::from(Diagnostic {
            tool: "tool".into(),
            location: Location { file: file.clone(), line, column: text.find("bug")? as u32 + 1 },
            rule_id: RULE.id.into(),
            severity: RULE.severity,
            message: "a bug".into(),
            cwe: RULE.cwe,
            function: Some("f".into()),
            related: Vec::new(),
            stacks: Vec::new(),
        }))
    };
    fs::read_to_string(&file).unwrap().lines().zip(1..).filter_map(bug).collect()
}
