//! Takes `examples/project` through the steps of `docs/guide/ci.md`, as they are written there.

use anyhow::{Context, Result};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::terminal::Terminal;
use serde_json::Value;

const MANUAL: &str = include_str!("../../../docs/guide/ci.md");
const ACCEPT: &str = "--baseline coretrace-baseline.json --update-baseline";

fn step(name: &str) -> Result<&'static str> {
    let (_, rest) =
        MANUAL.split_once(&format!("- name: {name}\n        run: |\n")).context("no step")?;
    rest.split("\n\n").next().context("no script")
}

fn gate(terminal: &Terminal) -> Result<i32> {
    terminal.succeed(step("Build")?)?;
    terminal.succeed(step("Find bugs")?)?;
    Ok(terminal.outcome(step("Gate")?)?.status)
}

/// The errors that the baseline does not list, as `RULE FILE`.
fn new_errors(terminal: &Terminal) -> Result<Vec<String>> {
    let log: Value = serde_json::from_str(&terminal.read("build/coretrace.sarif")?)?;
    let runs = log["runs"].as_array().context("no runs")?;
    let results = runs.iter().flat_map(|run| run["results"].as_array().into_iter().flatten());
    let describe = |result: &Value| {
        let file = &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
        format!("{} {file}", result["ruleId"]).replace('"', "")
    };
    let is_new = |result: &&Value| result["level"] == "error" && result["baselineState"] == "new";
    let mut errors: Vec<_> = results.filter(is_new).map(describe).collect();
    errors.sort();
    Ok(errors)
}

fn edit(terminal: &Terminal, file: &str, old: &str, new: &str) -> Result<()> {
    let text = terminal.read(file)?;
    assert!(text.contains(old), "{file} lacks {old}");
    terminal.write(file, &text.replacen(old, new, 1))
}

#[test]
fn the_gate_fails_then_passes_once_baselined_then_fails_on_a_new_bug() -> Result<()> {
    let terminal = Terminal::newest()?;
    let example = workspace().join("examples/project");
    terminal.succeed(&format!(
        "cd '{}'; cp -R CMakeLists.txt src tests \"$OLDPWD\"",
        example.display()
    ))?;
    terminal.write("coretrace-baseline.json", r#"{"version": 1, "findings": []}"#)?;

    assert_eq!(gate(&terminal)?, 2);
    // The analyzer finds all three, and the run confirms the first two.
    let bugs = [
        "HeapBufferOverflow src/shelf.cpp",
        "ResourceLifetime.MissingRelease src/label.c",
        "use-after-move src/shelf.cpp",
    ];
    assert_eq!(new_errors(&terminal)?, bugs);
    assert_eq!(terminal.read("build/coretrace.sarif")?.matches(r#""confirmed": true"#).count(), 2);
    let page = terminal.read("build/coretrace.html")?;
    for text in ["heap-buffer-overflow", "use-after-move", "one place too many", "labels_match"] {
        assert!(page.contains(text), "the page lacks {text}");
    }
    assert_eq!(terminal.outcome("coretrace run -- ctest --test-dir build")?.status, 2);

    let accept = MANUAL.lines().find(|line| line.contains(ACCEPT)).context("no line")?;
    terminal.succeed(accept)?;
    // Known bugs stay known when their lines and sizes change.
    edit(&terminal, "src/shelf.cpp", "#include <utility>", "\n\n#include <utility>")?;
    edit(&terminal, "tests/shelf_test.cpp", "shelf(3)", "shelf(30)")?;
    assert_eq!(gate(&terminal)?, 0);
    terminal
        .succeed("coretrace run --baseline coretrace-baseline.json -- ctest --test-dir build")?;

    edit(&terminal, "src/label.c", "    return match;", "    free(first);\n    return match;")?;
    assert_eq!(gate(&terminal)?, 2);
    // The run and the stack analyzer both find it, which makes one result.
    assert_eq!(new_errors(&terminal)?, ["ResourceLifetime.DoubleRelease src/label.c"]);

    edit(&terminal, "src/label.c", "free(first);\n", "free(second);\n")?;
    assert_eq!(gate(&terminal)?, 0);
    let lists_leak = || anyhow::Ok(terminal.read("coretrace-baseline.json")?.contains("\"leak\""));
    assert!(lists_leak()?);
    terminal.succeed(accept)?;
    assert!(!lists_leak()?);

    edit(&terminal, "tests/label_test.c", "? 0 : 1", "? 1 : 0")?;
    assert_eq!(gate(&terminal)?, 3);
    Ok(())
}
