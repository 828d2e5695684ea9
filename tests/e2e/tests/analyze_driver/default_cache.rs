//! The cache that `coretrace analyze` keeps without being asked, and the cap on a cache.

use anyhow::Result;
use coretrace_e2e::status::CLEAN;
use coretrace_e2e::terminal::{expect, expect_saying};

use crate::project::{project, snapshot};

const AT_HOME: &str = "export XDG_CACHE_HOME=\"$PWD/cache\";";

#[test]
fn only_coretrace_analyze_caches_unasked() -> Result<()> {
    let terminal = project(&[("a.c", "int a;"), ("off.yaml", "runtime: {no_cache: true}")])?;
    for (command, writes, summary) in [
        ("cpp-sentinel analyze a.c", false, "1 unit: "),
        ("ctrace --input a.c --invoke coretrace-rules", false, "1 unit: "),
        ("coretrace analyze a.c --no-cache", false, "1 unit: "),
        ("coretrace analyze a.c", true, "1 unit: "),
        ("coretrace analyze a.c", false, "1 unit, 1 from the cache: "),
        ("coretrace analyze a.c --config off.yaml", false, "1 unit: "),
        (
            "coretrace analyze a.c --config off.yaml --cache-dir cache/named",
            true,
            "0 from the cache",
        ),
    ] {
        let before = snapshot(&terminal, "cache");
        expect_saying(&terminal, &format!("{AT_HOME} {command}"), CLEAN, summary);
        assert_eq!(snapshot(&terminal, "cache") != before, writes, "{command}");
    }
    assert_eq!(terminal.succeed("stat -c %a cache/coretrace/analysis")?, "700\n");
    // Whoever can write to the cache can make a run pass.
    let shared = format!("chmod 777 cache/coretrace/analysis; {AT_HOME} coretrace analyze a.c");
    expect_saying(&terminal, &shared, CLEAN, "1 unit: ");
    Ok(())
}

#[test]
fn a_default_cache_that_cannot_be_written_is_no_error() -> Result<()> {
    let terminal = project(&[("a.c", "int a;")])?;
    let analyze = format!("{AT_HOME} coretrace analyze a.c");
    // A file takes the place of the key's folder, and then that of the whole cache.
    for folder in ["cache/coretrace/analysis/*", "cache"] {
        terminal.succeed(&format!("{analyze}; it=$(echo {folder}); rm -r $it; touch $it"))?;
        assert_eq!(expect(&terminal, &analyze, CLEAN).stderr, "Analyzed 1 unit: no findings.\n");
    }
    Ok(())
}

#[test]
fn the_cap_evicts_the_least_recently_used_of_our_own_entries() -> Result<()> {
    let terminal = project(&[("a.c", "int a;"), ("b.c", "int b;")])?;
    let analyze = format!("{AT_HOME} coretrace analyze --cache-size 1");
    let [old, recent, shared, link] = ["a", "b", "c", "d"].map(|digit| digit.repeat(64));
    terminal.succeed(&format!(
        "{analyze} a.c; cd cache/coretrace/analysis; touch -d '9 days ago' *
        for key in {old} {recent} {shared} other; do mkdir $key; truncate -s 600K $key/{old}; done
        touch notes {shared}/notes; ln -s other {link}
        touch -d '5 days ago' {old} {shared} other notes .coretrace-draft-old
        touch -d '2 days ago' {recent}; touch .coretrace-draft-new"
    ))?;
    let holds = |test: &str| terminal.succeed(&format!("cd cache/coretrace/analysis; {test}"));
    expect_saying(&terminal, &format!("{analyze} a.c"), CLEAN, "1 from the cache");
    holds(&format!("test -f {old}/{old}"))?;
    expect(&terminal, &format!("{analyze} b.c"), CLEAN);
    holds(&format!("ls {recent}/{old} other/{old} notes {shared}/notes {link} .*-new"))?;
    holds(&format!("for it in {old} {shared}/{old} .coretrace-draft-old; do test ! -e $it; done"))?;
    expect_saying(&terminal, &format!("{analyze} a.c b.c"), CLEAN, "2 from the cache");
    Ok(())
}
