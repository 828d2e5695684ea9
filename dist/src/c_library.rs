//! Makes C libraries from Cargo's archives, which export all of Rust's library.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{Tree, tool};

/// Writes one object file in which only the `exported` globs are global, so that it links beside
/// other Rust code. It holds the members that the `roots` lead to.
pub fn reduce<'a>(
    tree: &Tree,
    cargo_archive: &Path,
    roots: &[&str],
    exported: impl IntoIterator<Item = &'a str>,
    object: &Path,
) -> Result<()> {
    let mut ld = tree.tool("ld");
    // A section group whose symbol we make local could be discarded in favour of another's.
    ld.args(["-r", "--force-group-allocation", "--strip-debug"]);
    ld.args(roots.iter().flat_map(|root| ["-u", root]));
    tool::run(ld.arg(cargo_archive).arg("-o").arg(object))?;
    let mut objcopy = tree.tool("objcopy");
    objcopy.args(["--wildcard", "--remove-section=.llvmbc", "--remove-section=.llvmcmd"]);
    objcopy.args(exported.into_iter().map(|glob| format!("--keep-global-symbol={glob}")));
    tool::run(objcopy.arg(object)).map(drop)
}

pub fn link_shared(tree: &Tree, object: &Path, soname: &str, shared: &Path) -> Result<()> {
    tool::run(shared_link(tree, object, soname, shared).args(["-Wl,-z,defs", "-pthread", "-ldl"]))
        .map(drop)
}

/// Links a shared library that must load with a glibc older than this machine's. It is linked with
/// empty stand-ins for glibc's libraries, so it needs them by name but asks for no symbol's version.
pub fn link_shared_for_any_glibc(
    tree: &Tree,
    object: &Path,
    soname: &str,
    linker_arguments: &[String],
    shared: &Path,
) -> Result<()> {
    let mut link = shared_link(tree, object, soname, shared);
    link.args(linker_arguments.iter().flat_map(|argument| ["-Xlinker", argument]));
    link.args(["-nodefaultlibs", "-Wl,--no-as-needed", "-lgcc_s"]);
    for name in ["libpthread.so.0", "libdl.so.2", "libc.so.6"] {
        let stand_in = tree.scratch(Path::new("stand-ins").join(name))?;
        let mut cc = tree.tool("cc");
        cc.args(["-shared", "-nostdlib", &format!("-Wl,-soname,{name}"), "-xc", "/dev/null", "-o"]);
        tool::run(cc.arg(&stand_in))?;
        link.arg(stand_in);
    }
    tool::run(&mut link).map(drop)
}

fn shared_link(tree: &Tree, object: &Path, soname: &str, shared: &Path) -> Command {
    let mut link = tree.tool("cc");
    link.args(["-shared", &format!("-Wl,-soname,{soname}")]);
    // `nodelete`: blocks, fork handlers and thread hooks outlive the library that loaded us.
    link.arg("-Wl,--gc-sections,-z,now,-z,nodelete");
    link.arg(object).arg("-o").arg(shared);
    link
}

pub fn pack(tree: &Tree, object: &Path, archive: &Path) -> Result<()> {
    tool::run(tree.tool("ar").arg("rcsD").arg(archive).arg(object)).map(drop)
}

/// What cbindgen makes of one source file of the crate in `folder`.
pub fn header(tree: &Tree, folder: &str, source: &str) -> Result<Vec<u8>> {
    let folder = tree.root.join(folder);
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml"));
    let builder = cbindgen::Builder::new().with_config(config.map_err(anyhow::Error::msg)?);
    let mut text = Vec::new();
    builder.with_src(folder.join(source)).generate()?.write(&mut text);
    Ok(text)
}
