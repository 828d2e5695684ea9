//! Decides which globals get redzones.

use super::initialization;
use crate::analysis::stack_safety::StackSafety;
use crate::analysis::variables;
use crate::ir::{Global, Linkage, Module};

/// The redzone before a variable is as large as its alignment, so past this it costs too much.
const LARGEST_ALIGNMENT: u64 = 4096;

/// Data that belongs to the compiler or the C++ ABI: tools find it by name, or rely on its layout.
const NOT_THE_PROGRAMS: [&str; 10] =
    ["coretrace.", "llvm.", "__llvm", "__prof", "__sancov", "_ZTV", "_ZTI", "_ZTT", "_ZTC", "_ZGV"];

/// The same for a thread-local, whose redzones come out of every thread's stack.
const LARGEST_THREAD_LOCAL_ALIGNMENT: u64 = 64;

/// More than the static TLS that glibc keeps for `dlopen`. A library with a thread-local this large
/// never fitted there, so its redzones cannot be what keeps it from loading.
const STATIC_TLS_RESERVE: u64 = 2048;

/// Linkers merge these sections, and those whose names go on after a dot, with all other data. Any other
/// name has an output section of its own, which a program or a tool may read as a packed table.
const DATA_SECTIONS: [&str; 3] = [".data", ".rodata", ".bss"];

pub fn needing_redzones(module: Module, safety: &StackSafety, emulates_tls: bool) -> Vec<Global> {
    // One initial-exec access, in any file, puts all of a library's thread-locals in the reserve.
    let is_static = |it: Global| it.needs_static_tls() && !it.name().starts_with("__coretrace");
    let smallest_thread_local = match module.may_be_shared() {
        _ if emulates_tls => u64::MAX,
        true if module.globals().any(is_static) => u64::MAX,
        true => STATIC_TLS_RESERVE,
        false => 0,
    };
    let needs_them = |&global: &Global| {
        let size = module.size_of(global.content_type());
        let is_wanted = || match global.is_thread_local() {
            true => size >= smallest_thread_local && is_thread_local_at_risk(global, size, safety),
            false => {
                global.linkage() != Linkage::Local
                    || initialization::is_watched(global)
                    || !safety.is_self_contained(*global, size)
            }
        };
        size > 0 && can_have_redzones(global) && is_wanted()
    };
    module.globals().filter(needs_them).collect()
}

fn can_have_redzones(global: Global) -> bool {
    let is_movable = match global.linkage() {
        Linkage::Local | Linkage::Exported => true,
        // LLVM allows no alias of a replaceable alias.
        Linkage::Replaceable => !variables::uses(*global).iter().any(|(user, _)| user.is_alias()),
        Linkage::Elsewhere => false,
    };
    is_movable
        && global.ty().is_flat_pointer()
        && !global.has_special_placement()
        && global.section().is_none_or(|section| is_ordinary_data(global, section))
        && !global.is_no_sanitize()
        && global.alignment() <= LARGEST_ALIGNMENT
        && is_the_programs(global)
}

pub fn is_the_programs(global: Global) -> bool {
    !NOT_THE_PROGRAMS.iter().any(|prefix| global.name().starts_with(prefix))
}

/// A linker script can still gather a table from sections of data. Its entries are marked `used`, or no
/// code names them.
fn is_ordinary_data(global: Global, section: &[u8]) -> bool {
    let is_in = |family: &str| match section.strip_prefix(family.as_bytes()) {
        // Two dots mark what a script places apart, and the linker splits the last two into items.
        Some(rest) if [&b".."[..], b".str", b".cst"].iter().any(|it| rest.starts_with(it)) => false,
        rest => rest.is_some_and(|rest| rest.first().is_none_or(|&next| next == b'.')),
    };
    DATA_SECTIONS.into_iter().any(is_in)
        && (global.is_zero_filled() || !is_in(".bss"))
        && !global.is_thread_local()
        && !["llvm.used", "llvm.compiler.used"].iter().any(|list| is_listed_in(list, global))
        && variables::uses(*global).iter().any(|(user, _)| user.as_inst().is_some())
}

/// Space is dear here, so a word that other files can reach is taken to be a scalar, which they only
/// load and store.
fn is_thread_local_at_risk(global: Global, size: u64, safety: &StackSafety) -> bool {
    let is_safe_use = |user| {
        super::thread_locals::as_address_taker(user).is_some()
            && safety.is_self_contained(user, size)
    };
    let is_shared_aggregate =
        global.linkage() != Linkage::Local && (size > 8 || global.content_type().is_array());
    global.alignment() <= LARGEST_THREAD_LOCAL_ALIGNMENT
        && !global.users().any(|user| user.is_alias())
        && (is_shared_aggregate || !global.users().all(is_safe_use))
}

pub fn is_listed_in(list: &str, global: Global) -> bool {
    let mut arrays = global.users().filter(|user| user.as_inst().is_none());
    arrays.any(|array| array.users().any(|holder| holder.name() == list))
}
