//! Keeps the program's seccomp filters from applying to the runtime.
//!
//! A filter lists what the program needs, and our heap, leak check and reports need more. The kernel
//! tells a filter which instruction makes a call, so we put a few rules before the program's own that
//! allow the calls made from the runtime's code. The program's calls are judged as before.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libc::{
    BPF_ABS, BPF_IMM, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W,
    SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_THREAD, seccomp_data, sock_filter, sock_fprog,
};

use super::memory::{PAGE, Pages, is_readable};
use super::native::{AUDIT_ARCH, system_call};

const MOST_RULES: usize = libc::BPF_MAXINSNS as usize;

/// Whether a filter is expected: one that the process inherited, or one that we have amended.
static MAY_HAVE_FILTER: AtomicBool = AtomicBool::new(false);

/// Whether the process has a seccomp filter. It is true if the kernel does not say.
pub(super) fn has_filter() -> bool {
    // SAFETY: the call only answers.
    unsafe { system_call(libc::SYS_prctl, [libc::PR_GET_SECCOMP as usize]) != Ok(0) }
}

/// Call at start-up. A filter that let us get this far, such as a container's, is taken to be lenient.
pub(super) fn note_inherited_filter() {
    MAY_HAVE_FILTER.fetch_or(has_filter(), Relaxed);
}

/// Whether the program has installed a filter that we could not amend, as by inline assembly.
pub fn applies_to_runtime() -> bool {
    !MAY_HAVE_FILTER.load(Relaxed) && has_filter()
}

fn rule(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: usize) -> sock_filter {
    rule(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

/// Skips `jt` rules if the test holds, and otherwise `jf`.
fn jump(test: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..rule(BPF_JMP | test, k) }
}

fn allow_call(number: libc::c_long) -> [sock_filter; 5] {
    [
        load(offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, AUDIT_ARCH, 0, 3),
        load(offset_of!(seccomp_data, nr)),
        jump(BPF_JEQ, number as u32, 0, 1),
        rule(BPF_RET, SECCOMP_RET_ALLOW),
    ]
}

/// A filter compares 32 bits at a time, so each 4 GB that the code touches has its own rules.
fn allow_calls_from(code: Range<usize>) -> impl Iterator<Item = sock_filter> {
    const LOW: usize = offset_of!(seccomp_data, instruction_pointer);
    (code.start >> 32..=code.end >> 32).flat_map(move |high| {
        // The kernel gives the address after the instruction.
        let first = (code.start + 1).max(high << 32);
        let last = code.end.min(high << 32 | u32::MAX as usize);
        [
            load(LOW + size_of::<u32>()),
            jump(BPF_JEQ, high as u32, 0, 4),
            load(LOW),
            jump(BPF_JGE, first as u32, 0, 2),
            jump(BPF_JGT, last as u32, 1, 0),
            rule(BPF_RET, SECCOMP_RET_ALLOW),
        ]
    })
}

/// A filter that lets the runtime's calls through. It has its own pages, since a child of `clone` may
/// be installing it, for which the private heap can be locked for good.
pub(super) struct Filter {
    pages: Pages,
    program: sock_fprog,
}

impl Filter {
    /// Amends the `sock_fprog` at `address`. It is `None` if the kernel would refuse either version.
    pub fn amend(address: usize, runtime_code: Range<usize>) -> Option<Filter> {
        // SAFETY: any bits make a description.
        let sock_fprog { len, filter } = unsafe { copied(address, 1) }?.next()?;
        // SAFETY: any bits make a rule.
        Filter::new(unsafe { copied(filter as usize, len.into()) }?, runtime_code)
    }

    /// A filter that allows the program what strict mode does.
    pub fn strict(runtime_code: Range<usize>) -> Option<Filter> {
        let calls = [libc::SYS_read, libc::SYS_write, libc::SYS_exit, libc::SYS_rt_sigreturn];
        let rules = calls.into_iter().flat_map(allow_call);
        Filter::new(rules.chain([rule(BPF_RET, SECCOMP_RET_KILL_THREAD)]), runtime_code)
    }

    fn new(own: impl Iterator<Item = sock_filter>, runtime_code: Range<usize>) -> Option<Filter> {
        let pages = Pages::new(MOST_RULES * size_of::<sock_filter>()).ok()?;
        let mut filter = Filter { pages, program: sock_fprog { len: 0, filter: pages.start as _ } };
        // SAFETY: the pages are new, zeroed and ours.
        let rules = unsafe { std::slice::from_raw_parts_mut(filter.program.filter, MOST_RULES) };
        // The C library makes this harmless call when we ask it for a new thread's stack.
        let ours = allow_calls_from(runtime_code).chain(allow_call(libc::SYS_sched_getaffinity));
        // A filter starts with zero in its accumulator.
        for rule in ours.chain([rule(BPF_LD | BPF_IMM, 0)]).chain(own) {
            *rules.get_mut(usize::from(filter.program.len))? = rule;
            filter.program.len += 1;
        }
        Some(filter)
    }

    /// `call` hands the address of a `sock_fprog` to the kernel, and fails with -1.
    pub fn install(self, call: impl FnOnce(usize) -> libc::c_long) -> libc::c_long {
        let result = call(&raw const self.program as usize);
        MAY_HAVE_FILTER.fetch_or(result != -1, Relaxed);
        result
    }
}

impl Drop for Filter {
    fn drop(&mut self) {
        self.pages.unmap();
    }
}

/// The `count` items at `address`, if there are some and they can be read.
///
/// # Safety
/// Any bits make a `T`.
unsafe fn copied<T>(address: usize, count: usize) -> Option<impl Iterator<Item = T>> {
    let last = address.checked_add((count * size_of::<T>()).checked_sub(1)?)?;
    let is_there = (address..=last).step_by(PAGE).chain([last]).all(is_readable);
    // SAFETY: just checked.
    let item = move |index| unsafe { (address as *const T).add(index).read_unaligned() };
    is_there.then(|| (0..count).map(item))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the rules as the kernel would, for a call whose next instruction is at `address`.
    fn allows(code: Range<usize>, address: usize) -> bool {
        let (mut rules, mut value) = (allow_calls_from(code), 0);
        while let Some(sock_filter { code, jt, jf, k }) = rules.next() {
            let holds = match u32::from(code) {
                BPF_RET => return true,
                code if code == BPF_JMP | BPF_JEQ => value == k,
                code if code == BPF_JMP | BPF_JGE => value >= k,
                code if code == BPF_JMP | BPF_JGT => value > k,
                _ => {
                    value = (address >> (8 * (k - 8))) as u32;
                    continue;
                }
            };
            rules.by_ref().take(if holds { jt } else { jf }.into()).for_each(drop);
        }
        false
    }

    #[test]
    fn exactly_the_runtimes_code_is_allowed_even_across_4_gb() {
        for code in [0x5_0000_1000..0x5_0000_2000, 0x5_ffff_f000..0x6_0000_1000] {
            let near = [code.start, code.end, 5 << 32, 6 << 32, 7 << 32, code.end + (1 << 32)];
            for address in near.into_iter().flat_map(|at| at - 1..=at + 1) {
                assert_eq!(allows(code.clone(), address), code.contains(&(address - 1)));
            }
        }
    }
}
