//! Atomics and cells that are the standard ones, except inside [`watching`].
//!
//! Loom's own cannot be statics or lie in mapped tables, as the runtime's do. These keep the
//! standard layouts, and each finds a model of loom's by its address. Only the models of atomics
//! change, and cells are put back, so each schedule starts from the same state.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::atomic;
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::sync::atomic::AtomicU64 as Word;

use crate::sys::{thread, tls};

/// They are made beforehand, since loom takes the making of one for a write by that thread.
struct Models<T> {
    unused: Vec<T>,
    by_address: HashMap<usize, Rc<T>>,
}

impl<T: Default> Models<T> {
    fn new(count: usize) -> Models<T> {
        Models { unused: (0..count).map(|_| T::default()).collect(), by_address: HashMap::new() }
    }

    fn of(&mut self, address: usize) -> Rc<T> {
        let unused = || Rc::new(self.unused.pop().expect("`watching` makes enough models"));
        self.by_address.entry(address).or_insert_with(unused).clone()
    }
}

struct Schedule {
    words: Models<Word>,
    cells: Models<loom::cell::UnsafeCell<()>>,
    first_contents: HashMap<*mut MaybeUninit<u8>, Vec<MaybeUninit<u8>>>,
    sleepers: Vec<(*const AtomicU32, loom::thread::Thread)>,
}

thread_local! {
    /// Loom's threads all run on the one that called it.
    static SCHEDULE: RefCell<Option<Schedule>> = const { RefCell::new(None) };
}

fn if_watching<R>(body: impl FnOnce(&mut Schedule) -> R) -> Option<R> {
    // The runtime is still used after a thread's locals have gone.
    SCHEDULE.try_with(|schedule| schedule.borrow_mut().as_mut().map(body)).ok()?
}

/// The runtime's thread-locals for the calling thread of loom's.
pub fn own_tls_block() -> Option<*const u8> {
    const WORDS: usize = tls::BLOCK_SIZE.div_ceil(size_of::<usize>());
    loom::thread_local! {
        static BLOCK: Box<[Cell<usize>; WORDS]> = Box::new([const { Cell::new(0) }; WORDS]);
    }
    if_watching(|_| ())?;
    Some(BLOCK.with(|block| block.as_ptr().cast()))
}

/// Runs one schedule. The cells that it uses must be statics that own no memory as yet.
pub fn watching(body: impl FnOnce()) {
    let (words, cells) = (Models::new(32), Models::new(16));
    SCHEDULE.set(Some(Schedule { words, cells, first_contents: HashMap::new(), sleepers: vec![] }));
    body();
    for (cell, contents) in SCHEDULE.take().unwrap().first_contents {
        // SAFETY: the cell is a static that owned no memory, and the threads that used it have
        // ended.
        unsafe { cell.copy_from(contents.as_ptr(), contents.len()) };
    }
}

/// It needs a byte of its own to have an address of its own.
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>, u8);

impl<T> UnsafeCell<T> {
    pub const fn new(data: T) -> UnsafeCell<T> {
        UnsafeCell(std::cell::UnsafeCell::new(data), 0)
    }

    /// Counts as a write.
    pub fn get(&self) -> *mut T {
        let bytes = self.0.get().cast::<MaybeUninit<u8>>();
        let model = if_watching(|schedule| {
            // SAFETY: these are the cell's bytes, and no thread has yet been given them.
            let copy = || unsafe { std::slice::from_raw_parts(bytes, size_of::<T>()) }.to_vec();
            schedule.first_contents.entry(bytes).or_insert_with(copy);
            schedule.cells.of(bytes as usize)
        });
        if let Some(model) = model {
            model.with_mut(|_| ());
        }
        self.0.get()
    }
}

macro_rules! atomics {
    ($($name:ident($ty:ty), $from_bits:expr;)*) => {$(
        #[repr(transparent)]
        pub struct $name(atomic::$name);

        impl $name {
            pub const fn new(value: $ty) -> $name {
                $name(atomic::$name::new(value))
            }

            /// A model starts as zero, so it holds the bits in which the value has changed.
            fn model(&self) -> Option<(Rc<Word>, impl Fn($ty) -> u64, impl Fn(u64) -> $ty)> {
                let model = if_watching(|all| all.words.of(std::ptr::from_ref(self) as usize))?;
                let first = self.0.load(Relaxed) as u64;
                Some((model, move |value| value as u64 ^ first, move |bits| $from_bits(bits ^ first)))
            }

            pub fn load(&self, order: Ordering) -> $ty {
                match self.model() {
                    Some((model, _, decode)) => decode(model.load(order)),
                    None => self.0.load(order),
                }
            }

            pub fn store(&self, value: $ty, order: Ordering) {
                match self.model() {
                    Some((model, encode, _)) => model.store(encode(value), order),
                    None => self.0.store(value, order),
                }
            }

            pub fn swap(&self, value: $ty, order: Ordering) -> $ty {
                match self.model() {
                    Some((model, encode, decode)) => decode(model.swap(encode(value), order)),
                    None => self.0.swap(value, order),
                }
            }

            pub fn compare_exchange(
                &self,
                old: $ty,
                new: $ty,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$ty, $ty> {
                let Some((model, encode, decode)) = self.model() else {
                    return self.0.compare_exchange(old, new, success, failure);
                };
                let result = model.compare_exchange(encode(old), encode(new), success, failure);
                result.map(&decode).map_err(&decode)
            }

            pub fn fetch_and(&self, mask: $ty, order: Ordering) -> $ty {
                self.update(order, |old| old & mask)
            }

            pub fn fetch_or(&self, mask: $ty, order: Ordering) -> $ty {
                self.update(order, |old| old | mask)
            }

            pub fn fetch_xor(&self, mask: $ty, order: Ordering) -> $ty {
                self.update(order, |old| old ^ mask)
            }

            fn update(&self, order: Ordering, change: impl Fn($ty) -> $ty) -> $ty {
                let mut old = self.0.load(Relaxed);
                while let Err(found) = self.compare_exchange(old, change(old), order, Relaxed) {
                    old = found;
                }
                old
            }
        }
    )*};
}

atomics! {
    AtomicBool(bool), |bits| bits != 0;
    AtomicU32(u32), |bits| bits as u32;
    AtomicU64(u64), std::convert::identity;
    AtomicUsize(usize), |bits| bits as usize;
}

impl AtomicU64 {
    pub fn as_ptr(&self) -> *mut u64 {
        self.0.as_ptr()
    }
}

impl AtomicUsize {
    pub fn fetch_add(&self, step: usize, order: Ordering) -> usize {
        self.update(order, |old| old.wrapping_add(step))
    }
}

pub fn wait_while(word: &AtomicU32, value: u32) {
    if word.model().is_none() {
        thread::wait_while(&word.0, value);
    // The kernel sees the latest value, as only an exchange does here.
    } else if word.compare_exchange(value, value, Relaxed, Relaxed).is_ok() {
        if_watching(|schedule| schedule.sleepers.push((word, loom::thread::current())));
        loom::thread::park();
    }
}

pub fn wake_one(word: &AtomicU32) {
    let sleeper = if_watching(|Schedule { sleepers, .. }| {
        let first = sleepers.iter().position(|sleeper| std::ptr::eq(sleeper.0, word))?;
        Some(sleepers.remove(first).1)
    });
    match sleeper {
        Some(sleeper) => sleeper.iter().for_each(loom::thread::Thread::unpark),
        None => thread::wake_one(&word.0),
    }
}
