//! What the system must allow a checked program.

use std::fs;

use rustix::process::{Resource, getrlimit};

/// The size of the shadow alone, an eighth of the address space. The probe catches limits that are
/// barely higher.
const RESERVED: u64 = 1 << 44;

/// Lists what would keep a checked program from running, each with its fix.
pub fn obstacles() -> Vec<String> {
    let mut found = Vec::new();
    if fs::read("/proc/self/maps").is_err() {
        found.push(
            "/proc cannot be read, and source lines and leak reports need it; mount it with \
             'mount -t proc proc /proc'"
                .to_owned(),
        );
    }
    for (resource, flag) in [(Resource::As, "-v"), (Resource::Data, "-d")] {
        if getrlimit(resource).current.is_some_and(|limit| limit < RESERVED) {
            found.push(format!(
                "'ulimit {flag}' is below the address space that a checked program reserves; run \
                 'ulimit {flag} unlimited'"
            ));
        }
    }
    if fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.starts_with(b"2")) {
        found.push(
            "strict overcommit forbids the address space that a checked program reserves; run \
             'sysctl vm.overcommit_memory=0'"
                .to_owned(),
        );
    }
    found
}
