//! The race check: loom runs a few threads through the real code, under each schedule and with each
//! value that the memory orderings allow a load to see.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use loom::thread::{Builder, JoinHandle};

use super::watched::{self, UnsafeCell};

/// Fails on a panic, a deadlock, or two uses of a lock's data or a [`Witness`] that nothing orders.
pub fn explore(scenario: fn()) {
    super::alone(&[1], || {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(if super::is_long() { 4 } else { 2 });
        let schedules = Arc::new(AtomicUsize::new(0));
        let count = schedules.clone();
        model.check(move || {
            watched::watching(|| spawn(scenario).join().unwrap());
            count.fetch_add(1, Relaxed);
        });
        assert!(schedules.load(Relaxed) > 1, "the threads share nothing that is watched");
        eprintln!("{schedules:?} schedules");
    });
}

fn spawn<R: Send + 'static>(body: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    Builder::new().stack_size(64 << 10).spawn(body).unwrap()
}

pub fn in_parallel<R: Send + 'static, const N: usize>(
    bodies: [impl FnOnce() -> R + Send + 'static; N],
) -> [R; N] {
    bodies.map(spawn).map(|thread| thread.join().unwrap())
}

/// Stands for plain memory, such as a block's bytes, that an ordering must hand to another thread.
pub struct Witness(UnsafeCell<()>);

// SAFETY: it has no data.
unsafe impl Sync for Witness {}

impl Witness {
    pub const fn new() -> Witness {
        Witness(UnsafeCell::new(()))
    }

    pub fn touch(&'static self) {
        self.0.get();
    }
}
