//! Debian packages of the prefix `/usr`: one for each plugin, and one for all the rest.

mod documents;
mod package;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_abi::layout;

use crate::llvm::Llvm;
use crate::{PREFIX, Tree, VERSION, build, licence, tool};
use documents::Origin;
use package::Package;

const TOOLS: &str = "coretrace";

const ABOUT: &str = " \
 CoreTrace finds memory bugs in C and C++ programs as they run: overflows, use
 after free, scope or return, bad releases and leaks. It is an add-on for clang,
 and has a static analyzer too.
 .";

/// Writes the packages into `folder`, and returns their paths.
pub fn pack(tree: &Tree, folder: &Path) -> Result<Vec<PathBuf>> {
    let origin = Origin::find(tree)?;
    let mut plugins = Vec::new();
    for llvm in &tree.llvms {
        match clang_package(llvm) {
            Some(clang) => plugins.push((llvm, clang)),
            None => eprintln!("Leaving out LLVM {}: its clang is from no package.", llvm.major),
        }
    }
    ensure!(
        !plugins.is_empty(),
        "no chosen LLVM is from a Debian package; install clang-N and llvm-N-dev, and choose that one"
    );
    let files = build(tree, PREFIX)?;
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;

    let tools = Package::new(tree, TOOLS, &origin)?;
    let mut apart: Vec<_> = tree.llvms.iter().map(|llvm| layout::plugin(llvm.major)).collect();
    // The copyright file stands for the licence, whose text Debian installs once for all.
    apart.push(licence::PLACE.into());
    files
        .iter()
        .filter(|file| !apart.contains(&file.place))
        .try_for_each(|file| tools.add(file))?;
    let names: Vec<_> = plugins.iter().rev().map(|(llvm, _)| plugin_package(llvm)).collect();
    let fields = format!(
        "Recommends: {}\n\
         Description: memory error detector for C and C++ - tools and runtime\n{ABOUT}\n \
         This package holds the commands, the libraries and their headers. Checking a\n \
         program also takes the plugin package that matches its clang.\n",
        names.join(" | ")
    );
    let mut packed = vec![tools.seal(&[], &fields, folder)?];

    let terms = files.iter().find(|file| file.place.ends_with(licence::THIRD_PARTY));
    for (llvm, clang) in plugins {
        let package = Package::new(tree, &plugin_package(llvm), &origin)?;
        let place = layout::plugin(llvm.major);
        package.add(files.iter().find(|file| file.place == place).context("no plugin")?)?;
        package.add_document(terms.context("no licences")?)?;
        // Clang's run path leads there, so that `-fpass-plugin=libcoretrace.so` needs no folder.
        package.link(Path::new(&tool::run(Command::new(&llvm.config).arg("--libdir"))?), &place)?;
        let fields = format!(
            "Description: memory error detector for C and C++ - plugin for clang {0}\n{ABOUT}\n \
             This package holds the pass plugin that makes clang {0} insert the checks.\n",
            llvm.major
        );
        packed.push(package.seal(&[format!("{TOOLS} (= {VERSION})"), clang], &fields, folder)?);
    }
    Ok(packed)
}

fn plugin_package(llvm: &Llvm) -> String {
    format!("{TOOLS}-llvm-{}", llvm.major)
}

/// The package that installed this LLVM's clang, if one did.
fn clang_package(llvm: &Llvm) -> Option<String> {
    let clang = llvm.compiler.canonicalize().ok()?;
    let answer = Command::new("dpkg-query").arg("--search").arg(clang).output().ok()?;
    Some(String::from_utf8(answer.stdout).ok()?.split_once(':')?.0.to_owned())
}
