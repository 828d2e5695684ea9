//! `coretrace.pc`, which holds what `coretrace flags` prints, with paths that follow the file, and one
//! such as `coretrace-address.pc` for each value of its `--sanitize`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use coretrace_abi::layout::{LIB_DIR, PLUGIN_CHOOSER, PLUGINS_DIR, stand_in_dir};
use coretrace_abi::stand_in::StandIn;
use coretrace_driver_shim::standalone::Build;

use crate::{File, Tree};

const PREFIX: &str = "${prefix}";

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for stand_in in [None].into_iter().chain(StandIn::ALL.map(Some)) {
        files.extend(package(tree, stand_in)?);
    }
    Ok(files)
}

fn package(tree: &Tree, stand_in: Option<StandIn>) -> Result<Vec<File>> {
    let (build, prefix) = (Build::new([])?.standing_in_for(stand_in), Path::new(PREFIX));
    let suffix = stand_in.map(|sanitizer| format!("-{}", sanitizer.name())).unwrap_or_default();
    let runtime_dir =
        stand_in.map_or(PLUGINS_DIR.into(), |it| Path::new(LIB_DIR).join(stand_in_dir(it)));
    // pkg-config and CMake drop repeated words such as `-Xclang=-mllvm`, but not from a response file.
    let (with_paths, others): (Vec<_>, Vec<_>) = build
        .compile_flags(&prefix.join(PLUGIN_CHOOSER), prefix)
        .into_iter()
        .partition(|flag| flag.to_string_lossy().contains(PREFIX) || is_bracket(flag));
    let response_file = format!("{PLUGINS_DIR}/cflags{suffix}.rsp");
    let mut cflags = with_paths;
    cflags.insert(1, format!("@{PREFIX}/{response_file}").into());

    let description = format!(
        "prefix=${{pcfiledir}}/../..\n\
         libdir={PREFIX}/{LIB_DIR}\n\n\
         Name: CoreTrace\n\
         Description: Flags that make clang check a program for memory errors\n\
         Version: {}\n\
         Cflags: {}\n\
         Libs: {}\n",
        env!("CARGO_PKG_VERSION"),
        line(&cflags),
        line(&build.link_flags_for(&prefix.join(runtime_dir))),
    );
    Ok(vec![
        tree.generated(format!("{LIB_DIR}/pkgconfig/coretrace{suffix}.pc"), description)?,
        tree.generated(response_file, line(&others) + "\n")?,
    ])
}

/// The pair of flags that must enclose all the others.
fn is_bracket(flag: &OsString) -> bool {
    flag.to_string_lossy().ends_with("-no-unused-arguments")
}

fn line(flags: &[OsString]) -> String {
    flags.join(" ".as_ref()).to_string_lossy().into_owned()
}
