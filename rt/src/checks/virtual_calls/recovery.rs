//! Lets the box come before the crash when the test of a virtual call cannot read the object.

use coretrace_abi::virtual_calls::{JUMP_BEFORE_READ, LANDING};

use crate::sys::memory::is_readable;

/// If the instruction at `pc` is that read, where the test asks the runtime. The program goes on from
/// there to make the same read itself.
pub fn way_out_of(pc: usize) -> Option<usize> {
    let [first, second, distance @ ..] = code::<6>(pc.checked_sub(6)?)?;
    let target = pc.checked_add_signed(i32::from_le_bytes(distance) as isize)?;
    ([first, second] == JUMP_BEFORE_READ && code(target)? == LANDING).then_some(target)
}

/// Allocates nothing, since a signal handler calls it.
fn code<const N: usize>(address: usize) -> Option<[u8; N]> {
    let is_mapped = is_readable(address) && is_readable(address.checked_add(N - 1)?);
    // SAFETY: both ends are readable, and so is the little between them.
    is_mapped.then(|| unsafe { (address as *const [u8; N]).read_volatile() })
}
