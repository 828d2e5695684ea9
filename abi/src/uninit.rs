//! What the check of uninitialized values agrees on.
//!
//! Memory is its own shadow. Fresh blocks and locals are filled with [`PATTERN`], which any store
//! erases and any copy carries along, whoever makes it. Checked code tests a loaded value only where
//! it is used. An *honest* value is one that was really written, and merely equals the pattern.

/// What each aligned word of unwritten memory holds.
///
/// It is no address, no UTF-8, no `bool` and a bad index. Its bytes are far apart, as those of smooth
/// images and sounds are not. They share their low six bits, so that one comparison finds them all.
pub const PATTERN: u32 = 0xde9e_de1e;
pub const WORD: usize = size_of::<u32>();

/// Each object file has a *filter* byte. A narrow value may be a part of the pattern if its low byte,
/// shifted left by this, equals the filter.
pub const FILTER_SHIFT: u32 = 2;
pub const OPEN_FILTER: u8 = (PATTERN as u8) << FILTER_SHIFT;
/// No shifted byte equals this. The runtime closes the filters once narrow values prove nothing.
pub const CLOSED_FILTER: u8 = 1;

/// An *origin* says whether a value is unwritten. It is zero if not, and otherwise the address that
/// the value came from, or this for a part of an argument or result.
pub const IN_REGISTER: usize = 1;

/// A *template* stands for a local that nothing has written. It is the pattern, as many whole words as
/// the local needs, and then the local's description. A larger local is filled by the runtime.
pub const LARGEST_TEMPLATE: usize = 256;

pub fn is_pattern_byte(byte: u8) -> bool {
    PATTERN.to_le_bytes().contains(&byte)
}

/// The bits in which all bytes of the pattern agree. A word that has these bits of it is *alike*: it may
/// hold a byte of the pattern that was copied to another place in its word.
pub const SHARED_BITS: u32 = u32::from_le_bytes([u8::MAX >> FILTER_SHIFT; WORD]);

/// A word is *near* the pattern if it is less than this from it, as an unwritten counter is that has been
/// stepped. The runtime remembers which such words are.
pub const LARGEST_DRIFT: u32 = 1 << 15;

/// What it proves that a value equals the pattern, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Evidence {
    /// Less than a word is used, and a store of only that much could have left the word as it was.
    Narrow,
    /// A whole word is used.
    Word,
    /// The value is a pointer or a `double`, with two words.
    Wide,
    /// The value is a `bool`, for which a byte of the pattern is invalid.
    Invalid,
    /// The value has an origin.
    Certain,
}

/// What the program does with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Branch,
    Address,
    Divisor,
    Argument,
    Result,
    /// It hands the value to `write` or the like.
    Output,
}

/// What checked code tells the runtime of a value that may be unwritten, beside its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suspect {
    pub size: u8,
    pub evidence: Evidence,
    pub purpose: Purpose,
    /// Whether the program reached it as one of many, so that it may be bulk data.
    pub is_element: bool,
    /// Whether it is only near the pattern.
    pub has_drifted: bool,
}

impl Suspect {
    pub fn encode(self) -> usize {
        let flags = u8::from(self.is_element) | u8::from(self.has_drifted) << 1;
        let fields = [self.size, self.evidence as u8, self.purpose as u8, flags];
        u32::from_le_bytes(fields) as usize
    }

    pub fn decode(word: usize) -> Suspect {
        use {Evidence::*, Purpose::*};
        let [size, evidence, purpose, flags] = (word as u32).to_le_bytes();
        Suspect {
            size,
            evidence: [Narrow, Word, Wide, Invalid, Certain][usize::from(evidence)],
            purpose: [Branch, Address, Divisor, Argument, Result, Output][usize::from(purpose)],
            is_element: flags & 1 != 0,
            has_drifted: flags & 2 != 0,
        }
    }
}

/// An object file lists the functions that it defines and calls, so that the runtime can tell whether
/// every store in the process is seen. An entry is the GNU hash of a name, with this bit for a call.
pub const IS_CALLED: u64 = 1 << 32;
/// The entry of an object file that has stores which are not seen. No function has an empty name.
pub const UNSEEN_WRITER: u64 = IS_CALLED | name_hash("") as u64;

pub const fn name_hash(name: &str) -> u32 {
    let (mut hash, mut at) = (5381u32, 0);
    while at < name.len() {
        hash = hash.wrapping_mul(33).wrapping_add(name.as_bytes()[at] as u32);
        at += 1;
    }
    hash
}

/// Whether a function outside the C library is known to store no narrow data in the program's memory.
pub fn is_harmless(symbol: &str) -> bool {
    #[rustfmt::skip]
    const PREFIXES: &[&str] = &[
        "coretrace", "__coretrace_", "__asan_", "__lsan_", "__msan_", "__sanitizer_", "__ubsan_",
        "__cxa_", "_Unwind_", "__gxx_personality", "__gcc_personality", "__dynamic_cast",
        "_Znw", "_Zna", "_Zdl", "_Zda", "_ZSt9terminate", "_ZNSt8ios_base4Init", "_ZNSt9exception",
        // Output streams, and the links of lists and trees.
        "_ZNSo", "_ZSt16__ostream_insert", "_ZSt4endl", "_ZStlsI", "_ZNSt9basic_ios", "_ZNKSt5ctype",
        "_ZNSt8__detail15_List_node_base",
    ];
    PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
        || symbol.starts_with("_ZSt")
            && ["__throw_", "_Rb_tree_"].iter().any(|it| symbol.contains(it))
}

/// Whether a function of the C or C++ library stores data, or leads to code, of which no row knows.
pub fn hides_stores(symbol: &str) -> bool {
    #[rustfmt::skip]
    const PREFIXES: &[&str] = &[
        "syscall", "ioctl", "fcntl", "prctl", "ptrace", "dlsym", "dlvsym", "aio_", "lio_listio",
        "vmsplice", "xdr", "swab", "msgrcv", "mq_", "arc4random_buf", "fmemopen", "setvbuf", "setbuf",
        // With these, inline code reads the buffer of a stream.
        "__uflow", "__underflow",
        "_ZSt", "_ZNSt", "_ZNKSt",
    ];
    PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_the_pattern_passes_the_open_filter_and_none_the_closed_one() {
        assert!(PATTERN.to_le_bytes().iter().all(|byte| byte << FILTER_SHIFT == OPEN_FILTER));
        assert!((0..=u8::MAX).all(|byte| byte << FILTER_SHIFT != CLOSED_FILTER));
    }

    #[test]
    fn a_suspect_survives_the_trip() {
        let (evidence, purpose) = (Evidence::Certain, Purpose::Output);
        let suspect = Suspect { size: 64, evidence, purpose, is_element: false, has_drifted: true };
        assert_eq!(Suspect::decode(suspect.encode()), suspect);
    }
}
