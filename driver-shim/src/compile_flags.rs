//! What the shim adds to a command that compiles. These go after the user's flags, and so win.

use std::ffi::OsString;
use std::path::Path;

use coretrace_abi::allocation;
use coretrace_abi::options::{ATTRIBUTE, Options, Switch};

use crate::clang_flags::Meaning;
use crate::job::Job;

/// The front end then marks each function that did not opt out, and each variable's scope. Given
/// through `-Xclang`, the flag links no runtime; the plugin leaves LLVM's own pass nothing to do.
#[rustfmt::skip]
const SANITIZE_MARKS: &[&str] = &[
    "-Xclang", "-fsanitize=address",
    "-Xclang", "-fsanitize-address-use-after-scope",
    "-mllvm", "-asan-constructor-kind=none",
    "-mllvm", "-asan-globals=0",
];

/// The runtime records stacks by following frame pointers.
const FRAME_POINTERS: &[&str] = &["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"];

pub fn load_plugin(plugin: &Path, options: &Options) -> Vec<OsString> {
    let mut load = OsString::from("-fpass-plugin=");
    load.push(plugin);
    let attribute = format!("{ATTRIBUTE}={options}");
    let pass_options = ["-Xclang", "-default-function-attr", "-Xclang", &attribute];
    [load].into_iter().chain(pass_options.map(OsString::from)).collect()
}

pub fn instrument(job: &Job, plugin: &Path, mut options: Options) -> Vec<OsString> {
    let mut flags = [&["-D__CORETRACE__=1"], FRAME_POINTERS, SANITIZE_MARKS].concat();
    options.set(Switch::SanitizeMarks, true);
    options.system_dirs.extend_from_slice(&job.system_dirs);

    if job.has(Meaning::EntryHooks) {
        options.set(Switch::EntryMarks, true);
        options.set(Switch::KeepEntryMarks, true);
    } else if !job.has(Meaning::Mcount) {
        // `-pg` uses the same function attribute, and removing our mark would remove its calls.
        options.set(Switch::EntryMarks, true);
        flags.push("-finstrument-function-entry-bare");
    }
    if !job.has(Meaning::DebugInfoOn) {
        flags.push("-gline-tables-only");
    }
    if ![Meaning::RelocationModel, Meaning::Shared, Meaning::Static].iter().any(|&m| job.has(m)) {
        flags.push("-fPIE");
    }

    let mut added = load_plugin(plugin, &options);
    added.extend(flags.into_iter().map(OsString::from));
    if options.has(Switch::Alloc) {
        added.extend(allocation::c_functions().map(|name| format!("-fno-builtin-{name}").into()));
    }
    added
}
