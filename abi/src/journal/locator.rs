//! How a process finds the journal after its environment was cleared.
//!
//! Resource limits outlive `env -i` and the closing of descriptors, and Linux has ignored the limit on
//! file locks since version 2.4. So the command sets it to a huge number that says where, under
//! `/proc`, it holds the journal open.

use std::fmt;

const FIELD_BITS: u32 = 24;
const TAG: u64 = u16::from_be_bytes(*b"CT") as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Locator {
    pub process: u32,
    pub descriptor: u32,
}

impl Locator {
    /// The soft value of `RLIMIT_LOCKS`.
    pub fn to_limit(self) -> u64 {
        (TAG << FIELD_BITS | u64::from(self.process)) << FIELD_BITS | u64::from(self.descriptor)
    }

    pub fn from_limit(limit: u64) -> Option<Locator> {
        let field = |shift: u32| (limit >> shift) as u32 % (1 << FIELD_BITS);
        let locator = Locator { process: field(FIELD_BITS), descriptor: field(0) };
        (locator.to_limit() == limit).then_some(locator)
    }
}

/// The link that leads to the journal.
impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/proc/{}/fd/{}", self.process, self.descriptor)
    }
}

#[test]
fn only_our_own_limits_name_a_journal() {
    let locator = Locator { process: 4 << 20, descriptor: 1023 };
    assert_eq!(Locator::from_limit(locator.to_limit()), Some(locator));
    assert_eq!([0, 1024, i64::MAX as u64, u64::MAX].map(Locator::from_limit), [None; 4]);
}
