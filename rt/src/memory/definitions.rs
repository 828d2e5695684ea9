//! The globals that each image exports, and those among them that two images define.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::variable::Definition;

use crate::base::lock::{Lock, RawLock};
use crate::memory::globals::Global;

/// The definitions of one loaded image.
#[derive(PartialEq, Eq)]
pub struct Definitions(Range<usize>);

static IMAGES: Lock<Vec<Definitions>> = Lock::new(Vec::new());

pub fn lock() -> &'static RawLock {
    IMAGES.raw()
}

/// Two definitions of one symbol.
pub struct Clash {
    pub newer: Global,
    pub older: Global,
}

impl Definitions {
    /// # Safety
    /// The range is an image's section of definitions, and is not used once that is unloaded.
    pub unsafe fn new(start: usize, end: usize) -> Definitions {
        Definitions(start..end)
    }

    /// Each definition's indicator and address, and a function that reads the rest.
    fn iter(&self) -> impl Iterator<Item = ([usize; 2], impl Fn() -> Global + use<>)> + use<> {
        self.0.clone().step_by(size_of::<Definition>()).map(|at| {
            // SAFETY: the section holds only definitions.
            let &Definition { indicator, address, distance } =
                unsafe { &*(at as *const Definition) };
            // SAFETY: each leads to a record.
            let read = move || unsafe { Global::read(at.wrapping_add_signed(distance as isize)) };
            ([indicator, address], read)
        })
    }

    /// Every object file of an image hands in the same section; the first one counts.
    pub fn register(self) -> Vec<Clash> {
        IMAGES.with(|images| {
            if images.contains(&self) {
                return Vec::new();
            }
            // An indicator stays set once its definition is unloaded, so it only prompts a search.
            let suspects: BTreeMap<_, _> =
                self.iter().filter(|&([indicator, _], _)| test_and_set(indicator)).collect();
            let others = images.iter().filter(|_| !suspects.is_empty()).flat_map(Definitions::iter);
            let clashes = others
                .filter_map(|(binding, older)| {
                    Some(Clash { newer: suspects.get(&binding)?(), older: older() })
                })
                .collect();
            images.push(self);
            clashes
        })
    }

    pub fn unregister(self) {
        IMAGES.with(|images| images.retain(|image| *image != self));
    }
}

fn test_and_set(indicator: usize) -> bool {
    // SAFETY: the loader keeps the byte mapped for as long as an image is bound to it.
    let flag = unsafe { &*(indicator as *const AtomicBool) };
    let was_set = flag.load(Relaxed);
    flag.store(true, Relaxed);
    was_set
}
