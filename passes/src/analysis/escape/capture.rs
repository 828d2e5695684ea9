//! The capture model: the library functions that are done with their pointer arguments when they
//! return.
//!
//! Only the capture column of the table in `coretrace_abi::libc_calls` is trusted.

use coretrace_abi::libc_calls::{self, Capture, Rule};
use rustc_hash::FxHashMap;

use crate::analysis::libc_calls::{LibcCall, Library};
use crate::ir::{Call, Function, Module, Opcode, Value};

/// Where an argument can end up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArgumentEscape {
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
struct Entry {
    capture: Capture,
    /// Whether each call is held against a prototype in the table of checked functions. A header's
    /// inline copy needs none.
    has_prototype: bool,
}

/// What the module's imported functions do with their arguments, for those where that is known.
pub struct CaptureModel(FxHashMap<Function, Entry>);

impl CaptureModel {
    pub fn of(module: Module) -> CaptureModel {
        let entry = |function: Function| {
            let symbol = function.name();
            let capture = match libc_calls::describe(symbol) {
                Some(row) => row.capture,
                None => capture_of_intrinsic(symbol),
            };
            let has_prototype = libc_calls::find(symbol).is_some() && !function.is_defined();
            let is_trusted = !matches!(capture, Capture::Unknown | Capture::Unproven);
            is_trusted.then_some((function, Entry { capture, has_prototype }))
        };
        CaptureModel(module.functions().filter(|f| f.is_imported()).filter_map(entry).collect())
    }

    pub fn has(&self, function: Function) -> bool {
        self.0.contains_key(&function)
    }

    /// Where each operand can end up, if the model knows the function that this calls.
    pub fn argument_escapes(&self, call: Call, library: &Library) -> Option<Vec<ArgumentEscape>> {
        let Entry { capture, has_prototype } = *self.0.get(&call.callee()?)?;
        let checked = if has_prototype { Some(library.recognize(*call)?) } else { None };
        let text =
            checked.filter(|_| matches!(capture, Capture::AsText)).map(|call| Text::of(&call));
        let escape = |(index, operand): (usize, Value)| match (capture, text) {
            (_, Some(Text::Shown)) => ArgumentEscape::Nowhere,
            (_, Some(Text::WithoutAddresses)) if operand.ty().is_pointer() => {
                ArgumentEscape::Nowhere
            }
            (Capture::AsText, _) => ArgumentEscape::Anywhere,
            (Capture::InResult, _) if index == 0 => ArgumentEscape::Result,
            (Capture::Receiver, _) if index == 0 => ArgumentEscape::Anywhere,
            (Capture::InEndPointer, _) if index == 0 && !call.operand(1).is_null() => {
                ArgumentEscape::Anywhere
            }
            _ if operand.ty().is_pointer() => ArgumentEscape::Nowhere,
            // A length. A narrower integer may be written to memory, as `memset`'s is.
            _ if operand.ty().integer_bits() == Some(64) => ArgumentEscape::Result,
            _ => ArgumentEscape::Anywhere,
        };
        Some(call.operands().enumerate().map(escape).collect())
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
