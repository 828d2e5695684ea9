//! Recognizes calls into the C library, by the table in `coretrace_abi::libc_calls`.

use coretrace_abi::libc_calls::{self, Argument, FUNCTIONS, Rule};
use coretrace_abi::target::Target;
use rustc_hash::FxHashMap;

use super::access::{Access, Extent};
use crate::ir::{Call, Function, Inst, Module, Type, Value};

/// The table's functions that a module declares, with their rows and whether they are fortified
/// variants.
pub struct Library {
    rows: FxHashMap<Function, (usize, bool)>,
    target: Option<&'static Target>,
}

/// A call whose arguments fit its row.
pub struct LibcCall {
    pub call: Call,
    pub row: usize,
    /// The operands, less those that only a fortified variant has.
    pub arguments: Vec<Value>,
    /// The position of a fortified variant's object size among the call's operands.
    pub object_size: Option<u32>,
}

impl Library {
    pub fn of(module: Module) -> Library {
        let declared = module.functions().filter(|f| !f.is_defined() && !f.is_intrinsic());
        let rows = declared.filter_map(|f| Some((f, libc_calls::find(f.name())?))).collect();
        Library { rows, target: Target::for_triple(&module.triple()) }
    }

    pub fn has(&self, function: Function) -> bool {
        self.rows.contains_key(&function)
    }

    /// Whether this is a library function that passes none of its pointers on to the program.
    pub fn consumes_pointers(&self, function: Function) -> bool {
        self.rows.get(&function).is_some_and(|&(row, _)| !FUNCTIONS[row].calls_back)
    }

    /// C lets a program call its own function `send` or `index`; most signatures tell them apart.
    pub fn recognize(&self, inst: Inst) -> Option<LibcCall> {
        let call = inst.as_call()?;
        let &(row, is_fortified) = self.rows.get(&call.callee()?)?;
        let (result, parameters) = FUNCTIONS[row].signature.split_once('=')?;
        let mut letters =
            parameters.chars().filter(|letter| is_fortified || !letter.is_uppercase()).peekable();
        let mut found = LibcCall { call, row, arguments: Vec::new(), object_size: None };
        for index in 0..call.argument_count() {
            let letter = letters.next_if(|&letter| letter != '.').or(letters.peek().copied())?;
            match letter {
                _ if !fits(letter, call.operand(index).ty()) => return None,
                'S' => found.object_size = Some(index),
                'F' => {}
                _ => found.arguments.push(call.operand(index)),
            }
        }
        let is_whole =
            letters.all(|letter| letter == '.') && result.chars().all(|r| fits(r, call.ty()));
        (is_whole && !inst.is_unchecked()).then_some(found)
    }

    /// The accesses that are checked inline, like those of the program's own instructions.
    pub fn accesses(&self, inst: Inst) -> Vec<Access> {
        let Some(call) = self.recognize(inst) else { return Vec::new() };
        let access = |rule: &Rule| {
            let (direction, pointer, extent) = match *rule {
                Rule::Bytes(direction, pointer, length) => {
                    (direction, pointer, Extent::of_length(call.argument(length), inst))
                }
                Rule::Links(direction, pointer, words) => {
                    (direction, pointer, Extent::Short(8 * u64::from(words)))
                }
                Rule::Object(direction, pointer, ty) => {
                    (direction, pointer, Extent::of_size(self.target?.size_of(ty) as u64, inst))
                }
                _ => return None,
            };
            Some(Access { inst, pointer: call.argument(pointer), direction, extent, alignment: 1 })
        };
        call.rules().iter().filter_map(access).filter(Access::is_checkable).collect()
    }

    /// Whether this is a `memcmp`, of whose ranges the user may want only a part checked.
    pub fn finds_difference(&self, inst: Inst) -> bool {
        self.recognize(inst).is_some_and(|call| call.rules().contains(&Rule::Difference))
    }

    pub fn needs_disjoint(&self, call: Call) -> bool {
        self.recognize(*call).is_some_and(|call| call.rules().contains(&Rule::Disjoint))
    }
}

fn fits(letter: char, ty: Type) -> bool {
    match letter {
        'p' => ty.is_flat_pointer(),
        'i' | 'F' => ty.integer_bits() == Some(32),
        'l' | 'S' => ty.integer_bits() == Some(64),
        _ => true,
    }
}

impl LibcCall {
    pub fn rules(&self) -> &'static [Rule] {
        FUNCTIONS[self.row].rules
    }

    /// The rules, less those about a pointer that is plainly null, as in `time(NULL)`.
    pub fn live_rules(&self) -> impl Iterator<Item = &'static Rule> {
        self.rules().iter().filter(|rule| match rule {
            Rule::Touches(footprint) => {
                footprint.optional_pointer().is_none_or(|pointer| !self.argument(pointer).is_null())
            }
            _ => true,
        })
    }

    pub fn is_wide(&self) -> bool {
        FUNCTIONS[self.row].is_wide
    }

    pub fn argument(&self, position: Argument) -> Value {
        self.arguments[usize::from(position)]
    }
}
