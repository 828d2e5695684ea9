//! Debian's googletest source, built as shared libraries with its own tests and samples.
#![cfg(feature = "long")]

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use coretrace_e2e::terminal::Terminal;

/// The blocks that its programs really leave behind.
const TRUE_LEAKS: [(&str, &str); 2] = [
    // A list that a static pointer holds, and nothing deletes.
    ("googletest-port-test.cc", "(reachable)"),
    // The sample leaks on purpose, to show its own leak checker.
    ("sample10_unittest.cc", "(lost)"),
];

/// Runs CTest, then the samples, which it does not know. Lists what passed.
const TEST: &str = r#"
    ctest --parallel "$(nproc)" --timeout 900 | sed -n 's/.* Test *#[0-9]*: \([^ ]*\) .* Passed .*/\1/p'
    for sample in googletest/sample*_unittest; do
        if "$sample" > /dev/null 2>> samples.log; then echo "$sample"; fi
    done"#;

fn passing_tests(terminal: &Terminal, folder: &str, flag: &str) -> Result<BTreeSet<String>> {
    terminal.succeed(&format!(
        r#"CC='coretrace-cc {flag}' CXX='coretrace-cxx {flag}' \
           cmake -S /usr/src/googletest -B {folder} -G Ninja -DBUILD_SHARED_LIBS=ON \
                 -Dgtest_build_tests=ON -Dgtest_build_samples=ON -DBUILD_GMOCK=OFF
           ninja -C {folder} -j "$(nproc)""#
    ))?;
    Ok(terminal.succeed(&format!("cd {folder}\n{TEST}"))?.lines().map(str::to_owned).collect())
}

#[test]
fn it_passes_what_it_passes_plain_with_no_false_alarm() -> Result<()> {
    let terminal = Terminal::newest()?;
    let plain = passing_tests(&terminal, "plain", "")?;
    ensure!(plain.len() >= 50, "too little passes even without checks: {plain:?}");
    assert_eq!(passing_tests(&terminal, "checked", "--instrument")?, plain);

    let mut log = fs::read(terminal.path("checked/Testing/Temporary/LastTest.log"))?;
    log.extend(fs::read(terminal.path("checked/samples.log"))?);
    let log = String::from_utf8_lossy(&log);
    ensure!(!log.contains("  access="), "an error was reported:\n{log}");
    let leaks: BTreeSet<_> = log.lines().filter_map(file_and_mark_of_leak).collect();
    assert_eq!(leaks, TRUE_LEAKS.into());
    Ok(())
}

/// The library is shared and the samples are not, so their classes override across that boundary.
#[test]
fn its_samples_draw_no_warning_about_virtual_calls() -> Result<()> {
    let terminal = Terminal::newest()?;
    let log = terminal.succeed(
        r#"flags='--instrument --ct-vtable-diag --ct-leaks=off'
           CC="coretrace-cc $flags" CXX="coretrace-cxx $flags" \
           cmake -S /usr/src/googletest -B . -G Ninja -DBUILD_SHARED_LIBS=ON \
                 -Dgtest_build_samples=ON -DBUILD_GMOCK=OFF > /dev/null
           ninja -j "$(nproc)" > /dev/null
           for sample in googletest/sample*_unittest; do "$sample" 2>&1 > /dev/null; done"#,
    )?;
    let started = log.matches("[VTABLE-DIAG]: alloc-tracking=enabled").count();
    ensure!(started == 10 && log.lines().count() == started, "expected ten start-up lines:\n{log}");
    Ok(())
}

fn file_and_mark_of_leak(line: &str) -> Option<(&str, &str)> {
    let (site, mark) = line.split_once(" alloc_site=")?.1.split_once(' ')?;
    Some((site.rsplit('/').next()?.split(':').next()?, mark))
}
