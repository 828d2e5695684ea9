//! A scratch project, and scripts that stand in for tools.

use anyhow::Result;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::{Terminal, expect};
use serde_json::Value;

pub fn project() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.succeed("mkdir .git include bin")?;
    terminal.write("include/size.h", "#define SIZE 4\n")?;
    terminal.write("a.c", "int a;\n")?;
    terminal.write("b.cpp", "int b;\n")?;
    Ok(terminal)
}

pub fn stand_in(terminal: &Terminal, path: &str, script: &str) -> Result<()> {
    // The shell makes the program: one that a thread here still held open could not be run.
    terminal.write("draft", &format!("#!/bin/sh\n{script}\n"))?;
    terminal.succeed(&format!("install -D draft \"{path}\"")).map(drop)
}

/// Each of `parts` may be on either stream. Returns the standard output.
#[track_caller]
pub fn expect_printing(terminal: &Terminal, script: &str, status: i32, parts: &[&str]) -> String {
    let Outcome { stdout, stderr, .. } = expect(terminal, script, status);
    let both = format!("{stdout}{stderr}");
    assert!(
        parts.iter().all(|part| both.contains(part)),
        "'{script}' lacks one of {parts:?}:\n{both}"
    );
    stdout
}

/// Each as `FILE:LINE TOOL/RULE SEVERITY CWE`.
#[track_caller]
pub fn findings(terminal: &Terminal, arguments: &str, status: i32) -> Vec<String> {
    let script = format!("coretrace analyze --format json {arguments}");
    let report: Value = serde_json::from_str(&expect(terminal, &script, status).stdout).unwrap();
    let row = |it: &Value| {
        let [file, tool, rule, severity, cwe] = ["file", "tool", "rule_id", "severity", "cwe"]
            .map(|key| it[key].as_str().unwrap_or("-"));
        format!("{file}:{} {tool}/{rule} {severity} {cwe}", it["line"])
    };
    report["diagnostics"].as_array().unwrap().iter().map(row).collect()
}
