//! With `--instrument`, each of clang's modes still does what it does in clang.

use std::fs;

use anyhow::{Result, ensure};
use coretrace_e2e::project::Project;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::Terminal;
use coretrace_e2e::toolchain::Toolchain;

const CHECKED: &str = "coretrace-cc --instrument -Werror";

const ASSEMBLY: &str = "
    .globl seven
seven:
    movl $7, %eax
    ret
    .section .note.GNU-stack, \"\", @progbits
";

const INLINED: &str = "static int square(int x) { return x * x; }
int sum(int *values, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) total += square(values[i]);
    return total;
}
";

fn with_each_clang(test: impl Fn(&Terminal) -> Result<()>) -> Result<()> {
    Toolchain::all().into_iter().try_for_each(|toolchain| {
        let clang = format!("clang {}", toolchain.major);
        test(&Terminal::new(toolchain)?).map_err(|error| error.context(clang))
    })
}

/// `script` calls the compiler `cc`. It must end with `status` and print something, and the shim
/// must do just the same.
fn same_as_clang(terminal: &Terminal, script: &str, status: i32) -> Result<()> {
    let with = |compiler: &str| -> Result<_> {
        let Outcome { status, stdout, stderr } =
            terminal.outcome(&format!("cc() {{ {compiler} \"$@\"; }}\n{script}"))?;
        Ok((status, stdout, stderr))
    };
    let (plain, checked) = (with("\"$CT_CLANG\"")?, with("coretrace-cc --instrument")?);
    ensure!(plain.0 == status && plain.1.len() + plain.2.len() > 0, "'{script}' gave {plain:?}");
    ensure!(plain == checked, "'{script}' gave\n{checked:?}\nand not\n{plain:?}");
    Ok(())
}

/// `script` must make an `a.out` that is checked, and print nothing.
fn builds(terminal: &Terminal, script: &str, site: &str) -> Result<()> {
    terminal.succeed_silently(&format!("rm -f a.out\n{script}\n./a.out"))?;
    terminal.expect_report("./a.out bug", "heap-buffer-overflow", site)
}

#[test]
fn questions_get_clangs_answers() -> Result<()> {
    let terminal = Terminal::newest()?;
    [
        "cc --version",
        "cc -v",
        "cc -###",
        "cc -dumpmachine",
        "cc -dumpversion",
        "cc -print-search-dirs",
        "cc -print-resource-dir",
        "cc -print-prog-name=ld",
        "cc -print-file-name=libc.so",
        "cc -print-libgcc-file-name",
        "cc -Wl,--version",
    ]
    .iter()
    .try_for_each(|script| same_as_clang(&terminal, script, 0))
}

#[test]
fn preprocessing_and_dependencies_are_clangs() -> Result<()> {
    with_each_clang(|terminal| {
        [
            "cc -Werror -E -P main.c",
            "echo 'A __LINE__' | cc -Werror -E -P -DA=b -",
            "cc -Werror -M main.c",
            "cc -Werror -MM -MP -MT target main.c",
            "cc -Werror -MD -c main.c; cat main.d",
            "cc -Werror -MMD -MF made -MQ '$a' -c main.c; cat made",
            "cc -Werror -Wp,-MD,made -c main.c; cat made",
        ]
        .iter()
        .try_for_each(|script| same_as_clang(terminal, script, 0))
    })
}

#[test]
fn diagnostics_and_status_are_clangs() -> Result<()> {
    with_each_clang(|terminal| {
        terminal.write("wrong.c", "int f(void) { return missing; }\n")?;
        [
            ("cc -Weverything -c main.c", 0),
            ("cc -Wextra -fsyntax-only -fcolor-diagnostics main.c", 0),
            ("cc -c main.c -Lunused", 0),
            ("cc -Wextra -Werror -c main.c", 1),
            ("cc -c wrong.c", 1),
            ("cc -c absent.c", 1),
            ("cc -fno-such-flag -c main.c", 1),
            ("cc main.c -o", 1),
        ]
        .iter()
        .try_for_each(|&(script, status)| same_as_clang(terminal, script, status))
    })
}

#[test]
fn the_optimizers_remarks_and_records_are_clangs() -> Result<()> {
    with_each_clang(|terminal| {
        terminal.write("sum.c", INLINED)?;
        [
            "cc -O2 -Rpass='inline|loop-vectorize' -c sum.c",
            "cc -O2 -foptimization-record-passes=inline -c sum.c; cat sum.opt.yaml",
        ]
        .iter()
        .try_for_each(|script| same_as_clang(terminal, script, 0))
    })
}

#[test]
fn a_time_trace_has_clangs_work_and_ours() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.succeed_silently(&format!(
        "{CHECKED} -ftime-trace -ftime-trace-granularity=0 -c main.c"
    ))?;
    let trace = terminal.read("main.json")?;
    ensure!(trace.contains("\"Frontend\"") && trace.contains("coretrace-instrument"), "{trace}");
    Ok(())
}

#[test]
fn commands_are_shown_and_run_only_with_v() -> Result<()> {
    let terminal = Terminal::newest()?;
    for (flag, runs) in [("-###", false), ("-v", true)] {
        let shown = terminal.succeed(&format!("{CHECKED} {flag} main.c"))?;
        ensure!(shown.contains("-fpass-plugin=") && shown.contains("libcoretrace_rt.a"), "{shown}");
        assert_eq!(terminal.path("a.out").exists(), runs, "{flag}");
    }
    Ok(())
}

#[test]
fn a_build_may_stop_and_go_on_at_any_stage() -> Result<()> {
    with_each_clang(|terminal| {
        for (flags, file) in
            [("-E", "x.i"), ("-c -emit-llvm", "x.bc"), ("-S", "x.s"), ("-c", "x.o"), ("-r", "r.o")]
        {
            let script = format!("{CHECKED} {flags} main.c -o {file}; {CHECKED} {file}");
            builds(terminal, &script, "main.c:4")?;
        }
        builds(terminal, &format!("{CHECKED} -save-temps main.c"), "main.c:4")?;
        terminal.succeed_silently(&format!("rm a.out; {CHECKED} -fsyntax-only main.c"))?;
        ensure!(!terminal.path("a.out").exists());
        Ok(())
    })
}

#[test]
fn sources_may_have_any_name_or_none() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.succeed("cp main.c text.txt; cp main.c 'two words.c'")?;
    terminal.write("outer", "--instrument @inner")?;
    terminal.write("inner", "-Werror 'two words.c'")?;
    builds(&terminal, &format!("{CHECKED} -x c text.txt"), "text.txt:4")?;
    builds(&terminal, &format!("{CHECKED} -x=c text.txt -o=x; mv x a.out"), "text.txt:4")?;
    builds(&terminal, &format!("{CHECKED} -x c - < main.c"), "<stdin>:4")?;
    builds(&terminal, "coretrace-cc @outer", "words.c:4")
}

#[test]
fn assembly_becomes_the_same_object_and_links() -> Result<()> {
    with_each_clang(|terminal| {
        for source in ["seven.s", "seven.S"] {
            terminal.write(source, ASSEMBLY)?;
            same_as_clang(terminal, &format!("cc -Werror -c {source}; cksum seven.o"), 0)?;
            builds(terminal, &format!("{CHECKED} {source} main.c"), "main.c:4")?;
        }
        Ok(())
    })
}

#[test]
fn code_from_a_precompiled_header_is_checked() -> Result<()> {
    with_each_clang(|terminal| {
        terminal.write("user.c", "")?;
        for (making, using) in [("", "-include all.h"), ("-fPIC", "-fPIC -include-pch all.h.pch")] {
            let script = format!(
                "cp main.c all.h; {CHECKED} {making} all.h -o all.h.pch; {CHECKED} {using} user.c"
            );
            builds(terminal, &script, "all.h:4")?;
        }
        Ok(())
    })
}

#[test]
fn ir_in_memory_goes_to_standard_output() -> Result<()> {
    let terminal = Terminal::newest()?;
    for flag in ["--in-mem", "--in-memory"] {
        let ir = terminal.succeed(&format!("{CHECKED} {flag} -S -emit-llvm main.c"))?;
        ensure!(ir.contains("@main(") && ir.contains("__coretrace_check"), "{ir}");
        ensure!(!terminal.path("main.ll").exists());
    }
    Ok(())
}

#[test]
fn optnone_keeps_the_optimizer_off_with_or_without_checks() -> Result<()> {
    with_each_clang(|terminal| {
        terminal.write("sum.c", INLINED)?;
        for (flags, is_optimized, is_checked) in [
            ("--ct-optnone", false, false),
            ("--ct-optnone --instrument", false, true),
            ("--ct-optnone --ct-no-optnone --instrument", true, true),
        ] {
            let ir =
                terminal.succeed(&format!("coretrace-cc {flags} -O2 -S -emit-llvm sum.c -o -"))?;
            let seen = (!ir.contains("@square("), ir.contains("@__coretrace_"));
            ensure!(seen == (is_optimized, is_checked), "{flags}:\n{ir}");
        }
        Ok(())
    })
}

#[test]
fn the_resource_folder_can_be_replaced() -> Result<()> {
    let terminal = Terminal::newest()?;
    let output = terminal.succeed(&format!(
        "mkdir -p 'my resources/include'; echo replaced > 'my resources/include/stddef.h'
         echo '#include <stddef.h>' | CT_CLANG_RESOURCE_DIR='my resources' {CHECKED} -E -P -"
    ))?;
    assert_eq!(output.trim(), "replaced");
    Ok(())
}

#[test]
fn the_runtime_can_be_elsewhere() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.succeed(r#"mkdir 'a, b'; mv "$CORETRACE"/lib/libcoretrace_rt.* 'a, b'"#)?;
    let Outcome { status, stderr, .. } = terminal.outcome(&format!("{CHECKED} main.c"))?;
    ensure!(status == 1 && stderr.contains("set CT_RUNTIME_LIB_DIR"), "{stderr}");
    builds(&terminal, &format!("CT_RUNTIME_LIB_DIR='a, b' {CHECKED} main.c"), "main.c:4")
}

#[test]
fn help_is_ours_with_two_dashes_and_clangs_with_one() -> Result<()> {
    let terminal = Terminal::newest()?;
    for script in ["coretrace-cc --help", "coretrace-cxx -h", "coretrace-cc"] {
        let help = terminal.succeed(script)?;
        ensure!(help.contains("--instrument") && help.contains("CT_CLANG"), "{help}");
    }
    same_as_clang(&terminal, "cc -help", 0)
}

#[test]
fn emitted_ir_is_instrumented_once() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        project.shim("--instrument -S -emit-llvm main.c -o once.ll")?;
        project.shim("--instrument -S -emit-llvm once.ll -o twice.ll")?;
        let hooks = |name| -> Result<usize> {
            Ok(fs::read_to_string(project.path(name))?.matches("@__coretrace_").count())
        };
        assert_eq!(hooks("once.ll")?, hooks("twice.ll")?);
        project.shim("--instrument twice.ll")?;
        project.expect_report()?;
    }
    Ok(())
}
