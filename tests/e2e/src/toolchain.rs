//! The prefix under test, paired with each clang that it has a plugin for.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use coretrace_abi::layout::{self, SUPPORTED_LLVM};
use coretrace_driver_shim::llvm;

use crate::folders::{prefix, workspace};
use crate::machine::Machine;
use crate::run;

/// Names a cache folder that cannot be made. `coretrace analyze` then has no default cache, so it
/// neither reads nor writes that of whoever runs the tests.
pub(crate) const NO_USER_CACHE: [(&str, &str); 1] = [("XDG_CACHE_HOME", "/dev/null")];

#[derive(Clone)]
pub struct Toolchain {
    pub prefix: PathBuf,
    pub major: u32,
    /// What it compiles for.
    pub machine: Machine,
}

impl Toolchain {
    /// Oldest first, and never empty.
    pub fn all() -> Vec<Toolchain> {
        let prefix = prefix();
        let majors = SUPPORTED_LLVM.filter(|&major| prefix.join(layout::plugin(major)).exists());
        let all: Vec<_> = majors
            .map(|major| Toolchain { prefix: prefix.clone(), major, machine: Machine::Host })
            .collect();
        assert!(!all.is_empty(), "no plugin in {}; run `make test`", prefix.display());
        all
    }

    pub fn newest() -> Toolchain {
        Toolchain::all().pop().expect("never empty")
    }

    /// The newest of the system's own clangs, if one is under test: a fetched clang comes without
    /// libc++, or a plugin for GNU ld.
    pub fn newest_packaged() -> Toolchain {
        let is_systems = |toolchain: &Toolchain| toolchain.clang().starts_with("/usr/lib");
        Toolchain::all().into_iter().rfind(is_systems).unwrap_or_else(Toolchain::newest)
    }

    pub fn on(&self, machine: Machine) -> Toolchain {
        Toolchain { machine, ..self.clone() }
    }

    pub fn coretrace(&self) -> Command {
        let mut command = Command::new(self.prefix.join(layout::BIN_DIR).join("coretrace"));
        command.envs(NO_USER_CACHE);
        command
    }

    pub fn plugin(&self) -> PathBuf {
        self.prefix.join(layout::plugin(self.major))
    }

    pub fn clang(&self) -> PathBuf {
        static FOUND: Mutex<BTreeMap<u32, PathBuf>> = Mutex::new(BTreeMap::new());
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        found.entry(self.major).or_insert_with(|| find_clang(self.major)).clone()
    }

    /// What `-flto` needs in order to link. GNU ld reads bitcode through a plugin that some builds
    /// of LLVM leave out.
    pub fn lto_linker_flag(&self) -> Option<&'static str> {
        let resources = answer(&self.clang(), "-print-resource-dir").expect("a working clang");
        (!Path::new(&resources).join("../../LLVMgold.so").exists()).then_some("-fuse-ld=lld")
    }

    /// Stock clang in the mode that suits `source`. Only it gives the real AddressSanitizer.
    pub fn clang_for(&self, source: &Path) -> Command {
        let mut clang = Command::new(self.clang());
        clang
            .args(is_cxx(source).then_some("--driver-mode=g++"))
            .args(self.machine.compiler_flags(self.major));
        clang
    }

    /// The shim that suits `source`. It is plain clang until given `--instrument` or a sanitizer that
    /// we stand in for.
    pub fn shim_for(&self, source: &Path) -> Command {
        let name = if is_cxx(source) { "coretrace-cxx" } else { "coretrace-cc" };
        let mut shim = Command::new(self.prefix.join(layout::BIN_DIR).join(name));
        shim.env("CT_CLANG", self.clang()).args(self.machine.compiler_flags(self.major));
        shim
    }
}

fn is_cxx(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "cpp")
}

/// Looks wherever the build may have got this version from.
fn find_clang(major: u32) -> PathBuf {
    let configs = env::var_os("LLVM_CONFIG").unwrap_or_default();
    let named = env::split_paths(&configs)
        .filter_map(|config| answer(&config, "--bindir"))
        .map(|folder| Path::new(&folder).join("clang"));
    let fetched = workspace().join(format!("target/tools/llvm-{major}/bin/clang"));
    let packaged = llvm::packaged_paths("clang", major);
    llvm::find_clang(major, named.chain(packaged).chain([fetched])).unwrap_or_else(|| {
        panic!("the prefix has a plugin for clang {major}, which is missing; run `make test`")
    })
}

fn answer(program: &Path, question: &str) -> Option<String> {
    Some(run::succeed(Command::new(program).arg(question)).ok()?.trim_end().to_owned())
}
