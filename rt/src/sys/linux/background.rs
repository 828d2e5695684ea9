//! Runs a thread that has file descriptors of its own.
//!
//! A thread that the program does not know of may open no file in its table. It would take the number
//! that the program expects next, or close one that the program has closed and opened again. Such a
//! thread has no stderr either, so another one, which shares the table, writes there for it.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};

use super::native::system_call;
use super::{output, thread};

const IDLE: u32 = 0;
const HAS_TEXT: u32 = 1;
const FINISHED: u32 = 2;

static STATE: AtomicU32 = AtomicU32::new(IDLE);
static TEXT: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
static LENGTH: AtomicUsize = AtomicUsize::new(0);
static WORKER: AtomicI32 = AtomicI32::new(0);
static WRITER: AtomicI32 = AtomicI32::new(0);

/// Starts the two threads, at most once in a process. Neither thread takes any of the program's signals.
pub fn spawn(name: &'static CStr, body: fn()) -> bool {
    STATE.store(IDLE, Relaxed);
    let work = move || {
        WORKER.store(thread::id(), Relaxed);
        // SAFETY: this closes only our own copies. Before Linux 5.9 it fails, and we go on sharing.
        let _ = unsafe {
            system_call(
                libc::SYS_close_range,
                [0, u32::MAX as usize, libc::CLOSE_RANGE_UNSHARE as usize],
            )
        };
        body();
        WORKER.store(0, Relaxed);
        set_state(FINISHED);
    };
    let write = move || {
        WRITER.store(thread::id(), Relaxed);
        let _ = rustix::thread::set_name(name);
        // The last thread to end runs the exit handlers, which need the program's descriptors.
        if let Some(worker) = thread::spawn(work) {
            serve();
            worker.join();
        }
    };
    thread::spawn(write).map(thread::Handle::detach).is_some()
}

pub fn is_ours(thread: i32) -> bool {
    [&WORKER, &WRITER].into_iter().any(|id| id.load(Relaxed) == thread)
}

fn set_state(state: u32) {
    // Release pairs with the acquires below, and so hands the text over and back.
    STATE.store(state, Release);
    thread::wake_all(&STATE);
}

fn serve() {
    loop {
        match STATE.load(Acquire) {
            IDLE => thread::wait_while(&STATE, IDLE),
            HAS_TEXT => {
                // SAFETY: the worker keeps the text until the state changes.
                let text =
                    unsafe { std::slice::from_raw_parts(TEXT.load(Relaxed), LENGTH.load(Relaxed)) };
                output::write_to_stderr(text);
                set_state(IDLE);
            }
            _ => return,
        }
    }
}

/// Writes to the program's stderr from any thread. It allocates nothing.
pub fn write_to_stderr(text: &[u8]) {
    if WORKER.load(Relaxed) != thread::id() {
        return output::write_to_stderr(text);
    }
    TEXT.store(text.as_ptr().cast_mut(), Relaxed);
    LENGTH.store(text.len(), Relaxed);
    set_state(HAS_TEXT);
    while STATE.load(Acquire) == HAS_TEXT {
        thread::wait_while(&STATE, HAS_TEXT);
    }
}
