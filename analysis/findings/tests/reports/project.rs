//! A scratch folder, and a tool that finds each `bug` in it.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use coretrace_findings::render::{Format, render};
use coretrace_findings::{
    Diagnostic, Edit, FailOn, Failure, Finding, Fix, Folders, Frame, Location, Output, Related,
    Report, RuleInfo, Severity, Stack, Standing, Stream, ToolKind, ToolRun, sarif,
};
use serde_json::Value;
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

    pub fn fix(&self, name: &str, line: u32, columns: Range<u32>, text: &str) -> Fix {
        let [start, end] =
            [columns.start, columns.end].map(|it| self.note(name, line, it).location);
        let edits = vec![Edit { start, end, text: text.into() }];
        Fix { description: format!("write {text}"), edits, digest: None }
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
        Report::new(vec![run], self.folders(), FailOn::Error)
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
            causes: Vec::new(),
            path: Vec::new(),
            fix: None,
        }))
    };
    fs::read_to_string(&file).unwrap().lines().zip(1..).filter_map(bug).collect()
}

/// Another tool's view of a project, one finding at a time.
pub struct Tool<'a> {
    project: &'a Project,
    pub run: ToolRun,
}

impl Project {
    pub fn tool(&self, name: &str) -> Tool<'_> {
        let run = ToolRun { tool: name.into(), has_unlisted_rules: true, ..ToolRun::default() };
        Tool { project: self, run }
    }

    pub fn checker(&self) -> Tool<'_> {
        let mut checker = self.tool("checker");
        checker.run.kind = ToolKind::Checked;
        checker
    }

    pub fn folders(&self) -> Folders {
        Folders { current: self.0.path().to_owned(), base: self.0.path().to_owned() }
    }

    pub fn report<const N: usize>(&self, tools: [Tool; N]) -> Report {
        Report::new(tools.map(|tool| tool.run).into(), self.folders(), FailOn::Error)
    }

    pub fn merge(&self, logs: &[&str]) -> Report {
        let read = |log: &&str| sarif::read_log(log.as_bytes(), self.0.path()).unwrap();
        let log = sarif::Log::merged(logs.iter().map(read).collect());
        let report = Report::new(log.runs, self.folders(), FailOn::Error);
        Report { skipped_tools: log.skipped_tools, ..report }
    }
}

impl Tool<'_> {
    /// An error in `a.c`. A checked run's has a stack.
    pub fn finds(mut self, line: u32, cwe: u32) -> Self {
        let location = Location { file: self.project.path("a.c"), line, column: 1 };
        let frames = vec![
            Frame { function: "f".into(), location: Some(location.clone()) },
            Frame { function: "start".into(), location: None },
        ];
        let stack = Stack { label: "access".into(), frames };
        self.run.findings.push(Finding::from(Diagnostic {
            tool: self.run.tool.clone(),
            location,
            rule_id: format!("r{cwe}"),
            severity: Severity::Error,
            message: format!("{} says so", self.run.tool),
            cwe: (cwe > 0).then_some(cwe),
            function: None,
            related: Vec::new(),
            stacks: Vec::from_iter((self.run.kind == ToolKind::Checked).then_some(stack)),
            causes: Vec::new(),
            path: Vec::new(),
            fix: None,
        }));
        self
    }

    /// Changes the latest finding.
    pub fn but(mut self, change: impl FnOnce(&mut Diagnostic)) -> Self {
        change(&mut self.run.findings.last_mut().unwrap().diagnostic);
        self
    }

    pub fn standing(mut self, standing: Standing) -> Self {
        self.run.findings.last_mut().unwrap().standing = Some(standing);
        self
    }

    pub fn covering(mut self, name: &str) -> Self {
        self.run.covered_files.insert(self.project.path(name));
        self
    }
}

pub fn text(report: &Report, format: Format) -> String {
    render(report, format, None)
}

pub fn parsed(report: &Report, format: Format) -> Value {
    serde_json::from_str(&text(report, format)).unwrap()
}

/// Has some of everything that a report can hold.
pub fn full_report(project: &Project) -> Report {
    project.write("a.c", "/*é😀*/ bug;\ntwo;\nthree;\nfour;\n");
    let mut own = project.tool("tool");
    own.run = project.analyze(&["a.c"]).runs.remove(0);
    own.run.version = Some("1.0".into());
    own.run.failures.push(project.failure());
    let own = own.but(|it| {
        it.related = vec![project.note("/no where/é.h", 7, 0)];
        it.path = vec![project.note("a.c", 4, 1); 2];
        it.fix = Some(project.fix("a.c", 1, 12..15, ""));
    });
    let other = project.tool("other").finds(1, 672).standing(Standing::Known).finds(2, 476);
    let third = project.tool("third").finds(2, 476).but(|it| it.severity = Severity::Warning);
    let third =
        third.finds(3, 0).but(|it| (it.rule_id, it.severity) = (String::new(), Severity::Info));
    let mut checker = project.checker().finds(1, 416).standing(Standing::New).finds(0, 401);
    checker = checker.but(|it| it.location = Location { file: PathBuf::new(), line: 0, column: 0 });
    checker.run.failures.push(Failure {
        file: None,
        reason: "make failed".into(),
        details: vec![],
    });
    let mut unread = project.tool("unread");
    unread.run.is_uninterpreted = true;
    unread.run.output.push(Output { stream: Stream::Stdout, text: "a.c: unsafe\n".into() });
    let mut report = project.report([own, other, third, checker, unread]);
    report.skipped_tools.push("absent".into());
    report
}
