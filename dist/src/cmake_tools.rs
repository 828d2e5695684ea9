//! CMake takes `coretrace-` for a cross-compiler's prefix. For link-time optimization it then wants an
//! archiver of that name, and tries no other. It also prefers a scanner of C++20 modules of that name.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use coretrace_abi::layout::BIN_DIR;
use coretrace_driver_shim::module_scan;

use crate::{File, Tree, VERSION};

const ARCHIVER_SCRIPT: &str = r#"#!/bin/sh
# Runs the llvm-TOOL of the shim's clang, or the system's TOOL if that is not installed.
program=$("$(dirname "$(readlink -f "$0")")/coretrace-cc" -print-prog-name=llvm-TOOL) || exit
command -v "$program" >/dev/null || program=TOOL
exec "$program" "$@"
"#;

const ARCHIVER_PAGE: &str = r#".TH coretrace-llvm-TOOL 1 "" "CoreTrace VERSION"
.SH NAME
coretrace\-llvm\-TOOL \- run the llvm\-TOOL that suits coretrace\-cc
.SH DESCRIPTION
CMake looks for this command when \fBcoretrace\-cc\fR(1) is its compiler.
It passes its arguments on to \fBllvm\-TOOL\fR(1), or to \fBTOOL\fR(1) if that is not installed.
"#;

const SCANNER_SCRIPT: &str = r#"#!/bin/sh
# Runs the TOOL of the shim's clang, on the command that the shim would run.
exec "$(dirname "$(readlink -f "$0")")/coretrace-cc" FLAG "$@"
"#;

const SCANNER_PAGE: &str = r#".TH coretrace-TOOL 1 "" "CoreTrace VERSION"
.SH NAME
coretrace\-TOOL \- find the modules that a command of coretrace\-cxx needs
.SH DESCRIPTION
CMake looks for this command when \fBcoretrace\-cxx\fR(1) is its compiler.
It passes its arguments on to \fBTOOL\fR(1), with the command after \fB\-\-\fR rewritten for clang.
"#;

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let tools = [
        ("llvm-", "ar", ARCHIVER_SCRIPT, ARCHIVER_PAGE),
        ("llvm-", "ranlib", ARCHIVER_SCRIPT, ARCHIVER_PAGE),
        ("", "clang-scan-deps", SCANNER_SCRIPT, SCANNER_PAGE),
    ];
    let mut files = Vec::new();
    for (family, tool, script, page) in tools {
        let name = format!("coretrace-{family}{tool}");
        let fill = |text: &str| {
            text.replace("TOOL", tool)
                .replace("VERSION", VERSION)
                .replace("FLAG", module_scan::FLAG)
        };
        let script = tree.generated(format!("{BIN_DIR}/{name}"), fill(script))?;
        fs::set_permissions(&script.built, Permissions::from_mode(0o755))?;
        files.extend([script, tree.generated(format!("share/man/man1/{name}.1"), fill(page))?]);
    }
    Ok(files)
}
