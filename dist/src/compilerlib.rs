//! The library that compiles from inside other programs. It needs neither plugin nor runtime.

use std::path::Path;

use anyhow::Result;
use coretrace_abi::layout::{INCLUDE_DIR, LIB_DIR};

use crate::{File, Tree, c_library, tool};

const ARCHIVE: &str = "libcoretrace_compiler.a";
const SHARED: &str = "libcoretrace_compiler.so";
const HEADER: &str = "coretrace_compiler.h";

const INTERFACE: [&str; 4] = [
    "compile_c",
    "coretrace_compile",
    "coretrace_compile_result_free",
    "coretrace_compiler_note_header",
];

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let built = tree.cargo_build("embedded", &["coretrace-compilerlib"])?;
    let cargo_archive = built.join("libcoretrace_compilerlib.a");
    let (archive, shared) = (tree.scratch(ARCHIVE)?, tree.scratch(SHARED)?);
    if tool::is_stale(&archive, [&*cargo_archive, &std::env::current_exe()?])? {
        let object = tree.scratch("coretrace_compiler.o")?;
        c_library::reduce(tree, &cargo_archive, &INTERFACE, INTERFACE, &object)?;
        c_library::link_shared(tree, &object, SHARED, &shared)?;
        c_library::pack(tree, &object, &archive)?;
    }
    let header = c_library::header(tree, "driver-shim/capi", "src/lib.rs")?;
    Ok(vec![
        File::new(archive, Path::new(LIB_DIR).join(ARCHIVE)),
        File::new(shared, Path::new(LIB_DIR).join(SHARED)),
        tree.generated(Path::new(INCLUDE_DIR).join(HEADER), header)?,
        tree.source(
            "driver-shim/capi/include/compilerlib/compiler.h",
            Path::new(INCLUDE_DIR).join("compilerlib/compiler.h"),
        ),
    ])
}
