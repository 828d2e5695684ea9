//! `coretrace analyze --dyn`, which builds its inputs and runs them.

use anyhow::Result;
use coretrace_e2e::terminal::Terminal;
use serde_json::Value;

use crate::app::{WRONG_CLASS, assert_fails_with, findings, report};

#[test]
fn a_template_has_one_finding() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write(
        "at.cpp",
        "template <class T> T at(T *all, int index) { return all[index]; }
        template <class T> void use() { T *all = new T[2]; at(all, 2); delete[] all; }
        int main() { use<int>(); use<char>(); }",
    )?;
    let report = analyze(&terminal, "--dyn at.cpp", 2)?;
    assert_eq!(findings(&report), ["at.cpp:1 error heap-buffer-overflow CWE-125"]);
    Ok(())
}

#[test]
fn an_analysis_waits_for_forks() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write(
        "fork.c",
        "#include <unistd.h>
        int main(int n, char **words) { char all[1]; if (!fork()) WAIT, all[n] = 0; }",
    )?;
    let report = analyze(&terminal, "--dyn fork.c -- '-DWAIT=usleep(100000)'", 2)?;
    assert_eq!(findings(&report), ["fork.c:2 error stack-buffer-overflow CWE-121"]);
    let report = analyze(&terminal, "--dyn fork.c -- '-DWAIT=pause()'", 3)?;
    assert_fails_with(&report, "left a checked process running");
    Ok(())
}

fn with_inputs() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.write("get.c", "int get(int *all) { return all[INDEX]; }")?;
    terminal.write("uses.c", "int get(int *);\nint main(void) { int all[2] = {0}; get(all); }")?;
    terminal.write("zoo.cpp", WRONG_CLASS)?;
    Ok(terminal)
}

fn analyze(terminal: &Terminal, arguments: &str, expected: i32) -> Result<Value> {
    report(terminal, &format!("coretrace analyze --format json {arguments}"), expected)
}

#[test]
fn analyze_builds_and_runs_each_program() -> Result<()> {
    let terminal = with_inputs()?;
    let expected = [
        "get.c:1 error stack-buffer-overflow CWE-125",
        "zoo.cpp:3 warning vcall-type-mismatch CWE-843",
    ];
    let report = analyze(&terminal, "--dyn get.c uses.c zoo.cpp -- -DINDEX=2", 2)?;
    assert_eq!(findings(&report), expected);
    let by_name = "--invoke dyn_tools_1,dyn_tools_2,dyn_tools_3 get.c uses.c -- -DINDEX=2";
    assert_eq!(findings(&analyze(&terminal, by_name, 2)?), expected[..1]);
    analyze(&terminal, "--dyn get.c uses.c -- -DINDEX=1", 0)?;
    Ok(())
}

#[test]
fn an_input_that_did_not_run_to_its_end_makes_an_analysis_incomplete() -> Result<()> {
    let terminal = with_inputs()?;
    terminal.write("fails.c", "int main(void) { return 5; }")?;
    terminal.write("hangs.c", "#include <unistd.h>\nint main(void) { pause(); }")?;
    terminal.write("short.yml", "tools: {coretrace-checker: {timeout_s: 1}}")?;
    let cases = [
        ("get.c", "does not compile"),
        ("get.c -- -DINDEX=0", "is in no program"),
        ("uses.c", "does not link"),
        ("fails.c", "status 5"),
        ("--config short.yml hangs.c", "timed out"),
    ];
    for (arguments, words) in cases {
        assert_fails_with(&analyze(&terminal, &format!("--dyn {arguments}"), 3)?, words);
    }
    Ok(())
}

#[test]
fn a_program_with_openmp_is_checked_whether_or_not_clang_has_the_library() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write(
        "sum.c",
        "int main(int n, char **words) { int all[4];
        #pragma omp parallel for
        for (int i = 0; i < 4; i++) all[i] = i;
        return all[n + PAST] & 0; }",
    )?;
    analyze(&terminal, "--dyn sum.c -- -fopenmp -DPAST=0", 0)?;
    let report = analyze(&terminal, "--dyn sum.c -- -fopenmp -DPAST=3", 2)?;
    assert_eq!(findings(&report), ["sum.c:4 error stack-buffer-overflow CWE-125"]);
    Ok(())
}
