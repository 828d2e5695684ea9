//! `ctrace_stack_analyzer`: its figures against real stacks, its findings and its reports.

use anyhow::{Context, Result};
use coretrace_e2e::terminal::{Terminal, expect};
use serde_json::{Value, json};

const ANALYZE: &str = "coretrace analyze --invoke ctrace_stack_analyzer";
const AS_JSON: &str = "--config json.yaml";

fn project() -> Result<Terminal> {
    let terminal = Terminal::with_sources("stack-use")?;
    terminal.write("json.yaml", "stack_analyzer: {output_format: json}")?;
    Ok(terminal)
}

fn listing(terminal: &Terminal, arguments: &str) -> Result<Value> {
    let script = format!("{ANALYZE} {AS_JSON} --fail-on none {arguments}");
    Ok(serde_json::from_str(&expect(terminal, &script, 0).stdout)?)
}

#[track_caller]
fn function<'a>(listing: &'a Value, name: &str) -> &'a Value {
    let mut functions = listing["functions"].as_array().into_iter().flatten();
    functions.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {listing:#}"))
}

fn places(listing: &Value) -> Vec<String> {
    let place = |found: &Value| {
        let (at, rule) = (&found["location"], found["ruleId"].as_str().expect("an id"));
        let file = at["file"].as_str().and_then(|file| file.rsplit('/').next()).expect("a path");
        format!("{file}:{} {rule}", at["startLine"])
    };
    listing["diagnostics"].as_array().into_iter().flatten().map(place).collect()
}

#[test]
fn the_worst_case_is_just_above_the_high_water_mark() -> Result<()> {
    let terminal = project()?;
    terminal.succeed("$CT_CLANG -c measure.c")?;
    for sources in ["work.c parts.c", "work.cpp shapes.cpp"] {
        for level in ["-O0", "-O2", "-O2 -fPIC -fno-omit-frame-pointer -fno-inline"] {
            // The unwinder is outside the inputs, and so is the binding of a symbol on first use.
            let flags = format!("{level} -fno-exceptions -fno-stack-protector");
            let script = format!("$CT_CLANG {flags} {sources} measure.o && ./a.out");
            let measured: u64 = terminal.succeed(&script)?.parse()?;
            let listing = listing(&terminal, &format!("{sources} -- {flags}"))?;
            let work = function(&listing, "work");
            let worst = work["maxStack"].as_u64().with_context(|| format!("a bound: {work}"))?;
            assert!(
                (measured..=measured + measured / 10).contains(&worst),
                "{measured} with {level}: {work:#}"
            );
        }
    }
    Ok(())
}

#[test]
fn what_cannot_be_known_makes_a_marked_lower_bound() -> Result<()> {
    let terminal = project()?;
    let source = "\
struct Big { char bytes[4096]; };
volatile int sink;
int count(int n) { if (n) sink = count(n - 1); return sink; }
int pointer(int (*f)(void)) { return f(); }
void copy(struct Big *to, struct Big *from) { *to = *from; }
int dynamic(int n) { volatile char bytes[n]; return bytes[0] = 1; }
int caller(int n) { return count(n) + 1; }
int table(int n) {
    switch (n) { case 0: sink = 3; case 1: sink = 1; case 2: sink = 4; case 3: sink = 2; case 4: sink = 7; }
    return 0;
}
__attribute__((weak)) void hook(void) {}
void hooked(void) { hook(); }
void by_hand(void) { __asm__(\"nop; call hook\"); }
void down(int n);
void up(int n) { if (sink) down(n); }
void down(int n) { sink = n; up(n - 1); }
";
    terminal.write("gaps.c", source)?;
    let optimized = listing(&terminal, "gaps.c -- -O2 -fno-inline")?;
    for (name, reason) in [
        ("count", "recursion"),
        ("caller", "recursion"),
        ("pointer", "indirect calls"),
        ("copy", "calls outside the inputs"),
        ("hooked", "calls of weak functions"),
        ("by_hand", "inline assembly"),
        ("dynamic", "dynamic allocation"),
    ] {
        let it = function(&optimized, name);
        assert_eq!(it["maxStackUnknownReasons"], json!([reason]), "{name}");
        assert_eq!([&it["maxStack"], &it["maxStackUnknown"]], [&json!(null), &json!(true)]);
        assert!(it["maxStackLowerBound"].is_u64(), "{name}");
    }
    for name in ["table", "up"] {
        assert_eq!(function(&optimized, name)["maxStackUnknown"], false, "{name}");
    }
    let protected = listing(&terminal, "gaps.c -- -O2 -fstack-protector-all -mno-such-gcc-flag")?;
    assert_eq!(function(&protected, "table")["maxStackUnknown"], true);

    let text = terminal.succeed(&format!("{ANALYZE} gaps.c"))?;
    assert!(text.contains(" bytes or more (indirect calls)\n"), "{text}");
    Ok(())
}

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
fn the_cache_and_the_job_count_change_nothing() -> Result<()> {
    let terminal = project()?;
    let run = |options: &str| expect(&terminal, &format!("{ANALYZE} work.c parts.c {options}"), 0);
    let first = run("-j 1").stdout;
    assert_eq!(run("-j 4 --cache-dir cache").stdout, first);
    let warm = run("--cache-dir cache");
    assert!(warm.stdout == first && warm.stderr.contains("2 from the cache"), "{}", warm.stderr);

    assert_ne!(run("--cache-dir cache -- -fomit-frame-pointer").stdout, first);
    terminal.succeed("sed -i 's/name.size./name[2 * size]/' fill.h")?;
    let edited = run("--cache-dir cache").stdout;
    assert!(edited != first && edited == run("").stdout);

    terminal.succeed("mkdir early late; cp fill.h old.h; mv fill.h late")?;
    assert_eq!(run("--cache-dir cache -- -Iearly -Ilate").stdout, edited);
    terminal.succeed("sed 's/2 . size/size/' old.h >early/fill.h")?;
    assert_eq!(run("--cache-dir cache -- -Iearly -Ilate").stdout, first);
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

#[test]
fn the_json_has_the_fields_that_clients_read() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.c", "void f(void) { f(); }\n")?;
    let file = terminal.path("a.c").canonicalize()?;
    let script =
        format!("ctrace --input a.c --invoke=ctrace_stack_analyzer --stack-limit=4096 {AS_JSON}");
    let report: Value = serde_json::from_str(&expect(&terminal, &script, 2).stdout)?;
    let meta = json!({
        "tool": "ctrace-stack-analyzer", "inputFile": file, "mode": "ABI", "stackLimit": 4096,
        "analysisTimeMs": -1,
    });
    assert_eq!(report["meta"], meta);
    let f = function(&report, "f");
    for (field, value) in [
        ("localStackUnknown", false),
        ("maxStackUnknown", true),
        ("hasDynamicAlloca", false),
        ("isRecursive", true),
        ("hasInfiniteSelfRecursion", true),
        ("exceedsLimit", false),
    ] {
        assert_eq!(f[field], value, "{field}");
    }
    let diagnostic = json!({
        "id": "diag-1", "severity": "ERROR", "ruleId": "Recursion.Unconditional",
        "confidence": null, "cwe": "CWE-674",
        "location": {
            "file": file, "function": "f",
            "startLine": 1, "startColumn": 16, "endLine": 1, "endColumn": 16,
        },
        "details": {"message": "'f' calls itself on every path, and never returns", "variableAliasing": []},
    });
    assert_eq!(report["diagnostics"], json!([diagnostic]));
    assert_eq!(report["diagnosticsSummary"], json!({"info": 0, "warning": 0, "error": 1}));
    Ok(())
}

#[test]
fn the_deepest_paths_start_at_the_entry_points() -> Result<()> {
    let terminal = project()?;
    let starts = |options: &str| -> Result<Vec<String>> {
        let text = terminal.succeed(&format!("{ANALYZE} work.c parts.c {options}"))?;
        let rest = text.lines().filter_map(|line| line.strip_prefix("Deepest path from "));
        Ok(rest.filter_map(|rest| rest.split(':').next()).map(String::from).collect())
    };
    assert_eq!(starts("")?, ["work"]);
    assert_eq!(starts("--entry-points leaf,shallow")?, ["shallow", "leaf"]);
    Ok(())
}

#[test]
fn entry_points_change_no_figure_and_unknown_ones_are_named() -> Result<()> {
    let terminal = project()?;
    let source = "\
void b(int);
void a(int n) { volatile char x[5000]; x[0] = 1; if (n) b(n - 1); }
void b(int n) { a(n); }
void z(void) { volatile char x[5000]; x[0] = 1; b(0); }
";
    terminal.write("a.c", source)?;
    let plain = listing(&terminal, "a.c --stack-limit 8192")?;
    assert!(places(&plain).contains(&"a.c:4 StackFrameTooLarge".to_owned()));
    assert_eq!(listing(&terminal, "a.c --stack-limit 8192 --entry-points a")?, plain);

    assert!(!expect(&terminal, "coretrace analyze a.c", 0).stderr.contains("matches no"));
    let warned = expect(&terminal, "coretrace analyze a.c --entry-points z,typo", 0).stderr;
    assert!(warned.contains("'typo' in entry_points") && !warned.contains("'z'"), "{warned}");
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
