//! The package that CMake's `find_package` looks for.

use std::path::Path;

use anyhow::Result;

use crate::{File, Tree, VERSION};

const PACKAGE_DIR: &str = "lib/cmake/CoreTrace";
const VERSION_TEMPLATE: &str = include_str!("../../cmake/CoreTraceConfigVersion.cmake.in");

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let place = |name| Path::new(PACKAGE_DIR).join(name);
    let copy = |name| tree.source(&format!("cmake/{name}"), place(name));
    let version = VERSION_TEMPLATE.replace("@VERSION@", VERSION);
    Ok(vec![
        copy("CoreTraceConfig.cmake"),
        copy("CoreTraceInstrument.cmake"),
        tree.generated(place("CoreTraceConfigVersion.cmake"), version)?,
    ])
}
