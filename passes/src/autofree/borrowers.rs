//! The library functions that are done with their pointer arguments when they return.
//!
//! Only the capture column of the table in `coretrace_abi::libc_calls` is trusted.

use coretrace_abi::libc_calls::{self, Capture, Rule};
use rustc_hash::FxHashMap;

use crate::ir::{Call, Function, Module, Opcode, Value};
use crate::libc_calls::{LibcCall, Library};
use crate::own_functions;

/// Where an argument can end up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passage {
    Nowhere,
    Result,
    Anywhere,
}

/// The functions that the compiler itself calls, by the start of their names.
#[rustfmt::skip]
const INTRINSICS: &[(Capture, &[&str])] = &[
    (Capture::Nothing, &[
        "llvm.memcpy.", "llvm.memmove.", "llvm.memset.", "llvm.lifetime.", "llvm.objectsize.",
        "llvm.prefetch.", "llvm.expect.", "llvm.is.constant.", "llvm.assume",
        "__asan_poison_cxx_array_cookie",
    ]),
    (Capture::InResult, &[
        "llvm.ptrmask.", "llvm.launder.invariant.group.", "llvm.strip.invariant.group.",
    ]),
];

fn capture_of_intrinsic(symbol: &str) -> Capture {
    let row = INTRINSICS.iter().find(|(_, starts)| starts.iter().any(|it| symbol.starts_with(it)));
    row.map_or(Capture::Unknown, |&(capture, _)| capture)
}

#[derive(Clone, Copy)]
struct Borrower {
    capture: Capture,
    /// Whether each call is held against a prototype in the table of checked functions. A header's
    /// inline copy needs none.
    has_prototype: bool,
}

pub struct Borrowers(FxHashMap<Function, Borrower>);

impl Borrowers {
    pub fn of(module: Module) -> Borrowers {
        let borrower = |function: Function| {
            let symbol = function.name();
            let capture = match libc_calls::describe(symbol) {
                Some(row) => row.capture,
                None => capture_of_intrinsic(symbol),
            };
            let has_prototype = libc_calls::find(symbol).is_some() && !function.is_defined();
            let is_trusted = !matches!(capture, Capture::Unknown | Capture::Unproven);
            is_trusted.then_some((function, Borrower { capture, has_prototype }))
        };
        Borrowers(module.functions().filter(|f| f.is_imported()).filter_map(borrower).collect())
    }

    /// An array and its length: for each, an address that is null unless it is the program's own.
    pub fn own_marks(&self, module: Module) -> [Value; 2] {
        let borrowers = module.functions().filter(|function| self.0.contains_key(function));
        let marks = Vec::from_iter(borrowers.filter_map(own_functions::mark_of));
        let contents = module.constant_struct(&marks);
        let array =
            module.add_constant("coretrace.own_marks", contents.ty()).with_contents(contents);
        [*array.with_alignment(8), module.int_type(64).constant(marks.len() as u64)]
    }

    /// The passage of each operand, if this calls a borrower.
    pub fn passages(&self, call: Call, library: &Library) -> Option<Vec<Passage>> {
        let Borrower { capture, has_prototype } = *self.0.get(&call.callee()?)?;
        let checked = if has_prototype { Some(library.recognize(*call)?) } else { None };
        let text =
            checked.filter(|_| matches!(capture, Capture::AsText)).map(|call| Text::of(&call));
        let passage = |(index, operand): (usize, Value)| match (capture, text) {
            (_, Some(Text::Shown)) => Passage::Nowhere,
            (_, Some(Text::WithoutAddresses)) if operand.ty().is_pointer() => Passage::Nowhere,
            (Capture::AsText, _) => Passage::Anywhere,
            (Capture::InResult, _) if index == 0 => Passage::Result,
            (Capture::Receiver, _) if index == 0 => Passage::Anywhere,
            (Capture::InEndPointer, _) if index == 0 && !call.operand(1).is_null() => {
                Passage::Anywhere
            }
            _ if operand.ty().is_pointer() => Passage::Nowhere,
            // A length. A narrower integer may be written to memory, as `memset`'s is.
            _ if operand.ty().integer_bits() == Some(64) => Passage::Result,
            _ => Passage::Anywhere,
        };
        Some(call.operands().enumerate().map(passage).collect())
    }
}

/// What a `printf` makes. C lets a program print an address and scan it back.
#[derive(Clone, Copy)]
enum Text {
    /// It goes to the standard output or error.
    Shown,
    WithoutAddresses,
    Unknown,
}

impl Text {
    fn of(call: &LibcCall) -> Text {
        let format = call.rules().iter().find_map(|rule| match *rule {
            Rule::Print(position) => Some(position),
            _ => None,
        });
        let Some(format) = format else { return Text::Unknown };
        let first = call.argument(0);
        let is_standard_stream = first.opcode() == Opcode::Load
            && first
                .operand(0)
                .as_global()
                .is_some_and(|g| ["stdout", "stderr"].contains(&g.name()));
        let literal = call.argument(format).as_global().and_then(|global| global.constant_text());
        match literal {
            _ if format == 0 || is_standard_stream => Text::Shown,
            Some(literal) if !prints_address(literal) => Text::WithoutAddresses,
            _ => Text::Unknown,
        }
    }
}

/// Whether any conversion could show a pointer, rather than what it points to.
fn prints_address(format: &[u8]) -> bool {
    let is_modifier = |byte: &&u8| b"0123456789$#-+ '.*hlLjzt".contains(byte);
    let specifications = format.split(|&byte| byte == b'%').skip(1);
    specifications
        .filter_map(|rest| rest.iter().find(|byte| !is_modifier(byte)))
        .any(|&c| c == b'p')
}
