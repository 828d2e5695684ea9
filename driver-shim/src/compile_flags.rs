//! What the shim adds to a command that compiles. These go after the user's flags, and so win.

use std::ffi::OsString;
use std::path::Path;

use coretrace_abi::allocation;
use coretrace_abi::options::{ATTRIBUTE, Options, Switch};
use coretrace_abi::target::{Architecture, Target};

use crate::asan_flags::Effect;
use crate::clang_flags::Meaning;
use crate::job::Job;

/// The rest of a macro that passes its arguments on, and adds them as an annotation. In double brackets
/// the annotation is unknown, which must not warn.
macro_rules! annotated {
    () => {
        r#"(__VA_ARGS__),_Pragma("clang diagnostic push")_Pragma("clang diagnostic ignored \"-Wattributes\"")annotate("no_sanitize" #__VA_ARGS__)_Pragma("clang diagnostic pop")"#
    };
}

/// The front end then marks each function that did not opt out. Given
/// through `-Xclang`, the flag links no runtime; the plugin leaves LLVM's own pass nothing to do.
#[rustfmt::skip]
const SANITIZE_MARKS: &[&str] = &[
    "-Xclang", "-fsanitize=address",
    "-mllvm", "-asan-constructor-kind=none",
    "-mllvm", "-asan-globals=0",
];

/// The first LLVM version whose pass warns about a module that it has already stamped, and the
/// flags that silence the warning.
pub const REPEAT_QUIETLY: (u32, [&str; 2]) = (20, ["-mllvm", "-ignore-redundant-instrumentation"]);

/// Marks each variable's scope, even at -O0.
const SCOPE_MARKS: &[&str] = &["-Xclang", "-fsanitize-address-use-after-scope"];

/// Reports name locals even without debug information. The front end leaves no mark for
/// `no_sanitize("memory")` unless that sanitizer is on, which would change the ABI of some libraries. So
/// each spelling is made to leave one that the plugin knows.
const UNINIT_MARKS: [&str; 5] = [
    "-fno-discard-value-names",
    concat!("-Dno_sanitize(...)=no_sanitize", annotated!()),
    concat!("-D__no_sanitize__(...)=__no_sanitize__", annotated!()),
    "-Dno_sanitize_memory=noduplicate",
    "-D__no_sanitize_memory__=noduplicate",
];

/// At `-O3`, a loop's condition would move to a place that runs even if the loop never reaches it. The
/// plugin could not take that for a use.
const CONDITIONS_IN_PLACE: [&str; 2] = ["-mllvm", "-unswitch-threshold=0"];

/// Marks each virtual call with its static type. The driver would want `-flto` with these.
const TYPE_TESTS: &[&str] = &["-Xclang", "-fwhole-program-vtables", "-Xclang", "-flto-unit"];

/// The runtime records stacks fastest by following frame pointers.
pub const FRAME_POINTERS: &str = "-fno-omit-frame-pointer";

pub fn load_plugin(plugin: &Path, options: &Options) -> Vec<OsString> {
    // Only the first is needed. But ccache takes it for mere text, whereas it looks at the file
    // that the second names, and so notices a new plugin.
    let load = ["-fpass-plugin=", "-fplugin="].map(|flag| joined(flag, plugin));
    let attribute = format!("{ATTRIBUTE}={options}");
    let pass_options = ["-Xclang", "-default-function-attr", "-Xclang", &attribute];
    load.into_iter().chain(pass_options.map(OsString::from)).collect()
}

pub fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

/// Whether the code is told that AddressSanitizer is on.
pub fn poses_as_asan(options: &Options) -> bool {
    options.has(Switch::Bounds) && !options.has(Switch::NoAsanCompat)
}

/// `-fsanitize=leak` changes no code. The program can test for it, and the runtime records stacks.
pub fn for_leaks(job: &Job) -> Vec<OsString> {
    let frame_pointers = (!job.has(Meaning::FramePointers)).then_some(FRAME_POINTERS);
    ["-Xclang", "-fsanitize=leak"].into_iter().chain(frame_pointers).map(OsString::from).collect()
}

pub fn for_processor(target: &Target) -> impl Iterator<Item = OsString> {
    let flags: &[&str] = match target.architecture {
        // The lanes of a vector can be checked one by one only if their number is known.
        Architecture::AArch64 => &["-mllvm", "-scalable-vectorization=off"],
        Architecture::X86_64 => &[],
    };
    flags.iter().map(OsString::from)
}

pub fn instrument(job: &Job, plugin: &Path, mut options: Options) -> Vec<OsString> {
    let mut flags = vec!["-D__CORETRACE__=1"];
    if !job.has(Meaning::FramePointers) {
        flags.push(FRAME_POINTERS);
    }
    if options.has(Switch::Uninit) {
        flags.extend(UNINIT_MARKS);
        flags.extend(CONDITIONS_IN_PLACE);
    }
    if options.has(Switch::Uninit) || !options.has(Switch::NoUseAfterScope) {
        flags.extend(SCOPE_MARKS);
    }
    if poses_as_asan(&options) {
        options.set(Switch::SanitizeMarks, true);
        flags.extend(SANITIZE_MARKS);
    }
    if options.watches_virtual_calls() {
        if job.has(Meaning::WholeProgramVtables) {
            options.set(Switch::KeepTypeTests, true);
        } else {
            flags.extend(TYPE_TESTS);
        }
    }
    options.system_dirs.extend_from_slice(&job.system_dirs);

    if job.has(Meaning::EntryHooks) {
        options.set(Switch::EntryMarks, true);
        options.set(Switch::KeepEntryMarks, true);
    } else if !job.has(Meaning::Mcount) {
        // `-pg` uses the same function attribute, and removing our mark would remove its calls.
        options.set(Switch::EntryMarks, true);
        flags.push("-finstrument-function-entry-bare");
    }
    if !job.has(Meaning::DebugInfoOn) && !job.compiles_only_assembly() {
        // The second keeps the full names of inlined functions in line tables.
        flags.extend(["-gline-tables-only", "-fdebug-info-for-profiling"]);
        if job.has(Meaning::Remarks) {
            // It also numbers the blocks of each line, and remarks would show those numbers.
            flags.extend(["-mllvm", "-no-discriminators"]);
        }
        if job.has(Meaning::SaveTemps) {
            // clang's assembler warns of the checksums in the DWARF 5 that clang itself saved.
            flags.push("-fdebug-default-version=4");
        }
    }
    if ![Meaning::RelocationModel, Meaning::Shared, Meaning::Static].iter().any(|&m| job.has(m)) {
        flags.push("-fPIE");
    }

    let mut added = load_plugin(plugin, &options);
    added.extend(flags.into_iter().map(OsString::from));
    // The front end reads the lists, and names them in the dependency file.
    let lists = job.ignore_lists.iter().map(|list| joined("-fsanitize-ignorelist=", list));
    let passed_on = job.asan_flags.iter().filter(|flag| flag.effect == Effect::ForFrontEnd);
    for flag in lists.chain(passed_on.map(|flag| flag.text.clone().into())) {
        added.extend(["-Xclang".into(), flag]);
    }
    if options.follows_allocations() {
        added.extend(allocation::c_functions().map(|name| format!("-fno-builtin-{name}").into()));
    }
    added
}
