//! `ctrace`, called as the original's VS Code extension and scripts call it.

use std::io;
use std::os::unix::net::UnixListener;

use anyhow::Result;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::{Terminal, expect, expect_saying};
use serde_json::{Value, json};

const BUG: &str = "\
#include \"size.h\"
int main(void) {
    const char name[SIZE] = {0};
    return name[INDEX + OFFSET];
}
";

/// Every option that the extension may add.
const OPTIONS: &str = "--entry-points=main --analysis-profile=full --include-compdb-deps \
    --config=generated.json --quiet --timing --demangle --stack-limit=1048576 \
    --resource-model=model.txt --escape-model=model.txt --buffer-model=model.txt --smt=on \
    --smt-backend=z3 --smt-secondary-backend=interval --smt-mode=portfolio --smt-timeout-ms=80 \
    --smt-rules=recursion,integer-overflow";

fn project() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.succeed("mkdir .git include 'my src'; touch model.txt")?;
    terminal.write("include/size.h", "#define SIZE 4\n")?;
    terminal.write("my src/bug.c", BUG)?;
    terminal.write("clean.c", "int clean;\n")?;
    let generated = json!({"stack_analyzer": {
        "include_dirs": ["include"], "extra_args": ["-Iinclude"], "defines": ["INDEX=4"],
        "compile_args": ["-DOFFSET=0"], "only_functions": [], "only_dirs": [], "exclude_dirs": ["build"],
        "include_stl": false, "compdb_fast": true, "dump_filter": false, "warnings_only": false,
        "compile_ir_cache_dir": ".cache/ir", "resource_cross_tu": true,
        "resource_summary_cache_dir": ".cache/r", "resource_summary_cache_memory_only": false,
    }});
    terminal.write("generated.json", &generated.to_string())?;
    let database = json!([{"directory": ".", "file": "clean.c", "command": "cc -c clean.c"}]);
    terminal.write("compile_commands.json", &database.to_string())?;
    Ok(terminal)
}

#[test]
fn the_extensions_first_pass_gets_sarif_with_the_path_that_it_sent() -> Result<()> {
    let terminal = project()?;
    let file = terminal.path("my src/bug.c").display().to_string();
    for selection in ["--static", "--invoke=cppcheck --compile-commands=."] {
        let script = format!(
            "ctrace --input '{file}' --sarif-format --report-file=out.sarif {selection} {OPTIONS}"
        );
        let Outcome { stdout, stderr, .. } = expect(&terminal, &script, 2);
        assert!(stderr.contains("no effect here: --demangle"), "{stderr}");
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
        assert_eq!(terminal.read("out.sarif")?, stdout);
        let log: Value = serde_json::from_str(&stdout)?;
        let mut runs = log["runs"].as_array().unwrap().iter();
        let result =
            &runs.find(|run| run["tool"]["driver"]["name"] == "cppcheck").unwrap()["results"][0];
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(result["ruleId"], "arrayIndexOutOfBounds");
        assert_eq!(place["artifactLocation"], json!({"uri": file}));
        assert_eq!(place["region"]["startLine"], 4);
    }
    Ok(())
}

#[test]
fn the_extensions_dynamic_pass_runs_the_file() -> Result<()> {
    let terminal = project()?;
    let script =
        format!("ctrace --input 'my src/bug.c' --sarif-format --report-file= --dyn {OPTIONS}");
    let log: Value = serde_json::from_str(&expect(&terminal, &script, 2).stdout)?;
    let result = &log["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "stack-buffer-overflow");
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "my src/bug.c"
    );
    assert!(!terminal.path("ctrace-report.txt").exists());
    Ok(())
}

#[test]
fn the_extensions_second_pass_gets_three_lines_for_each_function() -> Result<()> {
    let script = format!("ctrace --input empty.c --invoke=ctrace_stack_analyzer {OPTIONS}");
    let terminal = project()?;
    terminal
        .write("empty.c", "void empty(void) { volatile char bytes[INDEX]; bytes[0] = 0; }\n")?;
    let listing = expect(&terminal, &script, 0).stdout;
    let lines: Vec<_> = listing.lines().map(str::trim).collect();
    assert_eq!(lines[0], "Function: empty");
    let bytes = |line: &str, label| line.strip_prefix(label)?.strip_suffix(" bytes")?.parse().ok();
    let local: Option<u64> = bytes(lines[1], "local stack: ");
    assert!(local > Some(4), "{listing}");
    assert_eq!(bytes(lines[2], "max stack (including callees): "), local);
    Ok(())
}

#[test]
fn statuses_and_scraped_messages_are_the_originals() -> Result<()> {
    let terminal = project()?;
    let absent =
        "PATH=$CORETRACE/bin ctrace -q --input clean.c --invoke cppcheck,ikos --fail-on none";
    for (script, status, message) in [
        (absent, 3, "Command not found in PATH: cppcheck\n"),
        (absent, 3, "Analysis incomplete: cppcheck, ikos could not run"),
        (
            "ctrace --input gone.c,clean.c --invoke cppcheck",
            3,
            "incomplete: cppcheck could not run",
        ),
        ("ctrace --input clean.c", 1, "no analysis is selected"),
        ("ctrace --static", 1, "nothing to analyze"),
        ("ctrace --statik", 1, "--statik"),
        ("ctrace --serve-host 127.0.0.1", 1, "--serve-host needs --ipc serve"),
        ("ctrace --help; ctrace --version", 0, ""),
        ("ctrace --input clean.c --invoke cppcheck --report-file no/r", 0, "warning: cannot write"),
        ("ctrace --input clean.c --invoke cppcheck; test ! -e ctrace-report.txt", 0, ""),
        (
            "ctrace --input clean.c --invoke cppcheck --sarif-format; test -s ctrace-report.txt",
            0,
            "",
        ),
    ] {
        expect_saying(&terminal, script, status, message);
    }
    Ok(())
}

#[test]
fn the_socket_gets_a_copy_of_the_report() -> Result<()> {
    let terminal = project()?;
    let script = "ctrace --input 'my src/bug.c' --config generated.json --invoke cppcheck --ipc socket --ipc-path s";
    expect_saying(&terminal, script, 2, "warning: cannot send the report to");
    let listener = UnixListener::bind(terminal.path("s"))?;
    listener.set_nonblocking(true)?;
    let report = expect_saying(&terminal, script, 2, "--ipc socket is deprecated");
    assert!(report.starts_with("my src/bug.c:4:"), "{report}");
    assert_eq!(io::read_to_string(listener.accept()?.0)?, report);
    Ok(())
}
