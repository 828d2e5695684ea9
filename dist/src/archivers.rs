//! CMake takes `coretrace-` for a cross-compiler's prefix. With link-time optimization it then wants
//! an archiver of that name, and tries no other.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use coretrace_abi::layout::BIN_DIR;

use crate::{File, Tree, VERSION};

const SCRIPT: &str = r#"#!/bin/sh
# Runs the llvm-TOOL of the shim's clang, or the system's TOOL if that is not installed.
program=$("$(dirname "$(readlink -f "$0")")/coretrace-cc" -print-prog-name=llvm-TOOL) || exit
command -v "$program" >/dev/null || program=TOOL
exec "$program" "$@"
"#;

const PAGE: &str = r#".TH coretrace-llvm-TOOL 1 "" "CoreTrace VERSION"
.SH NAME
coretrace\-llvm\-TOOL \- run the llvm\-TOOL that suits coretrace\-cc
.SH DESCRIPTION
CMake looks for this command when \fBcoretrace\-cc\fR(1) is its compiler.
It passes its arguments on to \fBllvm\-TOOL\fR(1), or to \fBTOOL\fR(1) if that is not installed.
"#;

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for tool in ["ar", "ranlib"] {
        let fill = |text: &str| text.replace("TOOL", tool).replace("VERSION", VERSION);
        let script = tree.generated(format!("{BIN_DIR}/coretrace-llvm-{tool}"), fill(SCRIPT))?;
        fs::set_permissions(&script.built, Permissions::from_mode(0o755))?;
        let page = tree.generated(format!("share/man/man1/coretrace-llvm-{tool}.1"), fill(PAGE))?;
        files.extend([script, page]);
    }
    Ok(files)
}
