//! The list of functions and deepest paths, as text and as JSON.

use anyhow::Result;
use coretrace_e2e::terminal::expect;
use serde_json::{Value, json};

use crate::project::{ANALYZE, AS_JSON, function, listing, places, project};

#[test]
fn the_json_has_the_fields_that_clients_read() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.c", "void f(void) { f(); }\n")?;
    let file = terminal.path("a.c").canonicalize()?;
    let script =
        format!("ctrace --input a.c --invoke=ctrace_stack_analyzer --stack-limit=4096 {AS_JSON}");
    let report: Value = serde_json::from_str(&expect(&terminal, &script, 2).stdout)?;
    let meta = json!({
        "tool": "ctrace-stack-analyzer", "inputFile": file, "mode": "ABI", "stackLimit": 4096,
        "analysisTimeMs": -1,
    });
    assert_eq!(report["meta"], meta);
    let f = function(&report, "f");
    for (field, value) in [
        ("localStackUnknown", false),
        ("maxStackUnknown", true),
        ("hasDynamicAlloca", false),
        ("isRecursive", true),
        ("hasInfiniteSelfRecursion", true),
        ("exceedsLimit", false),
    ] {
        assert_eq!(f[field], value, "{field}");
    }
    let diagnostic = json!({
        "id": "diag-1", "severity": "ERROR", "ruleId": "Recursion.Unconditional",
        "confidence": null, "cwe": "CWE-674",
        "location": {
            "file": file, "function": "f",
            "startLine": 1, "startColumn": 16, "endLine": 1, "endColumn": 16,
        },
        "details": {"message": "'f' calls itself on every path, and never returns", "variableAliasing": []},
    });
    assert_eq!(report["diagnostics"], json!([diagnostic]));
    assert_eq!(report["diagnosticsSummary"], json!({"info": 0, "warning": 0, "error": 1}));
    Ok(())
}

#[test]
fn the_deepest_paths_start_at_the_entry_points() -> Result<()> {
    let terminal = project()?;
    let starts = |options: &str| -> Result<Vec<String>> {
        let text = terminal.succeed(&format!("{ANALYZE} work.c parts.c {options}"))?;
        let rest = text.lines().filter_map(|line| line.strip_prefix("Deepest path from "));
        Ok(rest.filter_map(|rest| rest.split(':').next()).map(String::from).collect())
    };
    assert_eq!(starts("")?, ["work"]);
    assert_eq!(starts("--entry-points leaf,shallow")?, ["shallow", "leaf"]);
    Ok(())
}

#[test]
fn entry_points_change_no_figure_and_unknown_ones_are_named() -> Result<()> {
    let terminal = project()?;
    let source = "\
void b(int);
void a(int n) { volatile char x[5000]; x[0] = 1; if (n) b(n - 1); }
void b(int n) { a(n); }
void z(void) { volatile char x[5000]; x[0] = 1; b(0); }
";
    terminal.write("a.c", source)?;
    let plain = listing(&terminal, "a.c --stack-limit 8192")?;
    assert!(places(&plain).contains(&"a.c:4 StackFrameTooLarge".to_owned()));
    assert_eq!(listing(&terminal, "a.c --stack-limit 8192 --entry-points a")?, plain);

    assert!(!expect(&terminal, "coretrace analyze a.c", 0).stderr.contains("matches no"));
    let warned = expect(&terminal, "coretrace analyze a.c --entry-points z,typo", 0).stderr;
    assert!(warned.contains("'typo' in entry_points") && !warned.contains("'z'"), "{warned}");
    Ok(())
}
