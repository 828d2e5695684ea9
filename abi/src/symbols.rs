//! The names through which checked code reaches the runtime.
//!
//! They are private. Any change to them, to their signatures or to the shadow encoding needs a new
//! number in [`ABI_VERSION`], which every checked object references.

/// Spells a hook's symbol as a literal, which is what assembly templates take.
#[macro_export]
macro_rules! hook {
    (abi_version) => {
        "__coretrace_runtime_abi_v4"
    };
    ($name:ident) => {
        concat!("__coretrace_", stringify!($name))
    };
}

/// `void (options, first global record, end of them)`: each checked object calls it from a constructor.
pub const ABI_VERSION: &str = hook!(abi_version);

/// `void (options, first global record, end of them)`: each checked object calls it from a destructor.
pub const UNLOAD: &str = hook!(unload);

/// `void (first definition, end of them)`: a checked object that exports globals calls it from a
/// constructor; see [`crate::variable::Definition`].
pub const ADD_DEFINITIONS: &str = hook!(add_definitions);
/// `void (first definition, end of them)`: the same object calls it from a destructor.
pub const REMOVE_DEFINITIONS: &str = hook!(remove_definitions);

/// A byte that is zero unless the order of initialization is being checked.
pub const CHECKS_INITIALIZATION: &str = hook!(checks_initialization);
/// `void (unit)`: no initializer of this image has run yet; see [`crate::variable::UnitRecord`].
pub const DECLARE_UNIT: &str = hook!(declare_unit);
/// `void (unit)`: one of the unit's initializers starts. A unit with no variables is null.
pub const ENTER_INITIALIZER: &str = hook!(enter_initializer);
/// `void (unit)`: that initializer returns.
pub const LEAVE_INITIALIZER: &str = hook!(leave_initializer);
/// `void (unit)`: all of the unit's initializers have run.
pub const FINISH_UNIT: &str = hook!(finish_unit);

/// `void (variable, record)`: like [`REACH_THREAD_LOCAL`], from a constructor.
pub const ADD_THREAD_LOCAL: &str = hook!(add_thread_local);
/// `void (variable, record)`: this thread's copy of a thread-local has no marks yet. The distance in
/// its [`crate::variable::GlobalRecord`] is unused.
pub const REACH_THREAD_LOCAL: &str = hook!(reach_thread_local);
/// `void (record)`: the image that defines a thread-local is being unloaded.
pub const REMOVE_THREAD_LOCAL: &str = hook!(remove_thread_local);

/// `void ()`: does nothing. The symbols that only have to exist are aliases of it.
pub const NO_OP: &str = hook!(no_op);

/// `void ()`: an ifunc resolver is about to call another file, which may be checked.
pub const BEFORE_RESOLVER: &str = hook!(before_resolver);

/// A thread-local byte. Just before an allocation call that the user wrote, checked code sets it to a
/// [`crate::allocation::UserCall`]. Around a `delete`, it says whether the size can be trusted.
pub const USER_ALLOCATION: &str = hook!(user_allocation);

/// A word: the greatest offset that passes inline from a base that is not the start of an object.
pub const INTERIOR_LIMIT: &str = hook!(interior_limit);

/// A word: the bits that the number of a granule can have under this kernel.
pub const GRANULE_MASK: &str = hook!(granule_mask);

/// The slow path of an access at a constant offset from its base; see [`crate::slow_path`].
pub const CHECK: &str = hook!(check);
/// The slow path of an access with an index.
pub const CHECK_INDEXED: &str = hook!(check_indexed);
/// The slow path of an access whose size is large, or known only at run time.
pub const CHECK_RANGE: &str = hook!(check_range);
/// `pointer (pointer, site)`: a whole check, with its fast path; see [`crate::outlined`].
pub const CHECK_OUTLINED: &str = hook!(check_outlined);
/// `pointer (pointer, site, base)`: [`CHECK_OUTLINED`] for an access that must stay in its base's object.
pub const CHECK_OUTLINED_FROM_BASE: &str = hook!(check_outlined_from_base);

/// A hook that hot code calls only now and then, and that returns nothing.
#[derive(Clone, Copy)]
pub struct RareHook {
    /// Is called like [`CHECK`], with the first argument pushed last, and zero as the `AccessInfo`.
    pub pushed: &'static str,
    /// Follows the C convention.
    pub portable: &'static str,
}

/// `void (pointer, shifted)`: the second is derived from the first, and may lie outside its object.
pub const NOTE_SHIFT: RareHook =
    RareHook { pushed: hook!(note_shift), portable: hook!(portable_note_shift) };

/// `void (info, base, index, size)`: [`CHECK_RANGE`] by the C convention.
pub const PORTABLE_CHECK: &str = hook!(portable_check);
/// `void (site record, this, slot, static type)`: [`VIRTUAL_CALL`] by the C convention.
pub const PORTABLE_VIRTUAL_CALL: &str = hook!(portable_virtual_call);

/// `bool (strided ranges, their count, last iteration)`; see [`crate::strided_range`].
pub const RANGES_ARE_VALID: &str = hook!(ranges_are_valid);
/// `void (memo, root)`: fills in a [`crate::memo::Memo`] with what is quick to find.
pub const REMEMBER: &str = hook!(remember);
/// `void (memo, root, offset)`: lengthens the memo's extent towards an offset that lies outside it.
pub const WIDEN: RareHook = RareHook { pushed: hook!(widen), portable: hook!(portable_widen) };

/// `frame (description, owner, class)`; see [`crate::variable::frame`]. Null calls for a frame on the
/// real stack instead.
pub const ENTER_FRAME: &str = hook!(enter_frame);
/// A word that leads to each thread's cursors; see [`crate::variable::frame::cursors`].
pub const FRAME_CURSORS: &str = hook!(frame_cursors);
/// `void (frame, description, address of the return address)`: announces a frame on the real stack,
/// whose shadow is all redzone so far.
pub const ENTER_REAL_FRAME: &str = hook!(enter_real_frame);
/// `void (shadow, byte, length)`: fills a long stretch of a frame's shadow.
pub const FILL_SHADOW: &str = hook!(fill_shadow);
/// `variable (link, chain, size, alignment)`; see [`crate::variable::dynamic`].
pub const ENTER_DYNAMIC: &str = hook!(enter_dynamic);
/// `variable (link, chain, size, alignment)`: enters a variable that must stay on the real stack.
pub const ENTER_REAL_DYNAMIC: &str = hook!(enter_real_dynamic);
/// `void (chain, stack pointer)`: releases the variables whose links lie below that.
pub const LEAVE_DYNAMIC: &str = hook!(leave_dynamic);

/// `void (function, slots, argument count)`; see [`crate::libc_calls`].
pub const BEFORE_LIBC: &str = hook!(before_libc);
/// `void (function, slots, argument count, result)`: the library call has returned.
pub const AFTER_LIBC: &str = hook!(after_libc);
/// A byte that is zero unless wrappers check the calls that libraries make.
pub const HAS_WRAPPERS: &str = hook!(has_wrappers);
/// With a function's symbol after it, a byte that exists if checked code defines that function.
pub const OWN_FUNCTION: &str = hook!(own_function_);
/// `size (function, slots, argument count)`: the bytes that a string copy will write from argument 0.
pub const COPY_SIZE: &str = hook!(copy_size);
/// `void (destination, source, size)`: the two sides of a copy may overlap.
pub const OVERLAP: &str = hook!(overlap);
/// A word: all ones while the whole ranges of a `memcmp` are checked, and zero otherwise.
pub const COMPARED_MASK: &str = hook!(compared_mask);
/// A word: nonzero while string functions are checked to their strings' ends, wherever they stop.
pub const WHOLE_STRINGS: &str = hook!(whole_strings);
/// `void (left, right, size)`: checks the ranges of a `memcmp` up to their first difference.
pub const COMPARE: &str = hook!(compare);

/// `void (start, size)`: fills a local with the pattern, and its padding up to a whole word.
pub const FILL: &str = hook!(fill);
/// `void (filter, entries, their count)`: an object file that checks for uninitialized values calls it
/// from a constructor; see [`crate::uninit::IS_CALLED`].
pub const ADD_WRITERS: &str = hook!(add_writers);
/// `void (filter)`: the same object calls it from a destructor.
pub const REMOVE_WRITERS: &str = hook!(remove_writers);
/// `void ()`: `main` has started, so the program's object files are all known.
pub const SETTLE_WRITERS: &str = hook!(settle_writers);
/// `void (address, suspect)`: a value that may be unwritten is used; see [`crate::uninit::Suspect`].
pub const USE_SUSPECT: RareHook =
    RareHook { pushed: hook!(use_suspect), portable: hook!(portable_use_suspect) };
/// `void (address, suspect, place)`: stores the value's origin at that place, if it has one.
pub const FIND_ORIGIN: RareHook =
    RareHook { pushed: hook!(find_origin), portable: hook!(portable_find_origin) };
/// `void (is narrow)`: the program has made a word, or a part of one, that equals the pattern.
pub const NOTE_HONEST: RareHook =
    RareHook { pushed: hook!(note_honest), portable: hook!(portable_note_honest) };
/// `void (address, old value, new value)`: the program steps a counter to a value near the pattern.
pub const NOTE_STEP: RareHook =
    RareHook { pushed: hook!(note_step), portable: hook!(portable_note_step) };
/// `void (start, size, source or null)`: a write may have left a word at either end like the pattern.
pub const NOTE_WRITE: RareHook =
    RareHook { pushed: hook!(note_write), portable: hook!(portable_note_write) };

/// `set (set, block)`: adds an allocation's result to a set of blocks to auto-free. Null is empty.
pub const OWN_MALLOC: &str = hook!(own_malloc);
/// `set (set, block)`: adds the result of `operator new` to a set of blocks to auto-free.
pub const OWN_NEW: &str = hook!(own_new);
/// `set (set, result, length, flags)`: adds the result of `mmap` to a set of blocks to auto-free.
pub const OWN_MAPPING: &str = hook!(own_mapping);
/// `set (set, result, increment)`: adds the result of `sbrk` to a set of blocks to auto-free.
pub const OWN_BREAK: &str = hook!(own_break);
/// `void (set, block)`: the program releases this block itself.
pub const DISOWN: &str = hook!(disown);
/// `void (set, marks, their count)`: releases the set, and its blocks unless a mark is not null. These
/// are the [`OWN_FUNCTION`] of each function that may have borrowed one.
pub const AUTO_FREE: &str = hook!(auto_free);

/// A byte that is zero while no call needs to be announced.
pub const TRACES_CALLS: &str = hook!(traces_calls);
/// `token (function)`; see [`crate::tracing`]. A token of zero needs no further call.
pub const ENTER_CALL: &str = hook!(enter_call);
/// `void (token, outcome, value)`: the traced call is about to end.
pub const EXIT_CALL: &str = hook!(exit_call);
/// `void (token)`: an exception or `longjmp` has come back to this call.
pub const RESUME_CALL: &str = hook!(resume_call);

/// The slow path before a virtual call; see [`crate::virtual_calls`].
pub const VIRTUAL_CALL: &str = hook!(virtual_call);
/// The cache that the fast path before a virtual call reads.
pub const GOOD_VIRTUAL_CALLS: &str = hook!(good_virtual_calls);
/// `void ()`: empties [`GOOD_VIRTUAL_CALLS`].
pub const FORGET_VTABLES: &str = hook!(forget_vtables);

/// `void (address, size, member, record)`: an access leaves an array member. The record holds the
/// member's size in a word, and then a C string that names it, such as `'name' of 'account'`.
pub fn member_overflow(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => hook!(read_past_member),
        Direction::Write => hook!(write_past_member),
    }
}

/// `void (address, size, symbol, record)`: an access leaves what its file knows of a common symbol; see
/// [`crate::variable::CommonRecord`].
pub fn common_overflow(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => hook!(read_past_common),
        Direction::Write => hook!(write_past_common),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Read,
    Write,
}
