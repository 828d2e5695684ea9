//! What the shim adds to a command that links.
//!
//! Each word goes through `-Xlinker`: `-Wl,` would split a path at its commas, and a plain path
//! would be compiled as source after a `-x c`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use coretrace_abi::exports::WRAPPED;
use coretrace_abi::layout::{RUNTIME_ARCHIVE, RUNTIME_EXPORTS, RUNTIME_SHARED, stand_in_dir};
use coretrace_abi::stand_in::StandIn;

use crate::clang_flags::Meaning;
use crate::job::{Job, Product};
use crate::linked_objects::Files;
use crate::{Driver, Environment, Error, linked_objects};

/// `std::__throw_bad_alloc` and `std::get_new_handler`. The runtime's references to them are weak,
/// so that C programs link, and a weak reference pulls nothing out of an archive.
const WEAKLY_USED: [&str; 2] = ["_ZSt17__throw_bad_allocv", "_ZSt15get_new_handlerv"];

/// clang links these with a sanitizer's runtime, so a build that has one may never have named them.
const SANITIZER_LIBRARIES: [&str; 3] = ["-lrt", "-lm", "-lresolv"];

/// The prefixes of what clang's stand-alone runtime for UBSan defines.
const UBSAN_NAMES: [&str; 2] = ["__ubsan_handle_", "__sanitizer_cov_"];

/// clang links UBSan's runtime for any coverage option. This one only tunes the others, so alone it
/// changes no source that the same command compiles, as `-fsanitize=undefined` would.
pub const ADD_UBSAN_RUNTIME: &str = "-fsanitize-coverage=no-prune";

/// Flags for either side of the user's arguments.
#[derive(Default)]
pub struct LinkFlags {
    pub before: Vec<OsString>,
    pub after: Vec<OsString>,
}

pub fn runtime(job: &Job, driver: Driver, environment: &Environment) -> Result<LinkFlags, Error> {
    let mut flags = LinkFlags::default();
    if job.has(Meaning::NoLinkRuntime) {
        return Ok(flags);
    }
    // A runtime that an executable did not export would serve neither the C library nor ours.
    let would_be_hidden = job.has(Meaning::HidesSymbols);
    let must_be_apart = would_be_hidden || job.has(Meaning::ForcesLandingPads);
    let takes_shared = (must_be_apart || job.has(Meaning::SharedRuntime)) && !job.is_static();
    let product = job.product().map(|product| match product {
        Product::Executable if takes_shared => Product::SharedLibrary,
        other => other,
    });
    match product {
        // Last, so that a `malloc` in one of the program's static libraries is found first.
        Some(Product::Executable) => flags.after = for_executable(job, driver, environment)?,
        // The loader takes `malloc` and `operator new` from the first library that has them.
        Some(Product::SharedLibrary) if job.names_c_library() || job.names_cxx_library() => {
            flags.before = for_shared_library(job, environment)?;
        }
        Some(Product::SharedLibrary) => flags.after = for_shared_library(job, environment)?,
        Some(Product::RelocatableObject) | None => {}
    }
    if job.has(Meaning::Sanitize) && job.product() == Some(Product::Executable) {
        let mut line = LinkLine(flags.after);
        line.add(WRAPPED.iter().map(|name| format!("--wrap={name}")));
        flags.after = line.0;
    }
    if job.sanitizers.stand_in().is_some()
        && job.product() == Some(Product::Executable)
        && !job.has(Meaning::NoDefaultLibraries)
    {
        let mut line = LinkLine(flags.after);
        line.add(["--push-state", "--as-needed"].iter().chain(&SANITIZER_LIBRARIES));
        line.add(["--pop-state"]);
        flags.after = line.0;
    }
    Ok(flags)
}

/// AddressSanitizer's runtime holds UBSan's and the coverage hooks, so a build may use those in its
/// objects and libraries and name only `address` to the link.
pub fn lacks_ubsan_runtime(job: &Job, environment: &Environment) -> bool {
    job.sanitizers.is_only_address()
        && job.product() == Some(Product::Executable)
        && !job.has(Meaning::Coverage)
        && linked_objects::mention(&UBSAN_NAMES, Files::All, job, environment)
}

pub fn shared_runtime(
    stand_in: Option<StandIn>,
    environment: &Environment,
) -> Result<PathBuf, Error> {
    environment.runtime_file(stand_in.map(stand_in_dir).unwrap_or_default().join(RUNTIME_SHARED))
}

/// The sanitizer whose shared runtime, in clang's or gcc's naming, is the file `name`.
pub fn owner_of_runtime(name: &str) -> Option<StandIn> {
    let stem = name.strip_prefix("libclang_rt.").or_else(|| name.strip_prefix("lib"))?;
    match stem.split_once(".so")?.0.split('-').next()? {
        "asan" => Some(StandIn::Address),
        "lsan" => Some(StandIn::Leak),
        _ => None,
    }
}

fn for_executable(
    job: &Job,
    driver: Driver,
    environment: &Environment,
) -> Result<Vec<OsString>, Error> {
    let mut line = LinkLine::default();
    line.add(["--push-state", "--whole-archive"]);
    line.add([environment.runtime_file(RUNTIME_ARCHIVE)?]);
    line.add(["--no-whole-archive", "--as-needed", "-lpthread", "-ldl"]);
    // The runtime needs the C library and the unwinder, even if the program does not.
    if job.has(Meaning::NoDefaultLibraries) && job.is_static() {
        line.add(["--start-group", "-lgcc", "-lgcc_eh", "-lc", "--end-group"]);
    } else if job.has(Meaning::NoDefaultLibraries) {
        line.add(["-lgcc_s", "-lc"]);
    }
    line.add(["--pop-state"]);

    line.add(job.sanitizers.stand_in().into_iter().flat_map(StandIn::definitions));
    if !job.is_static() {
        let mut exports = OsString::from("--dynamic-list=");
        exports.push(environment.runtime_file(RUNTIME_EXPORTS)?);
        line.add([exports]);
        // The loader then meets a checked library's need for the shared runtime with the
        // executable itself, so a process has one runtime even under `RTLD_DEEPBIND`.
        line.add(["-soname", RUNTIME_SHARED]);
    }
    let links_cxx = driver == Driver::Cxx || job.names_cxx_library();
    if links_cxx && (job.is_static() || job.has(Meaning::StaticCxxLibrary)) {
        line.add(WEAKLY_USED.into_iter().flat_map(|symbol| ["-u", symbol]));
    }
    Ok(line.0)
}

fn for_shared_library(job: &Job, environment: &Environment) -> Result<Vec<OsString>, Error> {
    let stand_in = job.sanitizers.stand_in();
    let runtime = shared_runtime(stand_in, environment)?;
    let mut line = LinkLine::default();
    line.add(["--push-state", "--no-as-needed", "-Bdynamic"]);
    line.add([&runtime]);
    line.add(["--pop-state", "-rpath"]);
    line.add(runtime.parent());
    line.add(stand_in.into_iter().flat_map(|sanitizer| ["-u", sanitizer.signature()]));
    Ok(line.0)
}

#[derive(Default)]
struct LinkLine(Vec<OsString>);

impl LinkLine {
    fn add(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.0.extend(words.into_iter().flat_map(|word| ["-Xlinker".into(), word.as_ref().into()]));
    }
}
