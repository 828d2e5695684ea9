//! Lets the runtime see each thread start, to give it a stack for reporting a stack overflow.

use std::ffi::{c_int, c_void};

use crate::thread;

type Routine = extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Create = extern "C" fn(*mut c_void, *const c_void, Routine, *mut c_void) -> c_int;

unsafe extern "C" {
    fn thrd_create();
}

/// In a static link, our `pthread_create` would keep the C library's out. This function needs it.
#[used]
static PULLS_IN_THE_REAL_ONE: unsafe extern "C" fn() = thrd_create;

entry_point!("pthread_create", 4, create);
extern "C" fn create(
    id: *mut c_void,
    attributes: *const c_void,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let linked_in = Some(weak_address!("__pthread_create")).filter(|&address| address != 0);
    let Some(real) = linked_in.or_else(|| next_definition!("pthread_create")) else {
        return libc::ENOSYS;
    };
    // SAFETY: this is the function's signature.
    let real: Create = unsafe { std::mem::transmute(real) };
    let task = Box::into_raw(Box::new((routine, argument)));
    let error = real(id, attributes, start, task.cast());
    if error != 0 {
        // SAFETY: no thread was made to take it.
        drop(unsafe { Box::from_raw(task) });
    }
    error
}

/// `pthread_exit` and cancellation unwind through this frame, so it holds nothing to drop.
extern "C-unwind" fn start(task: *mut c_void) -> *mut c_void {
    // SAFETY: `create` made the box for this thread alone.
    let (routine, argument) = *unsafe { Box::from_raw(task.cast::<(Routine, *mut c_void)>()) };
    thread::add_signal_stack();
    routine(argument)
}

// Locking all memory would include the terabytes of the shadow.
entry_point!("mlockall", 0, super::malloc::do_nothing);
