//! Lets the runtime see each thread start, to learn where its stack is, and to give it another for
//! reporting a stack overflow.

use std::ffi::{c_int, c_void};

use crate::lifecycle::threads;
use crate::memory::thread_stacks::{self, Routine, Task};
use crate::sys::errno;
use crate::sys::loader::linked_pthread_create;
use crate::sys::thread::{Attributes, names_a_stack};

type Create = extern "C" fn(*mut c_void, *const Attributes, Routine, *mut c_void) -> c_int;

unsafe extern "C" {
    fn thrd_create();
}

/// In a static link, our `pthread_create` would keep the C library's out. This function needs it.
#[used]
static PULLS_IN_THE_REAL_ONE: unsafe extern "C" fn() = thrd_create;

entry_point!("pthread_create", 4, create);
unsafe extern "C" fn create(
    id: *mut c_void,
    attributes: *const Attributes,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let Some(real) = linked_pthread_create().or_else(|| next_definition!("pthread_create")) else {
        return errno::NOT_SUPPORTED;
    };
    // SAFETY: this is the function's signature.
    let real: Create = unsafe { std::mem::transmute(real) };
    // SAFETY: the function's contract.
    let has_own_stack = unsafe { names_a_stack(attributes) };
    let ticket =
        thread_stacks::deposit(Task { routine, argument: argument as usize, has_own_stack });
    let error = real(id, attributes, start, ticket as _);
    if error != 0 {
        thread_stacks::withdraw(ticket);
    }
    error
}

/// `pthread_exit` and cancellation unwind through this frame, so it holds nothing to drop.
extern "C-unwind" fn start(ticket: *mut c_void) -> *mut c_void {
    let Task { routine, argument, .. } = threads::starting(ticket as usize);
    routine(argument as _)
}

// Locking all memory would include the terabytes of the shadow.
entry_point!("mlockall", 0, super::malloc::do_nothing);
