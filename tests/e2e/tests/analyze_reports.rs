//! `coretrace analyze` and `cpp-sentinel`: reports, settings, baselines and exit statuses.

use anyhow::Result;
use coretrace_e2e::terminal::{Terminal, expect_saying};
use serde_json::{Value, json};

const WARNING: &str = "\
struct Base { virtual void run(); };
struct Derived : Base { void run(); };
";

const ERROR: &str = "\
struct Base { virtual ~Base(); };
struct Leaf : Base { int size; };
int size(Base *base) {
    int total = 0;
    total += dynamic_cast<Leaf *>(base)->size;
    return total;
}
";

fn project() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.succeed("mkdir .git src build")?;
    terminal.write("src/clean.cpp", "int clean;\n")?;
    terminal.write("src/warning.cpp", WARNING)?;
    terminal.write("src/error.cpp", ERROR)?;
    terminal.write("src/broken.cpp", "int broken = ;\n")?;
    Ok(terminal)
}

fn write_database(terminal: &Terminal) -> Result<()> {
    let entry = |file| json!({"directory": terminal.path("src"), "file": file, "arguments": ["c++", "-c", file]});
    let database = Value::from_iter(["warning.cpp", "error.cpp"].map(entry));
    terminal.write("build/compile_commands.json", &database.to_string())
}

#[test]
fn each_name_has_its_own_exit_statuses() -> Result<()> {
    let terminal = project()?;
    for (arguments, coretrace, sentinel, said) in [
        ("analyze src/clean.cpp", 0, 0, "Analyzed 1 unit: no findings."),
        ("analyze src/warning.cpp", 0, 0, "Warnings did not fail the run"),
        ("analyze src/warning.cpp --fail-on warning", 2, 1, "1 warning."),
        ("analyze src/error.cpp", 2, 1, "1 error."),
        ("analyze src/error.cpp --fail-on none", 0, 0, "--fail-on none"),
        ("analyze src/error.cpp src/broken.cpp", 3, 4, "src/broken.cpp does not compile"),
        ("analyze src/broken.cpp --fail-on none", 3, 4, "Analysis incomplete"),
        ("analyze", 1, 2, "nothing to analyze"),
        ("analyze src/clean.cpp --exclude '**/*.cpp'", 1, 2, "no file to analyze"),
        ("analyze --format xml", 1, 2, "allowed: text, json, sarif"),
        ("analyze --no-such-flag", 1, 2, "--no-such-flag"),
        ("analyze --help", 0, 0, ""),
        ("list-rules extra", 1, 2, "extra"),
        ("explain", 1, 2, "<RULE>"),
        ("explain use-after-moved", 1, 2, "did you mean 'use-after-move'?"),
        ("trace", 2, 2, "Usage"),
        ("flags --help", 0, 2, ""),
    ] {
        expect_saying(&terminal, &format!("coretrace {arguments}"), coretrace, said);
        expect_saying(&terminal, &format!("cpp-sentinel {arguments}"), sentinel, said);
    }
    Ok(())
}

#[test]
fn every_listed_rule_is_explained_as_in_sarif() -> Result<()> {
    let terminal = project()?;
    let log: Value = serde_json::from_str(&expect_saying(
        &terminal,
        "coretrace analyze src/clean.cpp --format sarif --invoke coretrace-rules,ctrace_stack_analyzer",
        0,
        "",
    ))?;
    let listing = terminal.succeed("coretrace list-rules")?;
    assert_eq!(terminal.succeed("cpp-sentinel list-rules")?.lines().count(), 7);
    let runs = log["runs"].as_array().unwrap().iter();
    let rules: Vec<_> =
        runs.flat_map(|run| run["tool"]["driver"]["rules"].as_array().unwrap()).collect();
    assert_eq!(listing.lines().count(), rules.len());
    for rule in rules {
        let [id, help] = [&rule["id"], &rule["help"]["text"]].map(|it| it.as_str().unwrap());
        assert!(listing.lines().any(|row| row.starts_with(&format!("{id} "))), "{id}");
        assert!(terminal.succeed(&format!("coretrace explain {id}"))?.contains(help));
    }
    Ok(())
}

#[test]
fn the_usual_database_is_found_and_files_select_from_it() -> Result<()> {
    let terminal = project()?;
    write_database(&terminal)?;
    expect_saying(&terminal, "coretrace analyze", 2, "Analyzed 2 units: 1 error, 1 warning.");
    let selecting = "coretrace analyze --compile-commands build";
    expect_saying(
        &terminal,
        &format!("{selecting} build/../src/warning.cpp"),
        0,
        "1 unit: 1 warning.",
    );
    expect_saying(
        &terminal,
        &format!("{selecting} src/clean.cpp"),
        1,
        "is not in the compile database",
    );
    expect_saying(
        &terminal,
        "coretrace analyze src/error.cpp -- -Dtotal=1",
        3,
        "error.cpp does not compile",
    );
    let shards =
        terminal.succeed("for i in 1 2; do coretrace analyze src/clean.cpp --shard $i/2; done")?;
    assert!(shards.contains("Analyzed 0 units") && shards.contains("Analyzed 1 unit"), "{shards}");
    Ok(())
}

#[test]
fn text_and_json_paths_start_here_and_sarif_paths_at_the_base() -> Result<()> {
    let terminal = project()?;
    let report = |flags| {
        expect_saying(&terminal, &format!("cd src; coretrace analyze error.cpp {flags}"), 2, "")
    };
    let text = report("");
    assert!(
        text.starts_with("error.cpp:5:")
            && text.contains(" [coretrace-rules/unchecked-null-result]\n"),
        "{text}"
    );

    let document: Value = serde_json::from_str(&report("--format json"))?;
    assert_eq!((&document["version"], &document["verdict"]), (&json!(1), &json!("findings")));
    let found = &document["diagnostics"][0];
    assert_eq!(
        json!([found["file"], found["line"], found["cwe"]]),
        json!(["error.cpp", 5, "CWE-476"])
    );

    for (flags, uri) in
        [("--format sarif", "src/error.cpp"), ("--format sarif --sarif-base-path .", "error.cpp")]
    {
        let log: Value = serde_json::from_str(&report(flags))?;
        let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        assert_eq!(place["artifactLocation"]["uri"], uri);
    }
    Ok(())
}

#[test]
fn a_terminal_gets_excerpts_progress_and_colour_unless_it_declines() -> Result<()> {
    let terminal = project()?;
    let shown = |setting| {
        let command = "script -qec 'coretrace analyze src/warning.cpp' /dev/null </dev/null";
        terminal.succeed(&format!("TERM=xterm {setting} {command}"))
    };
    let (coloured, plain) = (shown("")?, shown("NO_COLOR=1")?);
    assert!(coloured.contains("Analyzing") && coloured.contains("\x1b[1m"), "{coloured:?}");
    assert!(plain.contains("2 | struct Derived") && !plain.contains("\x1b[1m"), "{plain:?}");
    Ok(())
}

#[test]
fn output_is_never_lost_and_a_closed_pipe_keeps_the_status() -> Result<()> {
    let terminal = project()?;
    let analyze = "coretrace analyze src/error.cpp";
    assert_eq!(expect_saying(&terminal, &format!("{analyze} --output report"), 2, ""), "");
    let report = terminal.read("report")?;
    expect_saying(
        &terminal,
        &format!("{analyze} --output report --baseline none"),
        1,
        "does not exist",
    );
    assert_eq!(terminal.read("report")?, report);
    assert_eq!(
        expect_saying(&terminal, &format!("{analyze} --output no/report"), 1, "cannot write"),
        report
    );
    assert_eq!(expect_saying(&terminal, &format!("{analyze} --output /dev/stdout"), 2, ""), report);
    expect_saying(&terminal, &format!("{analyze} --output src/error.cpp"), 1, "would overwrite");
    expect_saying(
        &terminal,
        &format!("{analyze} >/dev/full"),
        1,
        "cannot write to standard output",
    );

    let closed = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-";
    expect_saying(&terminal, &format!("{closed}; {analyze} >&4 2>&4"), 2, "");
    Ok(())
}

#[test]
fn a_config_works_from_any_folder_and_flags_beat_it() -> Result<()> {
    let terminal = project()?;
    write_database(&terminal)?;
    let config = "\u{feff}files:\r\n  compile_commands: build\r\n  exclude: src/error.cpp\r\n\
                  analysis:\r\n  fail_on: warning\r\nrules:\r\n  disable: [missing-override]\r\n";
    terminal.write("é.yaml", config)?;
    let analyze = "cd src; coretrace analyze --config ../é.yaml";
    expect_saying(&terminal, analyze, 0, "Analyzed 1 unit: no findings.");
    expect_saying(
        &terminal,
        &format!("{analyze} --enable missing-override"),
        2,
        "1 unit: 1 warning.",
    );
    Ok(())
}

#[test]
fn a_comment_silences_only_the_rule_that_it_names() -> Result<()> {
    let terminal = project()?;
    for (comment, status) in [
        ("cpp-sentinel-ignore unchecked-null-result checked above", 0),
        ("coretrace-ignore use-after-move", 2),
    ] {
        terminal.write("a.cpp", &ERROR.replace("->size;", &format!("->size; // {comment}")))?;
        expect_saying(&terminal, "coretrace analyze a.cpp", status, "");
    }
    Ok(())
}

#[test]
fn a_baseline_passes_old_bugs_and_fails_new_ones() -> Result<()> {
    let terminal = project()?;
    let analyze = "coretrace analyze src/error.cpp --baseline known.json";
    expect_saying(&terminal, analyze, 1, "make it with --update-baseline");
    expect_saying(
        &terminal,
        &format!("{analyze} src/broken.cpp --update-baseline"),
        3,
        "not updated",
    );
    assert!(!terminal.path("known.json").exists());
    expect_saying(&terminal, &format!("{analyze} --update-baseline"), 0, "now holds 1 finding.");

    terminal.write("src/error.cpp", &format!("// Moved down.\n\n{ERROR}"))?;
    let elsewhere = "cd src; coretrace analyze error.cpp --baseline ../known.json";
    assert!(
        expect_saying(&terminal, elsewhere, 0, "baseline: 0 new, 1 known, 0 fixed\n")
            .contains(" (baseline)\n")
    );
    for (format, marker) in
        [("json", r#""baselineKnown": true"#), ("sarif", r#""baselineState": "unchanged""#)]
    {
        assert!(
            expect_saying(&terminal, &format!("{analyze} --format {format}"), 0, "")
                .contains(marker)
        );
    }

    let again =
        "return total;\n}\nint twice(Base *base) { return dynamic_cast<Leaf *>(base)->size;";
    terminal.write("src/error.cpp", &ERROR.replace("return total;", again))?;
    expect_saying(&terminal, analyze, 2, "baseline: 1 new, 1 known, 0 fixed\n");

    terminal.write("src/error.cpp", "")?;
    expect_saying(
        &terminal,
        &format!("{analyze} --disable unchecked-null-result"),
        0,
        "0 known, 0 fixed",
    );
    expect_saying(&terminal, &format!("{analyze} --update-baseline"), 0, "0 known, 1 fixed");
    assert!(!terminal.read("known.json")?.contains("error.cpp"));
    Ok(())
}
