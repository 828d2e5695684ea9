//! External tools. tscancode and ikos have no package, so scripts stand in for them.

use anyhow::Result;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::Terminal;
use serde_json::{Value, json};

const BUGS: &str = "\
#include <string.h>
#include \"size.h\"
int bugs(const char *text) {
    char name[SIZE];
    strcpy(name, text);
    int *none = 0;
#ifdef BAD
    name[4] = 0;
    return *none;
#endif
    return name[0] + !none;
}
";

/// Prints one SARIF error for each argument after the first, which is the rule.
const SARIF_TOOL: &str = r#"rule=$1; shift; echo "$#" >>calls
for file; do results="$results${results:+,}"'{"ruleId":"'$rule'","level":"error","message":{"text":"m"},
"locations":[{"physicalLocation":{"artifactLocation":{"uri":"'$file'"},"region":{"startLine":1}}}]}'; done
echo '{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"Other"}},"results":['"$results"']}]}'; exit 1"#;

fn project() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.succeed("mkdir .git include bin")?;
    terminal.write("include/size.h", "#define SIZE 4\n")?;
    terminal.write("a.c", "int a;\n")?;
    terminal.write("b.cpp", "int b;\n")?;
    Ok(terminal)
}

fn stand_in(terminal: &Terminal, path: &str, script: &str) -> Result<()> {
    // The shell makes the program: one that a thread here still held open could not be run.
    terminal.write("draft", &format!("#!/bin/sh\n{script}\n"))?;
    terminal.succeed(&format!("install -D draft \"{path}\"")).map(drop)
}

#[track_caller]
fn expect(terminal: &Terminal, script: &str, status: i32, parts: &[&str]) -> String {
    let Outcome { status: found, stdout, stderr } = terminal.outcome(script).unwrap();
    let both = format!("{stdout}{stderr}");
    let is_all_there = parts.iter().all(|part| both.contains(part));
    assert!(found == status && is_all_there, "'{script}' gave {found}:\n{both}");
    stdout
}

/// Each as `FILE:LINE TOOL/RULE SEVERITY CWE`.
#[track_caller]
fn findings(terminal: &Terminal, arguments: &str, status: i32) -> Vec<String> {
    let report =
        expect(terminal, &format!("coretrace analyze --format json {arguments}"), status, &[]);
    let report: Value = serde_json::from_str(&report).unwrap();
    let row = |it: &Value| {
        let [file, tool, rule, severity, cwe] = ["file", "tool", "rule_id", "severity", "cwe"]
            .map(|key| it[key].as_str().unwrap_or("-"));
        format!("{file}:{} {tool}/{rule} {severity} {cwe}", it["line"])
    };
    report["diagnostics"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn the_real_c_tools_get_the_units_flags() -> Result<()> {
    let terminal = project()?;
    let name = "é %41.c";
    terminal.write(name, BUGS)?;
    let entry =
        json!({"directory": ".", "file": name, "arguments": ["cc", "-Iinclude", "-DBAD", name]});
    terminal.write("compile_commands.json", &format!("\u{feff}[\r\n{entry}\r\n]\r\n"))?;
    let found = findings(&terminal, "--invoke cppcheck,flawfinder,clang-tidy", 2);
    for expected in [
        "8 cppcheck/arrayIndexOutOfBounds error CWE-788",
        "9 cppcheck/nullPointer error CWE-476",
        "5 flawfinder/FF1001 error CWE-120",
        "5 clang-tidy/clang-analyzer-security.insecureAPI.strcpy warning -",
    ] {
        assert!(found.contains(&format!("{name}:{expected}")), "{expected}: {found:#?}");
    }
    Ok(())
}

#[test]
fn real_tools_merge_and_obey_comments_and_the_baseline() -> Result<()> {
    let terminal = project()?;
    let bug = "int f(void) { int *p = 0; return *p; }";
    terminal.write("a.c", &format!("{bug}\n"))?;
    let analyze = "coretrace analyze --invoke cppcheck,clang-tidy a.c";
    let log: Value =
        serde_json::from_str(&expect(&terminal, &format!("{analyze} --format sarif"), 2, &[]))?;
    let also = json!([{"tool": "clang-tidy", "ruleId": "clang-analyzer-core.NullDereference"}]);
    assert_eq!(log["runs"][1]["results"][0]["properties"]["alsoReportedBy"], also, "{log:#}");

    expect(&terminal, &format!("{analyze} --baseline k --update-baseline"), 0, &[]);
    expect(&terminal, &format!("{analyze} --baseline k"), 0, &["0 new, 2 known"]);
    terminal.write("a.c", &format!("{bug} // coretrace-ignore\n"))?;
    expect(&terminal, &format!("{analyze} --baseline k"), 0, &["0 known, 2 fixed"]);
    Ok(())
}

#[test]
fn clang_tidy_follows_the_projects_checks() -> Result<()> {
    let terminal = project()?;
    terminal.write("b.cpp", "int *b = 0;\n")?;
    terminal.write(".clang-tidy", "Checks: modernize-use-nullptr\nWarningsAsErrors: '*'\n")?;
    let found = findings(&terminal, "--invoke clang-tidy b.cpp", 2);
    assert_eq!(found, ["b.cpp:1 clang-tidy/modernize-use-nullptr error -"]);
    for broken in ["Checks: '-*'\n", "Checks: [\n"] {
        terminal.write(".clang-tidy", broken)?;
        expect(
            &terminal,
            "coretrace analyze --invoke clang-tidy b.cpp",
            3,
            &["b.cpp was not analyzed"],
        );
    }
    Ok(())
}

#[test]
fn a_file_that_a_real_tool_gives_up_on_is_not_clean() -> Result<()> {
    let terminal = project()?;
    terminal
        .succeed(r"echo 'int f( {' >bad.c; echo 'def (' >bad.py; printf '// \351\n' >latin.c")?;
    for (tool, file) in [
        ("cppcheck", "bad.c"),
        ("clang-tidy", "bad.c"),
        ("flawfinder", "latin.c"),
        ("coretrace-python-analyzer", "bad.py"),
    ] {
        let script = format!("coretrace analyze --fail-on none --invoke {tool} {file}");
        expect(&terminal, &script, 3, &[&format!("error: {file} "), tool]);
    }
    let stale = json!([{"directory": ".", "file": "gone.c", "command": "cc gone.c"}]);
    terminal.write("compile_commands.json", &stale.to_string())?;
    expect(&terminal, "coretrace analyze --invoke flawfinder", 3, &["gone.c does not exist"]);
    Ok(())
}

#[test]
fn python_goes_to_its_analyzer_and_only_inputs_are_reported() -> Result<()> {
    let terminal = project()?;
    terminal.succeed("mkdir app")?;
    for name in ["app/é %41.py", "app/other.py"] {
        terminal.write(name, "import os\ndef f():\n    os.system('ls ' + input())\n")?;
    }
    let found = findings(&terminal, "--invoke coretrace-python-analyzer,cppcheck a.c app/é*", 2);
    assert_eq!(found, ["app/é %41.py:3 coretrace-python-analyzer/command-injection error -"]);
    expect(
        &terminal,
        "coretrace analyze a.c app/other.py",
        1,
        &["none of the selected tools reads"],
    );
    Ok(())
}

#[test]
fn tscancode_is_read_and_ikos_is_shown_as_uninterpreted() -> Result<()> {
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
    expect(&terminal, script, 3, &parts);
    Ok(())
}

#[test]
fn a_program_comes_from_the_config_then_the_bundle_then_the_path() -> Result<()> {
    let terminal = project()?;
    terminal.write("c.yaml", "tools: {ikos: {path: bin/mine, args: [--extra]}}")?;
    let analyze = "coretrace analyze --invoke ikos a.c";
    stand_in(&terminal, "$CORETRACE/bin/ikos", "echo on the path")?;
    expect(&terminal, analyze, 3, &["on the path"]);
    stand_in(&terminal, "$CORETRACE/libexec/coretrace/ikos/ikos", "echo bundled")?;
    expect(&terminal, analyze, 3, &["bundled"]);
    expect(&terminal, &format!("{analyze} --config c.yaml"), 3, &["correct tools.ikos.path"]);
    stand_in(&terminal, "bin/mine", r#"echo "$*""#)?;
    expect(&terminal, &format!("{analyze} --config c.yaml"), 3, &["=return --extra /"]);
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
    let skipped = "skipped: clang-tidy, cppcheck, flawfinder, ikos, tscancode.";
    expect(&terminal, &format!("{analyze} --static a.c"), 0, &[skipped]);
    let python = "coretrace-python-analyzer could not run";
    expect(&terminal, &format!("{analyze} --static a.c c.py"), 3, &[python]);
    for tool in ["ikos", "coretrace-concurrency-analyzer"] {
        let absent = format!("{tool} could not run");
        expect(&terminal, &format!("{analyze} --static --invoke {tool} a.c"), 3, &[&absent]);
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
        expect(&terminal, &script, 3, &[reason]);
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
            "(echo >started; exec sleep 600) >held & wait",
        )?;
    }
    for (signal, status) in [("INT", 130), ("QUIT", 131), ("TERM", 143)] {
        let script = format!(
            "exec 3<>started; timeout 120 cat held & reader=$!
            TMPDIR=$PWD/tmp env --default-signal coretrace analyze -j2 --invoke ikos,tscancode a.c & run=$!
            timeout 120 head -c2 <&3; kill -{signal} $run; wait $reader; test -z \"$(ls tmp)\"; wait $run"
        );
        expect(&terminal, &script, status, &[]);
    }
    Ok(())
}

#[test]
fn fetched_projects_are_left_out_and_a_json_input_lists_files() -> Result<()> {
    let terminal = project()?;
    terminal.succeed("mkdir _deps; cp a.c _deps")?;
    let entry = |file| json!({"directory": ".", "file": file, "arguments": ["cc", file]});
    terminal
        .write("compile_commands.json", &json!([entry("a.c"), entry("_deps/a.c")]).to_string())?;
    terminal
        .write("bin/list.json", r#"[{"file": "../a.c"}, {"file": "b.cpp", "directory": ".."}]"#)?;
    terminal.write("other.json", "{}")?;
    for (script, status, part) in [
        ("coretrace analyze", 0, "Analyzed 1 unit"),
        ("coretrace analyze compile_commands.json a.c", 0, "Analyzed 1 unit"),
        ("coretrace analyze --include-compdb-deps", 0, "Analyzed 2 units"),
        ("cpp-sentinel analyze", 0, "Analyzed 2 units"),
        ("coretrace analyze bin/list.json", 0, "Analyzed 2 units"),
        ("coretrace analyze other.json", 1, "must be a compile database"),
    ] {
        expect(&terminal, script, status, &[part]);
    }
    Ok(())
}

#[test]
fn cppcheck_sees_the_compilers_macros_or_says_that_it_stopped() -> Result<()> {
    let terminal = project()?;
    let bug = "int f(void) { int a[2] = {0}; return a[3]; }";
    for (guard, status, part) in [
        ("#ifndef __linux__", 2, "arrayIndexOutOfBounds"),
        ("#include <limits.h>\n#if CHAR_BIT != 8 || !__STDC_HOSTED__", 2, "arrayIndexOutOfBounds"),
        ("#include <stdint.h>\n#if UINTPTR_MAX < 0xffffffff", 2, "arrayIndexOutOfBounds"),
        ("#include <stdio.h>\n#if BUFSIZ < 256", 3, "#error unsupported"),
    ] {
        terminal.write("a.c", &format!("{guard}\n#error unsupported\n#endif\n{bug}\n"))?;
        for flags in ["", "-- -DNDEBUG"] {
            let script = format!("coretrace analyze --invoke cppcheck a.c {flags}");
            expect(&terminal, &script, status, &[part]);
        }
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
        expect(&terminal, &format!("{analyze} cppcheck"), 3, &[part]);
    }
    for script in ["echo garbage", "echo garbage >&2"] {
        stand_in(&terminal, "bin/noisy", script)?;
        for tool in ["cppcheck", "clang-tidy", "tscancode"] {
            terminal.write("c.yaml", &format!("tools: {{{tool}: {{path: bin/noisy}}}}"))?;
            expect(&terminal, &format!("{analyze} {tool} --format sarif -o log"), 3, &[]);
            expect(&terminal, "coretrace merge log", 3, &["not interpreted", "| garbage"]);
        }
    }
    Ok(())
}

#[test]
fn python_inputs_that_a_walk_of_the_project_skips_are_checked_singly() -> Result<()> {
    let terminal = project()?;
    terminal.write("out.py", "import os\nos.system(input())\n")?;
    terminal.succeed(
        "mkdir app; cd app; mkdir build .tools env; touch setup.cfg env/pyvenv.cfg
        for folder in build .tools env; do cp ../out.py $folder/a.py; done; ln -s ../out.py link.py",
    )?;
    let files = ["app/.tools/a.py", "app/build/a.py", "app/env/a.py", "app/link.py"];
    let tool = "coretrace-python-analyzer";
    let found = findings(&terminal, &format!("--invoke {tool} {}", files.join(" ")), 2);
    assert_eq!(found, files.map(|file| format!("{file}:2 {tool}/command-injection error -")));
    Ok(())
}

#[test]
fn errors_name_their_cause_and_a_dash_is_standard_output() -> Result<()> {
    let terminal = project()?;
    terminal.write("none.yaml", "files: {exclude: '*.c'}")?;
    terminal.write("twice.yaml", "files: {}\nfiles: {}\n")?;
    let analyze = "coretrace analyze --invoke flawfinder a.c";
    for (flags, status, part) in [
        ("--config none.yaml", 1, "files.exclude in none.yaml leave no file"),
        ("--config twice.yaml 2>&1 | grep -v Policy", 0, "duplicate"),
        ("-o nodir/x", 1, "there is no folder"),
        ("--format json -o -; test ! -e ./-", 0, "\"verdict\""),
    ] {
        expect(&terminal, &format!("{analyze} {flags}"), status, &[part]);
    }
    Ok(())
}

#[test]
fn the_page_shows_the_deepest_stack_paths() -> Result<()> {
    let terminal = project()?;
    let source = "int leaf(void) { volatile char a[99] = {0}; return a[0]; }\n\
                  int main(void) { return leaf(); }\n";
    terminal.write("a.c", source)?;
    let parts = ["Deepest stack paths", "<code>main</code>", "<td>leaf</td>"];
    expect(&terminal, "coretrace analyze --format html a.c", 0, &parts);
    Ok(())
}
