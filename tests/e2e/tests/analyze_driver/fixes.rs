//! `--fix`.

use anyhow::Result;
use coretrace_e2e::status::{CLEAN, FINDINGS, USAGE};
use coretrace_e2e::terminal::expect;

use crate::project::{ANALYZE, HIDDEN_OVERRIDE, assert_has, project, write_database};

/// Replaces each line that is followed by a `//> ` comment with the comment's text.
fn fixed(source: &str) -> String {
    let mut lines = Vec::from_iter(source.lines().map(String::from));
    for at in
        (1..lines.len()).filter(|&at| source.lines().nth(at).is_some_and(|it| it.contains("//> ")))
    {
        lines[at - 1] = lines[at].replacen("//> ", "", 1);
    }
    lines.join("\n") + "\n"
}

#[test]
fn only_safe_fixes_are_made_and_the_result_compiles() -> Result<()> {
    let source = include_str!("../../../../fixtures/fixes/source.cpp");
    let library = include_str!("../../../../fixtures/fixes/library.h");
    for standard in ["-std=c++11", "-std=c++20"] {
        let terminal = project(&[("a.cpp", source), ("library.h", library)])?;
        let flags = format!("{standard} -isystem .");
        write_database(&terminal, &flags, &["a.cpp"])?;
        let first = expect(&terminal, &format!("{ANALYZE} --fix"), FINDINGS);
        assert_eq!(terminal.read("a.cpp")?, fixed(source));
        assert_has(
            &first.stderr,
            &["a.cpp:22:10: fixed: Add 'override'", "Fixed 9 findings in 1 file."],
        );
        terminal.succeed_silently(&format!("$CT_CLANG {flags} -Werror -fsyntax-only a.cpp"))?;
        let second = expect(&terminal, &format!("{ANALYZE} --fix"), FINDINGS);
        assert_has(&second.stderr, &["Fixed 0 findings"]);
        assert_eq!(second.stdout, first.stdout);
    }
    Ok(())
}

#[test]
fn a_shared_header_is_fixed_once_and_the_gate_judges_what_remains() -> Result<()> {
    let header = format!("\u{feff}{}", HIDDEN_OVERRIDE.replace('\n', "\r\n"));
    let include = "#include \"a.h\"\n";
    let terminal = project(&[("a.h", &header), ("a.cpp", include), ("b.cpp", include)])?;
    write_database(&terminal, "", &["a.cpp", "b.cpp"])?;
    terminal.write("settings.yaml", "analysis:\n  fix: true\n")?;
    expect(&terminal, &format!("{ANALYZE} --config settings.yaml"), USAGE);
    expect(&terminal, &format!("{ANALYZE} --baseline known --update-baseline"), CLEAN);
    expect(&terminal, &format!("{ANALYZE} --baseline known --fix"), CLEAN);
    assert_eq!(terminal.read("a.h")?, header);
    expect(&terminal, &format!("{ANALYZE} --fix"), CLEAN);
    assert_eq!(terminal.read("a.h")?, header.replace("A { void f()", "A { void f() override"));
    Ok(())
}

#[test]
fn fixes_that_break_another_configuration_are_undone() -> Result<()> {
    let header = "struct A { VIRTUAL void f(); }; struct B : A { void f(); };\n";
    let terminal = project(&[
        ("a.h", header),
        ("a.cpp", "#define VIRTUAL virtual\n#include \"a.h\"\n"),
        ("b.cpp", "#define VIRTUAL\n#include \"a.h\"\n"),
    ])?;
    write_database(&terminal, "", &["a.cpp", "b.cpp"])?;
    let outcome = expect(&terminal, &format!("{ANALYZE} --fix"), FINDINGS);
    assert_has(&outcome.stderr, &["with the fixes, b.cpp does not compile, so they are undone"]);
    assert_eq!(terminal.read("a.h")?, header);
    Ok(())
}
