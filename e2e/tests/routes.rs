//! Ways to build and run a checked program that one fixture file cannot express.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_abi::{layout, symbols};
use coretrace_e2e::project::{HOST, Project};
use coretrace_e2e::run::{self, Outcome};
use coretrace_e2e::toolchain::Toolchain;

#[test]
fn the_bare_plugin_works_with_the_archive() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        let archive = project.lib_dir().join(layout::RUNTIME_ARCHIVE);
        run::succeed(project.bare_plugin("-g -O2 main.c").arg(archive))?;
        project.expect_report()?;
    }
    Ok(())
}

#[test]
fn the_bare_plugin_works_with_the_shared_runtime() -> Result<()> {
    let project = Project::newest()?;
    let mut clang = project.bare_plugin("-g -O0 main.c -lcoretrace_rt");
    clang.arg("-L").arg(project.lib_dir()).arg("-rpath").arg(project.lib_dir());
    run::succeed(&mut clang)?;
    project.expect_report()
}

#[test]
fn linking_without_the_runtime_names_the_abi_symbol() -> Result<()> {
    let project = Project::newest()?;
    project.shim("--instrument -c main.c")?;
    let Outcome { status, stderr, .. } = run::outcome(&mut project.clang("main.o"))?;
    ensure!(status != 0 && stderr.contains(symbols::ABI_VERSION), "status {status}:\n{stderr}");
    Ok(())
}

#[test]
fn a_checked_library_in_a_plain_program_finds_the_bug_or_says_why_not() -> Result<()> {
    let project = Project::newest()?;
    fs::write(project.path("empty.c"), "")?;
    project.shim("--instrument -shared -fPIC main.c -o checked.so")?;
    project.shim("empty.c ./checked.so")?;
    let program = || run::program(&project.path("a.out"), "");
    run::succeed(&mut program())?;
    let Outcome { stderr, .. } = run::outcome(program().arg("bug"))?;
    ensure!(stderr.contains("==ct=="), "the heap went unchecked in silence");
    Ok(())
}

#[test]
fn a_plain_program_with_the_runtime_preloaded_checks_a_loaded_library() -> Result<()> {
    let project = Project::newest()?;
    fs::write(project.path("host.c"), HOST)?;
    project.shim("--instrument -shared -fPIC main.c -o checked.so")?;
    project.shim("host.c")?;
    let mut host = project.inside(Command::new(project.path("a.out")), "bug");
    host.env_clear().env("CT_BOUNDS_NO_ABORT", "1").env("LD_LIBRARY_PATH", project.lib_dir());
    let Outcome { stderr, .. } = run::outcome(host.env("LD_PRELOAD", layout::RUNTIME_SHARED))?;
    ensure!(stderr.contains("access=main.c:4:"), "{stderr}");
    Ok(())
}

#[test]
fn lld_links_with_and_without_link_time_optimization() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        for flags in ["-Wl,--gc-sections,--icf=all", "-static", "-flto", "-flto=thin"] {
            project.shim(&format!("--instrument -O2 -fuse-ld=lld {flags} main.c"))?;
            project.expect_report().map_err(|error| error.context(flags))?;
        }
    }
    Ok(())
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

#[test]
fn a_prefix_works_after_moving_to_a_path_with_a_space() -> Result<()> {
    let mut project = Project::newest()?;
    let moved = project.path("moved prefix");
    run::succeed(Command::new("cp").arg("-RH").arg(&project.toolchain.prefix).arg(&moved))?;
    project.toolchain.prefix = moved;
    fs::write(project.path("host.c"), HOST)?;
    project.shim("--instrument -shared -fPIC main.c -o checked.so")?;
    project.shim("--instrument host.c")?;
    let needed = run::succeed(&mut project.inside(Command::new("ldd"), "checked.so"))?;
    ensure!(needed.contains("moved prefix/"), "{needed}");
    project.expect_report()
}

#[test]
fn the_header_serves_strict_c_and_cxx() -> Result<()> {
    let project = Project::newest()?;
    let source = "#include <coretrace.h>\nint main(void) { return !*coretrace_version(); }\n";
    for (name, standard) in [("user.c", "c99"), ("user.cpp", "c++98")] {
        fs::write(project.path(name), source)?;
        project.shim(&format!("--instrument -std={standard} -Wall -pedantic -Werror {name}"))?;
        run::succeed(&mut run::program(&project.path("a.out"), ""))?;
    }
    Ok(())
}

#[test]
fn the_runtimes_export_only_the_listed_symbols() -> Result<()> {
    let lib_dir = Toolchain::newest().prefix.join(layout::LIB_DIR);
    // The shell matches globs as the linker does.
    let globs = symbols::exported().collect::<Vec<_>>().join("|");
    let unlisted = format!("for name; do case $name in {globs}) ;; *) echo $name; esac; done");
    for (file, table) in [(layout::RUNTIME_ARCHIVE, "-g"), (layout::RUNTIME_SHARED, "-D")] {
        let mut nm = Command::new("nm");
        let listing = run::succeed(nm.args([table, "--defined-only"]).arg(lib_dir.join(file)))?;
        let names: Vec<_> =
            listing.lines().filter_map(|line| line.split_whitespace().nth(2)).collect();
        ensure!(names.contains(&symbols::ABI_VERSION) && names.contains(&"malloc"), "{listing}");
        let extra = run::succeed(Command::new("sh").args(["-c", &unlisted, "sh"]).args(names))?;
        ensure!(extra.is_empty(), "{file} also exports:\n{extra}");
    }
    Ok(())
}

#[test]
fn reports_have_colour_only_on_a_terminal_without_no_color() -> Result<()> {
    // Runs its arguments with a terminal as stderr, and copies what they write to stdout.
    const TERMINAL: &str = "#include <pty.h>
        #include <unistd.h>
        int main(int count, char **arguments) {
            int terminal;
            char byte;
            if (forkpty(&terminal, 0, 0, 0) == 0)
                return execv(arguments[1], arguments + 1);
            while (read(terminal, &byte, 1) == 1)
                write(1, &byte, 1);
        }";
    let project = Project::newest()?;
    fs::write(project.path("terminal.c"), TERMINAL)?;
    project.shim("terminal.c -lutil -o terminal")?;
    project.shim("--instrument main.c")?;
    ensure!(!project.run_twice()?.stderr.contains('\x1b'), "colour in a pipe");
    for (setup, has_colour) in
        [("", true), ("export NO_COLOR=1", false), ("export NO_COLOR=", true)]
    {
        let mut terminal = run::program(&project.path("terminal"), setup);
        let shown = run::succeed(terminal.args(["./a.out", "bug"]))?;
        ensure!(shown.contains("ct: heap-buffer-overflow"), "{shown}");
        ensure!(shown.contains('\x1b') == has_colour, "after '{setup}':\n{shown}");
    }
    Ok(())
}

#[test]
fn every_form_of_debug_information_gives_lines() -> Result<()> {
    let project = Project::newest()?;
    for flags in ["-g0", "-gdwarf-4", "-g -gz", "-g -gsplit-dwarf"] {
        project.shim(&format!("--instrument -O2 {flags} main.c"))?;
        project.expect_report().map_err(|error| error.context(flags))?;
    }
    Ok(())
}

#[test]
fn a_stripped_program_reports_offsets() -> Result<()> {
    let project = Project::newest()?;
    project.shim("--instrument -s main.c")?;
    let Outcome { status, stderr, .. } = project.run_twice()?;
    ensure!(status == 134 && stderr.contains("a.out+0x"), "status {status}:\n{stderr}");
    Ok(())
}
