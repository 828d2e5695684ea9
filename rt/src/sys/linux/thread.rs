//! Threads.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use rustix::thread::futex::{self, Flags, Timespec};

use super::control_block::ControlBlock;
use super::native;
use crate::sys::cpu;

pub fn wait_while(word: &AtomicU32, value: u32) {
    // Every failure is a spurious wake-up, which the caller's loop absorbs.
    let _ = futex::wait(word, Flags::PRIVATE, value, None);
}

fn timespec(time: Duration) -> Timespec {
    Timespec {
        tv_sec: time.as_secs().try_into().unwrap_or(i64::MAX),
        tv_nsec: time.subsec_nanos().into(),
    }
}

pub fn wait_while_for(word: &AtomicU32, value: u32, at_most: Duration) {
    let _ = futex::wait(word, Flags::PRIVATE, value, Some(&timespec(at_most)));
}

/// Sleeps for this long, unless a signal comes first.
pub fn sleep(time: Duration) {
    let _ = rustix::thread::nanosleep(&timespec(time));
}

pub fn id() -> i32 {
    rustix::thread::gettid().as_raw_pid()
}

/// Whether the process surely has no other thread. Before glibc 2.32 there is no telling.
#[inline(always)]
pub fn is_alone() -> bool {
    let flag = weak_address!("__libc_single_threaded") as *const u8;
    // SAFETY: only a thread that is alone changes the flag.
    !flag.is_null() && unsafe { *flag } != 0
}

/// Returns once this thread can see every store that the others have made. A kernel that refuses
/// has still been entered twice, which takes longer than a store stays unseen.
pub fn see_stores_of_others() {
    use rustix::thread::{MembarrierCommand, membarrier};
    if !is_alone() {
        let _ = membarrier(MembarrierCommand::RegisterPrivateExpedited);
        let _ = membarrier(MembarrierCommand::PrivateExpedited);
    }
}

/// The attributes that `pthread_create` takes.
pub type Attributes = libc::pthread_attr_t;

pub struct Handle(libc::pthread_t);

/// Starts a thread that takes none of the program's signals.
pub fn spawn<F: FnOnce() + Send + 'static>(body: F) -> Option<Handle> {
    extern "C" fn run<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
        // SAFETY: it is the box made below, which is this thread's alone.
        let body = unsafe { Box::from_raw(body.cast::<F>()) };
        body();
        std::ptr::null_mut()
    }

    unsafe extern "C" {
        // The runtime's entry point, even if the program has overridden or wrapped it.
        #[cfg_attr(not(test), link_name = "own.pthread_create")]
        fn pthread_create(
            thread: *mut libc::pthread_t,
            attributes: *const libc::pthread_attr_t,
            routine: extern "C" fn(*mut c_void) -> *mut c_void,
            argument: *mut c_void,
        ) -> c_int;
    }

    let (mut thread, body) = (0, Box::into_raw(Box::new(body)));
    // SAFETY: the thread is used only once it has been made.
    super::signal::with_signals_blocked(|| unsafe {
        (pthread_create(&mut thread, std::ptr::null(), run::<F>, body.cast()) == 0)
            .then_some(Handle(thread))
    })
}

impl Handle {
    pub fn join(self) {
        // SAFETY: a handle is used up once.
        unsafe { libc::pthread_join(self.0, std::ptr::null_mut()) };
    }

    pub fn detach(self) {
        // SAFETY: a handle is used up once.
        unsafe { libc::pthread_detach(self.0) };
    }
}

/// Whether these attributes give a thread a stack that the program provides.
///
/// # Safety
/// They are null or initialized.
pub unsafe fn names_a_stack(attributes: *const Attributes) -> bool {
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are initialized. glibc keeps the stack's end, which is null if there
    // is none.
    !attributes.is_null()
        && unsafe { libc::pthread_attr_getstack(attributes, &mut start, &mut size) } == 0
        && (start as usize).wrapping_add(size) != 0
}

/// The return address of the first function on each stack that `makecontext` prepares.
pub fn fiber_return_address() -> usize {
    extern "C" fn never_run() {}

    let mut stack = vec![0usize; 32];
    // SAFETY: the call only writes the context and the stack, of which it fills the top few words.
    unsafe {
        let mut context: Box<libc::ucontext_t> = Box::new(std::mem::zeroed());
        context.uc_stack.ss_sp = stack.as_mut_ptr().cast();
        context.uc_stack.ss_size = size_of_val(&stack[..]);
        libc::makecontext(&mut *context, never_run, 0);
        native::first_return_address(&context, &stack).unwrap_or(usize::MAX)
    }
}

pub fn wake_all(word: &AtomicU32) {
    let _ = futex::wake(word, Flags::PRIVATE, i32::MAX as u32);
}

pub fn wake_one(word: &AtomicU32) {
    let _ = futex::wake(word, Flags::PRIVATE, 1);
}

/// Runs `body` with `pthread_cancel` put off. That is for work that opens files,
/// at a point where the program has no cancellation point of its own.
pub fn without_cancellation<R>(body: impl FnOnce() -> R) -> R {
    const DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, old: &mut c_int) -> c_int;
    }
    let mut old = 0;
    pthread_setcancelstate(DISABLE, &mut old);
    let result = body();
    pthread_setcancelstate(old, &mut 0);
    result
}

/// The key whose destructor is the exit hook.
static EXIT_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Has each thread that calls [`arm_exit_hook`] run `hook` when it exits. Call it once.
pub fn set_exit_hook(hook: extern "C" fn(*mut c_void)) {
    let mut key = 0;
    // SAFETY: `key` is writable, and the runtime is never unloaded.
    if unsafe { libc::pthread_key_create(&mut key, Some(hook)) } == 0 {
        EXIT_KEY.get_or_init(|| key);
    }
}

/// Call on a thread that now has something to hand back. Says whether the hook will run.
pub fn arm_exit_hook() -> bool {
    // SAFETY: the key exists, and its value is never dereferenced.
    EXIT_KEY
        .get()
        .is_some_and(|&key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) } == 0)
}

/// What is known of the calling thread's stack without asking the C library, which would allocate
/// and take a lock that our caller may hold.
pub enum Stack {
    /// The kernel keeps this whole range for the main thread.
    Main(Range<usize>),
    /// It ends here, and starts wherever the readable pages below do.
    Below(usize),
}

pub fn stack() -> Stack {
    /// Stands in for an unlimited stack; nothing else is mapped this close below it.
    const DEEPEST: u64 = 1 << 32;
    unsafe extern "C" {
        static __libc_stack_end: usize;
    }
    // SAFETY: the loader sets the variable before any other code runs.
    let main_top = unsafe { __libc_stack_end };
    let depth = getrlimit(Resource::Stack).current.map_or(DEEPEST, |limit| limit.min(DEEPEST));
    let main = main_top.saturating_sub(depth as usize)..main_top;
    if main.contains(&cpu::stack_pointer()) {
        Stack::Main(main)
    } else {
        // glibc keeps a thread's control block at the top of its stack.
        Stack::Below(ControlBlock::own().start())
    }
}

/// The whole of the calling thread's stack. This allocates.
pub fn own_stack() -> Range<usize> {
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once the call has filled them.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    start as usize..start as usize + size
}
