//! Decides whether an access that failed its inline filter is really bad, and what it hit.

use coretrace_abi::kind::Kind;
use coretrace_abi::symbols::Direction;

use crate::cpu::Caller;
use crate::heap::{self, State};
use crate::report::{self, Action, Finding};
use crate::shadow;

#[derive(Clone, Copy)]
pub struct Access {
    pub address: usize,
    pub size: usize,
    pub direction: Direction,
    /// The pointer that the program derived the address from.
    pub base: usize,
}

impl Access {
    /// Calls no C library function, so the vector registers are as they were.
    #[inline]
    pub fn is_suspect(&self) -> bool {
        shadow::first_bad_byte(self.address, self.size).is_some()
    }

    #[cold]
    pub fn report_if_bad(&self, caller: Caller) {
        if let Some(finding) = self.diagnose() {
            report::submit(finding, caller);
        }
    }

    fn diagnose(&self) -> Option<Finding> {
        let bad = shadow::first_bad_byte(self.address, self.size)?;
        let inside =
            |address| heap::block_holding(address).filter(|b| b.range().contains(&address));
        let block = inside(bad).or_else(|| inside(self.base)).or_else(|| heap::block_near(bad));
        let kind = match block {
            Some(block) if block.state != State::Live => Kind::HeapUseAfterFree,
            _ => Kind::HeapBufferOverflow,
        };
        let action = Action::Access { direction: self.direction, size: self.size };
        Some(Finding { kind, action, address: self.address, block })
    }
}
