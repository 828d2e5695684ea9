//! The decoders, on instructions in each form that clang emits.

use object::elf::{self, RelocationType};

use super::effect::Effect::{self, Align, Direct, Grow, Indirect, Undecodable};
use super::elf::{Address, Function, ObjectFile, Relocation, Target};
use super::{Machine, aarch64, add_effects, x86};
use crate::facts::Transfer::{Call, TailCall};
use crate::facts::{Code, Definition, Linkage};

const START: Address = Address { section: 1, offset: 0 };
const LOCAL: Address = Address { section: 2, offset: 0 };
const TABLE: Address = Address { section: 3, offset: 0 };

const F: Target = Target::Symbol("f");

/// A relocation of the code under test, with its offset.
type Fixup = Option<(i64, RelocationType, Target<'static>)>;

/// Puts `code` in a file with the function `local`, and with a jump table that leads into `code`.
fn file(code: &[u8], fixup: Fixup) -> (ObjectFile<'_>, Function<'_>) {
    let function = Function { name: "own", linkage: Linkage::Local, start: START, code };
    let mut object = ObjectFile::default();
    object.add(function);
    object.add(Function { name: "local", start: LOCAL, ..function });
    let entry = Relocation { kind: elf::R_X86_64_64, target: Target::Local(function.end()) };
    object.relocations.insert(TABLE, entry);
    if let Some((offset, kind, target)) = fixup {
        object.relocations.insert(START.plus(offset), Relocation { kind, target });
    }
    (object, function)
}

#[test]
fn x86_calls_are_told_from_jumps_in_every_form() {
    use elf::{R_X86_64_32S as ABSOLUTE, R_X86_64_GOTPCRELX as GOT, R_X86_64_PLT32 as RELATIVE};

    let (local, table) = (Target::Local(LOCAL), Target::Local(TABLE));
    #[rustfmt::skip]
    let cases: &[(&str, &[u8], Fixup, Option<Effect>)] = &[
        ("call f@PLT", b"\xE8\0\0\0\0", Some((1, RELATIVE, F)), Some(Direct("f", Call))),
        ("call *f@GOTPCREL(%rip)", b"\xFF\x15\0\0\0\0", Some((2, GOT, F)), Some(Direct("f", Call))),
        ("call local", b"\xE8\0\0\0\0", Some((1, RELATIVE, local.plus(-4))), Some(Direct("local", Call))),
        ("call own", b"\xE8\xFB\xFF\xFF\xFF", None, Some(Direct("own", Call))),
        ("jne f", b"\x0F\x85\0\0\0\0", Some((2, RELATIVE, F)), Some(Direct("f", TailCall))),
        ("jmp own", b"\xEB\xFE", None, None),
        ("jmp *(%rax)", b"\xFF\x20", None, Some(Indirect)),
        ("jmp *f(,%rax,8)", b"\xFF\x24\xC5\0\0\0\0", Some((3, ABSOLUTE, F)), Some(Indirect)),
        ("jmp *table(,%rax,8)", b"\xFF\x24\xC5\0\0\0\0", Some((3, ABSOLUTE, table)), None),
        (
            "lea table(%rip), %rax; add %rax, %rcx; jmp *%rcx",
            b"\x48\x8D\x05\0\0\0\0\x48\x01\xC1\xFF\xE1", Some((3, RELATIVE, table.plus(-4))), Some(Indirect),
        ),
        (
            "lea table(%rip), %rax; movslq (%rax,%rcx,4), %rcx; add %rax, %rcx; jmp *%rcx",
            b"\x48\x8D\x05\0\0\0\0\x48\x63\x0C\x88\x48\x01\xC1\xFF\xE1",
            Some((3, RELATIVE, table.plus(-4))), None,
        ),
        ("add %rax, %rcx; jmp *%rcx", b"\x48\x01\xC1\xFF\xE1", None, Some(Indirect)),
        ("notrack call *%rax", b"\x3E\xFF\xD0", None, Some(Indirect)),
        ("call 1f; 1: nop", b"\xE8\0\0\0\0\x90", None, None),
        ("add $-128, %rsp", b"\x48\x83\xC4\x80", None, Some(Grow(128))),
        ("lea -1000(%rsp), %rsp", b"\x48\x8D\xA4\x24\x18\xFC\xFF\xFF", None, Some(Grow(1000))),
        ("lea 8(%rsp), %rdi", b"\x48\x8D\x7C\x24\x08", None, None),
        ("sub $8, %rax", b"\x48\x83\xE8\x08", None, None),
        ("and $-64, %rsp", b"\x48\x83\xE4\xC0", None, Some(Align(64))),
        ("push $1", b"\x6A\x01", None, Some(Grow(8))),
        ("half a call", b"\xE8\0", None, Some(Undecodable)),
    ];
    for &(text, code, fixup, effect) in cases {
        let (object, function) = file(code, fixup);
        assert_eq!(x86::effects(&object, function, 8, false), effect.as_slice(), "{text}");
    }
}

#[test]
fn aarch64_calls_are_told_from_jumps_in_every_form() {
    let cases: &[(&str, u32, Fixup, Option<Effect>)] = &[
        ("bl f", 0x9400_0000, Some((0, elf::R_AARCH64_CALL26, F)), Some(Direct("f", Call))),
        ("b f", 0x1400_0000, Some((0, elf::R_AARCH64_JUMP26, F)), Some(Direct("f", TailCall))),
        ("b 1f; 1:", 0x1400_0001, None, None),
        ("blr x8", 0xD63F_0100, None, Some(Indirect)),
        ("braa x8, x9", 0xD71F_0909, None, Some(Indirect)),
        ("ret", 0xD65F_03C0, None, None),
        ("and sp, x9, #0xffffffffffffffc0", 0x927A_E53F, None, Some(Align(64))),
    ];
    for &(text, word, fixup, effect) in cases {
        let code = word.to_le_bytes();
        let (object, function) = file(&code, fixup);
        assert_eq!(aarch64::effects(&object, function), effect.as_slice(), "{text}");
    }
}

#[test]
fn a_call_of_a_retpoline_is_indirect() {
    let mut definition = Definition {
        symbol: "f".to_owned(),
        linkage: Linkage::Strong,
        location: None,
        callees: Vec::new(),
        body: Code::default(),
    };
    add_effects(&mut definition, Machine::X86 { word: 8 }, &[Direct("__llvm_retpoline_r11", Call)]);
    assert!(definition.body.has_indirect_call && definition.callees.is_empty());
}
