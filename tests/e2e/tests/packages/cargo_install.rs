//! `cargo install --git`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::project::{HOST, Project};
use coretrace_e2e::run::{self, Outcome};

/// One test, because each installation builds everything afresh.
#[test]
fn installed_commands_work_once_the_sources_are_gone() -> Result<()> {
    let project = Project::newest()?;
    install(&project)?;
    a_parallel_build_unpacks_once(&project)?;
    every_command_works(&project)?;
    no_cache_is_a_clear_error(&project)?;
    a_prefix_around_the_command_is_ignored(&project)
}

/// Leaves `tools/bin`, and neither the repository, Cargo's checkout of it nor anything built.
fn install(project: &Project) -> Result<()> {
    let sources = tempfile::tempdir()?;
    let [repository, home] = ["repository", "cargo home"].map(|name| sources.path().join(name));
    // The files as they stand, committed or not.
    let snapshot = r#"mkdir "$1" && tar -c --exclude=./target --exclude=./.git . | tar -xC "$1" &&
        cd "$1" && git init -q && git add -A &&
        git -c user.name=test -c user.email= -c commit.gpgsign=false commit -qm snapshot"#;
    let mut shell = Command::new("sh");
    run::succeed(shell.current_dir(workspace()).args(["-c", snapshot, "sh"]).arg(&repository))?;

    fs::create_dir(&home)?;
    let usual = env::var_os("CARGO_HOME").map(PathBuf::from);
    let usual = usual.or_else(|| Some(env::home_dir()?.join(".cargo"))).context("no home")?;
    for shared in ["registry", "config.toml", ".package-cache", ".package-cache-mutate"] {
        if usual.join(shared).exists() {
            symlink(usual.join(shared), home.join(shared))?;
        }
    }
    let cargo = || {
        let mut cargo = project.inside(Command::new(env!("CARGO")), "install --root tools --git");
        cargo.arg(format!("file://{}", repository.display())).arg("coretrace");
        cargo.env("CARGO_HOME", &home).env("CARGO_TARGET_DIR", sources.path().join("target"));
        cargo.envs(run::UNOPTIMIZED_COMMANDS);
        cargo
    };
    let Outcome { status, stderr, .. } = run::outcome(cargo().env("LLVM_CONFIG", "/no/llvm"))?;
    ensure!(status != 0 && stderr.contains("LLVM_CONFIG names /no/llvm"), "{stderr}");
    ensure!(!project.path("tools/bin/coretrace-cc").exists());
    let config = project.toolchain.clang().with_file_name("llvm-config");
    run::succeed(cargo().env("LLVM_CONFIG", config))?;
    Ok(sources.close()?)
}

/// Runs in the project, with the installed commands on `PATH` and a home folder of its own.
fn shell(project: &Project, script: &str) -> Command {
    let mut shell = project.inside(Command::new("sh"), "-ec");
    shell.arg(format!("PATH=$PWD/tools/bin:$PATH\n{script}"));
    shell.env("HOME", project.path("my home")).env_remove("XDG_CACHE_HOME").env_remove("MAKEFLAGS");
    shell.env("CT_CLANG", project.toolchain.clang());
    shell
}

/// Each file's name, inode and time.
fn cached(project: &Project) -> Result<String> {
    run::succeed(&mut shell(
        project,
        "find ~/.cache/coretrace -type f -printf '%P %i %T@\n' | sort",
    ))
}

fn a_parallel_build_unpacks_once(project: &Project) -> Result<()> {
    fs::write(project.path("Makefile"), "%.o:; coretrace-cc --instrument -c main.c -o $@\n")?;
    run::succeed(&mut shell(project, "make -j $(seq -f %g.o 24)"))?;
    let first = cached(project)?;
    ensure!(first.matches("libcoretrace_rt.a").count() == 1 && !first.contains(".tmp"), "{first}");
    run::succeed(&mut shell(project, "coretrace-cc --instrument 24.o"))?;
    ensure!(cached(project)? == first, "a later run wrote to the cache");
    project.expect_report()
}

fn every_command_works(project: &Project) -> Result<()> {
    fs::write(project.path("host.c"), HOST)?;
    for script in [
        "coretrace-cxx --instrument -O2 -x c main.c",
        "coretrace-cc --instrument -shared -fPIC main.c -o checked.so
         coretrace-cc --instrument host.c",
        r#"coretrace doctor
           eval '"$CT_CLANG"' -g main.c "$(coretrace flags --quoted --cflags --ldflags)""#,
    ] {
        fs::remove_dir_all(project.path("my home"))?;
        fs::remove_file(project.path("a.out"))?;
        run::succeed(&mut shell(project, script))?;
        project.expect_report().context(script)?;
    }
    Ok(())
}

fn no_cache_is_a_clear_error(project: &Project) -> Result<()> {
    // Below a file, where even root cannot write.
    let homeless = |script| shell(project, &format!("HOME=$PWD/main.c; {script}"));
    for script in ["coretrace-cc --instrument main.c", "coretrace flags --cflags"] {
        let Outcome { status, stderr, .. } = run::outcome(&mut homeless(script))?;
        ensure!(status == 1 && stderr.contains("set XDG_CACHE_HOME"), "{script}: {stderr}");
    }
    run::succeed(&mut homeless("coretrace-cc --help && coretrace --help"))?;
    run::succeed(&mut homeless("XDG_CACHE_HOME=$PWD/other coretrace-cc --instrument main.c"))?;
    ensure!(project.path("other/coretrace").is_dir());
    Ok(())
}

fn a_prefix_around_the_command_is_ignored(project: &Project) -> Result<()> {
    symlink(project.lib_dir(), project.path("tools/lib"))?;
    let script = "coretrace-cc --instrument -### main.c 2>&1";
    let commands = run::succeed(&mut shell(project, script))?;
    ensure!(
        !commands.contains("tools/lib/coretrace/") && commands.contains("my home"),
        "{commands}"
    );
    Ok(())
}
