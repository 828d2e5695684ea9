//! The CMake package, from a prefix that was moved to a path with a space.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_abi::layout;
use coretrace_e2e::folders::workspace;
use coretrace_e2e::project::Project;
use coretrace_e2e::report::ABORTED;
use coretrace_e2e::run::{self, Outcome};

fn configure(project: &Project, source: &Path, arguments: &[&str]) -> Command {
    let mut cmake = project.inside(Command::new("cmake"), "-B build");
    let clang = project.toolchain.clang().display().to_string();
    let (folder, version) = clang.rsplit_once("clang").expect("a clang");
    cmake.env("CC", &clang).env("CXX", format!("{folder}clang++{version}"));
    cmake.env("CMAKE_PREFIX_PATH", &project.toolchain.prefix).arg("-S").arg(source).args(arguments);
    cmake
}

fn build(project: &Project) -> Result<()> {
    let Outcome { status, stdout, stderr } =
        run::outcome(&mut project.inside(Command::new("cmake"), "--build build"))?;
    ensure!(status == 0, "the build gave {status}:\n{stdout}{stderr}");
    Ok(())
}

fn built(project: &Project, name: &str) -> Command {
    let mut program = run::program(&project.path("build").join(name), "");
    program.env("CT_CLANG", project.toolchain.clang());
    program
}

fn every_kind_of_target(generator: &str, build_type: &str) -> Result<Project> {
    let project = Project::moved()?;
    for file in fs::read_dir(workspace().join("fixtures/projects/cmake"))? {
        let file = file?;
        fs::copy(file.path(), project.folder.path().join(file.file_name()))?;
    }
    project.copy_in("fixtures/projects/embedding")?;
    let build_type = format!("-DCMAKE_BUILD_TYPE={build_type}");
    run::succeed(&mut configure(&project, ".".as_ref(), &["-G", generator, &build_type]))?;
    build(&project)?;

    let has_bug =
        [("executable", ABORTED), ("STATIC", ABORTED), ("OBJECT", ABORTED), ("SHARED", ABORTED)];
    for (name, expected) in has_bug.into_iter().chain([("goes_on", 0)]) {
        let Outcome { status, stderr, .. } = run::outcome(&mut built(&project, name))?;
        ensure!(status == 0 && stderr.is_empty(), "innocent {name} gave {status}:\n{stderr}");
        let Outcome { status, stderr, .. } = run::outcome(built(&project, name).arg("x"))?;
        let is_exact = stderr.contains("ct: heap-buffer-overflow") && stderr.contains("main.c:4:");
        ensure!(status == expected && is_exact, "{name} gave {status}:\n{stderr}");
    }
    let Outcome { stderr, .. } = run::outcome(built(&project, "no_bounds").arg("x"))?;
    ensure!(!stderr.contains("main.c:4:"), "{stderr}");
    run::succeed(&mut built(&project, "own_malloc"))?;
    run::succeed(built(&project, "static_host").arg("from_elsewhere"))?;
    run::succeed(built(&project, "shared_host").arg("from_elsewhere"))?;
    Ok(project)
}

#[test]
fn every_kind_of_target_with_makefiles_keeps_full_debug_information() -> Result<()> {
    let project = every_kind_of_target("Unix Makefiles", "Debug")?;
    let mut readelf = project.inside(Command::new("readelf"), "--debug-dump=info build/executable");
    ensure!(run::succeed(&mut readelf)?.contains("DW_TAG_variable"));
    Ok(())
}

#[test]
fn every_kind_of_target_with_ninja() -> Result<()> {
    every_kind_of_target("Ninja", "Release").map(drop)
}

#[test]
fn a_new_plugin_compiles_the_objects_again() -> Result<()> {
    let project = Project::moved()?;
    let lists = "cmake_minimum_required(VERSION 3.18)\nproject(App C)\nadd_executable(app main.c)
        find_package(CoreTrace)\ncoretrace_instrument(app)";
    fs::write(project.path("CMakeLists.txt"), lists)?;
    run::succeed(&mut configure(&project, ".".as_ref(), &["-GNinja"]))?;
    let compiles = || -> Result<bool> {
        Ok(run::succeed(&mut project.inside(Command::new("cmake"), "--build build"))?
            .contains("main.c.o"))
    };
    ensure!(compiles()? && !compiles()?);
    let plugin = project.toolchain.plugin();
    fs::write(&plugin, [fs::read(&plugin)?, vec![0]].concat())?;
    ensure!(compiles()?);
    Ok(())
}

#[test]
fn the_compile_library_serves_a_build_with_address_sanitizer() -> Result<()> {
    let project = Project::moved()?;
    let lists = "cmake_minimum_required(VERSION 3.18)\nproject(App C)
        set(CMAKE_EXE_LINKER_FLAGS -fsanitize=address)
        find_package(CoreTrace REQUIRED COMPONENTS compilerlib)";
    fs::write(project.path("CMakeLists.txt"), lists)?;
    run::succeed(&mut configure(&project, ".".as_ref(), &[])).map(drop)
}

fn expect_working_example(project: &Project) -> Result<()> {
    build(project)?;
    ensure!(run::succeed(&mut built(project, "scores"))? == "24\n");
    let Outcome { status, stderr, .. } = run::outcome(built(project, "scores").arg("4"))?;
    let parts = ["ct: heap-buffer-overflow READ", "total.c:4:", "scores.cpp:9:"];
    ensure!(
        status == ABORTED && parts.iter().all(|part| stderr.contains(part)),
        "{status}:\n{stderr}"
    );
    let ir = run::succeed(built(project, "show-ir").arg("../main.c"))?;
    ensure!(ir.contains("@__coretrace_"), "{ir}");
    Ok(())
}

#[test]
fn the_example_works_with_find_package() -> Result<()> {
    let project = Project::moved()?;
    run::succeed(&mut configure(&project, &workspace().join("examples/cmake"), &["-GNinja"]))?;
    expect_working_example(&project)
}

#[test]
fn the_example_works_with_the_shim_as_its_compiler() -> Result<()> {
    let project = Project::moved()?;
    let mut cmake = configure(&project, &workspace().join("examples/cmake"), &["-GNinja"]);
    let bin = project.toolchain.prefix.join(layout::BIN_DIR);
    cmake.env("CC", bin.join("coretrace-cc")).env("CXX", bin.join("coretrace-cxx"));
    run::succeed(&mut cmake)?;
    expect_working_example(&project)
}

/// Returns what CMake says to a C project with these commands, which it must refuse.
fn refusal(project: &Project, commands: &str, arguments: &[&str]) -> Result<String> {
    let start = "cmake_minimum_required(VERSION 3.18)\nproject(Bad C)\nadd_executable(app main.c)";
    fs::write(project.path("CMakeLists.txt"), format!("{start}\n{commands}\n"))?;
    let Outcome { status, stderr, .. } =
        run::outcome(&mut configure(project, ".".as_ref(), arguments))?;
    ensure!(status != 0, "CMake accepted {commands}");
    Ok(stderr.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let project = Project::moved()?;
    for (commands, expected) in [
        ("coretrace_instrument(app MODULES bonds)", "did you mean 'bounds'?"),
        ("coretrace_instrument(app OPTIONS --ct-no-stak)", "'--ct-no-stack'"),
        ("set(CMAKE_C_FLAGS -fsanitize=thread)\ncoretrace_instrument(app)", "cannot be combined"),
        ("target_link_options(app PRIVATE -static-pie)\ncoretrace_instrument(app)", "would crash"),
        ("coretrace_instrument(app -O2)", "'-O2' is not a --ct-* flag"),
        ("coretrace_instrument(app bounds)", "Usage:"),
        ("coretrace_instrument(app MODULES)", "Usage:"),
        ("coretrace_instrument(ap)", "there is no target 'ap'"),
        ("coretrace_instrument(app)\ncoretrace_instrument(app)", "already instrumented"),
        ("add_library(headers INTERFACE)\ncoretrace_instrument(headers)", "compiles nothing"),
        ("find_package(CoreTrace REQUIRED COMPONENTS gui)", "has no component 'gui'"),
        ("find_package(CoreTrace 0.0.1 REQUIRED)", "requested version \"0.0.1\""),
        ("find_package(CoreTrace 99 REQUIRED)", "requested version \"99\""),
    ] {
        let said = refusal(&project, &format!("find_package(CoreTrace)\n{commands}"), &[])?;
        ensure!(said.contains(expected), "{commands}: {said}");
    }
    Ok(())
}

#[test]
fn a_compiler_without_a_plugin_is_refused() -> Result<()> {
    let commands = "find_package(CoreTrace)\ncoretrace_instrument(app)";
    let said = refusal(&Project::moved()?, commands, &["-DCMAKE_C_COMPILER=gcc"])?;
    ensure!(said.contains("needs clang, but the C compiler is"), "{said}");

    let project = Project::moved()?;
    let major = project.toolchain.major;
    fs::remove_file(project.toolchain.prefix.join(layout::plugin(major)))?;
    let said = refusal(&project, commands, &[])?;
    ensure!(said.contains(&format!("no plugin for clang {major}")), "{said}");
    Ok(())
}

/// These build all of CoreTrace again, from the last commit.
#[cfg(feature = "long")]
mod fetch_content {
    use super::*;

    #[test]
    fn the_library_builds_without_the_runtime_and_then_the_example_works() -> Result<()> {
        let project = Project::newest()?;
        let mut git = Command::new("git");
        let commit = run::succeed(git.current_dir(workspace()).args(["rev-parse", "HEAD"]))?;
        let url = format!("-DCORETRACE_GIT_URL=file://{}", workspace().display());
        let tag = format!("-DCORETRACE_GIT_TAG={}", commit.trim());
        let fetch = |runtime| {
            let example = workspace().join("examples/cmake");
            let mut cmake = configure(&project, &example, &[&url, &tag, runtime]);
            cmake.envs(run::UNOPTIMIZED_COMMANDS);
            run::outcome(cmake.env_remove("CMAKE_PREFIX_PATH").env_remove("LLVM_CONFIG"))
        };

        let Outcome { stderr, .. } = fetch("-DCORETRACE_BUILD_RUNTIME=OFF")?;
        ensure!(stderr.contains("has only the compile library"), "{stderr}");
        let lib_dir = project.path("build/_deps/coretrace-build/prefix/lib");
        ensure!(lib_dir.join("libcoretrace_compiler.a").exists());
        ensure!(!lib_dir.join(layout::RUNTIME_ARCHIVE).exists());

        let Outcome { status, stderr, .. } = fetch("-DCORETRACE_BUILD_RUNTIME=ON")?;
        ensure!(status == 0, "{stderr}");
        expect_working_example(&project)
    }
}
