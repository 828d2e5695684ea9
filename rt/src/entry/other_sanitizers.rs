//! Refuses to share a process with a sanitizer that has a shadow of its own. The shim sees that on
//! the command line, but flags that a build passes to stock clang cannot.

use crate::base::failure_note;
use crate::sys::{output, process};

/// Runs while the loader relocates, before the other sanitizer fails with its own message. It
/// allocates nothing.
pub fn refuse() {
    let incompatible = [
        (is_defined!("__asan_init"), "address"),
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
