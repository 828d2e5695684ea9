//! `coretrace doctor`, on a sound installation and on ones with a fault each.

use std::fs;

use anyhow::{Result, ensure};
use coretrace_abi::layout;
use coretrace_e2e::project::Project;
use coretrace_e2e::run::{self, Outcome};
use coretrace_e2e::toolchain::Toolchain;

/// `setup` is shell code. Every one of `parts` must be in the findings, from the first problem on.
fn expect_problem(project: &Project, setup: &str, parts: &[&str]) -> Result<()> {
    let script = format!("export CT_CLANG=$CC; {setup}\nexec coretrace doctor");
    let Outcome { status, stdout, stderr } = run::outcome(&mut project.shell(&script))?;
    let problems = stdout.split_once("PROBLEM").unwrap_or_default().1;
    let is_named = parts.iter().all(|part| problems.contains(part));
    ensure!(status == 1 && is_named, "after '{setup}', status {status}:\n{stdout}{stderr}");
    Ok(())
}

#[test]
fn a_sound_installation_passes_with_every_clang_whatever_the_settings() -> Result<()> {
    let project = Project::moved()?;
    // A fetched clang is on no search path.
    for toolchain in Toolchain::all() {
        let body = format!("exec '{}' \"$@\"", toolchain.clang().display());
        project.script(&format!("clang-{}", toolchain.major), &body)?;
    }
    let findings =
        run::succeed(&mut project.shell("PATH=$PWD:$PATH CT_LOG_FILE=log coretrace doctor"))?;
    for Toolchain { major, .. } in Toolchain::all() {
        ensure!(findings.contains(&format!("clang {major}: checked C and C++")), "{findings}");
    }
    ensure!(findings.contains("moved prefix/lib") && !findings.contains("PROBLEM"), "{findings}");
    Ok(())
}

#[test]
fn a_missing_or_unsupported_clang_is_a_problem() -> Result<()> {
    let project = Project::newest()?;
    expect_problem(&project, "CT_CLANG=nowhere", &["'nowhere'", "set it to"])?;
    project.script("old", "echo clang version 11.0.1")?;
    expect_problem(&project, "CT_CLANG=./old", &["is clang 11", "set CT_CLANG to a clang"])
}

#[test]
fn missing_and_damaged_files_are_problems() -> Result<()> {
    let project = Project::moved()?;
    let archive = project.lib_dir().join(layout::RUNTIME_ARCHIVE);
    fs::write(project.lib_dir().join(layout::RUNTIME_SHARED), "damaged")?;
    expect_problem(&project, "", &["cannot link with the shared runtime", "make install"])?;
    fs::write(&archive, "damaged")?;
    expect_problem(&project, "", &["cannot link with the runtime's archive", "make install"])?;
    fs::write(project.toolchain.plugin(), "damaged")?;
    expect_problem(&project, "", &["cannot compile with the plugin", "make install"])?;
    fs::remove_file(project.toolchain.plugin())?;
    fs::remove_file(archive)?;
    expect_problem(&project, "", &["libcoretrace_rt.a' is missing", "install the headers of LLVM"])
}

#[test]
fn an_incomplete_toolchain_is_a_problem() -> Result<()> {
    let project = Project::newest()?;
    for (flag, parts) in [
        ("-nostdinc", ["cannot compile plain C", "libc6-dev", "'stdlib.h' file not found"]),
        ("--ld-path=/nowhere", ["cannot link plain C", "binutils", "/nowhere"]),
        ("-nostdinc++", ["cannot build plain C++", "libstdc++-", "'new' file not found"]),
    ] {
        project.script("crippled", &format!("exec $CC {flag} \"$@\""))?;
        expect_problem(&project, "CT_CLANG=./crippled", &parts)?;
    }
    Ok(())
}

#[test]
fn a_probe_that_finds_no_bug_is_a_problem() -> Result<()> {
    let project = Project::newest()?;
    project.script(
        "blind",
        "exec $CC \"$@\" -w '-Dmain(...)=main(int n, char **v) {} int f(__VA_ARGS__)'",
    )?;
    expect_problem(&project, "CT_CLANG=./blind", &["planted overflow was not reported"])
}

#[test]
fn limits_of_the_system_are_problems() -> Result<()> {
    let project = Project::newest()?;
    expect_problem(&project, "ulimit -v 8000000", &["'ulimit -v unlimited'"])?;
    expect_problem(&project, "ulimit -d 8000000", &["'ulimit -d unlimited'"])?;
    expect_problem(&project, "TMPDIR=/nowhere", &["set TMPDIR"])
}
