//! The calls whose arguments go on the stack, as `coretrace_abi::slow_path` describes.

use coretrace_abi::slow_path::AccessInfo;
use coretrace_abi::symbols::{CHECK, CHECK_INDEXED, CHECK_RANGE, RareHook};

use super::{SlowPathArguments, Sum};
use crate::ir::{Builder, Value};

pub struct PushedCall {
    pub hook: &'static str,
    /// The word at the lowest address.
    pub info: i32,
    /// The others, from the lowest address up.
    pub words: Vec<Value>,
}

impl PushedCall {
    pub fn of_access(builder: &Builder, access: SlowPathArguments, is_in_stub: bool) -> PushedCall {
        let SlowPathArguments {
            address: Sum { base, index, offset }, direction, provenance, ..
        } = with_short_offset(builder, access);
        let size = access.size.as_constant().and_then(|size| u8::try_from(size).ok());
        let (hook, words) = match (size, index) {
            (Some(_), None) => (CHECK, vec![base]),
            (Some(_), Some(index)) => (CHECK_INDEXED, vec![base, index]),
            (None, _) => (CHECK_RANGE, vec![base, index.unwrap_or(builder.word(0)), access.size]),
        };
        let (size, offset) = (size.unwrap_or(0), offset as i32);
        let info = AccessInfo { size, direction, provenance, is_in_stub, offset }.encode();
        PushedCall { hook, info, words }
    }

    pub fn of_rare_hook(hook: RareHook, arguments: &[Value]) -> PushedCall {
        PushedCall { hook: hook.pushed, info: 0, words: arguments.to_vec() }
    }
}

/// Moves an offset that does not fit an [`AccessInfo`] into the index.
pub fn with_short_offset(builder: &Builder, mut access: SlowPathArguments) -> SlowPathArguments {
    let Sum { index, offset, .. } = &mut access.address;
    if !AccessInfo::fits(*offset) {
        let far = builder.word(std::mem::take(offset) as u64);
        *index = Some(index.map_or(far, |index| builder.add(index, far)));
    }
    access
}
