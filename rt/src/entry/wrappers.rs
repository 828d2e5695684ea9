//! Puts a wrapper before each function of the C library's table, for the calls that have no hooks:
//! those from unchecked code, and those through a pointer.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use coretrace_abi::hook;
use coretrace_abi::libc_calls::{
    FUNCTIONS, Forwarding, Function, Rule, Symbol, for_each_symbol, slot,
};
use coretrace_abi::options::Switch;
use coretrace_abi::target::HOST;

use crate::base::{log, modules, settings};
use crate::checks::libc_calls::{Call, for_row, function_in};
use crate::sys::cpu::wrappers::{self, FastPath, Frame, MOST_ARGUMENTS};
use crate::sys::redirect::{self, Library, Name};
use crate::sys::{self, imports, loader};

/// Set if the program has CoreTrace's other tools, and asked for no checks of accesses.
static IS_IDLE: AtomicBool = AtomicBool::new(false);

#[unsafe(export_name = hook!(has_wrappers))]
static HAS_WRAPPERS: AtomicBool = AtomicBool::new(false);

/// What a wrapper knows of its function.
#[derive(Clone, Copy)]
struct Note {
    row: usize,
    is_fortified: bool,
    forwarding: Forwarding,
}

impl Note {
    fn pack(self) -> u32 {
        (self.row as u32) << 3 | (self.forwarding as u32) << 1 | u32::from(self.is_fortified)
    }

    fn unpack(bits: u32) -> Note {
        let forwarding = match bits >> 1 & 3 {
            0 => Forwarding::Jump,
            1 => Forwarding::Call,
            _ => Forwarding::CallWithList,
        };
        Note { row: bits as usize >> 3, is_fortified: bits & 1 != 0, forwarding }
    }
}

/// Call once the runtime is up, and before checked code's constructors. A runtime that was loaded later
/// than the C library wraps nothing: the program may already hold pointers to the functions.
pub fn install() {
    // Each copy of the runtime in a process calls the start of the one that serves it.
    if !wrappers::any_exist() && settings::get().wraps_calls && loader::is_before_c_library() {
        wrappers::set_handlers(before, after);
        note_failure(wrap_all());
        imports::bypass(wrappers::original_of);
        HAS_WRAPPERS.store(wrappers::any_exist(), Relaxed);
    }
}

/// Call when an image with checked code has been loaded at `address`.
pub fn admit_image(address: usize) {
    if wrappers::any_exist() {
        note_failure(redirect::restore_direct_calls(address, wrappers::original_of));
    }
}

/// Call when an object file has been loaded.
pub fn choose_mode() {
    IS_IDLE.store(!modules::any_built_with(Switch::Bounds), Relaxed);
}

fn note_failure(result: sys::Result<()>) {
    if let Err(error) = result {
        log::debug(format_args!("cannot check library calls from unchecked code: {error}"));
    }
}

fn wrap_all() -> sys::Result<()> {
    redirect::edit_symbols(|libraries| for_each_symbol(|symbol| wrap(libraries, symbol)))?;
    redirect::bound_references(wrappers::original_of)
}

fn wrap(libraries: &[Library], symbol: Symbol) {
    let (function, buffer) = (&FUNCTIONS[symbol.row], &mut [0; _]);
    if function.is_wrapped() && function.parameters().len() <= MOST_ARGUMENTS {
        let name = Name::new(symbol.spell("", buffer));
        for library in libraries {
            // SAFETY: a wrapper has the signature of what it wraps.
            unsafe { library.redirect(name, |original| add_wrapper(library, symbol, original)) };
        }
    }
}

fn add_wrapper(library: &Library, symbol: Symbol, original: usize) -> Option<usize> {
    let Symbol { row, is_fortified, .. } = symbol;
    let (forwarding, sibling) = match FUNCTIONS[row].forwarding() {
        Forwarding::CallWithList => {
            match library.function(Name::new(symbol.spell("v", &mut [0; _]))) {
                Some(found) => {
                    (Forwarding::CallWithList, wrappers::original_of(found).unwrap_or(found))
                }
                None => (Forwarding::Jump, 0),
            }
        }
        other => (other, 0),
    };
    let note = Note { row, is_fortified, forwarding };
    wrappers::add(original, sibling, fast_path(&FUNCTIONS[row]), note.pack())
}

/// Libraries call these all the time, and mostly on a few bytes.
fn fast_path(function: &Function) -> FastPath {
    let has_vectors = function.signature.bytes().any(|letter| matches!(letter, b'd' | b'.'));
    let general = if has_vectors { FastPath::None } else { FastPath::IntegersOnly };
    match (function.name, function.rules) {
        (_, &[Rule::Object(_, 0, ty)]) if function.parameters().len() <= 4 => {
            FastPath::Object(HOST.size_of(ty))
        }
        ("memcpy" | "mempcpy", _) => FastPath::DisjointRanges,
        ("memmove" | "memcmp" | "bcmp", _) => FastPath::TwoRanges,
        ("memset" | "memchr" | "memrchr", _) => FastPath::OneRange,
        ("strlen", _) => FastPath::Measured,
        _ if settings::get().strict_strings => general,
        ("strchr" | "strchrnul", _) => FastPath::Searched,
        ("strcmp", _) => FastPath::Compared,
        ("strncmp", _) => FastPath::ComparedUpTo,
        _ => general,
    }
}

/// Makes a register's contents the word that a hook would get. The upper half of an `int` is undefined.
fn widen(letter: u8, register: usize) -> usize {
    if letter == b'i' { register as i32 as usize } else { register }
}

unsafe extern "C" fn before(frame: &mut Frame) -> bool {
    if IS_IDLE.load(Relaxed) {
        return false;
    }
    // SAFETY: the frame is a wrapper's.
    unsafe { for_row!(Note::unpack(frame.note()).row, before_row(frame)) }
}

#[inline(never)]
unsafe extern "C" fn before_row<const ROW: usize>(frame: &mut Frame) -> bool {
    let Note { row, is_fortified, forwarding } = Note::unpack(frame.note());
    let Some(function) = function_in::<ROW>(row) else { return false };
    (frame.slots[slot::OBJECT_SIZE], frame.slots_in_use) = (usize::MAX, slot::FIRST_ARGUMENT);
    let mut integers = 0;
    for letter in function.parameters().bytes() {
        match letter {
            b'.' => add_unnamed(frame, function, integers, forwarding),
            b'd' => add_slot(frame, 0),
            b'F' => integers += usize::from(is_fortified),
            b'S' if !is_fortified => {}
            _ => {
                // SAFETY: the signature has this parameter.
                let argument = widen(letter, unsafe { frame.pass_argument(integers) });
                integers += 1;
                match letter {
                    b'S' => frame.slots[slot::OBJECT_SIZE] = argument,
                    _ => add_slot(frame, argument),
                }
            }
        }
    }
    // SAFETY: the slots have just been filled.
    unsafe { call_in(frame, function) }.before_wrapped::<ROW>();
    forwarding != Forwarding::Jump
}

fn add_unnamed(frame: &mut Frame, function: &Function, named: usize, forwarding: Forwarding) {
    if function.has_format() {
        let list = frame.start_list(named);
        add_slot(frame, list);
        if forwarding == Forwarding::CallWithList {
            frame.call_sibling_with_list(named);
        }
    } else {
        frame.unnamed_in_registers(named).for_each(|argument| add_slot(frame, argument));
    }
}

fn add_slot(frame: &mut Frame, argument: usize) {
    frame.slots[frame.slots_in_use] = argument;
    frame.slots_in_use += 1;
}

unsafe extern "C" fn after(frame: &mut Frame, result: usize) {
    // SAFETY: the frame is a wrapper's.
    unsafe { for_row!(Note::unpack(frame.note()).row, after_row(frame, result)) }
}

#[inline(never)]
unsafe extern "C" fn after_row<const ROW: usize>(frame: &mut Frame, result: usize) {
    let Some(function) = function_in::<ROW>(Note::unpack(frame.note()).row) else { return };
    let result = match function.signature.as_bytes()[0] {
        letter @ (b'p' | b'i' | b'l') => widen(letter, result),
        _ => 0,
    };
    // SAFETY: `before` has filled the slots.
    unsafe { call_in(frame, function) }.after_wrapped::<ROW>(result);
}

/// # Safety
/// The frame's slots hold the arguments of its call.
#[inline(always)]
unsafe fn call_in<'a>(frame: &'a mut Frame, function: &'static Function) -> Call<'a> {
    let caller = frame.caller();
    // SAFETY: the caller's promise.
    unsafe { Call::new(function, &mut frame.slots[..frame.slots_in_use], caller) }.in_wrapper()
}
