//! What the plugin's code calls for the frames of its locals.

use std::num::NonZeroUsize;

use coretrace_abi::hook;
use coretrace_abi::variable::dynamic::Chain;

use crate::lifecycle::startup;
use crate::memory::fake_stack::{self, Link};
use crate::memory::real_stack;
use crate::sys::cpu::Caller;

#[unsafe(export_name = hook!(enter_frame))]
extern "C" fn enter_frame(
    description: usize,
    owner: &mut usize,
    class: usize,
) -> Option<NonZeroUsize> {
    if fake_stack::is_closed() {
        return None;
    }
    match fake_stack::enter_fast(description, owner, class) {
        Some(frame) => Some(frame),
        None => enter_frame_slow(description, owner, class),
    }
}

/// This is out of line and called last, so that `enter_frame` saves no registers.
#[cold]
#[inline(never)]
extern "C" fn enter_frame_slow(
    description: usize,
    owner: &mut usize,
    class: usize,
) -> Option<NonZeroUsize> {
    // The program's `.preinit_array` runs before our constructor.
    startup::ensure_memory();
    fake_stack::enter(description, owner, class)
}

#[unsafe(export_name = hook!(fill_shadow))]
unsafe extern "C" fn fill_shadow(shadow: *mut u8, byte: usize, length: usize) {
    // SAFETY: only the plugin's code calls this, for the shadow of its own frame.
    unsafe { shadow.write_bytes(byte as u8, length) };
}

entry_point!(hook!(enter_real_frame), 3, enter_real_frame);
unsafe extern "C" fn enter_real_frame(
    frame: usize,
    description: usize,
    return_slot: usize,
    caller: Caller,
) {
    // SAFETY: only the plugin's code calls this.
    unsafe { real_stack::enter(frame, description, return_slot, caller) };
}

entry_point!(hook!(enter_dynamic), 4, enter_dynamic);
unsafe extern "C" fn enter_dynamic(
    link: &mut Link,
    chain: &mut Chain,
    size: usize,
    alignment: usize,
    caller: Caller,
) -> usize {
    // SAFETY: only the plugin's code calls this.
    unsafe {
        if fake_stack::is_closed() {
            return enter_real_dynamic(link, chain, size, alignment, caller);
        }
        match fake_stack::enter_dynamic_fast(link, &mut chain.newest, size, alignment) {
            Some(variable) => variable,
            None => enter_dynamic_slow(link, chain, size, alignment, caller),
        }
    }
}

#[inline(never)]
unsafe extern "C" fn enter_dynamic_slow(
    link: &mut Link,
    chain: &mut Chain,
    size: usize,
    alignment: usize,
    caller: Caller,
) -> usize {
    startup::ensure_memory();
    fake_stack::enter_dynamic(link, &mut chain.newest, size, alignment)
        // SAFETY: the arguments are the plugin's.
        .unwrap_or_else(|| unsafe { enter_real_dynamic(link, chain, size, alignment, caller) })
}

entry_point!(hook!(enter_real_dynamic), 4, enter_real_dynamic);
#[inline(never)]
unsafe extern "C" fn enter_real_dynamic(
    link: &mut Link,
    chain: &mut Chain,
    size: usize,
    alignment: usize,
    caller: Caller,
) -> usize {
    let (description, link) = (link.description(), std::ptr::from_mut(link) as usize);
    // SAFETY: the arguments are the plugin's.
    unsafe { real_stack::enter_dynamic(link, description, chain, (size, alignment), caller) }
}

#[unsafe(export_name = hook!(leave_dynamic))]
extern "C" fn leave_dynamic(chain: &mut Chain, limit: usize) {
    fake_stack::leave_dynamic(&mut chain.newest, limit);
    real_stack::leave_dynamic(chain, limit);
}
