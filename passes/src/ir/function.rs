use llvm_sys::LLVMLinkage;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMBasicBlockRef;

use super::{Call, Inst, Module, Opcode, Type, Value, bridge, list};

subclass!(Function: Value);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Block(pub(super) LLVMBasicBlockRef);

impl Function {
    pub fn module(self) -> Module {
        Module(llvm!(LLVMGetGlobalParent(self.raw())))
    }

    pub fn signature(self) -> Type {
        Type(llvm!(LLVMGlobalGetValueType(self.raw())))
    }

    pub fn is_defined(self) -> bool {
        llvm!(LLVMIsDeclaration(self.raw())) == 0
    }

    /// Whether the program's definition is elsewhere. A body here is then only a copy for inlining,
    /// which clang leaves out at `-O0`.
    pub fn is_imported(self) -> bool {
        !self.is_defined()
            || llvm!(LLVMGetLinkage(self.raw())) == LLVMLinkage::LLVMAvailableExternallyLinkage
    }

    pub fn is_internal(self) -> bool {
        use LLVMLinkage::*;
        matches!(llvm!(LLVMGetLinkage(self.raw())), LLVMInternalLinkage | LLVMPrivateLinkage)
    }

    pub fn is_intrinsic(self) -> bool {
        llvm!(LLVMGetIntrinsicID(self.raw())) != 0
    }

    pub fn parameter_count(self) -> u32 {
        llvm!(LLVMCountParams(self.raw()))
    }

    pub fn parameter(self, index: u32) -> Value {
        assert!(index < self.parameter_count());
        Value(llvm!(LLVMGetParam(self.raw(), index)))
    }

    pub fn entry(self) -> Block {
        self.blocks().next().expect("a function with a body")
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        list(llvm!(LLVMGetFirstBasicBlock(self.raw())), LLVMGetNextBasicBlock).map(Block)
    }

    pub fn instructions(self) -> impl Iterator<Item = Inst> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn calls(self) -> impl Iterator<Item = Call> {
        self.instructions().filter_map(|inst| inst.as_call())
    }

    pub fn append_block(self) -> Block {
        let context = self.module().context();
        Block(llvm!(LLVMAppendBasicBlockInContext(context, self.raw(), c"".as_ptr())))
    }

    /// Moves the entry block's fixed-size `alloca`s to its top, and returns the instruction after them.
    /// They are part of the fixed frame only while they are in that block, so do this before
    /// splitting it.
    pub fn gather_static_allocas(self) -> Inst {
        let is_static = |inst: &Inst| {
            inst.opcode() == Opcode::Alloca && inst.operand(0).as_constant().is_some()
        };
        let rest: Vec<Inst> = self.entry().instructions().skip_while(is_static).collect();
        for alloca in rest.iter().filter(|inst| is_static(inst)) {
            alloca.move_before(rest[0]);
        }
        rest[0]
    }

    pub fn personality(self) -> Option<Value> {
        (llvm!(LLVMHasPersonalityFn(self.raw())) != 0)
            .then(|| Value(llvm!(LLVMGetPersonalityFn(self.raw()))))
    }

    pub fn set_personality(self, personality: Function) {
        llvm!(LLVMSetPersonalityFn(self.raw(), personality.raw()));
    }

    /// An internal function with the same body, unless a call to it could differ from one to this.
    pub fn private_copy(self) -> Option<Function> {
        Value::present(llvm!(bridge::ct_copy_function(self.raw()))).map(Function)
    }

    pub fn make_internal(self) {
        llvm!(LLVMSetLinkage(self.raw(), LLVMLinkage::LLVMInternalLinkage));
    }
}

impl Block {
    pub fn function(self) -> Function {
        Function(Value(llvm!(LLVMGetBasicBlockParent(self.0))))
    }

    pub fn instructions(self) -> impl Iterator<Item = Inst> {
        list(llvm!(LLVMGetFirstInstruction(self.0)), LLVMGetNextInstruction).map(|i| Inst(Value(i)))
    }

    pub fn successors(self) -> impl Iterator<Item = Block> {
        let last = self.terminator().raw();
        (0..llvm!(LLVMGetNumSuccessors(last))).map(move |n| Block(llvm!(LLVMGetSuccessor(last, n))))
    }

    pub fn terminator(self) -> Inst {
        Inst(Value::present(llvm!(LLVMGetLastInstruction(self.0))).expect("a finished block"))
    }
}
