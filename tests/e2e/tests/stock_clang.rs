//! The plugin with no other flag, and what is said when the parts do not fit.

use std::fs;

use anyhow::{Result, ensure};
use coretrace_abi::layout;
use coretrace_abi::symbols::ABI_VERSION;
use coretrace_e2e::project::Project;
use coretrace_e2e::report::ABORTED;
use coretrace_e2e::run::{self, Outcome};
use coretrace_e2e::toolchain::Toolchain;

/// Overflows the object that its argument starts with the letter of.
const THREE_BUGS: &str = r#"#include <stdlib.h>
char global[8];
int main(int count, char **arguments) {
    char local[8], *block = malloc(8), kind = count > 1 ? *arguments[1] : 0;
    volatile char *volatile object = kind == 'g' ? global : kind == 's' ? local : block;
    object[6 + count] = 1;
    free(block);
}"#;

const NEEDS_RUNTIME: &str = "needs_libcoretrace_rt_of_the_same_abi_version";

#[test]
fn the_plugin_alone_checks_heap_stack_and_globals() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        fs::write(project.path("main.c"), THREE_BUGS)?;
        for arguments in ["main.c", "main.c -O2"] {
            let archive = project.lib_dir().join(layout::RUNTIME_ARCHIVE);
            run::succeed(project.bare_plugin(arguments).arg(archive))?;
            let program = || run::program(&project.path("a.out"), "");
            run::succeed(&mut program())?;
            for kind in ["heap", "stack", "global"] {
                let Outcome { status, stderr, .. } = run::outcome(program().arg(kind))?;
                let is_named = stderr.contains(&format!("ct: {kind}-buffer-overflow WRITE"));
                ensure!(status == ABORTED && is_named, "{arguments}, {kind}:\n{stderr}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_missing_runtime_or_one_of_another_abi_is_named() -> Result<()> {
    let project = Project::newest()?;
    run::succeed(&mut project.bare_plugin("-c main.c"))?;
    let other_runtime = format!(
        r#"objcopy --redefine-sym {ABI_VERSION}=__coretrace_runtime_abi_v0 "$0/{}" other.a
        objcopy --rename-section .preinit_array=.init_array other.a pic.a
        $CC -shared -Wl,--whole-archive pic.a -Wl,--no-whole-archive -o libcoretrace_rt.so
        $CC main.o -L"$0" -lcoretrace_rt -o linked"#,
        layout::RUNTIME_ARCHIVE
    );
    run::succeed(project.shell(&other_runtime).arg(project.lib_dir()))?;
    for linker in ["bfd", "lld"] {
        for runtime in ["", "other.a", "libcoretrace_rt.so"] {
            let mut link = project.clang(&format!("-fuse-ld={linker} main.o {runtime}"));
            let Outcome { status, stderr, .. } = run::outcome(&mut link)?;
            let says_so = stderr.contains(ABI_VERSION) && stderr.contains(NEEDS_RUNTIME);
            ensure!(status != 0 && says_so, "{linker} with '{runtime}':\n{stderr}");
        }
    }
    let mut load = run::program(&project.path("linked"), "export LD_LIBRARY_PATH=.");
    let Outcome { status, stderr, .. } = run::outcome(&mut load)?;
    ensure!(status == 127 && stderr.contains(ABI_VERSION), "status {status}:\n{stderr}");
    Ok(())
}

fn refusal(project: &Project, plugin: &std::path::Path) -> Result<String> {
    let mut clang = project.clang("-c main.c");
    let outcome = run::outcome(clang.arg(format!("-fpass-plugin={}", plugin.display())))?;
    ensure!(outcome.status == 1 && !outcome.stderr.contains("Stack dump"), "{}", outcome.stderr);
    let is_output = |file: fs::DirEntry| file.file_name().to_string_lossy().contains(".o");
    ensure!(!fs::read_dir(project.folder.path())?.flatten().any(is_output), "output was left");
    Ok(outcome.stderr)
}

#[test]
fn a_plugin_in_the_wrong_clang_names_both_versions() -> Result<()> {
    for clang in Toolchain::all() {
        let project = Project::new(clang.clone())?;
        for plugin in Toolchain::all().iter().filter(|plugin| plugin.major != clang.major) {
            let message = refusal(&project, &plugin.plugin())?;
            let expected = format!("for LLVM {}, but LLVM {} loaded", plugin.major, clang.major);
            ensure!(message.contains(&expected), "{message}");
        }
    }
    Ok(())
}

/// Needs only one LLVM: a preloaded library makes its clang claim to be another.
#[test]
fn a_plugin_asks_its_host_for_the_version() -> Result<()> {
    let project = Project::newest()?;
    fs::write(project.path("v.c"), "void LLVMGetVersion(unsigned *major) { *major = 99; }")?;
    run::succeed(&mut project.clang("-shared v.c -o v.so"))?;
    let Outcome { status, stderr, .. } =
        run::outcome(project.bare_plugin("-c main.c").env("LD_PRELOAD", "./v.so"))?;
    let expected = format!("for LLVM {}, but LLVM 99 loaded", project.toolchain.major);
    ensure!(status == 1 && stderr.contains(&expected), "{stderr}");
    Ok(())
}

#[test]
fn the_chooser_names_the_plugin_that_it_lacks() -> Result<()> {
    let mut project = Project::newest()?;
    project.move_prefix("moved")?;
    fs::remove_file(project.toolchain.plugin())?;
    let message = refusal(&project, &project.toolchain.prefix.join(layout::PLUGIN_CHOOSER))?;
    let expected = format!("no usable plugin for LLVM {}", project.toolchain.major);
    ensure!(message.contains(&expected) && message.contains("coretrace doctor"), "{message}");
    Ok(())
}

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
    ensure!(status != 0 && stderr.contains(ABI_VERSION), "status {status}:\n{stderr}");
    Ok(())
}
