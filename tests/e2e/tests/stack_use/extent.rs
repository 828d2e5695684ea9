//! How much a run compiles, and that compiling less loses no finding.

use anyhow::Result;
use coretrace_e2e::status::{CLEAN, FINDINGS};
use coretrace_e2e::terminal::{Terminal, expect, expect_saying};

use crate::project::{ANALYZE, project};

/// Has large objects and recursion, but nothing that a stack rule reports by default.
const INNOCENT: &str = "
struct Big { Big(); char bytes[16 << 20]; };
Big &shared() { static Big one; return one; }
Big *make() { shared(); return new Big; }
struct Node { Node *left, *right; int kind; };
int size(Node *n) { switch (n->kind) { case 0: return 1; default: return size(n->left); } }
void step(), note();
int walk(int n) { if (n) return walk(n - 1); step(), note(); return 0; }
template <class T> void few() { T items[4]; int list[] = {T(), 1}; }
";

/// Returns what clang was asked to make of each source, and the report.
fn watch(terminal: &Terminal, arguments: &str) -> Result<(Vec<String>, String)> {
    terminal.project.script("spy", "echo \"$@\" >>\"$LOG\"; exec \"$REAL\" \"$@\"")?;
    let spy = ": >log; export LOG=\"$PWD/log\" REAL=\"$CT_CLANG\" CT_CLANG=\"$PWD/spy\"";
    let script = format!("{spy}; coretrace analyze --fail-on none {arguments}");
    let report = expect(terminal, &script, CLEAN).stdout;
    let made = |line: &str| {
        let outputs = [("-emit-llvm", "bitcode"), ("-fstack-usage", "code")];
        let (_, output) = outputs.into_iter().find(|(flag, _)| line.contains(flag))?;
        let source = line.split(' ').find(|word| word.ends_with(".c") || word.ends_with(".cpp"))?;
        Some(format!("{} {output}", source.rsplit('/').next()?))
    };
    let mut made = Vec::from_iter(terminal.read("log")?.lines().filter_map(made));
    made.sort();
    Ok((made, report))
}

#[test]
fn code_is_made_only_if_depth_is_asked_for() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.cpp", INNOCENT)?;
    let (bitcode, code) = (&["a.cpp bitcode"][..], &["a.cpp bitcode", "a.cpp code"][..]);
    for (flags, expected) in [
        ("", &[][..]),
        ("--enable Recursion.Detected", bitcode),
        ("--enable StackFrameTooLarge", code),
        ("--stack-limit 8388608", code),
        ("--entry-points make", code),
        ("--verbose", code),
    ] {
        assert_eq!(watch(&terminal, &format!("a.cpp {flags}"))?.0, expected, "{flags}");
    }
    Ok(())
}

#[test]
fn a_default_run_parses_each_unit_once() -> Result<()> {
    let terminal = project()?;
    let script = "LD_DEBUG=files LD_DEBUG_OUTPUT=\"$PWD/log\" coretrace analyze parts.c -q
        grep -l 'calling init: .*/libclang[-0-9]*\\.so' log.* | wc -l";
    assert_eq!(terminal.succeed(script)?, "1\n");
    Ok(())
}

#[test]
fn only_the_units_with_a_candidate_become_bitcode() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.c", "void b(int), note(int);\nvoid a(int n) { note(n); b(n); }\n")?;
    terminal.write(
        "b.c",
        "void a(int);\nvoid b(int n) { do { if (n) a(0); else a(1); } while (0); }\n",
    )?;
    terminal.write("note.c", "int last;\nvoid note(int n) { last = n; }\n")?;
    terminal
        .write("vla.c", "void use(void *);\nvoid v(int n) { ({ char a[2][n]; use(a); }); }\n")?;
    let (made, report) = watch(&terminal, "a.c b.c note.c vla.c parts.c")?;
    assert_eq!(made, ["a.c bitcode", "b.c bitcode", "note.c bitcode", "vla.c bitcode"]);
    assert!(report.contains("Recursion.Unconditional") && report.contains("VLAUsage"), "{report}");
    Ok(())
}

#[test]
fn a_default_run_finds_what_compiling_everything_does() -> Result<()> {
    let terminal = project()?;
    terminal
        .write("inner.c", "void use(void *);\nvoid inner(void) { char a[3 << 20]; use(a); }")?;
    let big = "struct Big { char bytes[9 << 20]; };";
    for (rule, source) in [
        (
            "StackFrameTooLarge",
            "extern \"C\" void inner(); void g() { char a[3 << 20]; inner(); use(a); }
            void f() { char a[3 << 20]; g(); use(a); }"
                .to_owned(),
        ),
        ("StackFrameTooLarge", format!("{big} Big make(); char f() {{ return make().bytes[0]; }}")),
        (
            "StackFrameTooLarge",
            "template <int N> void g() { char a[N]; use(a); } void f() { g<9 << 20>(); }"
                .to_owned(),
        ),
        ("StackFrameTooLarge", "void f() { _Complex double a[1 << 20]; use(a); }".to_owned()),
        ("StackFrameTooLarge", "void f() { use(__builtin_alloca(9 << 20)); }".to_owned()),
        ("AllocaUsageWarning", "void f(int n) { use(__builtin_alloca(n)); }".to_owned()),
        (
            "Recursion.Unconditional",
            "int f() { try { return f(); } catch (...) { return 0; } }".to_owned(),
        ),
        ("Recursion.Unconditional", "struct A { ~A(); }; A::~A() { A other; }".to_owned()),
        ("Recursion.Unconditional", "void f() { for (;;) f(); }".to_owned()),
    ] {
        terminal.write("a.cpp", &format!("void use(void *);\n{source}\n"))?;
        let others = if source.contains("inner") { "inner.c" } else { "" };
        let report =
            terminal.succeed(&format!("coretrace analyze --fail-on none a.cpp {others}"))?;
        assert!(report.contains(rule), "{source}\n{report}");
    }
    Ok(())
}

#[test]
fn a_baselines_overflow_is_measured_before_it_counts_as_fixed() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.c", "void use(void *);\nvoid f(void) { char a[9 << 20]; use(a); }\n")?;
    expect(&terminal, "coretrace analyze a.c", FINDINGS);
    terminal.succeed(&format!("{ANALYZE} a.c --baseline known.json --update-baseline"))?;
    terminal.write("a.c", "void f(void) {}\n")?;
    assert_eq!(watch(&terminal, "a.c --baseline known.json")?.0, ["a.c bitcode", "a.c code"]);
    expect_saying(&terminal, "coretrace analyze a.c --baseline known.json", CLEAN, "1 fixed");
    Ok(())
}
