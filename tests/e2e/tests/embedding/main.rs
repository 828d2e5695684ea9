//! The compile library, in programs that live outside its prefix.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_abi::layout;
use coretrace_e2e::project::Project;
use coretrace_e2e::run::{self, Outcome};

const ARCHIVE: &str = "libcoretrace_compiler.a";
const SHARED: &str = "libcoretrace_compiler.so";

fn project() -> Result<Project> {
    let project = Project::moved()?;
    project.copy_in("fixtures/projects/embedding")?;
    Ok(project)
}

/// Links `library` to what `arguments` name, as `host`.
fn build(project: &Project, arguments: &str, library: &str) -> Result<()> {
    let shim = project.toolchain.shim_for("host.c".as_ref());
    let mut shim = project.inside(shim, "-Wall -Wextra -Werror -pthread -o host");
    shim.args(arguments.split_whitespace()).arg(project.lib_dir().join(library));
    run::succeed(shim.arg("-I").arg(project.toolchain.prefix.join(layout::INCLUDE_DIR))).map(drop)
}

fn host(project: &Project, case: &str) -> Command {
    let mut host = run::program(&project.path("host"), "");
    host.arg(case).env("CT_CLANG", project.toolchain.clang());
    host
}

fn expect_silence(host: &mut Command) -> Result<()> {
    let Outcome { status, stdout, stderr } = run::outcome(host)?;
    ensure!(status == 0 && stdout.is_empty() && stderr.is_empty(), "{status}:\n{stdout}{stderr}");
    Ok(())
}

#[test]
fn each_mode_gives_its_product_and_no_other() -> Result<()> {
    let project = project()?;
    build(&project, "host.c", ARCHIVE)?;
    expect_silence(&mut host(&project, "modes"))?;
    ensure!(fs::read_to_string(project.path("main.d"))?.starts_with("main.bc: main.c"));
    project.expect_report()
}

#[test]
fn failures_are_returned_to_a_host_that_is_itself_checked() -> Result<()> {
    let project = project()?;
    build(&project, "--instrument host.c", ARCHIVE)?;
    expect_silence(host(&project, "failures").env("CT_LEAKS", "lost"))
}

#[test]
fn threads_with_the_smallest_stacks_get_their_own_results() -> Result<()> {
    let project = project()?;
    for (arguments, library) in [("host.c", SHARED), ("-static host.c", ARCHIVE)] {
        build(&project, arguments, library)?;
        expect_silence(host(&project, "threads").env("LD_LIBRARY_PATH", project.lib_dir()))?;
    }
    Ok(())
}

#[test]
fn the_cxx_header_builds_a_checked_program() -> Result<()> {
    let project = project()?;
    build(&project, "-std=c++11 -pedantic host.cpp", ARCHIVE)?;
    expect_silence(&mut host(&project, ""))?;
    project.expect_report()
}

#[test]
fn the_shared_library_finds_its_prefix_after_a_change_of_folder() -> Result<()> {
    let project = project()?;
    build(&project, "-DCORETRACE_NO_PREFIX_HINT host.c", SHARED)?;
    fs::rename(&project.toolchain.prefix, project.path("again"))?;
    expect_silence(host(&project, "from_elsewhere").env("LD_LIBRARY_PATH", "again/lib"))
}

#[test]
fn a_static_host_whose_prefix_has_gone_compiles_plainly_or_follows_path() -> Result<()> {
    let project = project()?;
    build(&project, "host.c", ARCHIVE)?;
    fs::rename(&project.toolchain.prefix, project.path("again"))?;
    // Only the linker, so that no CoreTrace of this machine is found.
    fs::create_dir(project.path("tools"))?;
    std::os::unix::fs::symlink("/usr/bin/ld", project.path("tools/ld"))?;
    let with_path = |case, folder| {
        let mut host = project.inside(Command::new(project.path("host")), case);
        host.env("PATH", project.path(folder)).env("CT_CLANG", project.toolchain.clang());
        expect_silence(&mut host)
    };
    with_path("without_installation", "tools")?;
    with_path("from_elsewhere", "again/bin")
}

#[test]
fn only_the_interface_is_exported() -> Result<()> {
    let lib_dir: PathBuf = Project::newest()?.lib_dir();
    for (library, table) in [(ARCHIVE, "--extern-only"), (SHARED, "--dynamic")] {
        let mut nm = Command::new("nm");
        let listing = run::succeed(nm.args([table, "--defined-only"]).arg(lib_dir.join(library)))?;
        let mut names: Vec<_> = listing.lines().filter_map(|line| line.split(' ').nth(2)).collect();
        names.sort_unstable();
        let interface = "compile_c coretrace_compile coretrace_compile_result_free \
                         coretrace_compiler_note_header";
        ensure!(names.join(" ") == interface, "{library} exports {names:?}");
    }
    Ok(())
}

#[test]
fn the_archive_links_beside_another_rust_library() -> Result<()> {
    let project = project()?;
    let other = "#[no_mangle] pub extern \"C\" fn other() -> bool {
        std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(1))).is_err()
    }";
    fs::write(project.path("other.rs"), other)?;
    let caller = "_Bool other(void); void _exit(int);
        __attribute__((constructor)) static void call(void) { if (!other()) _exit(3); }";
    fs::write(project.path("caller.c"), caller)?;
    run::succeed(&mut project.inside(Command::new("rustc"), "--crate-type=staticlib other.rs"))?;
    build(&project, "--instrument host.c caller.c libother.a", ARCHIVE)?;
    expect_silence(&mut host(&project, "from_elsewhere"))
}
