//! Decides whether an access that lands in another live object is surely a bug.
//!
//! Two idioms of working programs look the same to the runtime: a base that was shifted out of its
//! own object, and an index that is the distance to another object. Both are ruled out when the base
//! is visibly an object's own start, and the index is visibly made without any address.

use super::address::Base;
use super::origin::is_surely_a_start;
use crate::ir::{Opcode, Value};

/// Bounds on the work for each access.
const VALUES_SEARCHED: usize = 24;
const USERS_SEARCHED: usize = 64;

/// C library functions whose result comes from the program's input, or from chance.
#[rustfmt::skip]
const INPUTS: &[&str] = &[
    "atoi", "atol", "atoll", "strtol", "strtoll", "strtoul", "strtoull", "rand", "random",
    "getc", "getchar", "fgetc", "strlen",
];

enum Source {
    Trusted,
    Unknown,
    /// The value is as trustworthy as all of these.
    From(Vec<Value>),
}

pub fn holds_for(base: &Base) -> bool {
    let is_plain = |&(index, _): &(Value, i64)| is_byte(index) || is_trusted(index, of_index);
    is_trusted(base.root, of_root) && base.terms.iter().all(is_plain)
}

fn is_trusted(value: Value, source_of: fn(Value) -> Source) -> bool {
    let mut seen = vec![value];
    for next in 0..VALUES_SEARCHED {
        match seen.get(next).map(|&value| source_of(value)) {
            None => return true,
            Some(Source::Unknown) => return false,
            Some(Source::Trusted) => {}
            Some(Source::From(sources)) => {
                for source in sources {
                    if !seen.contains(&source) {
                        seen.push(source);
                    }
                }
            }
        }
    }
    false
}

fn of_root(root: Value) -> Source {
    match root.opcode() {
        _ if is_surely_a_start(root) || root.is_null() => Source::Trusted,
        Opcode::Load => stored_in(root.operand(0)),
        _ => Source::Unknown,
    }
}

fn of_index(index: Value) -> Source {
    use Opcode::*;
    match index.opcode() {
        _ if index.as_constant().is_some() || is_argument_count(index) => Source::Trusted,
        _ if index.is_arithmetic() => Source::From(index.operands().collect()),
        ZeroExtend | SignExtend | Truncate | Phi => Source::From(index.operands().collect()),
        Select => Source::From(index.operands().skip(1).collect()),
        Load => stored_in(index.operand(0)),
        Call | Invoke => {
            let name = index.as_call().map_or("", |call| call.callee_name());
            let is_input = INPUTS.contains(&name.trim_start_matches("__isoc23_"));
            if is_input { Source::Trusted } else { Source::Unknown }
        }
        _ => Source::Unknown,
    }
}

/// One byte, as in `table[letter]`, is too narrow to hold a distance between objects.
fn is_byte(mut index: Value) -> bool {
    while matches!(index.opcode(), Opcode::ZeroExtend | Opcode::SignExtend) {
        index = index.operand(0);
    }
    index.ty().integer_bits().is_some_and(|bits| bits <= 8)
}

fn is_argument_count(value: Value) -> bool {
    let function = value.as_parameter_of().filter(|function| function.name() == "main");
    function.is_some_and(|main| main.parameter(0) == value)
}

/// Unoptimized code keeps every variable in memory, where all its values can still be seen unless
/// its address escapes.
fn stored_in(variable: Value) -> Source {
    if variable.opcode() != Opcode::Alloca {
        return Source::Unknown;
    }
    let mut values = Vec::new();
    for (count, user) in variable.users().enumerate() {
        match user.opcode() {
            _ if count == USERS_SEARCHED => return Source::Unknown,
            Opcode::Store if user.operand(0) != variable => values.push(user.operand(0)),
            Opcode::Load => {}
            _ if super::variables::marker(user).is_some() => {}
            _ => return Source::Unknown,
        }
    }
    Source::From(values)
}
