//! What traced code says of its calls.
//!
//! A function is described by writable data: a 32-bit zero for the runtime's use, then its symbol.

use std::fmt;

/// How a call ended. Recordings hold these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Void,
    NonScalar,
    /// The call was left by an exception, `longjmp` or the end of the thread.
    Unwound,
    /// The function left by a tail call, whose result the function never sees.
    Unknown,
    Integer,
    Pointer,
    Float,
    Double,
}

impl Outcome {
    #[inline(always)]
    pub fn numbered(number: u32) -> Option<Outcome> {
        use Outcome::*;
        [Void, NonScalar, Unwound, Unknown, Integer, Pointer, Float, Double]
            .get(number as usize)
            .copied()
    }

    #[inline(always)]
    pub fn has_value(self) -> bool {
        self as u32 >= Outcome::Integer as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Returned {
    pub outcome: Outcome,
    pub bits: u64,
}

impl Returned {
    pub const UNWOUND: Returned = Returned { outcome: Outcome::Unwound, bits: 0 };
}

impl fmt::Display for Returned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.outcome, self.bits) {
            (Outcome::Void, _) => f.write_str("void"),
            (Outcome::NonScalar, _) => f.write_str("<non-scalar>"),
            (Outcome::Unwound, _) => f.write_str("<unwound>"),
            (Outcome::Unknown, _) => f.write_str("<unknown>"),
            (Outcome::Integer, bits) => write!(f, "{}", bits as i64),
            (Outcome::Pointer, 0) => f.write_str("nullptr"),
            (Outcome::Pointer, bits) => write!(f, "{bits:#x}"),
            (Outcome::Float, bits) => write!(f, "{:?}", f32::from_bits(bits as u32)),
            (Outcome::Double, bits) => write!(f, "{:?}", f64::from_bits(bits)),
        }
    }
}
