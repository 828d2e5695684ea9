//! Names an allocation's site for the recording, with no lock once its return addresses are known.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::recording::names::{LAST, UNKNOWN};

use super::names;
use crate::base::depot::BacktraceId;
use crate::base::recording;
use crate::diagnosis::symbols;
use crate::sys::transparency::unnoticed;

/// An address's low bits choose its slot. The slot holds the others, above this flag and the name.
const SLOT_BITS: u32 = 15;
const IS_USERS: u64 = 1 << 31;

static KNOWN: [AtomicU64; 1 << SLOT_BITS] = [const { AtomicU64::new(0) }; 1 << SLOT_BITS];

/// The innermost frame in the user's code, or failing that the innermost.
pub fn name(backtrace: BacktraceId) -> u32 {
    let mut entries = backtrace.frames().iter().map(|&address| entry(address, backtrace));
    let innermost = entries.next().unwrap_or(UNKNOWN.into());
    let users = std::iter::once(innermost).chain(entries).find(|entry| entry & IS_USERS != 0);
    users.unwrap_or(innermost) as u32 & LAST
}

fn entry(address: usize, backtrace: BacktraceId) -> u64 {
    let (slot, tag) = (&KNOWN[address % KNOWN.len()], (address as u64 >> SLOT_BITS) << 32);
    let known = slot.load(Relaxed);
    if known != 0 && known >> 32 << 32 == tag {
        return known;
    }
    unnoticed(|| {
        let (site, is_users) = symbols::site_at(address, backtrace).unwrap_or_default();
        let name = if site.is_empty() { UNKNOWN } else { names::of_site(site) };
        let entry = tag | if is_users { IS_USERS } else { 0 } | u64::from(name);
        slot.store(entry, Relaxed);
        entry
    })
}

/// Call when a library is unloaded, since another may get its addresses.
pub fn forget_all() {
    if recording::is_open() {
        KNOWN.iter().for_each(|slot| slot.store(0, Relaxed));
    }
}
