//! Everything that stops the shim, worded as a cause and a fix.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use coretrace_abi::layout::SUPPORTED_LLVM;

use crate::response_file::{DEEPEST, MOST_BYTES};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown flag '{flag}'; {}--help lists CoreTrace's flags", did_you_mean(*.closest))]
    UnknownFlag { flag: String, closest: Option<&'static str> },

    #[error(
        "unknown module '{module}' in --ct-modules=; {}the modules are {}",
        did_you_mean(*.closest),
        .known.join(", ")
    )]
    UnknownModule { module: String, closest: Option<&'static str>, known: Vec<&'static str> },

    #[error("'{flag}' has no effect without --instrument; add --instrument, or remove the flag")]
    NeedsInstrument { flag: String },

    #[error("--in-mem writes LLVM IR to standard output; add -S -emit-llvm")]
    InMemoryNeedsIr,

    #[error(
        "at '{}', the response files pass {} MB or nest more than {DEEPEST} deep; check what they \
         name",
        .0.display(),
        MOST_BYTES >> 20
    )]
    ResponseFilesTooLarge(OsString),

    #[error(
        "-fsanitize={sanitizer} cannot be combined with {ours}, as each needs its own \
         allocator; remove one of them, or append -fno-sanitize={sanitizer}"
    )]
    IncompatibleSanitizer { sanitizer: &'static str, ours: String },

    #[error(
        "-fsanitize={0} cannot be combined with these flags, as stock clang would link its own \
         runtime; ask for them with --sanitize={0} in its place, or build with coretrace-cc"
    )]
    StockClangLinksSanitizer(&'static str),

    #[error("'{0}' has an unknown value; the values are never, runtime and always")]
    BadUseAfterReturn(String),

    #[error(
        "-fmemory-profile cannot be combined with {ours}, as each needs its own allocator; \
         remove one of them, or append -fno-memory-profile"
    )]
    MemoryProfiler { ours: String },

    #[error(
        "found no clang; install one of versions {} to {}, or set CT_CLANG to its path",
        SUPPORTED_LLVM.start(),
        SUPPORTED_LLVM.end()
    )]
    NoClang,

    #[error("CT_CLANG is '{}', which is not a program here; set it to a clang's name or path", .0.display())]
    ChosenClangMissing(PathBuf),

    #[error("'{}' leads back to CoreTrace's shim; set CT_CLANG to the path of a real clang", .0.display())]
    ClangIsShim(PathBuf),

    #[error("'{} --version' names no clang version; set CT_CLANG to a working clang", .0.display())]
    UnknownVersion(PathBuf),

    #[error(
        "'{}' is clang {major}, but {}; {}",
        .clang.display(),
        installed_plugins(.installed, .plugins_dir),
        plugin_fix(*.major, .installed)
    )]
    NoPlugin { clang: PathBuf, major: u32, installed: Vec<u32>, plugins_dir: PathBuf },

    #[error(
        "the runtime file '{}' is missing; run 'make install', or set CT_RUNTIME_LIB_DIR to the \
         folder that holds it",
        .0.display()
    )]
    NoRuntime(PathBuf),

    #[error(
        "the runtime for {platform} is missing, at '{}'; run 'make cross install' in CoreTrace's \
         sources, or set CT_RUNTIME_LIB_DIR to the folder that holds it",
        .path.display()
    )]
    NoCrossRuntime { path: PathBuf, platform: &'static str },

    #[error("found no clang-scan-deps for '{}'; install it (clang-tools on Debian)", .0.display())]
    NoScanner(PathBuf),

    #[error("cannot run '{}': {source}; set CT_CLANG to a working clang", .clang.display())]
    CannotRun { clang: PathBuf, source: io::Error },

    #[error("cannot find this program's own path: {0}; check that /proc is mounted")]
    NoOwnPath(io::Error),

    #[error(
        "found nowhere to unpack the plugins and the runtime{}; set XDG_CACHE_HOME to the \
         absolute path of a writable folder",
        failures(.0)
    )]
    NoCache(Vec<(PathBuf, io::Error)>),
}

fn failures(tried: &[(PathBuf, io::Error)]) -> String {
    tried.iter().map(|(path, error)| format!("; '{}': {error}", path.display())).collect()
}

fn did_you_mean(closest: Option<&str>) -> String {
    closest.map(|word| format!("did you mean '{word}'? ")).unwrap_or_default()
}

fn installed_plugins(majors: &[u32], dir: &std::path::Path) -> String {
    if majors.is_empty() {
        return format!("'{}' holds no plugin", dir.display());
    }
    let majors: Vec<_> = majors.iter().map(u32::to_string).collect();
    format!("'{}' holds plugins only for LLVM {}", dir.display(), majors.join(", "))
}

fn plugin_fix(major: u32, installed: &[u32]) -> String {
    let build = format!("install the headers of LLVM {major} and run 'make install'");
    let switch = installed.first().map(|newest| format!("set CT_CLANG to a clang {newest}"));
    match (switch, SUPPORTED_LLVM.contains(&major)) {
        (Some(switch), true) => format!("{switch}, or {build}"),
        (Some(switch), false) => switch,
        (None, true) => build,
        (None, false) => {
            let (oldest, newest) = SUPPORTED_LLVM.into_inner();
            format!("install an LLVM from {oldest} to {newest} and run 'make install'")
        }
    }
}
