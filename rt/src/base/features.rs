//! What the program can switch on and off as it runs. Until it does, the build and the environment
//! decide. No inline check reads this: a switch is looked at once an access has failed its fast path.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;

use coretrace_abi::options::Switch;

use crate::base::{modules, recording, settings};

#[derive(Clone, Copy)]
pub enum Feature {
    Alloc,
    Bounds,
    Aggressive,
    AutoFree,
    Trace,
    AllocTrace,
    EarlyTrace,
    VtableDiag,
}

const UNCHOSEN: u8 = 0;
const OFF: u8 = 1;
const ON: u8 = 2;

/// What the program last chose for each feature.
static CHOICES: [AtomicU8; 8] = [const { AtomicU8::new(UNCHOSEN) }; 8];

impl Feature {
    /// Whether the feature should act wherever it can. Only `Aggressive` takes a lock.
    #[inline]
    pub fn is_wanted(self) -> bool {
        let settings = settings::get();
        match (CHOICES[self as usize].load(SeqCst), self) {
            (UNCHOSEN, Feature::Alloc) => !settings.ignores_heap,
            (UNCHOSEN, Feature::Bounds) => !settings.ignores_accesses,
            (UNCHOSEN, Feature::AutoFree) => !settings.never_auto_frees,
            (UNCHOSEN, Feature::Trace) => !settings.never_traces_calls,
            (UNCHOSEN, Feature::AllocTrace) => !settings.never_traces_heap,
            (UNCHOSEN, Feature::EarlyTrace) => settings.traces_early,
            (UNCHOSEN, Feature::VtableDiag) => true,
            (UNCHOSEN, Feature::Aggressive) => {
                settings.aggressive.unwrap_or_else(|| modules::any_built_with(Switch::Aggressive))
            }
            (choice, _) => choice == ON,
        }
    }

    /// Whether it is wanted, and something in this process can act on that.
    pub fn is_in_effect(self) -> bool {
        let settings = settings::get();
        self.is_wanted()
            && match self {
                Feature::Alloc => modules::any_built_with(Switch::Alloc),
                Feature::Bounds => modules::any_built_with(Switch::Bounds),
                Feature::VtableDiag => modules::any_built_with(Switch::VtableDiag),
                Feature::Aggressive => {
                    settings.provenance != settings::Strictness::Off
                        && modules::any_built_with(Switch::Bounds)
                        && !modules::all_built_with(Switch::NoProvenance)
                }
                Feature::Trace | Feature::EarlyTrace => modules::any_built_with(Switch::Trace),
                Feature::AllocTrace => {
                    modules::any_built_with(Switch::AllocTrace) || recording::is_open()
                }
                Feature::AutoFree => {
                    modules::any_built_with(Switch::AutoFree) || settings.scans && may_collect()
                }
            }
    }

    /// Records the program's choice. The caller then tells the modules that cache it.
    pub fn choose(self, is_on: bool) {
        CHOICES[self as usize].store(if is_on { ON } else { OFF }, SeqCst);
    }
}

/// Whether a scan may release blocks.
pub fn may_collect() -> bool {
    Feature::AutoFree.is_wanted() && Feature::Alloc.is_wanted()
}

/// Stores what `decide` makes of the features, for code that cannot afford to ask them.
pub fn publish<T: Copy + PartialEq>(decide: impl Fn() -> T, store: impl Fn(T)) {
    // Another thread may change the answer and store it before we store the old one.
    loop {
        let answer = decide();
        store(answer);
        if decide() == answer {
            return;
        }
    }
}
