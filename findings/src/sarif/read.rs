//! The results of any tool's log.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{Diagnostic, Finding, Location, Severity, ToolRun};

/// The unsuppressed results of all of the log's runs, as `tool`'s.
pub fn diagnostics(log: &[u8], tool: &str, folder: &Path) -> Result<Vec<Diagnostic>> {
    let findings = read(log, folder)?.into_iter().flat_map(|run| run.findings);
    Ok(findings.map(|it| Diagnostic { tool: tool.to_owned(), ..it.diagnostic }).collect())
}

/// Relative paths start at `folder`. An error says why `log` is not SARIF.
pub fn read(log: &[u8], folder: &Path) -> Result<Vec<ToolRun>> {
    let log: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(log).0)?;
    let run = |run: &Value| {
        let tool = text(&run["tool"]["driver"]["name"]);
        let results = run["results"].as_array().into_iter().flatten();
        let findings = results.map(|it| Finding::from(diagnostic(it, &tool, folder))).collect();
        ToolRun { tool, findings, has_unlisted_rules: true, ..ToolRun::default() }
    };
    Ok(log["runs"].as_array().context("it has no runs")?.iter().map(run).collect())
}

fn diagnostic(result: &Value, tool: &str, folder: &Path) -> Diagnostic {
    let place = &result["locations"][0]["physicalLocation"];
    let uri = text(&place["artifactLocation"]["uri"]);
    let path: Vec<u8> = percent_decode_str(uri.trim_start_matches("file://")).collect();
    let file: PathBuf = folder.join(OsStr::from_bytes(&path)).components().collect();
    let number = |name: &str| place["region"][name].as_u64().unwrap_or_default() as u32;
    let message = text(&result["message"]["text"]);
    let cwe = |text: &str| {
        text.split_once("CWE-")?.1.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
    };
    Diagnostic {
        tool: tool.to_owned(),
        location: Location { file, line: number("startLine"), column: number("startColumn") },
        rule_id: text(&result["ruleId"]),
        severity: match result["level"].as_str() {
            Some("error") => Severity::Error,
            Some("note" | "none") => Severity::Info,
            _ => Severity::Warning,
        },
        cwe: cwe(&text(&result["properties"]["cwe"])).or_else(|| cwe(&message)),
        message,
        function: None,
        related: Vec::new(),
        stacks: Vec::new(),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
