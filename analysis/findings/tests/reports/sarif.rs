use std::path::{Path, PathBuf};
use std::process::Command;

use coretrace_findings::render::{Format, render};
use coretrace_findings::{Report, Severity, Standing, ToolRun};
use serde_json::{Value, json};

use crate::project::{Project, full_report};

const AWKWARD: &str = "a b/c:#é%.c";

/// Has each thing that is optional, and also lacks it.
fn varied_report() -> (Project, Report) {
    let project = Project::new();
    project.write(AWKWARD, "\u{feff}/*é😀*/ bug;\nbug;");
    let mut report = project.analyze(&[AWKWARD]);
    let run = &mut report.runs[0];
    run.failures.push(project.failure());
    run.findings[0].standing = Some(Standing::Known);
    run.findings[0].diagnostic.related = vec![project.note("/no where/x.h", 7, 0); 2];
    run.findings[0].diagnostic.path = vec![project.note(AWKWARD, 2, 1), project.note("b.c", 0, 0)];
    run.findings[0].diagnostic.fix = Some(project.fix(AWKWARD, 2, 1..1, "de"));
    let bare = &mut run.findings[1].diagnostic;
    (bare.cwe, bare.function, bare.severity) = (None, None, Severity::Info);
    (bare.location.line, bare.rule_id) = (0, "undescribed".into());
    report.runs.push(ToolRun {
        tool: "quiet".into(),
        version: Some("1.0".into()),
        ..ToolRun::default()
    });
    (project, report)
}

fn log(report: &Report) -> Value {
    serde_json::from_str(&render(report, Format::Sarif, None)).unwrap()
}

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// OASIS's, from the package of `serde-sarif`.
fn official_schema() -> PathBuf {
    let host = stdout(Command::new("rustc").args(["--print", "host-tuple"]));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1", "--filter-platform", host.trim()]);
    let metadata: Value = serde_json::from_str(&stdout(&mut cargo)).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == "serde-sarif").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json")
}

#[test]
fn the_log_fits_the_official_schema() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    let schema = compiler.compile(official_schema().to_str().unwrap(), &mut schemas).unwrap();
    let full = log(&full_report(&Project::new()));
    schemas.validate(&full, schema).unwrap_or_else(|error| panic!("{error:#}"));
    let mut log = log(&varied_report().1);
    schemas.validate(&log, schema).unwrap_or_else(|error| panic!("{error:#}"));

    log["runs"][0]["results"][0]["level"] = "info".into();
    assert!(schemas.validate(&log, schema).is_err());
}

#[test]
fn places_are_encoded_uris_with_utf16_columns() {
    let (project, report) = varied_report();
    let run = &log(&report)["runs"][0];
    assert_eq!(
        run["originalUriBaseIds"]["%SRCROOT%"]["uri"],
        format!("file://{}", project.path("").display())
    );
    assert_eq!(
        run["results"][0]["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": {"uri": "a%20b/c%3A%23%C3%A9%25.c", "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": 1, "startColumn": 9},
        })
    );
    assert_eq!(
        run["results"][0]["relatedLocations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "file:///no%20where/x.h"}, "region": {"startLine": 7}})
    );
}

#[test]
fn each_tool_has_a_run_with_its_rules_and_failures() {
    let log = log(&varied_report().1);
    let [failed, quiet] = [0, 1].map(|index| &log["runs"][index]);
    assert_eq!(failed["tool"]["driver"]["rules"][0]["help"]["markdown"], "Do *not* write `bug`.");
    assert_eq!(failed["results"][0]["properties"]["cwe"], "CWE-416");
    assert_eq!(failed["results"][0]["baselineState"], "unchanged");
    assert_eq!(failed["invocations"][0]["executionSuccessful"], false);
    assert_eq!(
        failed["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"],
        "broken.c does not compile\nbroken.c:1:1: error: no"
    );
    assert_eq!(quiet["invocations"][0]["executionSuccessful"], true);
    assert_eq!(quiet["results"], json!([]));
}

/// Code scanning services and baselines hold these, so a change would reopen every finding.
#[test]
fn fingerprints_never_change() {
    let project = Project::new();
    project.write("src/a.c", "\n  bug (); // why");
    assert_eq!(
        log(&project.analyze(&["src/a.c"]))["runs"][0]["results"][0]["partialFingerprints"],
        json!({"coretrace/v1": "0650b07e69aca654", "coretraceBaseline/v1": "b81d318f831063c6"})
    );
}
