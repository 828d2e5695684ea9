//! What the code before a virtual call asks; `coretrace_abi::virtual_calls` lays the question out.

use std::ffi::CStr;

use coretrace_abi::hook;
use coretrace_abi::virtual_calls::Site;

use crate::checks::virtual_calls::{self, Call};
use crate::sys::cpu::{self, Caller};

slow_paths! {
    hook!(virtual_call) => (5, virtual_call),
}

unsafe extern "C" fn virtual_call(words: &[usize; 5], caller: Caller) {
    let [site, this, slot, static_type, salt] = *words;
    cpu::keeping_vector_state(|| {
        // SAFETY: the plugin passes a string constant of the calling image.
        let static_type = unsafe { CStr::from_ptr(static_type as _) }.to_bytes();
        let (site, salt) = (Site::decode(site as i32), salt as u64);
        virtual_calls::observe(&Call { site, this, slot, static_type, salt, caller });
    });
}

#[unsafe(export_name = hook!(forget_vtables))]
extern "C" fn forget_vtables() {
    virtual_calls::forget_vtables();
}
