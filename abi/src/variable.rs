//! How checked code lays out its local and global variables, and describes them for reports.

use std::fmt;
use std::sync::atomic::AtomicUsize;

/// A fake-stack frame is a power of two in size, and aligned to it.
///
/// ```text
/// | owner | description | … | size | variable | redzone | size | variable | redzone |
/// 0       8             16  24     32
/// ```
///
/// `owner` is the address of a word on the real stack that points back here, or zero when the frame
/// is free. All of a free frame's shadow is marks, so a function paints only its variables.
///
/// A frame on the real stack has the same layout, but only the size that [`frame::extent`] gives. Its
/// first three words are the runtime's, and its shadow is cleared when its function returns.
pub mod frame {
    pub const FIRST_VARIABLE: u64 = 32;
    pub const SMALLEST_BITS: u32 = 6;
    /// Larger frames stay on the real stack, unchecked.
    pub const LARGEST_BITS: u32 = 29;
    pub const CLASS_COUNT: usize = (LARGEST_BITS - SMALLEST_BITS + 1) as usize;

    /// A thread cycles through one chunk of frames, so its size trades the cache against the time for
    /// which a returned frame stays marked.
    pub const SMALLEST_CHUNK: usize = 16 << 10;

    /// A thread has a cursor for each size class, which is the frame that it took last, or zero.
    ///
    /// Unless the cursor is a multiple of [`chunk_size`], checked code may take the frame just below
    /// it, if that is free. It then stores, in this order, the frame in the cursor, the frame in the
    /// owner's word, and the frame's `owner` and `description`. In any other case it calls the runtime.
    ///
    /// [`crate::symbols::FRAME_CURSORS`] holds the distance from the thread pointer to the array of
    /// cursors, or one of these values.
    pub mod cursors {
        /// The runtime must be called.
        pub const NOT_READY: usize = 0;
        /// Every frame goes on the real stack.
        pub const CLOSED: usize = 1;
    }

    #[inline(always)]
    pub const fn size(class: usize) -> usize {
        1 << (SMALLEST_BITS as usize + class)
    }

    /// A power of two, to which chunks are aligned.
    #[inline(always)]
    pub const fn chunk_size(class: usize) -> usize {
        const FEWEST_FRAMES: usize = 4;
        let fewest = size(class) * FEWEST_FRAMES;
        if fewest > SMALLEST_CHUNK { fewest } else { SMALLEST_CHUNK }
    }

    /// The size class of a frame of this many bytes.
    #[inline]
    pub const fn class(size: u64) -> Option<usize> {
        let class =
            (u64::BITS - (size.saturating_sub(1) >> SMALLEST_BITS).leading_zeros()) as usize;
        if class < CLASS_COUNT { Some(class) } else { None }
    }

    /// The bytes of a frame whose last variable's stride ends at `used`: whole words of shadow.
    pub fn extent(used: u64) -> u64 {
        used.next_multiple_of(1 << SMALLEST_BITS)
    }

    /// The least distance from a variable's start to the next one's. It is never below
    /// AddressSanitizer's.
    #[inline]
    pub const fn stride(size: u64) -> u64 {
        let gap = match size {
            0 => return stride(1),
            1..=16 => 16,
            17..=128 => 32,
            129..=512 => 64,
            513..=4096 => 128,
            _ => 256,
        };
        size.saturating_add(gap + 7) & !7
    }
}

/// A variable-length array or `alloca` keeps a real `alloca`, which can hold a whole frame.
///
/// ```text
/// | link | padding | frame's words | size | variable | redzone |
/// 0      16                               offset
/// ```
///
/// Checked code stores the variable's description in the link's first word, before it calls the
/// runtime.
pub mod dynamic {
    pub const LINK_SIZE: u64 = 16;
    pub const REDZONE: u64 = 32;

    /// What a function that has such variables keeps for the runtime.
    #[repr(C)]
    pub struct Chain {
        /// The link of the newest variable on the fake stack.
        pub newest: usize,
        /// The bounds of the variables on the real stack.
        pub lowest: usize,
        pub highest: usize,
        /// The address of the function's return address. The other fields start as zero.
        pub return_slot: usize,
    }

    /// `alignment` is a power of two.
    #[inline]
    pub fn offset(alignment: u64) -> u64 {
        (LINK_SIZE + super::frame::FIRST_VARIABLE + alignment - 1) & alignment.wrapping_neg()
    }

    /// How much larger the real `alloca` is than the variable.
    pub fn overhead(alignment: u64) -> u64 {
        offset(alignment) + REDZONE + crate::shadow::GRANULE as u64
    }
}

/// The section that holds a [`GlobalRecord`] for each global with redzones.
pub const GLOBALS_SECTION: &str = "coretrace_globals";

/// Describes one global to the runtime. The description of one [`Variable`] follows it, padded with
/// NULs to a multiple of 8 bytes.
#[repr(C)]
pub struct GlobalRecord {
    /// The distance from this record to the variable, which unlike an address needs no relocation.
    pub distance: i64,
    pub size: u64,
    pub redzone_before: u32,
    pub redzone_after: u32,
    pub description_length: u64,
}

/// The section that holds a [`Definition`] for each global that another image could define too.
pub const DEFINITIONS_SECTION: &str = "coretrace_definitions";

/// With a global's symbol after it, the name of its ODR indicator. It is AddressSanitizer's, which
/// version scripts and checks of exported symbols already allow for.
pub const ODR_INDICATOR: &str = "__odr_asan_gen_";

#[repr(C)]
pub struct Definition {
    /// The address of a byte that is exported beside the global. Two definitions clash if the loader
    /// gives them the same one, and the same `address`.
    pub indicator: usize,
    /// Where the global's symbol leads, which may be to another image.
    pub address: usize,
    /// The distance from here to the global's [`GlobalRecord`].
    pub distance: i64,
}

/// What one object file keeps for a common symbol, or for a thread-local with no redzones.
#[repr(C)]
pub struct CommonRecord {
    /// The size that the linker gave the symbol, or zero until the runtime has looked it up.
    pub linked_size: AtomicUsize,
    /// The address of a [`GlobalRecord`] with no distance and no redzones.
    pub record: usize,
}

/// Lists the globals that one source file initializes at run time. For each, an `i64` follows, which is
/// the distance from here to its [`GlobalRecord`].
#[repr(C)]
pub struct UnitRecord {
    pub count: u64,
}

/// Starts a description, so that a pointer to one can be told from a stray value.
pub const DESCRIPTION_MAGIC: &str = "\u{1}ctv";
const FIELD_END: char = '\u{1f}';
const VARIABLE_END: char = '\u{1e}';

/// A local or global variable, as a report names it. A text that is unknown is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variable<Text> {
    /// The variable's distance from the start of its frame.
    pub offset: u64,
    pub size: u64,
    pub name: Text,
    pub function: Text,
    /// Where the variable is declared, as `file:line`.
    pub site: Text,
}

impl fmt::Display for Variable<String> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{FIELD_END}{}", self.offset, self.size)?;
        for text in [&self.name, &self.function, &self.site] {
            write!(f, "{FIELD_END}{}", text.replace(char::is_control, "?"))?;
        }
        write!(f, "{VARIABLE_END}")
    }
}

pub fn describe<'a>(variables: impl IntoIterator<Item = &'a Variable<String>>) -> String {
    variables.into_iter().fold(DESCRIPTION_MAGIC.to_owned(), |text, v| text + &v.to_string())
}

/// Reads the variables of a description. It allocates nothing, so a signal handler can use it.
pub fn described(description: &str) -> impl Iterator<Item = Variable<&str>> {
    let list = description.strip_prefix(DESCRIPTION_MAGIC).unwrap_or_default();
    list.split_terminator(VARIABLE_END).filter_map(|variable| {
        let mut fields = variable.split(FIELD_END);
        let (offset, size) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        Some(Variable {
            offset,
            size,
            name: fields.next()?,
            function: fields.next()?,
            site: fields.next()?,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_separator_in_a_file_name_does_not_shift_the_fields() {
        let site = "a\u{1f}b.c:3".to_owned();
        let odd =
            Variable { offset: 32, size: 5, name: "buf".to_owned(), site, ..Variable::default() };
        let text = describe([&odd, &Variable::default()]);
        let expected = Variable { offset: 32, size: 5, name: "buf", function: "", site: "a?b.c:3" };
        assert_eq!(described(&text).collect::<Vec<_>>(), [expected, Variable::default()]);
    }

    #[test]
    fn frames_past_the_largest_class_are_refused() {
        assert_eq!([1, 64, 65].map(frame::class), [Some(0), Some(0), Some(1)]);
        assert_eq!(frame::class((1 << frame::LARGEST_BITS) + 1), None);
        assert_eq!(frame::class(frame::stride(u64::MAX)), None);
    }
}
