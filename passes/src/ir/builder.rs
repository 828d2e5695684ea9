//! Makes instructions.

use std::ffi::c_char;
use std::ptr;

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMBuilderRef;
use llvm_sys::{LLVMInlineAsmDialect, LLVMIntPredicate};

use super::{Block, Call, Function, Inst, Location, Module, Opcode, Place, Type, Value};

const UNNAMED: *const c_char = c"".as_ptr();

#[derive(Clone, Copy)]
pub enum Predicate {
    Equal,
    Unequal,
    /// Greater than, as unsigned numbers.
    Above,
    /// Greater than or equal, as unsigned numbers.
    AtLeast,
    /// Less than, as signed numbers.
    Less,
}

pub struct Builder {
    raw: LLVMBuilderRef,
    pub module: Module,
}

macro_rules! binary_operations {
    ($($name:ident = $build:ident,)*) => {$(
        pub fn $name(&self, left: Value, right: Value) -> Value {
            Value(llvm!($build(self.raw, left.0, right.0, UNNAMED)))
        }
    )*};
}

impl Builder {
    fn new(block: Block) -> Builder {
        let module = block.function().module();
        Builder { raw: llvm!(LLVMCreateBuilderInContext(module.context())), module }
    }

    pub fn before(inst: Inst) -> Builder {
        let builder = Builder::new(inst.block());
        llvm!(LLVMPositionBuilderBefore(builder.raw, inst.raw()));
        builder.set_location(inst.location());
        builder
    }

    pub fn at_end(block: Block) -> Builder {
        let builder = Builder::new(block);
        llvm!(LLVMPositionBuilderAtEnd(builder.raw, block.0));
        builder
    }

    pub fn set_location(&self, location: Option<Location>) {
        llvm!(LLVMSetCurrentDebugLocation2(self.raw, location.map_or(ptr::null_mut(), |l| l.0)));
    }

    pub fn location(&self) -> Option<Location> {
        let location = llvm!(LLVMGetCurrentDebugLocation2(self.raw));
        (!location.is_null()).then_some(Location(location))
    }

    /// A 64-bit constant.
    pub fn word(&self, value: u64) -> Value {
        self.module.int_type(64).constant(value)
    }

    binary_operations! {
        add = LLVMBuildAdd,
        sub = LLVMBuildSub,
        mul = LLVMBuildMul,
        divide = LLVMBuildUDiv,
        and = LLVMBuildAnd,
        or = LLVMBuildOr,
        shift_left = LLVMBuildShl,
        shift_right = LLVMBuildLShr,
    }

    /// Whether any of the conditions holds. There must be at least one.
    pub fn any(&self, conditions: impl Iterator<Item = Value>) -> Value {
        conditions.reduce(|a, b| self.or(a, b)).expect("at least one condition")
    }

    pub fn compare(&self, left: Value, predicate: Predicate, right: Value) -> Value {
        let predicate = match predicate {
            Predicate::Equal => LLVMIntPredicate::LLVMIntEQ,
            Predicate::Unequal => LLVMIntPredicate::LLVMIntNE,
            Predicate::Above => LLVMIntPredicate::LLVMIntUGT,
            Predicate::AtLeast => LLVMIntPredicate::LLVMIntUGE,
            Predicate::Less => LLVMIntPredicate::LLVMIntSLT,
        };
        Value(llvm!(LLVMBuildICmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    /// Makes the same comparison as `model`, of other operands.
    pub fn compare_like(&self, model: Value, left: Value, right: Value) -> Value {
        assert!(model.opcode() == Opcode::Compare);
        Value(llvm!(LLVMBuildICmp(
            self.raw,
            LLVMGetICmpPredicate(model.0),
            left.0,
            right.0,
            UNNAMED
        )))
    }

    /// The low `bits` of a word, extended to a word again.
    pub fn extend(&self, word: Value, bits: u32, is_signed: bool) -> Value {
        let narrow = self.cast_word(word, self.module.int_type(bits));
        if is_signed { self.to_signed_word(narrow) } else { self.to_word(narrow) }
    }

    /// A word as a pointer, or as a narrower integer.
    pub fn cast_word(&self, word: Value, ty: Type) -> Value {
        if ty.is_pointer() {
            return self.to_pointer(word);
        }
        Value(llvm!(LLVMBuildIntCast2(self.raw, word.0, ty.0, 0, UNNAMED)))
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    /// An integer, zero-extended, or a pointer as a 64-bit integer.
    pub fn to_word(&self, value: Value) -> Value {
        let word = self.module.int_type(64).0;
        if value.ty().is_pointer() {
            Value(llvm!(LLVMBuildPtrToInt(self.raw, value.0, word, UNNAMED)))
        } else {
            Value(llvm!(LLVMBuildIntCast2(self.raw, value.0, word, 0, UNNAMED)))
        }
    }

    /// Where a function's fixed frame and its set-up go.
    pub fn at_start(function: Function) -> Builder {
        let builder =
            Builder::before(function.entry().instructions().next().expect("a terminator"));
        builder.set_location(None);
        builder
    }

    pub fn to_signed_word(&self, value: Value) -> Value {
        if value.ty().is_pointer() {
            return self.to_word(value);
        }
        Value(llvm!(LLVMBuildIntCast2(self.raw, value.0, self.module.int_type(64).0, 1, UNNAMED)))
    }

    pub fn to_pointer(&self, word: Value) -> Value {
        Value(llvm!(LLVMBuildIntToPtr(self.raw, word.0, self.module.pointer_type().0, UNNAMED)))
    }

    pub fn to_pointer_in(&self, address_space: u32, word: Value) -> Value {
        let ty = llvm!(LLVMPointerTypeInContext(self.module.context(), address_space));
        Value(llvm!(LLVMBuildIntToPtr(self.raw, word.0, ty, UNNAMED)))
    }

    pub fn bit_cast(&self, value: Value, ty: Type) -> Value {
        Value(llvm!(LLVMBuildBitCast(self.raw, value.0, ty.0, UNNAMED)))
    }

    /// Turns poison into some fixed value, so that branching on it is defined.
    pub fn freeze(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFreeze(self.raw, value.0, UNNAMED)))
    }

    pub fn lane(&self, vector: Value, index: Value) -> Value {
        Value(llvm!(LLVMBuildExtractElement(self.raw, vector.0, index.0, UNNAMED)))
    }

    /// `pointer` plus `bytes`, with no promise that it stays in bounds.
    pub fn advance(&self, pointer: Value, bytes: Value) -> Value {
        if bytes.as_constant() == Some(0) {
            return pointer;
        }
        let (byte, mut index) = (self.module.int_type(8), bytes.0);
        Value(llvm!(LLVMBuildGEP2(self.raw, byte.0, pointer.0, &mut index, 1, UNNAMED)))
    }

    pub fn load(&self, ty: Type, pointer: Value) -> Value {
        Value(llvm!(LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED)))
    }

    /// Loads the plugin's or the runtime's own data, which needs no check.
    pub fn load_unchecked(&self, ty: Type, pointer: Value) -> Value {
        let value = self.load(ty, pointer);
        Inst(value).mark_unchecked();
        value
    }

    pub fn store(&self, value: Value, pointer: Value) -> Inst {
        Inst(Value(llvm!(LLVMBuildStore(self.raw, value.0, pointer.0))))
    }

    /// Reserves `count` bytes of the stack.
    pub fn alloca(&self, count: Value, alignment: u64) -> Inst {
        let byte = self.module.int_type(8).0;
        Inst(Value(llvm!(LLVMBuildArrayAlloca(self.raw, byte, count.0, UNNAMED))))
            .with_alignment(alignment)
    }

    /// One value for each block that leads here.
    pub fn phi(&self, incoming: [(Value, Block); 2]) -> Value {
        let phi = self.empty_phi(incoming[0].0.ty());
        incoming.into_iter().for_each(|(value, block)| phi.add_incoming(value, block));
        *phi
    }

    pub fn empty_phi(&self, ty: Type) -> Inst {
        Inst(Value(llvm!(LLVMBuildPhi(self.raw, ty.0, UNNAMED))))
    }

    pub fn fill(&self, pointer: Value, byte: u8, length: u64) {
        let byte = self.module.int_type(8).constant(byte.into());
        llvm!(LLVMBuildMemSet(self.raw, pointer.0, byte.0, self.word(length).0, 1));
    }

    /// A fill that never becomes a call. It is volatile, or link-time optimization could merge it into one.
    pub fn fill_inline(&self, pointer: Value, byte: Value, length: u64) {
        let arguments = [pointer, byte, self.word(length), self.module.int_type(1).constant(1)];
        let signature = Type::function(self.module.void_type(), &arguments.map(Value::ty));
        self.call(self.module.function("llvm.memset.inline.p0.i64", signature), &arguments);
    }

    pub fn copy(&self, target: Value, source: Value, length: u64) -> Inst {
        Inst(Value(llvm!(LLVMBuildMemCpy(self.raw, target.0, 1, source.0, 1, self.word(length).0))))
    }

    /// The address of the running thread's copy of a thread-local.
    pub fn thread_local_address(&self, variable: Value) -> Value {
        let signature = Type::function(variable.ty(), &[variable.ty()]);
        **self.call(self.module.function("llvm.threadlocal.address.p0", signature), &[variable])
    }

    pub fn call(&self, callee: Function, arguments: &[Value]) -> Call {
        let (list, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        let signature = callee.signature().0;
        let call = llvm!(LLVMBuildCall2(self.raw, signature, callee.raw(), list, count, UNNAMED));
        Call(Inst(Value(call)))
    }

    /// A statement in AT&T syntax that stays where it is, and may push and call.
    pub fn assembly(&self, text: &str, constraints: &str, result: Type, inputs: &[Value]) -> Call {
        let parameters: Vec<Type> = inputs.iter().map(|input| input.ty()).collect();
        let signature = Type::function(result, &parameters).0;
        // Aligning the stack is also what keeps a function's data out of the red zone.
        let (has_effects, aligns_stack, may_throw) = (1, 1, 0);
        let code = llvm!(LLVMGetInlineAsm(
            signature,
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            has_effects,
            aligns_stack,
            LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            may_throw,
        ));
        let (list, count) = (inputs.as_ptr().cast_mut().cast(), inputs.len() as u32);
        let call = llvm!(LLVMBuildCall2(self.raw, signature, code, list, count, UNNAMED));
        let call = Call(Inst(Value(call)));
        // Each statement's address names its own source line.
        for name in ["nounwind", "nomerge"] {
            call.attributes(Place::Function).add(name);
        }
        call
    }

    pub fn block(&self) -> Block {
        Block(llvm!(LLVMGetInsertBlock(self.raw)))
    }

    pub fn branch(&self, condition: Value, on_true: Block, on_false: Block) -> Inst {
        Inst(Value(llvm!(LLVMBuildCondBr(self.raw, condition.0, on_true.0, on_false.0))))
    }

    pub fn jump(&self, target: Block) {
        llvm!(LLVMBuildBr(self.raw, target.0));
    }

    /// Branches to `rare` when `condition` holds, and tells code layout that it seldom does.
    pub fn branch_rarely(&self, condition: Value, rare: Block, usual: Block) {
        let branch = self.branch(condition, rare, usual);
        let [seldom, often] = [1, 1 << 20].map(|weight| self.module.int_type(32).constant(weight));
        branch
            .set_metadata("prof", &[self.module.metadata_string("branch_weights"), seldom, often]);
    }

    /// A landing pad that catches nothing, and the `resume` that ends it.
    pub fn clean_up_and_resume(&self) {
        let mut fields = [self.module.pointer_type().0, self.module.int_type(32).0];
        let ty = llvm!(LLVMStructTypeInContext(self.module.context(), fields.as_mut_ptr(), 2, 0));
        let pad = llvm!(LLVMBuildLandingPad(self.raw, ty, ptr::null_mut(), 0, UNNAMED));
        Inst(Value(pad)).make_cleanup();
        llvm!(LLVMBuildResume(self.raw, pad));
    }

    pub fn return_void(&self) {
        llvm!(LLVMBuildRetVoid(self.raw));
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}
