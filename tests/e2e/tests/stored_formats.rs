//! The samples in `fixtures/formats` still open whole, and files of a later version are never misread.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use coretrace_abi::recording;
use coretrace_e2e::report::ABORTED;
use coretrace_e2e::status::{FINDINGS, INCOMPLETE, USAGE};
use coretrace_e2e::terminal::{Terminal, expect, expect_saying};
use serde_json::Value;

const WITH_MODEL: &str = "coretrace analyze --invoke ctrace_stack_analyzer handles.c \
    --resource-model model.txt --buffer-model model.txt --escape-model model.txt";

fn version_1() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.project.copy_in("fixtures/formats/v1")?;
    Ok(terminal)
}

/// Each finding of a JSON report, as `FILE:LINE RULE`.
fn findings(report: &str) -> Result<Vec<String>> {
    let report: Value = serde_json::from_str(report)?;
    let describe = |it: &Value| format!("{}:{} {}", it["file"], it["line"], it["rule_id"]);
    let all = report["diagnostics"].as_array().into_iter().flatten();
    Ok(all.map(|it| describe(it).replace('"', "")).collect())
}

/// Every field that holds a value, as its path and its type.
fn fields(path: &str, value: &Value) -> BTreeSet<String> {
    let leaf = |kind: &str| BTreeSet::from([format!("{path}: {kind}")]);
    match value {
        Value::Object(all) => {
            all.iter().flat_map(|(name, it)| fields(&format!("{path}.{name}"), it)).collect()
        }
        Value::Array(all) => all.iter().flat_map(|it| fields(&format!("{path}[]"), it)).collect(),
        Value::Null => BTreeSet::new(),
        Value::Bool(_) => leaf("boolean"),
        Value::Number(_) => leaf("number"),
        Value::String(_) => leaf("string"),
    }
}

/// For the formats that other programs read.
fn assert_keeps_fields(sample: &str, today: &str) -> Result<()> {
    let (sample, today): (Value, Value) = (sample.parse()?, today.parse()?);
    assert_eq!(today["version"], sample["version"]);
    let lost = &fields("", &sample) - &fields("", &today);
    assert!(lost.is_empty(), "these fields are gone: {lost:#?}");
    Ok(())
}

#[test]
fn a_baseline_still_knows_its_static_and_run_time_findings() -> Result<()> {
    let terminal = version_1()?;
    let analyze = "coretrace analyze --baseline baseline.json shapes.cpp";
    expect_saying(&terminal, analyze, 0, "0 new, 2 known, 0 fixed");
    let run = "coretrace-cc --instrument stale.c; coretrace run --baseline baseline.json ./a.out";
    expect_saying(&terminal, run, 0, "0 new, 1 known, 0 fixed");
    Ok(())
}

#[test]
fn a_baseline_of_version_1_accepts_what_it_did_until_an_update_narrows_it() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.project.copy_in("fixtures/formats/v1/neighbours")?;
    terminal.succeed("coretrace-cc --instrument -g program.c -o program")?;
    let analyze = "coretrace analyze paths.c --baseline static.json --fail-on warning";
    let run = "coretrace run --baseline run.json ./program";
    let stripped = "coretrace run --baseline stripped.json ./program";
    let through_sarif = "coretrace run --fail-on none --format sarif -o run.sarif ./program
        mkdir far; cd far; coretrace merge --baseline ../run.json ../run.sarif";
    let strip = "objcopy --only-keep-debug program program.debug; strip program";
    let link = "objcopy --add-gnu-debuglink=program.debug program";
    for (script, known) in [
        (analyze, 3),
        (run, 4),
        (through_sarif, 4),
        (&format!("{strip}; {stripped}"), 3),
        (&format!("{link}; {stripped}"), 4),
    ] {
        let counts = format!("0 new, {known} known, 0 fixed\nwarning: the baseline's entries");
        expect_saying(&terminal, script, 0, &counts);
    }

    terminal.succeed(&format!("{analyze} --update-baseline"))?;
    terminal.succeed(&run.replace("./", "--update-baseline ./"))?;
    expect_saying(&terminal, analyze, 0, "0 new, 3 known, 0 fixed\nAnalyzed");
    expect_saying(&terminal, run, 0, "0 new, 4 known, 0 fixed\nChecked");
    terminal.succeed("sed -i 's/^    free(text);/    if (state == 5) return 5;\\n&/' paths.c")?;
    expect_saying(&terminal, analyze, FINDINGS, "1 new, 2 known");
    Ok(())
}

#[test]
fn sarif_of_an_incomplete_run_is_still_incomplete_and_whole() -> Result<()> {
    let merge = "cd neighbours; coretrace merge incomplete.sarif --baseline run.json";
    expect_saying(&version_1()?, merge, INCOMPLETE, "0 new, 3 known");
    Ok(())
}

#[test]
fn a_baseline_of_version_2_knows_its_causes() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.project.copy_in("fixtures/formats/v1/neighbours")?;
    terminal.project.copy_in("fixtures/formats/v2")?;
    let analyze = "coretrace analyze paths.c --baseline baseline.json";
    expect_saying(&terminal, analyze, 0, "0 new, 3 known, 0 fixed\nAnalyzed");
    let run = "coretrace-cc --instrument program.c; coretrace run --baseline baseline.json ./a.out";
    expect_saying(&terminal, run, 0, "0 new, 4 known, 0 fixed\nChecked");
    Ok(())
}

#[test]
fn a_config_still_chooses_the_files_rules_gate_and_format() -> Result<()> {
    let outcome = expect(&version_1()?, "coretrace analyze -q --config config.yaml", FINDINGS);
    assert_eq!(findings(&outcome.stdout)?, ["shapes.cpp:2 missing-override"]);
    assert_eq!(outcome.stderr, "");
    Ok(())
}

#[test]
fn suppressions_apply_unless_they_are_of_a_later_version() -> Result<()> {
    let terminal = version_1()?;
    let run = "CT_SUPPRESSIONS=suppressions.txt ./a.out";
    terminal.succeed_silently(&format!("coretrace-cc --instrument stale.c; {run}"))?;
    let later = format!("sed -i 's/version 1/version 99/' suppressions.txt; {run}");
    expect_saying(&terminal, &later, ABORTED, "it has version 99");
    Ok(())
}

#[test]
fn each_line_of_a_model_still_drives_its_rule() -> Result<()> {
    let report = expect(&version_1()?, &format!("{WITH_MODEL} --format json"), FINDINGS).stdout;
    let expected = [
        "handles.c:9 ResourceLifetime.MissingRelease",
        "handles.c:18 ResourceLifetime.DoubleRelease",
        "handles.c:23 StackBufferOverflow",
        "handles.c:28 StackBufferOverflow",
    ];
    assert_eq!(findings(&report)?, expected);
    Ok(())
}

#[test]
fn a_recording_still_gives_its_calls_times_and_allocations() -> Result<()> {
    let summary = version_1()?.succeed("coretrace trace --from recording.trace")?;
    let words = Vec::from_iter(summary.split_whitespace()).join(" ");
    for row in [
        "8 events from 1 thread",
        "1 296.9µs 296.6µs main",
        "2 291.0ns 291.0ns peek",
        "1 4 B 4 B stale.c:6:18",
    ] {
        assert!(words.contains(row), "no '{row}' in:\n{summary}");
    }
    Ok(())
}

#[test]
fn sarif_merges_without_its_sources_into_the_json_that_it_once_gave() -> Result<()> {
    let terminal = version_1()?;
    let merge = "rm shapes.cpp stale.c; coretrace merge report.sarif --baseline baseline.json --format json";
    let today = expect_saying(&terminal, merge, 0, "0 new, 3 known");
    let sample = terminal.read("report.json")?;
    assert_keeps_fields(&sample, &today)?;
    let (sample, today): (Value, Value) = (sample.parse()?, today.parse()?);
    for index in 0..3 {
        for field in ["rule_id", "file", "line", "message", "fingerprint", "related", "stacks"] {
            assert_eq!(today["diagnostics"][index][field], sample["diagnostics"][index][field]);
        }
    }
    Ok(())
}

#[test]
fn the_stack_listing_keeps_its_fields() -> Result<()> {
    let terminal = version_1()?;
    terminal.write("json.yaml", "stack_analyzer: {output_format: json}")?;
    let today = expect(&terminal, &format!("{WITH_MODEL} --config json.yaml"), FINDINGS).stdout;
    assert_keeps_fields(&terminal.read("stack-listing.json")?, &today)
}

#[test]
fn a_file_of_a_later_version_is_refused_and_left_as_it_is() -> Result<()> {
    let terminal = version_1()?;
    terminal
        .succeed(r#"sed -i -E 's/(version"?:?) 1\b/\1 99/' *.json *.yaml *.sarif model.txt"#)?;
    let mut trace = fs::read(terminal.path("recording.trace"))?;
    trace[size_of::<u64>() * recording::file::VERSION] = 99;
    fs::write(terminal.path("recording.trace"), trace)?;
    let update = "coretrace analyze shapes.cpp --baseline baseline.json --update-baseline";
    for (file, script, words) in [
        ("baseline.json", update, "has version 99"),
        ("config.yaml", "coretrace analyze --config config.yaml", "schema_version is 99"),
        ("model.txt", WITH_MODEL, "not 99"),
        ("report.sarif", "coretrace merge report.sarif", "a newer CoreTrace"),
        ("recording.trace", "coretrace trace --from recording.trace", "version 99"),
    ] {
        let before = fs::read(terminal.path(file))?;
        expect_saying(&terminal, script, USAGE, words);
        assert!(fs::read(terminal.path(file))? == before, "{file} was changed");
    }
    Ok(())
}
