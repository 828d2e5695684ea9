//! Links the passes, which serve every LLVM, with a bridge compiled for one.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use anyhow::Result;
use coretrace_abi::layout;

use crate::llvm::Llvm;
use crate::{File, Tree, tool};

const BRIDGE: [&str; 4] = ["plugin", "queries", "debug", "loops"];
const PASSES: &str = "libcoretrace_passes.a";

/// One build of the passes, and how to link it.
struct Passes<'a> {
    archive: PathBuf,
    /// Keeps its plugins apart from another build's.
    name: &'a str,
    link_flags: &'a [OsString],
}

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let passes =
        Passes { archive: tree.embedded_archive(PASSES)?, name: "libcoretrace", link_flags: &[] };
    let exports = exports(tree)?;
    let mut plugins = build_all(tree, &passes, &exports)?;
    plugins.push(chooser(tree, &plugins, &exports)?);
    Ok(plugins)
}

/// Without the chooser, which loads these as well as any others.
pub fn debug_files(tree: &Tree, link_flags: &[OsString]) -> Result<Vec<File>> {
    let archive = tree.cargo_build("dev", &["coretrace-passes"])?.join(PASSES);
    build_all(tree, &Passes { archive, name: "libcoretrace-debug", link_flags }, &exports(tree)?)
}

/// Clang may load other plugins with a Rust library of their own.
fn exports(tree: &Tree) -> Result<PathBuf> {
    let exports = tree.scratch("plugin.map")?;
    fs::write(&exports, "{ global: llvmGetPassPluginInfo; local: *; };\n")?;
    Ok(exports)
}

fn build_all(tree: &Tree, passes: &Passes, exports: &Path) -> Result<Vec<File>> {
    thread::scope(|scope| {
        let builds: Vec<_> = tree
            .llvms
            .iter()
            .map(|llvm| scope.spawn(|| build(tree, llvm, passes, exports)))
            .collect();
        builds.into_iter().map(|build| build.join().expect("no panic")).collect()
    })
}

fn chooser(tree: &Tree, plugins: &[File], exports: &Path) -> Result<File> {
    // A compiler cache sees only this file, which must therefore change when a plugin does.
    let mut digest = DefaultHasher::new();
    for plugin in plugins {
        digest.write(&fs::read(&plugin.built)?);
    }
    let chooser = tree.scratch("libcoretrace.so")?;
    let mut compile = tree.clang(&tree.llvms[0]);
    compile.args(["-std=c++17", "-O1", "-fPIC", "-fno-exceptions", "-Wall", "-Wextra", "-shared"]);
    compile.arg(format!("-Wl,--as-needed,--build-id=0x{:016x}", digest.finish()));
    compile.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(exports);
    compile.arg(tree.root.join("passes/bridge/chooser.cpp"));
    tool::run(compile.arg("-ldl").arg("-o").arg(&chooser))?;
    Ok(File::new(chooser, layout::PLUGIN_CHOOSER))
}

fn build(tree: &Tree, llvm: &Llvm, passes: &Passes, exports: &Path) -> Result<File> {
    let [host, flow] =
        ["host", "flow"].map(|name| tree.root.join(format!("passes/bridge/{name}.h")));
    let mut inputs = Vec::new();
    for name in BRIDGE {
        let source = tree.root.join(format!("passes/bridge/{name}.cpp"));
        let object = tree.scratch(format!("{name}-{}.o", llvm.major))?;
        if tool::is_stale(
            &object,
            [&*source, &host, &flow, &llvm.config, &tree.root.join(file!())],
        )? {
            let mut compile = tree.clang(llvm);
            compile.args(llvm.flags()?).arg("-isystem").arg(&llvm.include_dir);
            compile.args(["-O1", "-fPIC", "-fno-rtti", "-Wall", "-Wextra", "-c"]);
            tool::run(compile.arg(source).arg("-o").arg(&object))?;
        }
        inputs.push(object);
    }
    inputs.push(passes.archive.clone());

    let plugin = tree.scratch(format!("{}-{}.so", passes.name, llvm.major))?;
    if tool::is_stale(&plugin, inputs.iter().map(PathBuf::as_path))? {
        let mut link = tree.clang(llvm);
        link.args(["-shared", "-pthread", "-Wl,--gc-sections,--strip-debug,--as-needed"]);
        link.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(exports);
        tool::run(link.args(passes.link_flags).args(inputs).arg("-ldl").arg("-o").arg(&plugin))?;
    }
    Ok(File::new(plugin, layout::plugin(llvm.major)))
}
