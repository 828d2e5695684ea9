//! Refuses to share a process with a sanitizer that has a shadow of its own. The shim sees that on
//! the command line, but flags that a build passes to stock clang cannot.

use coretrace_abi::hook;

use crate::base::failure_note;
use crate::sys::{output, process};

#[unsafe(export_name = hook!(no_op))]
extern "C" fn no_op() {}

/// Runs while the loader relocates, before the other sanitizer fails with its own message. It
/// allocates nothing.
pub fn refuse() {
    let incompatible = [
        // `__asan_init` may be our own alias.
        (is_defined!("__asan_version_mismatch_check_v8"), "address"),
        (is_defined!("__tsan_init"), "thread"),
        (is_defined!("__msan_init"), "memory"),
    ];
    if let Some((_, name)) = incompatible.into_iter().find(|&(is_linked, _)| is_linked) {
        let advice =
            " cannot be combined with CoreTrace; build the program with only one of them\n";
        for part in ["==ct== [ERROR] ct: -fsanitize=", name, advice] {
            output::write_to_stderr(part.as_bytes());
        }
        failure_note::leave("it has a sanitizer, which cannot be combined with CoreTrace");
        process::exit_now(1);
    }
}
