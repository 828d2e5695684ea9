//! The prefix under test, paired with each clang that it has a plugin for.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use coretrace_abi::layout::{self, SUPPORTED_LLVM};

#[derive(Clone)]
pub struct Toolchain {
    pub prefix: PathBuf,
    pub major: u32,
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("a workspace")
}

impl Toolchain {
    /// Oldest first, and never empty.
    pub fn all() -> Vec<Toolchain> {
        let prefix =
            env::var_os("CORETRACE_PREFIX").map_or(workspace().join("target/stage"), PathBuf::from);
        let majors = SUPPORTED_LLVM.filter(|&major| prefix.join(layout::plugin(major)).exists());
        let all: Vec<_> = majors.map(|major| Toolchain { prefix: prefix.clone(), major }).collect();
        assert!(!all.is_empty(), "no plugin in {}; run `make test`", prefix.display());
        all
    }

    pub fn newest() -> Toolchain {
        Toolchain::all().pop().expect("never empty")
    }

    pub fn plugin(&self) -> PathBuf {
        self.prefix.join(layout::plugin(self.major))
    }

    pub fn clang(&self) -> PathBuf {
        let packaged = PathBuf::from(format!("/usr/lib/llvm-{}/bin/clang", self.major));
        if packaged.exists() { packaged } else { format!("clang-{}", self.major).into() }
    }

    /// The shim that suits `source`. It is plain clang until given `--instrument`.
    pub fn shim_for(&self, source: &Path) -> Command {
        let is_cxx = source.extension().is_some_and(|extension| extension == "cpp");
        let name = if is_cxx { "coretrace-cxx" } else { "coretrace-cc" };
        let mut shim = Command::new(self.prefix.join(layout::BIN_DIR).join(name));
        shim.env("CT_CLANG", self.clang());
        shim
    }
}
