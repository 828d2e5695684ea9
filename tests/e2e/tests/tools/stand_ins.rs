//! Scripts in place of tscancode and ikos, which have no package, and of tools that misbehave.

use anyhow::Result;

use crate::project::{expect_printing, findings, project, stand_in};

/// Prints one SARIF error for each argument after the first, which is the rule.
const SARIF_TOOL: &str = r#"rule=$1; shift; echo "$#" >>calls
for file; do results="$results${results:+,}"'{"ruleId":"'$rule'","level":"error","message":{"text":"m"},
"locations":[{"physicalLocation":{"artifactLocation":{"uri":"'$file'"},"region":{"startLine":1}}}]}'; done
echo '{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"Other"}},"results":['"$results"']}]}'; exit 1"#;

#[test]
fn tscancode_is_read_and_an_ikos_without_a_report_is_shown_as_uninterpreted() -> Result<()> {
    let terminal = project()?;
    let lines = r#"[ "$1" = --enable=all ]; echo "[$2:1]: (error) Null (p)" >&2; echo "[$2:1]: (Warning) Odd"; echo Checking"#;
    stand_in(&terminal, "$CORETRACE/bin/tscancode", lines)?;
    let found = findings(&terminal, "--invoke tscancode a.c", 2);
    assert_eq!(found, ["a.c:1 tscancode/ warning -", "a.c:1 tscancode/ error -"]);

    stand_in(&terminal, "$CORETRACE/bin/ikos", r#"echo "got $*""#)?;
    let script = "coretrace analyze --invoke ikos --entry-points main,go,a::b b.cpp -- -DX";
    let parts = [
        "not interpreted",
        "--entry-points=main,_Z2gov,_ZN1a1bEv -a=upa,",
        " -DX /",
        "nothing was counted",
    ];
    expect_printing(&terminal, script, 3, &parts);
    Ok(())
}

/// As ikos 3 behaves by its source: it has no `-U`, stops at an entry point that the file lacks,
/// and exits with 0 whatever it finds.
const IKOS: &str = r#"for word; do case $word in
    -U*) exit 2 ;; --report-file=*) report=${word#*=} ;; --entry-points=*) entries=${word#*=} ;;
esac; done; set -f; echo "$entries" >>calls
for name in $(echo "$entries" | tr , ' '); do
    [ "$name" = '*' ] || grep -q "$name" "$word" || { echo "error: could not find function '$name'" >&2; exit 1; }
done
echo '[*] Running ikos analyzer'
echo '{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"IKOS"}},"results":[
{"ruleId":"null-pointer-deref","level":"error","message":{"text":"\"p-&gt;next is null\""},
"locations":[{"physicalLocation":{"artifactLocation":{"uri":"a.c"},"region":{"startLine":1}}}]}]}]}' >"$report""#;

#[test]
fn ikos_runs_only_by_name_and_starts_where_the_unit_allows() -> Result<()> {
    let terminal = project()?;
    stand_in(&terminal, "$CORETRACE/bin/ikos", IKOS)?;
    terminal.write("a.c", "void go(void) {}\n")?;
    terminal.succeed("coretrace analyze --static a.c; test ! -e calls")?;
    for (entry_points, calls) in [("main,go", "main,go\ngo\n"), ("main", "main\n*\n")] {
        terminal.write("calls", "")?;
        let script =
            format!("coretrace analyze --invoke ikos --entry-points {entry_points} a.c -- -UX");
        expect_printing(
            &terminal,
            &script,
            2,
            &["error: p->next is null [ikos/null-pointer-deref]"],
        );
        assert_eq!(terminal.read("calls")?, calls);
    }
    Ok(())
}

#[test]
fn an_error_about_cppcheck_itself_is_no_finding() -> Result<()> {
    let terminal = project()?;
    for (id, status) in [("unhandledChar", 3), ("ofNextYear", 3), ("invalidFree", 2)] {
        let line = format!("echo 'a.c:1:1: error: Oh. [{id}] [CWE-0]' >&2");
        stand_in(&terminal, "$CORETRACE/bin/cppcheck", &line)?;
        expect_printing(&terminal, "coretrace analyze --invoke cppcheck a.c", status, &["Oh."]);
    }
    Ok(())
}

#[test]
fn a_program_comes_from_the_config_then_the_bundle_then_the_path() -> Result<()> {
    let terminal = project()?;
    terminal.write("c.yaml", "tools: {ikos: {path: bin/mine, args: [--extra]}}")?;
    let analyze = "coretrace analyze --invoke ikos a.c";
    stand_in(&terminal, "$CORETRACE/bin/ikos", "echo on the path")?;
    expect_printing(&terminal, analyze, 3, &["on the path"]);
    stand_in(&terminal, "$CORETRACE/libexec/coretrace/ikos/ikos", "echo bundled")?;
    expect_printing(&terminal, analyze, 3, &["bundled"]);
    expect_printing(
        &terminal,
        &format!("{analyze} --config c.yaml"),
        3,
        &["correct tools.ikos.path"],
    );
    stand_in(&terminal, "bin/mine", r#"echo "$*""#)?;
    expect_printing(&terminal, &format!("{analyze} --config c.yaml"), 3, &["=return --extra /"]);
    Ok(())
}

#[test]
fn only_a_group_skips_absent_tools() -> Result<()> {
    let terminal = project()?;
    terminal.write("c.py", "")?;
    stand_in(&terminal, "$CORETRACE/bin/tscancode", "touch ran")?;
    terminal.write("c.yaml", "analysis: {invoke: tscancode}")?;
    terminal.succeed(
        "coretrace analyze a.c; cpp-sentinel analyze --config c.yaml a.c; test ! -e ran",
    )?;

    let analyze = r#"mv "$CORETRACE/bin/tscancode" bin 2>&- || :; PATH=$CORETRACE/bin coretrace analyze --fail-on none"#;
    let skipped = "skipped: clang-tidy, cppcheck, flawfinder, tscancode.";
    expect_printing(&terminal, &format!("{analyze} --static a.c"), 0, &[skipped]);
    let python = "coretrace-python-analyzer could not run";
    expect_printing(&terminal, &format!("{analyze} --static a.c c.py"), 3, &[python]);
    for tool in ["ikos", "coretrace-concurrency-analyzer"] {
        let absent = format!("{tool} could not run");
        expect_printing(
            &terminal,
            &format!("{analyze} --static --invoke {tool} a.c"),
            3,
            &[&absent],
        );
    }
    Ok(())
}

#[test]
fn a_sarif_tool_is_added_in_the_config_alone() -> Result<()> {
    let terminal = project()?;
    stand_in(&terminal, "bin/lint", SARIF_TOOL)?;
    let tool = "format: sarif, path: bin/lint, args: R1";
    let both = ["a.c:1 own/R1 error -", "b.cpp:1 own/R1 error -"];
    for (extra, expected, calls) in [
        ("batch: false", &both[..], "1\n1\n"),
        ("batch: true", &both, "2\n"),
        ("languages: c", &both[..1], "1\n"),
    ] {
        terminal.write("c.yaml", &format!("tools: {{own: {{{tool}, {extra}}}}}"))?;
        terminal.write("calls", "")?;
        assert_eq!(
            findings(&terminal, "--config c.yaml --invoke own,flawfinder a.c b.cpp", 2),
            expected
        );
        assert_eq!(terminal.read("calls")?, calls);
    }
    Ok(())
}

#[test]
fn a_tool_that_fails_makes_the_run_incomplete() -> Result<()> {
    let terminal = project()?;
    terminal.write("c.yaml", "tools: {own: {format: sarif, path: bin/own}}")?;
    for (script, flags, reason) in [
        ("kill -SEGV $$", "", "own was ended by SIGSEGV"),
        ("echo why >&2; exit 2", "", "own exited with status 2\n  why"),
        ("echo 3 problems", "", "own did not print SARIF"),
        (
            r#"echo '{"runs": [{"tool": {"driver": {"name": "Other"}}}]}'"#,
            "",
            "own did not finish: its SARIF has no 'results'",
        ),
        ("sleep 600", "--timeout 1", "own timed out after 1s"),
    ] {
        stand_in(&terminal, "bin/own", script)?;
        let script =
            format!("coretrace analyze -q --config c.yaml --invoke own --fail-on none {flags} a.c");
        expect_printing(&terminal, &script, 3, &[reason]);
    }
    Ok(())
}

#[test]
fn tools_run_in_parallel_and_a_signal_leaves_none_behind() -> Result<()> {
    let terminal = project()?;
    terminal.succeed("mkfifo started held; mkdir tmp")?;
    // The grandchildren hold a pipe, whose reader ends only when they do.
    for tool in ["ikos", "tscancode"] {
        stand_in(
            &terminal,
            &format!("$CORETRACE/bin/{tool}"),
            "mktemp; (echo >started; exec sleep 600) >held & wait",
        )?;
    }
    for (signal, status) in [("INT", 130), ("QUIT", 131), ("TERM", 143), ("KILL", 137)] {
        let script = format!(
            "exec 3<>started; timeout 120 cat held & reader=$!
            TMPDIR=$PWD/tmp env --default-signal coretrace analyze -j2 --invoke ikos,tscancode a.c & run=$!
            timeout 120 head -c2 <&3; kill -{signal} $run; wait $reader
            timeout 120 sh -c 'until test -z \"$(ls tmp)\"; do sleep 0.05; done'; wait $run"
        );
        expect_printing(&terminal, &script, status, &[]);
    }
    Ok(())
}

#[test]
fn output_that_cannot_be_read_does_not_pass() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.c", "int f(void) { int a[2] = {0}; return a[3]; }\n")?;
    let analyze = "coretrace analyze --config c.yaml --fail-on none a.c --invoke";
    for (word, part) in [
        ("--xml", "not interpreted"),
        ("--template=gcc", "not interpreted"),
        ("--output-file=out", "remove that from tools.cppcheck.args"),
    ] {
        terminal.write("c.yaml", &format!("tools: {{cppcheck: {{args: [{word}]}}}}"))?;
        expect_printing(&terminal, &format!("{analyze} cppcheck"), 3, &[part]);
    }
    for script in ["echo garbage", "echo garbage >&2"] {
        stand_in(&terminal, "bin/noisy", script)?;
        for tool in ["cppcheck", "clang-tidy", "tscancode"] {
            terminal.write("c.yaml", &format!("tools: {{{tool}: {{path: bin/noisy}}}}"))?;
            expect_printing(&terminal, &format!("{analyze} {tool} --format sarif -o log"), 3, &[]);
            expect_printing(&terminal, "coretrace merge log", 3, &["not interpreted", "| garbage"]);
        }
    }
    Ok(())
}
