//! Makes the installed runtime from Cargo's archive, which exports all of Rust's library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use coretrace_abi::layout::{HEADER, LIB_DIR, RUNTIME_ARCHIVE, RUNTIME_EXPORTS, RUNTIME_SHARED};
use coretrace_abi::symbols::{ABI_VERSION, TOGGLES, exported};

use crate::{File, Tree, tool};

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let cargo_archive = &*tree.embedded_archive("libcoretrace_rt.a")?;
    let [archive, shared, exports, header] =
        [RUNTIME_ARCHIVE, RUNTIME_SHARED, RUNTIME_EXPORTS, "coretrace.h"].map(|n| tree.scratch(n));
    let (archive, shared, exports, header) = (archive?, shared?, exports?, header?);
    if tool::is_stale(&archive, [cargo_archive, &std::env::current_exe()?])? {
        let list: String = exported().map(|glob| format!("  {glob};\n")).collect();
        fs::write(&exports, format!("{{\n{list}}};\n"))?;
        write_header(tree, &header)?;
        let object = reduce(tree, cargo_archive)?;
        link_shared(&object, &shared)?;
        pack(&object, &archive)?;
    }
    let in_lib = |built, name| File::new(built, Path::new(LIB_DIR).join(name));
    Ok(vec![
        in_lib(archive, RUNTIME_ARCHIVE),
        in_lib(shared, RUNTIME_SHARED),
        in_lib(exports, RUNTIME_EXPORTS),
        File::new(header, HEADER),
    ])
}

/// One object file in which only our interface is global, so that it links beside other Rust code.
fn reduce(tree: &Tree, cargo_archive: &Path) -> Result<PathBuf> {
    let object = tree.scratch("coretrace_rt.o")?;
    let mut ld = Command::new("ld");
    // A section group whose symbol we make local could be discarded in favour of another's.
    ld.args(["-r", "--force-group-allocation", "--strip-debug", "-u", ABI_VERSION]);
    tool::run(ld.arg(cargo_archive).arg("-o").arg(&object))?;
    let mut objcopy = Command::new("objcopy");
    objcopy.args(["--wildcard", "--remove-section=.llvmbc", "--remove-section=.llvmcmd"]);
    objcopy.args(exported().map(|glob| format!("--keep-global-symbol={glob}")));
    objcopy.args(TOGGLES.map(|name| format!("--weaken-symbol={name}")));
    tool::run(objcopy.arg(&object))?;
    Ok(object)
}

fn link_shared(object: &Path, shared: &Path) -> Result<()> {
    let mut link = Command::new("cc");
    link.args(["-shared", "-pthread", &format!("-Wl,-soname,{RUNTIME_SHARED}")]);
    // `nodelete`: blocks, fork handlers and thread hooks outlive the library that loaded us.
    link.arg("-Wl,--gc-sections,-z,defs,-z,now,-z,nodelete");
    tool::run(link.arg(object).arg("-ldl").arg("-o").arg(shared)).map(drop)
}

fn pack(object: &Path, archive: &Path) -> Result<()> {
    // Only an executable may have this section, which runs before every library's constructors.
    let earliest = "--rename-section=.init_array.00000=.preinit_array";
    tool::run(Command::new("objcopy").arg(earliest).arg(object))?;
    tool::run(Command::new("ar").arg("rcsD").arg(archive).arg(object)).map(drop)
}

fn write_header(tree: &Tree, header: &Path) -> Result<()> {
    let config = cbindgen::Config::from_file(tree.root.join("rt/cbindgen.toml"));
    let builder = cbindgen::Builder::new().with_config(config.map_err(anyhow::Error::msg)?);
    builder.with_src(tree.root.join("rt/src/entry/api.rs")).generate()?.write_to_file(header);
    Ok(())
}
