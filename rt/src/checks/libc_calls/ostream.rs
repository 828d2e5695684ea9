//! Writes to libstdc++'s `std::ostream`, which only passes the range on to its buffer's virtual
//! `xsputn`. The library's own versions of that read it all. Any other may read nothing, and is
//! checked like the rest of the program.

use coretrace_abi::symbols::Direction::Read;

use super::Call;
use crate::checks::access::Access;
use crate::checks::bounds;

const WORD: isize = size_of::<usize>() as isize;

/// Where the stream's vtable has the offset of its virtual base, `basic_ios`.
const BASE_OFFSET: isize = -3 * WORD;
/// The offsets in `basic_ios` of the state's flags, and of the pointer to the buffer.
const STATE: isize = 32;
const BUFFER: isize = 232;
/// The offset of `xsputn` in the vtable of a `basic_streambuf`.
const XSPUTN: isize = 12 * WORD;

pub fn check_inserted(call: &Call) {
    let (address, size) = (call.argument(1), call.argument(2));
    let access = Access::from_base(address, address, size, Read);
    if bounds::is_suspect(&access) && writing_function(call).is_some_and(is_librarys) {
        call.check(Read, address, size);
    }
}

/// The `xsputn` that the call will reach. A stream that has failed, or has no buffer, calls none.
#[cold]
fn writing_function(call: &Call) -> Option<usize> {
    // SAFETY: the call itself reads these words. Their places are fixed by libstdc++'s ABI.
    let word = |base: usize, offset| unsafe { *(base.wrapping_add_signed(offset) as *const usize) };
    let stream = call.argument(0);
    let ios = stream.wrapping_add(word(word(stream, 0), BASE_OFFSET));
    let is_good = word(ios, STATE) as u32 == 0;
    is_good.then(|| word(word(word(ios, BUFFER), 0), XSPUTN))
}

/// Whether this `xsputn` is one of libstdc++'s own.
fn is_librarys(function: usize) -> bool {
    macro_rules! is_one_of {
        ($($symbol:literal),*) => { $(address_seen_from!(function, $symbol) == Some(function))||* };
    }
    is_one_of!(
        "_ZNSt15basic_streambufIcSt11char_traitsIcEE6xsputnEPKcl",
        "_ZNSt13basic_filebufIcSt11char_traitsIcEE6xsputnEPKcl",
        "_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEE6xsputnEPKcl"
    )
}
