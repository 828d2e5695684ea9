//! `--diff`, and the hooks that pre-commit runs.

use std::fs;

use anyhow::Result;
use coretrace_e2e::folders::workspace;
use coretrace_e2e::status::{CLEAN, FINDINGS, INCOMPLETE, USAGE};
use coretrace_e2e::terminal::{Terminal, expect, expect_saying};

use crate::project::project;

const COMMIT: &str = "git add -A && git -c user.name=t -c user.email=t@example.org commit -qm next";
const DIFF: &str = "coretrace analyze --diff main";

/// Both units have an error from the start, and the build has a header that Git ignores.
fn repository() -> Result<Terminal> {
    let user = "#include <drop.h>\n#include <made.h>\n\
        void old(char *p) { free(p); free(p); }\n\
        void user(char *p) {\n  drop(p);\n  free(p);\n}\n";
    let entry = |file| {
        format!(
            r#"{{"directory": ".", "file": "../{file}", "command": "cc -I../inc -I. -c ../{file}"}}"#
        )
    };
    let terminal = project(&[
        (".gitignore", "build\n"),
        ("build/made.h", ""),
        ("build/compile_commands.json", &format!("[{}, {}]", entry("a.c"), entry("b.c"))),
        ("inc/drop.h", "void free(void *);\nstatic void drop(char *p) { *p = 0; }\n"),
        ("a.c", user),
        ("b.c", "void free(void *);\nvoid other(char *p) { free(p); free(p); }\n"),
    ])?;
    terminal.succeed(&format!("git init -qb main && {COMMIT} && git checkout -qb work"))?;
    Ok(terminal)
}

#[test]
fn only_what_a_change_introduces_fails_the_gate() -> Result<()> {
    let terminal = repository()?;
    expect_saying(&terminal, &format!("echo text >README; {DIFF}"), CLEAN, "Analyzed 0 units");
    let moved = format!("sed -i '1i // Every line moves.' a.c; {COMMIT}; {DIFF}");
    expect_saying(&terminal, &moved, CLEAN, "0 new, 2 known, 0 fixed\nAnalyzed 1 unit");
    // No line of the finding's own file changes.
    let header =
        format!("git reset -q --hard main; sed -i 's/\\*p = 0/free(p)/' inc/drop.h; {DIFF}");
    let report = expect_saying(&terminal, &header, FINDINGS, "1 new, 2 known");
    assert!(
        report.starts_with("a.c:6:3: error: 'p' is released twice") && !report.contains("b.c"),
        "{report}"
    );

    let hooks = fs::read_to_string(workspace().join(".pre-commit-hooks.yaml"))?;
    let entries = Vec::from_iter(hooks.lines().filter_map(|it| it.strip_prefix("  entry: ")));
    expect_saying(&terminal, entries[0], FINDINGS, "1 new error");
    expect_saying(
        &terminal,
        &format!("{} inc/drop.h .gitignore", entries[1]),
        FINDINGS,
        "2 errors",
    );
    Ok(())
}

#[test]
fn a_renamed_file_keeps_its_findings_and_a_copy_does_not() -> Result<()> {
    let terminal = repository()?;
    terminal.succeed("git mv b.c c.c; sed -i s/b.c/c.c/g build/compile_commands.json")?;
    expect_saying(&terminal, DIFF, CLEAN, "0 new, 2 known");
    expect_saying(
        &terminal,
        &format!("git reset -q; git checkout -q b.c; {DIFF}"),
        FINDINGS,
        "1 new",
    );
    Ok(())
}

#[test]
fn the_units_that_a_change_leaves_alone_still_count() -> Result<()> {
    let terminal = repository()?;
    let stop = "echo 'void abort(void); void stop(void) { abort(); }' >>b.c";
    terminal.succeed(&format!("{stop}; {COMMIT}; git branch -f main"))?;
    let correct =
        "void stop(void); void f(char *p, int bad) { if (bad) free(p), stop(); free(p); }";
    expect(&terminal, &format!("echo '{correct}' >>a.c; cd inc; {DIFF}"), CLEAN);
    terminal.succeed(&format!("{COMMIT}; git branch -f main"))?;
    // Now only the callee changes.
    let report =
        expect(&terminal, &format!("sed -i 's/{{ abort(); }}/{{}}/' b.c; {DIFF}"), FINDINGS).stdout;
    assert!(report.starts_with("a.c:8:"), "{report}");
    expect_saying(
        &terminal,
        &format!("git checkout -q b.c; touch new.c; {DIFF}"),
        CLEAN,
        "new.c is left out",
    );
    expect_saying(&terminal, &format!("rm inc/drop.h; {DIFF}"), INCOMPLETE, "a.c does not compile");
    Ok(())
}

#[test]
fn a_unity_build_hides_nothing() -> Result<()> {
    let terminal = repository()?;
    let unity =
        "echo \"#include \\\"$PWD/b.c\\\"\" >build/all.c; sed -i s,b.c,build/all.c,g build/*.json";
    let edit = "echo 'void more(char *p) { free(p); free(p); }' >>b.c";
    let report = expect(&terminal, &format!("{unity}; {edit}; {DIFF}"), FINDINGS).stdout;
    assert!(report.contains("b.c:3:"), "{report}");
    Ok(())
}

#[test]
fn an_unknown_commit_is_a_usage_error() -> Result<()> {
    let terminal = repository()?;
    expect_saying(&terminal, "coretrace analyze --diff=--all", USAGE, "shares with '--all'");
    expect_saying(
        &terminal,
        &format!("rm -rf .git; GIT_DIR=.git {DIFF}"),
        USAGE,
        "needs a Git work tree",
    );
    Ok(())
}
