//! Units and workers that fail, and what stops a whole run.

use anyhow::Result;
use coretrace_e2e::status::{INCOMPLETE, USAGE};
use coretrace_e2e::terminal::{Terminal, expect};

use crate::project::{
    ANALYZE, CACHED, HIDDEN_OVERRIDE, assert_has, expect_misses, project, write_database,
};

#[test]
fn failed_units_are_named_and_never_cached_while_the_rest_go_on() -> Result<()> {
    let terminal = project(&[
        ("broken.c", "int x = undeclared;\n"),
        ("trap.c", "#pragma clang __debug crash\n"),
        ("fatal.c", "#pragma clang __debug llvm_fatal_error\n"),
        ("good.cpp", HIDDEN_OVERRIDE),
    ])?;
    write_database(&terminal, "", &["broken.c", "trap.c", "fatal.c", "gone.c", "good.cpp"])?;
    for misses in [1, 0] {
        let outcome = expect_misses(&terminal, CACHED, INCOMPLETE, misses);
        assert_has(&outcome.stdout, &["good.cpp:1:"]);
        assert_has(
            &outcome.stderr,
            &["does not compile", "'undeclared'", "crashed libclang (SIGILL)"],
        );
        assert_has(&outcome.stderr, &["broken.c", "trap.c", "fatal.c", "gone.c", "does not exist"]);
    }
    let outcome = expect(&terminal, "coretrace analyze good.cpp -- @gone.rsp", INCOMPLETE);
    assert_has(&outcome.stderr, &["response file 'gone.rsp'"]);
    Ok(())
}

/// Starts a run whose first unit waits for ever on a pipe, and sets `$driver` and `$worker`.
const START_STUCK_RUN: &str = r#"
    mkfifo pipe.h
    coretrace analyze --invoke coretrace-rules stuck.c good.cpp -j 1 &
    driver=$!
    exec 3>pipe.h
    worker=$(cat /proc/$driver/task/*/children | tr -d ' ')
"#;

fn stuck_project() -> Result<Terminal> {
    let stuck = format!("#include \"pipe.h\"\n// The larger file goes first. {HIDDEN_OVERRIDE}");
    project(&[("stuck.c", &stuck), ("good.cpp", HIDDEN_OVERRIDE)])
}

#[test]
fn a_worker_that_is_killed_fails_only_its_unit() -> Result<()> {
    let script = format!("{START_STUCK_RUN} kill -KILL $worker; wait $driver");
    let outcome = expect(&stuck_project()?, &script, INCOMPLETE);
    assert_has(&outcome.stderr, &["stuck.c", "was killed (SIGKILL)"]);
    assert_has(&outcome.stdout, &["good.cpp:1:"]);
    Ok(())
}

#[test]
fn a_stuck_unit_times_out() -> Result<()> {
    let script = "mkfifo pipe.h; coretrace analyze --invoke coretrace-rules stuck.c --timeout 1";
    let outcome = expect(&stuck_project()?, script, INCOMPLETE);
    assert_has(&outcome.stderr, &["stuck.c", "timed out after 1s"]);
    Ok(())
}

#[test]
fn no_worker_outlives_the_driver() -> Result<()> {
    // A process that has ended has no `exe`, even before it is reaped.
    let script = format!(
        "{START_STUCK_RUN}
        test -e /proc/$worker/exe
        kill -KILL $driver
        for try in $(seq 300); do test -e /proc/$worker/exe || exit 0; sleep 0.1; done
        exit 1"
    );
    expect(&stuck_project()?, &script, 0);
    Ok(())
}

#[test]
fn what_stops_the_whole_run_names_its_fix() -> Result<()> {
    let terminal = project(&[("a.c", ""), ("old/libclang-16.so.1", "")])?;
    for (script, parts) in [
        (
            "coretrace analyze --invoke coretrace-rules a.c --cache-dir a.c/cache",
            ["cannot write to the cache", "--cache-dir"],
        ),
        (
            "coretrace analyze --invoke coretrace-rules a.c --header-filter '[a'",
            ["'[a' is not a glob", "backslash"],
        ),
        (
            "LIBCLANG_PATH=old coretrace analyze --invoke coretrace-rules a.c",
            ["is libclang 16", "libclang1-"],
        ),
        (ANALYZE, ["compile_commands.json", "CMAKE_EXPORT_COMPILE_COMMANDS"]),
    ] {
        assert_has(&expect(&terminal, script, USAGE).stderr, &parts);
    }
    Ok(())
}

/// Makes `$TMPDIR` seem full, since mounting a small file system takes privileges.
const FULL_DISK: &str = r#"#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t write(int file, const void *bytes, size_t size) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/small/"))
        return errno = ENOSPC, -1;
    return syscall(SYS_write, file, bytes, size);
}
#ifdef NO_INODES
int mkdir(const char *path, unsigned mode) { return errno = ENOSPC, -1; }
#endif
"#;

#[test]
fn a_full_temporary_folder_is_named() -> Result<()> {
    let bug = "int f(void) { int *p = 0; return *p; }\n";
    let terminal = project(&[("a.c", bug), ("full.c", FULL_DISK), ("small/.keep", "")])?;
    let analyze = "TMPDIR=$PWD/small LD_PRELOAD=$PWD/full.so coretrace analyze a.c --invoke";
    for flag in ["", "-DNO_INODES"] {
        terminal.succeed(&format!("\"$CT_CLANG\" -shared -fPIC {flag} full.c -o full.so"))?;
        for tool in ["ctrace_stack_analyzer", "cppcheck"] {
            let said = expect(&terminal, &format!("{analyze} {tool}"), INCOMPLETE).stderr;
            assert_has(&said, &["has no room in", "/small; set TMPDIR"]);
            assert!(!said.contains("does not compile"), "{said}");
        }
        // A tool that needs no file loses nothing of what it prints.
        let found = terminal.outcome(&format!("{analyze} clang-tidy"))?.stdout;
        assert_has(&found, &["NullDereference"]);
    }
    Ok(())
}
