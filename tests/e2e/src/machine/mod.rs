//! Where a test's programs run: here, or on an emulated AArch64 machine.

mod guest;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_abi::target::{AARCH64_LINUX, HOST, Target};

use crate::folders::workspace;
use crate::run::{self, Outcome};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Machine {
    Host,
    /// qemu-user, with so many address bits. It lends the program this machine's kernel, and threads
    /// and mappings of its own, so it cannot show a scan of the process.
    Emulator(u32),
    /// qemu-system, with Debian's kernel for pages of so many KB.
    Guest(u32),
}

impl Machine {
    /// 47 bits are all that this machine has to lend.
    pub const EMULATORS: [Machine; 3] =
        [Machine::Emulator(47), Machine::Emulator(39), Machine::Emulator(42)];
    pub const GUESTS: [Machine; 2] = [Machine::Guest(4), Machine::Guest(16)];

    /// An AArch64 machine runs the ordinary tests instead.
    pub fn are_emulated() -> bool {
        *HOST != AARCH64_LINUX
    }

    pub fn target(self) -> &'static Target {
        if self == Machine::Host { HOST } else { &AARCH64_LINUX }
    }

    pub fn compiler_flags(self, major: u32) -> Vec<String> {
        if self == Machine::Host {
            return Vec::new();
        }
        let libraries = format!("-L{}", tools().join("arm64-root/lib").display());
        let [start, end] = ["start", "end"].map(|it| format!("--{it}-no-unused-arguments"));
        let resources = format!("asan-arm64-{major}/usr/lib/llvm-{major}/lib/clang/{major}");
        let resources = format!("-resource-dir={}", tools().join(resources).display());
        vec![format!("--target={}", self.target().triple), start, libraries, resources, end]
    }

    /// Runs the program as [`run::program`] does.
    pub fn run(self, program: &Path, setup: &str) -> Result<Outcome> {
        match self {
            Machine::Host => run::outcome(&mut run::program(program, setup)),
            Machine::Emulator(address_bits) => emulate(address_bits, program, setup),
            Machine::Guest(page_size) => guest::run(page_size, program, setup),
        }
    }
}

fn tools() -> PathBuf {
    workspace().join("target/tools")
}

fn emulate(address_bits: u32, program: &Path, setup: &str) -> Result<Outcome> {
    let mut command = run::script(program, setup, r#"qemu-aarch64-recent "$0""#);
    let folders = ["/usr/aarch64-linux-gnu/bin", "/usr/bin", "/bin"].map(PathBuf::from);
    command.env("PATH", std::env::join_paths(folders.into_iter().chain([tools().join("bin")]))?);
    command.env("QEMU_LD_PREFIX", tools().join("arm64-root"));
    command.envs(
        (address_bits < 47).then(|| ("QEMU_RESERVED_VA", (1u64 << address_bits).to_string())),
    );
    let mut outcome = run::outcome(&mut command)?;
    let lines = outcome.stderr.split_inclusive('\n');
    outcome.stderr =
        lines.filter(|line| !line.starts_with("qemu: uncaught target signal")).collect();
    Ok(outcome)
}

/// The end of a test's name.
impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Machine::Host => Ok(()),
            Machine::Emulator(bits) => write!(f, ":aarch64-user-{bits}-bits"),
            Machine::Guest(size) => write!(f, ":aarch64-system-{size}k"),
        }
    }
}
