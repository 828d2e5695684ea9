//! cppcheck, clang-tidy, flawfinder and the Python analyzer, as they are installed.

use anyhow::Result;
use serde_json::{Value, json};

use crate::project::{expect_printing, findings, project};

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
    let bug = "int f(void) { const int *p = 0; return *p; }";
    terminal.write("a.c", &format!("{bug}\n"))?;
    let analyze = "coretrace analyze --invoke cppcheck,clang-tidy a.c";
    let log: Value = serde_json::from_str(&expect_printing(
        &terminal,
        &format!("{analyze} --format sarif"),
        2,
        &[],
    ))?;
    let also = json!([{"tool": "clang-tidy", "ruleId": "clang-analyzer-core.NullDereference"}]);
    assert_eq!(log["runs"][1]["results"][0]["properties"]["alsoReportedBy"], also, "{log:#}");

    expect_printing(&terminal, &format!("{analyze} --baseline k --update-baseline"), 0, &[]);
    expect_printing(&terminal, &format!("{analyze} --baseline k"), 0, &["0 new, 2 known"]);
    terminal.write("a.c", &format!("{bug} // coretrace-ignore\n"))?;
    expect_printing(&terminal, &format!("{analyze} --baseline k"), 0, &["0 known, 2 fixed"]);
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
        expect_printing(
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
        expect_printing(&terminal, &script, 3, &[&format!("error: {file} "), tool]);
    }
    let stale = json!([{"directory": ".", "file": "gone.c", "command": "cc gone.c"}]);
    terminal.write("compile_commands.json", &stale.to_string())?;
    expect_printing(
        &terminal,
        "coretrace analyze --invoke flawfinder",
        3,
        &["gone.c does not exist"],
    );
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
    expect_printing(
        &terminal,
        "coretrace analyze a.c app/other.py",
        1,
        &["none of the selected tools reads"],
    );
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
        ("#include <stdio.h>\n#if BUFSIZ < 256", 2, "arrayIndexOutOfBounds"),
        ("#include <stdio.h>\n#if BUFSIZ >= 256", 3, "#error unsupported"),
    ] {
        terminal.write("a.c", &format!("{guard}\n#error unsupported\n#endif\n{bug}\n"))?;
        for flags in ["", "-- -DNDEBUG"] {
            let script = format!("coretrace analyze --invoke cppcheck a.c {flags}");
            expect_printing(&terminal, &script, status, &[part]);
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
