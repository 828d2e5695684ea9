//! The rules, the settings that narrow them, and the verdict.

use anyhow::Result;
use coretrace_e2e::terminal::expect;

use crate::project::{ANALYZE, listing, places, project};

#[test]
fn findings_are_on_their_lines_whatever_the_optimizer_does() -> Result<()> {
    let terminal = project()?;
    let mut expected = Vec::new();
    for file in ["findings.c", "findings.cpp"] {
        for (line, text) in (1..).zip(terminal.read(file)?.lines()) {
            expected
                .extend(text.split_once("// expect: ").map(|it| format!("{file}:{line} {}", it.1)));
        }
    }
    for level in ["-O0", "-O2"] {
        let arguments = format!("findings.c findings.cpp --stack-limit 10000 -- {level}");
        assert_eq!(places(&listing(&terminal, &arguments)?), expected, "{level}");
    }
    Ok(())
}

#[test]
fn settings_narrow_the_report() -> Result<()> {
    let terminal = project()?;
    let source =
        "int f(int n) { char a[n]; return n ? f(n - 1) : 0; }\nvoid g(int n) { char a[n]; }\n";
    terminal.succeed("mkdir a b")?;
    terminal.write("a/a.c", source)?;
    terminal.write("b/b.c", "void h(int n) { char a[n]; }\n")?;
    let [f, note, g, h] =
        ["a.c:1 VLAUsage", "a.c:1 Recursion.Detected", "a.c:2 VLAUsage", "b.c:1 VLAUsage"];
    for (setting, flags, expected) in [
        ("warnings_only: true", "", &[f, g, h][..]),
        ("only_functions: g", "", &[g]),
        ("only_files: b/b.c", "", &[h]),
        ("only_dirs: ./a", "", &[f, note, g]),
        ("exclude_dirs: a", "", &[h]),
        ("", "--disable VLAUsage", &[note]),
    ] {
        terminal
            .write("json.yaml", &format!("stack_analyzer: {{output_format: json, {setting}}}"))?;
        assert_eq!(
            places(&listing(&terminal, &format!("a/a.c b/b.c {flags}"))?),
            expected,
            "{setting}"
        );
    }

    let plain = expect(&terminal, "coretrace analyze a/a.c", 0).stdout;
    assert!(
        plain.lines().count() == 2 && plain.contains("[ctrace_stack_analyzer/VLAUsage]"),
        "{plain}"
    );
    let asked = expect(&terminal, "coretrace analyze a/a.c --enable Recursion.Detected", 0).stdout;
    assert!(asked.starts_with("a/a.c:1:38: info: 'f' calls itself ["), "{asked}");
    assert_eq!(expect(&terminal, "cpp-sentinel analyze a/a.c", 0).stdout, "");
    expect(&terminal, "cpp-sentinel analyze a/a.c --enable VLAUsage", 2);
    expect(&terminal, "cpp-sentinel explain VLAUsage", 2);
    Ok(())
}

#[test]
fn a_function_is_named_in_the_same_ways_for_every_rule() -> Result<()> {
    let terminal = project()?;
    let body = "{ char v[n]; char a[2]; a[3] = 1; }";
    terminal.write(
        "a.cpp",
        &format!("namespace ns {{\nvoid f(int n) {body}\nvoid f(long n) {body}\n}}\n"),
    )?;
    for (name, lines) in [("ns::f", &[2, 3][..]), ("ns::f(int)", &[2]), ("_ZN2ns1fEl", &[3])] {
        let settings =
            format!("stack_analyzer: {{output_format: json, only_functions: ['{name}']}}");
        terminal.write("json.yaml", &settings)?;
        let rules =
            |line| ["VLAUsage", "StackBufferOverflow"].map(|it| format!("a.cpp:{line} {it}"));
        let expected = Vec::from_iter(lines.iter().flat_map(rules));
        assert_eq!(places(&listing(&terminal, "a.cpp")?), expected, "{name}");
    }
    Ok(())
}

#[test]
fn a_baseline_accepts_findings_until_they_are_fixed() -> Result<()> {
    let terminal = project()?;
    let script = "coretrace analyze a.c --baseline known.json";
    terminal.write("a.c", "void f(void) { f(); }\n")?;
    expect(&terminal, "coretrace analyze a.c", 2);
    expect(&terminal, &format!("{script} --update-baseline"), 0);
    assert!(expect(&terminal, script, 0).stderr.contains("0 new, 1 known, 0 fixed"));
    terminal.write("a.c", "void f(void) {}\n")?;
    assert!(expect(&terminal, script, 0).stderr.contains("0 new, 0 known, 1 fixed"));
    Ok(())
}

#[test]
fn work_that_was_not_done_makes_the_run_incomplete() -> Result<()> {
    let terminal = project()?;
    // Only generating code finds this error.
    terminal.write(
        "bad.c",
        "void no(void) __attribute__((error(\"no\")));\nvoid f(void) { no(); }\n",
    )?;
    let broken = expect(&terminal, &format!("{ANALYZE} bad.c parts.c"), 3);
    assert!(broken.stderr.contains("bad.c does not compile"), "{}", broken.stderr);
    assert!(broken.stdout.contains("Function: leaf"));
    let absent = expect(&terminal, &format!("CT_CLANG=absent {ANALYZE} parts.c"), 3).stderr;
    assert!(
        absent.contains("Analysis incomplete: ctrace_stack_analyzer could not run"),
        "{absent}"
    );
    Ok(())
}
