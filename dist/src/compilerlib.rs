//! The library that compiles from inside other programs. It needs neither plugin nor runtime.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use coretrace_abi::layout::{INCLUDE_DIR, LIB_DIR};

use crate::{File, Tree, tool};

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
        let object = reduce(tree, &cargo_archive)?;
        let mut link = Command::new("cc");
        link.args(["-shared", "-pthread", &format!("-Wl,-soname,{SHARED}")]);
        // `nodelete`: Rust's library leaves a destructor with each thread that called it.
        link.arg("-Wl,--gc-sections,-z,defs,-z,now,-z,nodelete");
        tool::run(link.arg(&object).arg("-ldl").arg("-o").arg(&shared))?;
        tool::run(Command::new("ar").arg("rcsD").arg(&archive).arg(&object))?;
    }
    Ok(vec![
        File::new(archive, Path::new(LIB_DIR).join(ARCHIVE)),
        File::new(shared, Path::new(LIB_DIR).join(SHARED)),
        tree.generated(Path::new(INCLUDE_DIR).join(HEADER), header(tree)?)?,
        tree.source(
            "compilerlib/include/compilerlib/compiler.h",
            Path::new(INCLUDE_DIR).join("compilerlib/compiler.h"),
        ),
    ])
}

/// One object file in which only our interface is global, so that it links beside other Rust code.
fn reduce(tree: &Tree, cargo_archive: &Path) -> Result<PathBuf> {
    let object = tree.scratch("coretrace_compiler.o")?;
    let mut ld = Command::new("ld");
    // A section group whose symbol we make local could be discarded in favour of another's.
    ld.args(["-r", "--force-group-allocation", "--strip-debug"]);
    ld.args(INTERFACE.iter().flat_map(|name| ["-u", name]));
    tool::run(ld.arg(cargo_archive).arg("-o").arg(&object))?;
    let mut objcopy = Command::new("objcopy");
    objcopy.args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd"]);
    objcopy.args(INTERFACE.map(|name| format!("--keep-global-symbol={name}")));
    tool::run(objcopy.arg(&object))?;
    Ok(object)
}

fn header(tree: &Tree) -> Result<Vec<u8>> {
    let config = cbindgen::Config::from_file(tree.root.join("compilerlib/cbindgen.toml"));
    let builder = cbindgen::Builder::new().with_config(config.map_err(anyhow::Error::msg)?);
    let mut text = Vec::new();
    builder.with_src(tree.root.join("compilerlib/src/lib.rs")).generate()?.write(&mut text);
    Ok(text)
}
