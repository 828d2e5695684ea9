//! What one unit's findings owe to the functions of others.

use anyhow::Result;
use coretrace_e2e::status::{CLEAN, FINDINGS};
use coretrace_e2e::terminal::{Terminal, expect};

use crate::project::{expect_misses, project, snapshot, write_database};

const ANALYZE: &str = "coretrace analyze --fail-on warning --compile-commands . --cache-dir cache \
    --enable ResourceLifetime.DoubleRelease";

/// Frees twice, unless `fail` does not return.
const CALLER: &str = "void *malloc(unsigned long), free(void *), fail(void);
void run(int bad) { char *p = malloc(1); if (bad) { free(p); fail(); } free(p); }";

const STOPS: &str = "void stop(void) { for (;;) {} }";
const RETURNS: &str = "void stop(void) {}";

fn chain(files: &[&str]) -> Result<Terminal> {
    let terminal = project(&[
        ("run.c", CALLER),
        ("fail.c", "void stop(void); void fail(void) { stop(); }"),
        ("stop.c", STOPS),
        ("other.c", RETURNS),
    ])?;
    write_database(&terminal, "", files)?;
    Ok(terminal)
}

#[test]
fn an_edit_of_a_callee_changes_the_findings_of_cached_callers() -> Result<()> {
    let terminal = chain(&["run.c", "fail.c", "stop.c"])?;
    expect_misses(&terminal, ANALYZE, CLEAN, 3);
    terminal.write("stop.c", RETURNS)?;
    assert!(expect_misses(&terminal, ANALYZE, FINDINGS, 1).stdout.contains("run.c:2:"));

    // The answers for both versions are kept, so going back takes no worker.
    terminal.write("stop.c", STOPS)?;
    let script = format!("mkdir logs; LD_DEBUG=files LD_DEBUG_OUTPUT=\"$PWD/logs/log\" {ANALYZE}");
    expect_misses(&terminal, &script, CLEAN, 0);
    assert_eq!(snapshot(&terminal, "logs").len(), 1);
    Ok(())
}

#[test]
fn the_caches_of_shards_link_without_a_parse() -> Result<()> {
    let terminal = chain(&["run.c", "fail.c", "stop.c"])?;
    terminal.succeed(&format!(
        "for n in 1 2; do {ANALYZE} --shard $n/2 || true; mv cache shard$n; done
        mkdir cache; cp -R shard*/. cache"
    ))?;
    expect_misses(&terminal, ANALYZE, CLEAN, 0);
    Ok(())
}

#[test]
fn a_callee_with_two_definitions_that_differ_is_unknown() -> Result<()> {
    expect(&chain(&["run.c", "fail.c", "stop.c", "other.c"])?, ANALYZE, FINDINGS);
    Ok(())
}

#[test]
fn a_headers_function_is_checked_in_each_form_that_macros_give_it() -> Result<()> {
    let header = "void *malloc(unsigned long), free(void *);
        static inline void drop(void) { char *p = malloc(1); free(p); AGAIN(p); }";
    let terminal = project(&[
        ("drop.h", header),
        ("a.c", "#define AGAIN(p)\n#include \"drop.h\""),
        ("b.c", "#define AGAIN(p) free(p)\n#include \"drop.h\""),
        ("c.c", "#define AGAIN(p) free(p)\n#include \"drop.h\""),
    ])?;
    write_database(&terminal, "", &["a.c", "b.c", "c.c"])?;
    assert!(expect(&terminal, ANALYZE, FINDINGS).stdout.contains("drop.h:2:"));
    // The unit that checked it for both is gone.
    write_database(&terminal, "", &["a.c", "c.c"])?;
    expect_misses(&terminal, ANALYZE, FINDINGS, 0);
    Ok(())
}
