//! The names through which checked code reaches the runtime.
//!
//! They are private. Any change to them, to their signatures or to the shadow encoding needs a new
//! number in [`ABI_VERSION`], which every checked object references.

/// Spells a hook's symbol as a literal, which is what assembly templates take.
#[macro_export]
macro_rules! hook {
    (abi_version) => {
        "__coretrace_runtime_abi_v1"
    };
    ($name:ident) => {
        concat!("__coretrace_", stringify!($name))
    };
}

/// `void (const char *options)`: each checked object calls it from a constructor.
pub const ABI_VERSION: &str = hook!(abi_version);

/// The same from its destructor.
pub const UNLOAD: &str = hook!(unload);

/// A thread-local byte. Checked code sets it just before an allocation call that the user wrote.
pub const USER_ALLOCATION: &str = hook!(user_allocation);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Read,
    Write,
}

/// The slow paths: `void (address, base)`, preserving every register but `r11`.
pub fn fixed_size_check(direction: Direction, size: u64) -> Option<&'static str> {
    Some(match (direction, size) {
        (Direction::Read, 1) => hook!(read1),
        (Direction::Read, 2) => hook!(read2),
        (Direction::Read, 4) => hook!(read4),
        (Direction::Read, 8) => hook!(read8),
        (Direction::Read, 16) => hook!(read16),
        (Direction::Write, 1) => hook!(write1),
        (Direction::Write, 2) => hook!(write2),
        (Direction::Write, 4) => hook!(write4),
        (Direction::Write, 8) => hook!(write8),
        (Direction::Write, 16) => hook!(write16),
        _ => return None,
    })
}

/// Like [`fixed_size_check`], with the size as a third argument.
pub fn any_size_check(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => hook!(read),
        Direction::Write => hook!(write),
    }
}

/// Globs for every symbol that the runtime exports. All its other symbols are made local.
pub fn exported() -> impl Iterator<Item = &'static str> {
    let interfaces = ["__coretrace_*", "coretrace_*", "__asan_*", "__lsan_*", "__sanitizer_*"];
    let rest_of_malloc = [
        "free_sized",
        "free_aligned_sized",
        "malloc_usable_size",
        "malloc_trim",
        "malloc_stats",
        "malloc_info",
        "mallopt",
        "mallinfo",
        "mallinfo2",
    ];
    let operators = ["_Zn[wa]m", "_Zn[wa]m*St*_t", "_Zd[la]Pv", "_Zd[la]Pvm", "_Zd[la]Pv*St*_t"];
    let malloc = crate::allocation::C_ALLOCATORS.into_iter().chain(["free"]);
    interfaces.into_iter().chain(malloc).chain(rest_of_malloc).chain(operators)
}
