//! Refuses to share a process with a sanitizer that has a shadow of its own. The shim sees that on
//! the command line, but flags that a build passes to stock clang cannot.

use crate::base::failure_note;
use crate::sys::{output, process};

/// Runs while the loader relocates, before the other one fails in its own words. It allocates nothing.
pub fn refuse() {
    let rivals = [
        (weak_address!("__asan_init"), "address"),
        (weak_address!("__tsan_init"), "thread"),
        (weak_address!("__msan_init"), "memory"),
    ];
    if let Some((_, name)) = rivals.into_iter().find(|&(address, _)| address != 0) {
        let advice =
            " cannot be combined with CoreTrace; build the program with only one of them\n";
        for part in ["==ct== [ERROR] ct: -fsanitize=", name, advice] {
            output::write_to_stderr(part.as_bytes());
        }
        failure_note::leave("it has a sanitizer, which cannot be combined with CoreTrace");
        process::exit_now(1);
    }
}
