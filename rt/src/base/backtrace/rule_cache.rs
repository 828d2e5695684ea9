//! Remembers the rule for each return address.
//!
//! An entry is one word, the address's page number above the rule, so threads and signal handlers
//! need no ordering. Entries outlive `dlclose`: if other code later calls from the very same
//! address, its backtraces may be wrong, but the walk checks every address that it reads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::eh_frame;
use super::rule::Rule;
use crate::base::{lock, modules};
use crate::sys::memory::PAGE;

/// Reading a table takes thousands of instructions, so busy addresses must not evict each other.
const WAYS: usize = 4;

/// A set for each offset in a page.
static SETS: [[AtomicUsize; WAYS]; PAGE] = [const { [const { AtomicUsize::new(0) }; WAYS] }; PAGE];

/// In a static link the C library calls `malloc` while it sets up its index of tables, and a look-up
/// would then fault. That is over before any constructor runs, and so before there are threads.
static MAY_READ_TABLES: AtomicBool = AtomicBool::new(false);

static LACKS_FRAME_POINTERS: AtomicBool = AtomicBool::new(false);

/// Whether some checked code keeps no frame pointers.
pub fn lacks_frame_pointers() -> bool {
    LACKS_FRAME_POINTERS.load(Relaxed)
}

pub fn set_lacks_frame_pointers(lacks: bool) {
    LACKS_FRAME_POINTERS.store(lacks, Relaxed);
}

pub fn start() {
    MAY_READ_TABLES.store(true, Relaxed);
}

#[inline(always)]
fn entry(return_address: usize, rule: Rule) -> usize {
    (return_address / PAGE) << Rule::BITS | rule.pack()
}

/// A shortcut for the usual frame. It looks at one way only, so `None` proves nothing.
#[inline(always)]
pub fn known_as_checked(return_address: usize) -> Option<Rule> {
    let found = SETS[return_address % PAGE][0].load(Relaxed);
    let rule = Rule::Checked { above: Rule::above_in(found) };
    (found == entry(return_address, rule)).then_some(rule)
}

/// The cached rule for a return address, which may be any number.
#[inline(always)]
pub fn known_rule(return_address: usize) -> Option<Rule> {
    for way in &SETS[return_address % PAGE] {
        let entry = way.load(Relaxed);
        if entry >> Rule::BITS == return_address / PAGE {
            return Some(Rule::unpack(entry % (1 << Rule::BITS)));
        }
    }
    None
}

/// The address must come from a live frame, which keeps its library loaded.
#[inline(always)]
pub fn rule_for(return_address: usize) -> Rule {
    known_rule(return_address).unwrap_or_else(|| Rule::unpack(learn(return_address)))
}

/// Returns the rule packed, so that the first use sees what later ones will.
#[cold]
#[inline(never)]
fn learn(return_address: usize) -> usize {
    if !MAY_READ_TABLES.load(Relaxed) {
        return Rule::Unknown.pack();
    }
    // The call may be its function's last instruction.
    let call = return_address.wrapping_sub(1);
    let rule = match eh_frame::rule_at(call) {
        // A signal handler may have interrupted the holder of the lock on the modules.
        rule if lock::any_held() => return rule.pack(),
        Rule::FramePointer { above } if modules::is_checked(call) => Rule::Checked { above },
        Rule::Unknown if modules::is_checked(call) => Rule::Checked { above: 0 },
        Rule::Sized { bytes, above, saved_at, .. } if lacks_frame_pointers() => {
            Rule::Sized { bytes, above, saved_at, is_checked: modules::is_checked(call) }
        }
        rule => rule,
    };
    let entry = entry(return_address, rule);
    if entry >> Rule::BITS == return_address / PAGE {
        // The newest goes first, and the oldest drops out. A race only loses or repeats an entry.
        SETS[return_address % PAGE].iter().fold(entry, |newer, way| way.swap(newer, Relaxed));
    }
    rule.pack()
}
