//! Each version of cppcheck must check the code that the compiler sees, or say that it did not.

use anyhow::Result;

use crate::project::{expect_printing, findings, project};

/// Each holds for the compiler.
const CONDITIONS: &[&str] = &[
    "#include <features.h>\n#if __GLIBC_PREREQ(2, 20)",
    "#include <unistd.h>\n#ifdef __GLIBC__",
    "#include <unistd.h>\n#define RECENT (_POSIX_VERSION >= 200112L)\n#if 1 && \\\n RECENT",
    "#include <stdarg.h>\n#include \"absent.h\"\n#if defined(va_copy) && !defined NOBODYS",
    "#if __has_builtin(__builtin_expect) && !__has_builtin(__builtin_nothing)",
    "#ifdef __has_attribute\n#define HAS(x) __has_attribute(x)\n#endif\n#if HAS(cold) && !HAS(tepid)",
    "#if defined(__has_include) && __has_include(<sys/stat.h>) && !__has_include(<sys/none.h>)",
    "#define HAS(x) __has_include(x)\n#if HAS(<unistd.h>)",
    "#ifdef _STDIO_H\n#error too early\n#endif\n#include <stdio.h>\n#ifdef _STDIO_H",
    "#ifndef EOF\n#include \"stdio.h\"",
    "#if __has_warning(\"-Wshadow\")",
];

const FALLBACKS: &str = "#include <sys/param.h>
#include <sys/queue.h>
#ifndef PATH_MAX
#define PATH_MAX 4096
#endif
#ifndef SLIST_FOREACH
#define SLIST_FOREACH(v, h, f) for (v = (h)->slh_first; v; v = v->f.sle_next)
#endif
int f(void) { char b[PATH_MAX] = {0}; b[PATH_MAX] = 0; return b[0]; }
struct n { int x; struct { struct n *sle_next; } l; };
struct h { struct n *slh_first; };
int g(const struct h *h) { const struct n *v; int s = 0; SLIST_FOREACH(v, h, l) s += v->x; return s; }
";

fn takes_the_compilers_branches(program: &str) -> Result<()> {
    let terminal = project()?;
    terminal.write("c.yaml", &format!("tools: {{cppcheck: {{path: {program}}}}}"))?;
    let bug = "int f(void) { int a[2] = {0}; return a[3]; }";
    let mut names = Vec::new();
    for (number, condition) in CONDITIONS.iter().enumerate() {
        for name in ["c", "cpp"].map(|extension| format!("{number:02}.{extension}")) {
            terminal.write(&name, &format!("{condition}\n{bug}\n#else\n#error wrong\n#endif\n"))?;
            names.push(name);
        }
    }
    let analyze = "--config c.yaml --invoke cppcheck";
    // Where cppcheck lacks the operator, only questions with one answer can be answered for it.
    terminal.write("probe.c", "#if __has_include(<probe.c>)\nhas_operator\n#endif\n")?;
    if !terminal.succeed(&format!("{program} -E -I. probe.c || true"))?.contains("has_operator") {
        names.retain(|name| name != "06.c");
        let script = format!("coretrace analyze {analyze} 06.c");
        expect_printing(&terminal, &script, 3, &["has no __has_include"]);
    }
    let found = findings(&terminal, &format!("{analyze} {}", names.join(" ")), 2);
    let overflows = found.iter().filter(|row| row.contains("arrayIndexOutOfBounds"));
    assert_eq!(Vec::from_iter(overflows.filter_map(|row| row.split(':').next())), names);

    terminal.write("fallback.c", FALLBACKS)?;
    let found = findings(&terminal, &format!("{analyze} fallback.c"), 2);
    assert!(found.iter().any(|row| row.contains("arrayIndexOutOfBounds")), "{found:?}");
    assert!(found.iter().all(|row| row.starts_with("fallback.c:9")), "{found:?}");

    terminal.write("a.c", &format!("{bug}\nint été;\n"))?;
    let script = format!("coretrace analyze {analyze} a.c --baseline k --update-baseline");
    expect_printing(&terminal, &script, 3, &["could not be parsed by cppcheck"]);
    Ok(())
}

#[test]
fn the_systems_cppcheck() -> Result<()> {
    takes_the_compilers_branches("cppcheck")
}

#[cfg(feature = "long")]
#[test]
fn the_newest_cppcheck() -> Result<()> {
    takes_the_compilers_branches("cppcheck-newest")
}
