//! The slow path of a virtual call; `coretrace_abi::virtual_calls` lays out its arguments.

use std::ffi::CStr;

use coretrace_abi::hook;
use coretrace_abi::virtual_calls::{Site, SiteRecord};

use crate::checks::virtual_calls::{self, Call};
use crate::sys::cpu::{self, Caller};

slow_paths! {
    hook!(virtual_call) => (5, virtual_call),
}

unsafe extern "C" fn virtual_call(words: &[usize; 5], caller: Caller) {
    let [site, this, slot, static_type, salt] = *words;
    let this = cpu::untagged(this);
    cpu::keeping_vector_state(|| {
        // SAFETY: the plugin passes a string constant of the calling image.
        let static_type = unsafe { CStr::from_ptr(static_type as _) }.to_bytes();
        let (site, salt) = (Site::decode(site as i32), salt as u64);
        virtual_calls::observe(&Call { site, this, slot, static_type, salt, caller });
    });
}

entry_point!(hook!(portable_virtual_call), 4, portable_virtual_call);
unsafe extern "C" fn portable_virtual_call(
    record: &SiteRecord,
    this: usize,
    slot: usize,
    static_type: usize,
    caller: Caller,
) {
    let words = [record.site as usize, this, slot, static_type, record.salt as usize];
    // SAFETY: these are the words that the x86-64 back end pushes, from the same plugin.
    unsafe { virtual_call(&words, caller) };
}

#[unsafe(export_name = hook!(forget_vtables))]
extern "C" fn forget_vtables() {
    virtual_calls::forget_vtables();
}
