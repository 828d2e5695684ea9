//! A report as the `result` of `run_analysis`.

use std::collections::BTreeSet;

use coretrace_findings::render::{self, Format};
use coretrace_findings::{Failure, Report, Stream, ToolRun};
use serde_json::{Map, Value, json};

use crate::analysis::Sources;
use crate::statuses::Statuses;

pub fn of(report: &Report, sources: &Sources, format: Format, warnings: &[String]) -> Value {
    let (mut document, log) = (render::json_document(report), render::sarif_log(report));
    let outputs = report.runs.iter().enumerate().map(|(index, run)| {
        let own = json!({"$schema": log["$schema"], "version": log["version"], "runs": [log["runs"][index]]});
        (run.tool.clone(), outputs(run, own))
    });
    let mut result = json!({
        "diagnostics": document["diagnostics"].take(),
        "diagnostics_summary_total": document["summary"].take(),
        "baseline": document["baseline"].take(),
        "gate": {
            "fail_on": report.fail_on,
            "exit_code": Statuses::CORETRACE.of(report.verdict()),
            "failed_tools": report.failed_tools(),
            "unread_tools": report.uninterpreted_tools(),
        },
        "files": BTreeSet::from_iter(sources.files()).len(),
        "invoked_tools": Vec::from_iter(report.runs.iter().map(|run| &run.tool)),
        "skipped_tools": report.skipped_tools,
        "uninterpreted_tools": report.uninterpreted_tools(),
        "outputs": Map::from_iter(outputs),
        "warnings": warnings,
    });
    if format == Format::Sarif {
        result["sarif"] = log;
    }
    result
}

/// Lists what a tool printed. The GUI reads only these lists, and takes findings from any SARIF in
/// them, so each ends with the tool's run, which replaces any SARIF that the tool printed itself.
fn outputs(run: &ToolRun, log: Value) -> Value {
    let printed = run.output.iter().map(|output| {
        let parsed = serde_json::from_str(&output.text).ok();
        let structured = parsed.filter(|it: &Value| it.is_object() || it.is_array());
        (output.stream, structured.unwrap_or_else(|| output.text.as_str().into()))
    });
    let printed = printed.filter(|(_, message)| message.get("runs").is_none());
    let failures = run.failures.iter().map(|failure| (Stream::Stderr, describe(failure).into()));
    let all = printed.chain(failures).chain([(Stream::Stdout, log)]);
    all.map(|(stream, message)| json!({"stream": stream, "message": message})).collect()
}

fn describe(Failure { file, reason, details }: &Failure) -> String {
    let file = file.as_ref().map(|file| format!("{} ", file.display())).unwrap_or_default();
    details.iter().fold(format!("error: {file}{reason}"), |text, detail| text + "\n" + detail)
}
