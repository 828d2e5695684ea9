//! `coretrace.pc`, which holds what `coretrace flags` prints, with paths that follow the file.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use coretrace_abi::layout::{LIB_DIR, PLUGIN_CHOOSER, PLUGINS_DIR};
use coretrace_driver_shim::standalone::Build;

use crate::{File, Tree};

const PREFIX: &str = "${prefix}";

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let (build, prefix) = (Build::new([])?, Path::new(PREFIX));
    // pkg-config and CMake drop repeated words such as `-Xclang=-mllvm`, but not from a response file.
    let (with_paths, others): (Vec<_>, Vec<_>) = build
        .compile_flags(&prefix.join(PLUGIN_CHOOSER), prefix)
        .into_iter()
        .partition(|flag| flag.to_string_lossy().contains(PREFIX) || is_bracket(flag));
    let response_file = format!("{PLUGINS_DIR}/cflags.rsp");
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
        line(&build.link_flags_for(&prefix.join(PLUGINS_DIR))),
    );
    Ok(vec![
        tree.generated(format!("{LIB_DIR}/pkgconfig/coretrace.pc"), description)?,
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
