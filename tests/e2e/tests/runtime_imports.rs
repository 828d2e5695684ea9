//! The runtime takes nothing from a process under a name that the program may have given a meaning.

use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_abi::layout;
use coretrace_abi::target::AARCH64_LINUX;
use coretrace_e2e::machine::Machine;
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;

/// The runtime looks these up in the C library itself. They are imports for the sake of static links.
const LOOKED_UP: &str =
    "bsd_signal clock_gettime dl_iterate_phdr dladdr1 dlclose dlerror dlsym exit
    getenv makecontext pthread_attr_destroy pthread_attr_getstack pthread_detach pthread_getattr_np
    pthread_join pthread_self pthread_setcancelstate pthread_setspecific realpath towlower";

/// Only their addresses are used.
const NEVER_CALLED: &str = "GC_malloc gnu_get_libc_version thrd_create";

fn imports(file: &str, table: &str) -> Result<Vec<String>> {
    let own = Toolchain::newest().prefix.join(layout::LIB_DIR);
    let other = Machine::are_emulated().then(|| own.join(layout::cross_dir(&AARCH64_LINUX)));
    let paths = [own].into_iter().chain(other).map(|folder| folder.join(file));
    let listing = run::succeed(Command::new("nm").args([table, "--undefined-only"]).args(paths))?;
    let names = listing.lines().filter_map(|line| line.split_whitespace().nth(1));
    let names: Vec<_> = names.map(str::to_owned).collect();
    ensure!(names.iter().any(|name| name.starts_with("__errno_location")), "{listing}");
    Ok(names)
}

#[test]
fn every_import_is_reserved_to_the_implementation_or_listed() -> Result<()> {
    for (file, table) in [(layout::RUNTIME_ARCHIVE, "-g"), (layout::RUNTIME_SHARED, "-D")] {
        let listed = || LOOKED_UP.split_whitespace().chain(NEVER_CALLED.split_whitespace());
        let mut others = imports(file, table)?;
        others.retain(|name| !name.starts_with('_') && !listed().any(|listed| listed == name));
        ensure!(others.is_empty(), "{file} imports {others:?}; see rt/src/sys/linux/imports.rs");
    }
    Ok(())
}

#[test]
fn the_shared_runtime_asks_for_no_version_of_glibc() -> Result<()> {
    let mut versioned = imports(layout::RUNTIME_SHARED, "-D")?;
    versioned.retain(|name| name.contains("@GLIBC"));
    ensure!(versioned.is_empty(), "{versioned:?}");
    Ok(())
}
