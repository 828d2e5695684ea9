//! Findings in headers, and headers as inputs.

use anyhow::Result;
use coretrace_e2e::status::{CLEAN, FINDINGS, INCOMPLETE, USAGE};
use coretrace_e2e::terminal::{Terminal, expect, expect_saying};

use crate::project::{assert_has, project, write_database};

/// Has a finding of a lock rule, of a modelled rule and of a stack rule, on lines 4 to 6.
fn header(name: &str) -> String {
    format!(
        "#include <pthread.h>
        static inline int {name}(pthread_mutex_t *m, int n) {{
            int pair[2] = {{0}};
            pthread_mutex_lock(m); if (n) return 1;
            pair[2] = 0;
            volatile char row[n + 1]; row[0] = 0;
            pthread_mutex_unlock(m);
            return row[0] + pair[0];
        }}"
    )
}

fn user(name: &str) -> String {
    format!("#include <{name}.h>\nint use_{name}(void *m) {{ return {name}(m, WANTED); }}\n")
}

/// Two units include `app/include/own.h`, one of them through a link. A third includes nothing.
fn app() -> Result<Terminal> {
    let terminal = project(&[
        ("app/include/own.h", &header("own")),
        ("app/include/unused.h", ""),
        ("app/a.c", &user("own")),
        ("app/b.c", &user("own").replace("<own.h>", "\"link/own.h\"").replace("use_", "b_")),
        ("app/c.c", "int c;\n"),
        ("app/README.md", ""),
    ])?;
    write_database(&terminal, "-Iinclude -DWANTED=1", &["a.c", "b.c", "c.c"])?;
    terminal.succeed("mv compile_commands.json app; cd app; mkdir .git; ln -s include link")?;
    Ok(terminal)
}

#[track_caller]
fn files_with_findings(terminal: &Terminal, script: &str, status: i32) -> Vec<String> {
    let stdout = expect(terminal, &format!("cd app; {script}"), status).stdout;
    let findings = stdout.lines().filter(|line| line.ends_with(']'));
    findings.map(|line| line.split(':').next().unwrap().to_owned()).collect()
}

#[test]
fn each_finding_in_an_own_header_is_reported_once() -> Result<()> {
    let terminal = app()?;
    for (script, status, count) in [
        ("coretrace analyze --cache-dir cache --skip-own-headers", CLEAN, 0),
        ("coretrace analyze --cache-dir cache", FINDINGS, 3),
        ("coretrace analyze --cache-dir cache --exclude '*.h'", CLEAN, 0),
        ("cpp-sentinel analyze", 0, 0),
        ("cpp-sentinel analyze --header-filter include", 1, 1),
    ] {
        assert_eq!(files_with_findings(&terminal, script, status), vec!["include/own.h"; count]);
    }
    Ok(())
}

#[test]
fn the_headers_of_dependencies_are_left_out() -> Result<()> {
    let terminal = project(&[
        ("outside/far.h", &header("far")),
        ("app/system/sys.h", &header("sys")),
        ("app/build/_deps/got.h", &header("got")),
        ("app/a.c", &["far", "sys", "got"].map(user).concat()),
    ])?;
    let analyze = |options: &str| {
        let flags = "-DWANTED=1 -I../outside -isystem system -Ibuild/_deps";
        format!(
            "coretrace analyze --enable VLAUsage,unbalanced-lock --fail-on none {options} a.c -- {flags}"
        )
    };
    // Nothing tells where a project without a work tree ends.
    let found = files_with_findings(&terminal, &analyze(""), CLEAN);
    assert!(found.len() == 2 && found.iter().all(|file| file.ends_with("/far.h")), "{found:?}");
    terminal.succeed("mkdir app/.git")?;
    assert_eq!(files_with_findings(&terminal, &analyze(""), CLEAN), [""; 0]);
    let found = files_with_findings(&terminal, &analyze("--include-compdb-deps"), CLEAN);
    assert_eq!(found, ["build/_deps/got.h"; 2]);
    Ok(())
}

#[test]
fn a_list_of_changed_files_can_be_analyzed() -> Result<()> {
    let terminal = app()?;
    for (arguments, status, said) in [
        ("--compile-commands . include/own.h", FINDINGS, "Analyzed 2 units"),
        ("--compile-commands . --skip-own-headers link/own.h", FINDINGS, "Analyzed 2 units"),
        ("--compile-commands . c.c README.md", CLEAN, "README.md is left out"),
        ("--compile-commands . c.c include/unused.h", CLEAN, "unused.h is left out"),
        (
            "--compile-commands . README.md",
            CLEAN,
            "README.md is left out, since no unit compiles or includes it\nAnalyzed 0 units",
        ),
        ("--compile-commands . c.c gone.h", USAGE, "gone.h is not in the compile database"),
        ("include/own.h README.md", FINDINGS, "Analyzed 2 units"),
    ] {
        expect_saying(&terminal, &format!("cd app; coretrace analyze {arguments}"), status, said);
    }
    Ok(())
}

#[test]
fn a_file_alone_takes_its_flags_from_a_database_nearby() -> Result<()> {
    let terminal = app()?;
    terminal.write("app/unlisted.c", "int unlisted;\n")?;
    expect_saying(&terminal, "coretrace analyze app/a.c app/unlisted.c", FINDINGS, "2 units");
    expect(&terminal, "coretrace analyze --compile-commands= app/a.c", INCOMPLETE);
    expect(&terminal, "coretrace analyze app/a.c -- -DOTHER", INCOMPLETE);
    terminal.write("app/c.c", "#ifdef WANTED\n#error has the database's flags\n#endif\n")?;
    expect(&terminal, "cd app; cpp-sentinel analyze c.c", CLEAN);
    expect(&terminal, "cd app; ctrace --invoke ctrace_stack_analyzer --input c.c", CLEAN);
    terminal.write("app/compile_commands.json", "[")?;
    expect_saying(&terminal, "coretrace analyze app/c.c", CLEAN, "is not a compile database");
    Ok(())
}

#[test]
fn a_run_on_some_units_keeps_the_baselines_entries_for_headers() -> Result<()> {
    let terminal = app()?;
    // This unit reads the header, but has no code for the function that it does not call.
    terminal.write("app/c.c", "#include <own.h>\nint c;\n")?;
    let analyze = "cd app; coretrace analyze --baseline known.json";
    terminal.succeed(&format!("{analyze} --update-baseline"))?;
    terminal.succeed(&format!("{analyze} --update-baseline c.c"))?;
    assert_has(&expect(&terminal, analyze, CLEAN).stderr, &["0 new, 3 known"]);
    Ok(())
}

#[test]
fn only_a_run_on_all_its_includers_fixes_a_headers_entry() -> Result<()> {
    let take = "#include <pthread.h>
        static inline void peek(pthread_mutex_t *m, int n) {
            pthread_mutex_lock(m);
            if (EARLY && n) return;
            pthread_mutex_unlock(m);
        }";
    let user = |early| format!("#define EARLY {early}\n#include \"h.h\"\nvoid *f{early} = peek;\n");
    let terminal = project(&[("h.h", take), ("a.c", &user(0)), ("b.c", &user(1)), ("c.c", "")])?;
    write_database(&terminal, "", &["a.c", "b.c", "c.c"])?;
    let update = "--baseline known.json --update-baseline";
    for part in ["", "a.c", "--include a.c", "--exclude b.c", "--shard 1/2", "a.c -- -DX"] {
        expect_saying(&terminal, &format!("coretrace analyze {update} {part}"), CLEAN, "holds 1");
    }
    terminal.write("b.c", &user(0))?;
    terminal.succeed(
        "cp known.json old.json
        for n in 1 2; do coretrace analyze --shard $n/2 --format sarif -o $n.sarif; done",
    )?;
    for whole in ["analyze", "analyze --exclude c.c", "merge 1.sarif 2.sarif"] {
        let script = format!("cp old.json known.json; coretrace {whole} {update}");
        expect_saying(&terminal, &script, CLEAN, "1 fixed");
    }
    Ok(())
}

#[test]
fn a_lock_cycle_that_lies_wholly_in_a_header_is_reported() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write(
        "locks.h",
        "#include <pthread.h>
        extern pthread_mutex_t a, b;
        #define BOTH(x, y) pthread_mutex_lock(&x), pthread_mutex_lock(&y), \\
            pthread_mutex_unlock(&y), pthread_mutex_unlock(&x)
        static inline void forward(void) { BOTH(a, b); }
        static inline void backward(void) { BOTH(b, a); }\n",
    )?;
    terminal.write("a.c", "#include \"locks.h\"\nvoid f(void) { forward(); backward(); }\n")?;
    let report = expect(&terminal, "coretrace analyze a.c", 2).stdout;
    assert!(
        report.starts_with("locks.h:5:") && report.contains("lock-order-inversion"),
        "{report}"
    );
    Ok(())
}
