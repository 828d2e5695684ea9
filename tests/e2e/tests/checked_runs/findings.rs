//! What becomes a finding, and how a baseline or a suppression accepts it.

use anyhow::Result;
use coretrace_e2e::terminal::Terminal;
use serde_json::Value;

use crate::app::{PROGRAM, WRONG_CLASS, at, built, findings, overflow, report, run};

#[test]
fn a_correct_program_is_clean_and_behaves_as_ever() -> Result<()> {
    let terminal = built()?;
    assert!(findings(&run(&terminal, "-- ./app", 0)?).is_empty());
    terminal.succeed(
        r#"mkdir scratch; export TMPDIR=$PWD/scratch
        test "$(./app)" = "$(coretrace run -o report.txt ./app)"
        test "$(echo typed | coretrace run -o report.txt sh -c './app >&2; cat')" = typed
        rmdir scratch"#,
    )?;
    Ok(())
}

#[test]
fn findings_have_their_places_severities_and_stacks() -> Result<()> {
    let terminal = built()?;
    let all = "-- sh -ec 'for bug in stale local leak keep; do ./app $bug; done'";
    let report = run(&terminal, all, 2)?;
    let expected = [
        ("one", "error leak CWE-401"),
        ("two", "error leak CWE-401"),
        ("stale", "error heap-use-after-free CWE-416"),
        ("local", "error stack-buffer-overflow CWE-121"),
        ("kept", "info reachable-block -"),
    ];
    assert_eq!(findings(&report), expected.map(|(place, rest)| format!("{} {rest}", at(place))));
    let message = |index: usize| report["diagnostics"][index]["message"].to_string();
    assert_eq!([0, 1].map(|it| &report["diagnostics"][it]["function"]), ["lose_one", "lose_two"]);
    assert!(message(3).contains("'name'"));

    let sarif = self::report(&terminal, "coretrace run --format sarif ./app stale", 2)?;
    let site = |stack: &Value| {
        let place = &stack["frames"][0]["location"]["physicalLocation"];
        let file = place["artifactLocation"]["uri"].as_str().unwrap_or_default();
        format!("{file}:{}", place["region"]["startLine"])
    };
    let stacks = sarif["runs"][0]["results"][0]["stacks"].as_array().into_iter().flatten();
    assert_eq!(Vec::from_iter(stacks.map(site)), ["stale", "allocation", "release"].map(at));
    run(&terminal, "--fail-on warning ./app keep", 0)?;
    Ok(())
}

#[test]
fn many_processes_and_threads_give_one_finding_and_equal_reports() -> Result<()> {
    let terminal = built()?;
    let crowd = "-- sh -c './app crowd & ./app crowd & ./app crowd; wait'";
    let first = run(&terminal, crowd, 2)?;
    assert_eq!(findings(&first), overflow());
    assert_eq!(first["tools"][0]["units"], 3);
    assert_eq!(first, run(&terminal, crowd, 2)?);
    Ok(())
}

#[test]
fn a_baseline_drops_only_what_a_program_that_ran_no_longer_has() -> Result<()> {
    let terminal = built()?;
    terminal.write("other.c", "int main(void) {}")?;
    terminal.succeed("coretrace-cc --instrument other.c -o other")?;
    run(&terminal, "--baseline known.json --update-baseline ./app overflow", 0)?;
    for (command, known, fixed) in [("./app overflow", 1, 0), ("./other", 0, 0), ("./app", 0, 1)] {
        let counts = &run(&terminal, &format!("--baseline known.json {command}"), 0)?["baseline"];
        assert!(counts["known"] == known && counts["fixed"] == fixed, "{command}: {counts}");
    }
    Ok(())
}

#[test]
fn a_baseline_outlasts_moved_lines_and_hides_no_other_caller() -> Result<()> {
    let terminal = built()?;
    run(&terminal, "--baseline known.json --update-baseline ./app overflow", 0)?;
    terminal.write("app.c", &format!("\n\n{PROGRAM}"))?;
    terminal.succeed("coretrace-cc --instrument -w app.c -o app")?;
    run(&terminal, "--baseline known.json ./app overflow", 0)?;
    let report = run(&terminal, "--baseline known.json ./app indirect", 2)?;
    assert_eq!(
        report["diagnostics"][0]["message"],
        "write access outside a heap block, in a call from 'through' from 'main'; \
         allocated in 'overflow' from 'through' from 'main'"
    );
    Ok(())
}

#[test]
fn suppressed_errors_are_no_findings() -> Result<()> {
    let terminal = built()?;
    terminal.write("quiet.txt", "*:overflow\n")?;
    let report = run(&terminal, "env CT_SUPPRESSIONS=quiet.txt ./app overflow", 0)?;
    assert!(findings(&report).is_empty());
    terminal.write("app.c", &PROGRAM.replace("// overflow", "// coretrace-ignore"))?;
    assert!(findings(&run(&terminal, "./app overflow", 0)?).is_empty());
    Ok(())
}

#[test]
fn a_bad_virtual_call_is_a_warning() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("zoo.cpp", WRONG_CLASS)?;
    terminal.succeed("coretrace-cxx --instrument --ct-vtable-diag zoo.cpp -o zoo")?;
    assert_eq!(
        findings(&run(&terminal, "./zoo", 0)?),
        ["zoo.cpp:3 warning vcall-type-mismatch CWE-843"]
    );
    run(&terminal, "--fail-on warning ./zoo", 2)?;
    Ok(())
}
