//! Checks calls into the C library, by the table in `coretrace_abi::libc_calls`.
//!
//! The call itself stays, so it reaches whatever the program links or interposes. The runtime gets
//! its arguments, as an array of words, just before and after.

use coretrace_abi::libc_calls::{self, Argument, FUNCTIONS, NO_ROW, Rule, slot};
use coretrace_abi::symbols::{AFTER_LIBC, BEFORE_LIBC};
use rustc_hash::FxHashMap;

use crate::checks::access::{Access, Extent};
use crate::ir::{Builder, Call, Function, Inst, Module, Predicate, Type, Value};
use crate::selection::UNCHECKED_INSTRUCTION;
use crate::{own_functions, runtime};

/// The table's functions that a module declares, with their rows and whether they are twins.
pub struct Library(FxHashMap<Function, (usize, bool)>);

/// A call whose arguments fit its row.
pub struct LibcCall {
    pub call: Call,
    row: usize,
    arguments: Vec<Value>,
    /// The position of a twin's object size among the call's operands.
    object_size: Option<u32>,
}

impl Library {
    pub fn of(module: Module) -> Library {
        let declared = module.functions().filter(|f| !f.is_defined() && !f.is_intrinsic());
        Library(declared.filter_map(|f| Some((f, libc_calls::find(f.name())?))).collect())
    }

    pub fn has(&self, function: Function) -> bool {
        self.0.contains_key(&function)
    }

    /// C lets a program call its own function `send` or `index`; most signatures tell them apart.
    pub fn recognize(&self, inst: Inst) -> Option<LibcCall> {
        let call = inst.as_call()?;
        let &(row, is_twin) = self.0.get(&call.callee()?)?;
        let (result, parameters) = FUNCTIONS[row].signature.split_once('=')?;
        let mut letters =
            parameters.chars().filter(|letter| is_twin || !letter.is_uppercase()).peekable();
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
        (is_whole && !inst.has_metadata(UNCHECKED_INSTRUCTION)).then_some(found)
    }

    /// The accesses that are checked inline, like those of the program's own instructions.
    pub fn accesses(&self, inst: Inst) -> Vec<Access> {
        let Some(call) = self.recognize(inst) else { return Vec::new() };
        let access = |rule: &Rule| {
            let Rule::Bytes(direction, pointer, length) = *rule else { return None };
            let extent = Extent::of_length(call.argument(length), inst);
            Some(Access { inst, pointer: call.argument(pointer), direction, extent, alignment: 1 })
        };
        call.rules().iter().filter_map(access).filter(Access::is_checkable).collect()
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

    pub fn is_wide(&self) -> bool {
        FUNCTIONS[self.row].is_wide
    }

    pub fn argument(&self, position: Argument) -> Value {
        self.arguments[usize::from(position)]
    }

    /// Without a twin's object size, a rule that looks at results has nothing to do beforehand.
    fn needs_hook_before(&self) -> bool {
        self.rules().iter().any(|rule| match rule {
            Rule::Fill(..) | Rule::Receive | Rule::Output(_) => self.object_size.is_some(),
            rule => rule.applies_before(),
        })
    }

    fn needs_hook_after(&self) -> bool {
        self.rules().iter().any(|rule| rule.applies_after())
    }

    /// Reserves room for the words of any of these calls.
    pub fn reserve_slots(function: Function, calls: &[LibcCall]) -> Value {
        let arguments = calls.iter().map(|call| call.arguments.len()).max().unwrap_or(0);
        let builder = Builder::at_start(function);
        *builder.alloca(builder.word(8 * (slot::FIRST_ARGUMENT + arguments) as u64), 8)
    }

    /// `word`, or `otherwise` if the callee turns out to be the program's own.
    pub fn unless_own(&self, builder: &Builder, word: Value, otherwise: u64) -> Value {
        self.call.callee().and_then(own_functions::mark_of).map_or(word, |mark| {
            let is_librarys = builder.compare(mark, Predicate::Equal, mark.ty().zero());
            builder.select(is_librarys, word, builder.word(otherwise))
        })
    }

    /// Fills `slots`, and returns the arguments that every libc hook starts with.
    pub fn fill_slots(&self, builder: &Builder, slots: Value) -> [Value; 3] {
        let store = |slot: usize, word| {
            builder.store(word, builder.advance(slots, builder.word(8 * slot as u64)))
        };
        let object_size = self.object_size.map(|index| self.call.operand(index));
        store(slot::OBJECT_SIZE, object_size.unwrap_or(builder.word(u64::MAX)));
        for (position, &argument) in self.arguments.iter().enumerate() {
            if let Some(word) = as_word(builder, argument) {
                store(slot::FIRST_ARGUMENT + position, word);
            }
        }
        let row = self.unless_own(builder, builder.word(self.row as u64), NO_ROW as u64);
        [row, slots, builder.word(self.arguments.len() as u64)]
    }

    fn insert_hooks(&self, slots: Value) {
        let builder = Builder::before(*self.call);
        let (void, common) = (builder.module.void_type(), self.fill_slots(&builder, slots));
        if self.needs_hook_before() {
            runtime::call(&builder, BEFORE_LIBC, void, &common);
        }
        if self.needs_hook_after()
            && let Some(next) = self.call.continuation()
        {
            let builder = Builder::before(next);
            builder.set_location(self.call.location());
            let result = as_word(&builder, **self.call).unwrap_or(builder.word(0));
            runtime::call(&builder, AFTER_LIBC, void, &[&common[..], &[result]].concat());
            // glibc would abort in mid-call, with no site. The runtime reports first, then does so.
            if let Some(index) =
                self.object_size.filter(|_| self.rules().contains(&Rule::Output(None)))
            {
                self.call.set_operand(index, builder.word(u64::MAX));
            }
        }
    }
}

/// No rule looks at a floating-point value.
fn as_word(builder: &Builder, value: Value) -> Option<Value> {
    if value.ty().is_pointer() {
        Some(builder.to_word(value))
    } else {
        value.ty().integer_bits().map(|_| builder.to_signed_word(value))
    }
}

pub fn insert_hooks(function: Function, library: &Library) {
    insert_hooks_where(function, library, |_| true);
}

/// For a function whose accesses are not checked.
pub fn insert_mapping_hooks(function: Function, library: &Library) {
    use Rule::{Map, MoveBreak, Remap, SetBreak, Unmap};
    let maps =
        |call: &LibcCall| matches!(call.rules(), [Map | Unmap | Remap | MoveBreak | SetBreak]);
    insert_hooks_where(function, library, maps);
}

fn insert_hooks_where(function: Function, library: &Library, is_wanted: fn(&LibcCall) -> bool) {
    let mut calls: Vec<LibcCall> =
        function.instructions().filter_map(|i| library.recognize(i)).collect();
    calls.retain(|call| is_wanted(call) && (call.needs_hook_before() || call.needs_hook_after()));
    if !calls.is_empty() {
        let slots = LibcCall::reserve_slots(function, &calls);
        calls.iter().for_each(|call| call.insert_hooks(slots));
    }
}
