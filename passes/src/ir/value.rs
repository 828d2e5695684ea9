use std::cmp::Ordering;

use llvm_sys::LLVMIntPredicate::{self, *};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;

use super::{Call, Function, Global, Inst, Module, Type, borrowed, bridge, list};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

macro_rules! opcodes {
    ($($name:ident)*) => {
        /// The operations that the passes tell apart, in the order of `ct_opcode`.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Opcode {
            $($name,)*
            Other,
        }

        const OPCODES: &[Opcode] = &[$(Opcode::$name,)* Opcode::Other];
    };
}

opcodes! {
    Load Store AtomicRmw CompareExchange Fence Call Invoke
    CallBr Return Resume Alloca Phi Select Gep
    Add Sub Mul Shl Or Compare PtrToInt
    ZeroExtend SignExtend Truncate LandingPad Switch IndirectBranch Unreachable IntToPtr
    And Xor ShiftRight SignedShiftRight FloatCompare BitCast ExtractValue Freeze
    // An integer quotient or remainder, a change to or of a floating-point number, and a move of lanes or
    // members.
    Divide Convert Rearrange
}

impl Value {
    pub(super) fn raw(self) -> LLVMValueRef {
        self.0
    }

    pub(super) fn present(raw: LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    pub fn ty(self) -> Type {
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    /// The name, or nothing if it is not UTF-8: no name that the passes look for is like that.
    pub fn name(self) -> &'static str {
        let bytes = borrowed(|length: &mut _| llvm!(LLVMGetValueName2(self.0, length)));
        str::from_utf8(bytes).unwrap_or_default()
    }

    /// The operation of an instruction or constant expression.
    pub fn opcode(self) -> Opcode {
        OPCODES[llvm!(bridge::ct_opcode(self.0)) as usize]
    }

    fn operand_count(self) -> u32 {
        if llvm!(LLVMIsAUser(self.0)).is_null() {
            return 0;
        }
        llvm!(LLVMGetNumOperands(self.0)) as u32
    }

    pub fn operand(self, index: u32) -> Value {
        assert!(index < self.operand_count());
        Value(llvm!(LLVMGetOperand(self.0, index)))
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..self.operand_count()).map(move |index| Value(llvm!(LLVMGetOperand(self.0, index))))
    }

    /// Null, undefined and the like.
    pub fn is_constant_data(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
            && self.operand_count() == 0
            && self.as_global().is_none()
    }

    /// Not for constant data, whose uses LLVM does not track.
    pub fn users(self) -> impl Iterator<Item = Value> {
        list(llvm!(LLVMGetFirstUse(self.0)), LLVMGetNextUse).map(|u| Value(llvm!(LLVMGetUser(u))))
    }

    pub fn as_inst(self) -> Option<Inst> {
        Value::present(llvm!(LLVMIsAInstruction(self.0))).map(Inst)
    }

    pub fn as_call(self) -> Option<Call> {
        matches!(self.opcode(), Opcode::Call | Opcode::Invoke | Opcode::CallBr)
            .then_some(Call(Inst(self)))
    }

    pub fn as_function(self) -> Option<Function> {
        Value::present(llvm!(LLVMIsAFunction(self.0))).map(Function)
    }

    /// Whether this instruction is a sum, a shift, a mask or the like.
    pub fn is_arithmetic(self) -> bool {
        !llvm!(LLVMIsABinaryOperator(self.0)).is_null()
    }

    /// The function, if this is one of its parameters.
    pub fn as_parameter_of(self) -> Option<Function> {
        let parameter = Value::present(llvm!(LLVMIsAArgument(self.0)))?;
        Some(Function(Value(llvm!(LLVMGetParamParent(parameter.0)))))
    }

    /// The value of an integer constant of at most 64 bits, sign-extended.
    pub fn as_constant(self) -> Option<i64> {
        let is_integer = !llvm!(LLVMIsAConstantInt(self.0)).is_null();
        (is_integer && self.ty().integer_bits()? <= 64)
            .then(|| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// Whether this is a constant null pointer or zero.
    pub fn is_null(self) -> bool {
        llvm!(LLVMIsNull(self.0)) != 0
    }

    pub fn as_global(self) -> Option<Global> {
        Value::present(llvm!(LLVMIsAGlobalVariable(self.0))).map(Global)
    }

    /// Such a pointer stands for a register, and has no address.
    pub fn is_swift_error(self) -> bool {
        llvm!(bridge::ct_is_swift_error(self.0))
    }

    pub fn is_alias(self) -> bool {
        !llvm!(LLVMIsAGlobalAlias(self.0)).is_null()
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
    }

    pub fn replace_uses_with(self, new: Value) {
        assert!(self.ty() == new.ty());
        llvm!(LLVMReplaceAllUsesWith(self.0, new.0));
    }

    /// The lanes that a `shufflevector` takes; negative for one that is undefined.
    pub fn shuffle_mask(self) -> Option<Vec<i32>> {
        let lanes = || 0..llvm!(LLVMGetNumMaskElements(self.0));
        (!llvm!(LLVMIsAShuffleVectorInst(self.0)).is_null())
            .then(|| lanes().map(|lane| llvm!(LLVMGetMaskValue(self.0, lane))).collect())
    }

    /// The type that the first index of a `getelementptr` steps over.
    pub fn gep_source_type(self) -> Type {
        assert!(self.opcode() == Opcode::Gep);
        Type(llvm!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// Whether this comparison is true of operands in this order.
    pub fn holds_for(self, order: Ordering) -> bool {
        match self.predicate() {
            LLVMIntEQ => order.is_eq(),
            LLVMIntNE => order.is_ne(),
            LLVMIntUGT | LLVMIntSGT => order.is_gt(),
            LLVMIntUGE | LLVMIntSGE => order.is_ge(),
            LLVMIntULT | LLVMIntSLT => order.is_lt(),
            LLVMIntULE | LLVMIntSLE => order.is_le(),
        }
    }

    /// Whether this comparison orders its operands as unsigned numbers.
    pub fn is_unsigned(self) -> bool {
        matches!(self.predicate(), LLVMIntUGT | LLVMIntUGE | LLVMIntULT | LLVMIntULE)
    }

    fn predicate(self) -> LLVMIntPredicate {
        assert!(self.opcode() == Opcode::Compare && self.as_inst().is_some());
        llvm!(LLVMGetICmpPredicate(self.0))
    }

    /// The bits that may be set in an integer of at most 64.
    pub fn possible_bits(self, module: Module) -> u64 {
        assert!(self.ty().integer_bits().is_some_and(|bits| bits <= 64));
        !llvm!(bridge::ct_known_zero_bits(self.0, module.0))
    }
}
