use llvm_sys::LLVMAtomicOrdering;
use llvm_sys::LLVMAtomicOrdering::{LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingUnordered};
use llvm_sys::core::*;

use super::{Block, Function, Opcode, Type, Value, borrowed, bridge};

/// The metadata on an instruction that no sanitizer should check.
const UNCHECKED: &str = "nosanitize";

subclass!(Inst: Value);
subclass! {
    /// A `call`, `invoke` or `callbr`.
    Call: Inst
}

/// What a load or a pure instruction does, apart from its operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operation {
    opcode: u32,
    result: Type,
    stepped_over: Option<Type>,
}

impl Inst {
    pub fn operation(self) -> Operation {
        Operation {
            opcode: llvm!(bridge::ct_raw_opcode(self.raw())),
            result: self.ty(),
            stepped_over: (self.opcode() == Opcode::Gep).then(|| self.gep_source_type()),
        }
    }

    /// Whether this computes an integer or an address from its operands alone.
    pub fn is_pure(self) -> bool {
        use Opcode::*;
        matches!(self.opcode(), Gep | ZeroExtend | SignExtend | Truncate | PtrToInt | IntToPtr)
            || self.is_arithmetic() && self.ty().integer_bits().is_some()
    }

    pub fn block(self) -> Block {
        Block(llvm!(LLVMGetInstructionParent(self.raw())))
    }

    pub fn next(self) -> Option<Inst> {
        Value::present(llvm!(LLVMGetNextInstruction(self.raw()))).map(Inst)
    }

    pub fn previous(self) -> Option<Inst> {
        Value::present(llvm!(LLVMGetPreviousInstruction(self.raw()))).map(Inst)
    }

    pub fn alignment(self) -> u64 {
        use Opcode::*;
        assert!(matches!(self.opcode(), Load | Store | AtomicRmw | CompareExchange | Alloca));
        llvm!(LLVMGetAlignment(self.raw())).into()
    }

    pub fn with_alignment(self, bytes: u64) -> Inst {
        assert!(matches!(self.opcode(), Opcode::Load | Opcode::Store | Opcode::Alloca));
        llvm!(LLVMSetAlignment(self.raw(), bytes as u32));
        self
    }

    /// Makes a store wait for every access before it.
    pub fn make_release(self) {
        assert!(self.opcode() == Opcode::Store);
        llvm!(LLVMSetOrdering(self.raw(), LLVMAtomicOrdering::LLVMAtomicOrderingRelease));
    }

    /// Makes every access after a load wait for it.
    pub fn make_acquire(self) {
        assert!(self.opcode() == Opcode::Load);
        llvm!(LLVMSetOrdering(self.raw(), LLVMAtomicOrdering::LLVMAtomicOrderingAcquire));
    }

    pub fn set_operand(self, index: u32, value: Value) {
        assert!(self.operand(index).ty() == value.ty());
        llvm!(LLVMSetOperand(self.raw(), index, value.0));
    }

    pub fn is_atomic(self) -> bool {
        llvm!(bridge::ct_is_atomic(self.raw()))
    }

    pub fn may_write(self) -> bool {
        llvm!(bridge::ct_may_write(self.raw()))
    }

    /// The condition of a terminator that is a two-way branch, and where it goes when that is true.
    pub fn as_conditional_branch(self) -> Option<(Value, Block)> {
        let targets: Vec<Block> = self.block().successors().collect();
        (self.opcode() == Opcode::Other && targets.len() == 2)
            .then(|| (self.operand(0), targets[0]))
    }

    pub fn is_volatile(self) -> bool {
        llvm!(bridge::ct_is_volatile(self.raw()))
    }

    /// Only loads, stores and memory intrinsics change.
    pub fn make_volatile(self) {
        llvm!(bridge::ct_make_volatile(self.raw()));
    }

    /// Whether this is a fence, or an atomic stronger than relaxed.
    pub fn synchronizes(self) -> bool {
        let ordering = match self.opcode() {
            Opcode::Fence | Opcode::CompareExchange => return true,
            Opcode::Load | Opcode::Store | Opcode::AtomicRmw => llvm!(LLVMGetOrdering(self.raw())),
            _ => return false,
        };
        let plain = LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic;
        ![plain, LLVMAtomicOrderingUnordered, LLVMAtomicOrderingMonotonic].contains(&ordering)
    }

    pub fn allocated_type(self) -> Type {
        assert!(self.opcode() == Opcode::Alloca);
        Type(llvm!(LLVMGetAllocatedType(self.raw())))
    }

    /// A `phi`'s values, each with the block that it comes from.
    pub fn incoming(self) -> impl Iterator<Item = (Value, Block)> {
        assert!(self.opcode() == Opcode::Phi);
        self.operands().zip(0..).map(move |(value, index)| {
            (value, Block(llvm!(LLVMGetIncomingBlock(self.raw(), index))))
        })
    }

    pub fn add_incoming(self, mut value: Value, mut block: Block) {
        assert!(self.opcode() == Opcode::Phi && value.ty() == self.ty());
        llvm!(LLVMAddIncoming(self.raw(), &mut value.0, &mut block.0, 1));
    }

    /// Whether the front end says that this load gives 0 or 1.
    pub fn has_range_of_bool(self) -> bool {
        let node = Value::present(llvm!(LLVMGetMetadata(self.raw(), self.metadata_kind("range"))));
        let bound = |node: Value, at| Value(llvm!(LLVMGetOperand(node.0, at))).as_constant();
        node.is_some_and(|node| [bound(node, 0), bound(node, 1)] == [Some(0), Some(2)])
    }

    /// Has a landing pad entered for every exception, caught or not.
    pub fn make_cleanup(self) {
        assert!(self.opcode() == Opcode::LandingPad);
        llvm!(LLVMSetCleanup(self.raw(), 1));
    }

    fn metadata_kind(self, name: &str) -> u32 {
        let context = llvm!(LLVMGetTypeContext(self.ty().0));
        llvm!(LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32))
    }

    pub fn module(self) -> super::Module {
        self.block().function().module()
    }

    /// Whether the front end or an earlier step has exempted this instruction from checks.
    pub fn is_unchecked(self) -> bool {
        llvm!(bridge::ct_is_unchecked(self.raw()))
    }

    pub fn mark_unchecked(self) {
        self.set_metadata(UNCHECKED, &[]);
    }

    pub fn set_metadata(self, name: &str, items: &[Value]) {
        let node = self.module().metadata_node(items);
        llvm!(LLVMSetMetadata(self.raw(), self.metadata_kind(name), node.0));
    }

    /// The constant that [`Inst::set_metadata`] was given alone.
    pub fn metadata_number(self, name: &str) -> Option<i64> {
        let node = Value::present(llvm!(LLVMGetMetadata(self.raw(), self.metadata_kind(name))))?;
        Value(llvm!(LLVMGetOperand(node.0, 0))).as_constant()
    }

    pub fn has_metadata(self, name: &str) -> bool {
        !llvm!(LLVMGetMetadata(self.raw(), self.metadata_kind(name))).is_null()
    }

    pub fn remove_metadata(self, name: &str) {
        llvm!(LLVMSetMetadata(self.raw(), self.metadata_kind(name), std::ptr::null_mut()));
    }

    pub fn move_before(self, position: Inst) {
        llvm!(bridge::ct_move_before(self.raw(), position.raw()));
    }

    /// Moves this instruction and those after it to a new block, which the old one branches to.
    pub fn split_block_before(self) -> Block {
        Block(llvm!(bridge::ct_split_before(self.raw())))
    }

    pub fn erase(self) {
        llvm!(LLVMInstructionEraseFromParent(self.raw()));
    }
}

impl Call {
    /// The function called, unless the call is indirect or is inline assembly.
    pub fn callee(self) -> Option<Function> {
        self.target().as_function()
    }

    pub fn target(self) -> Value {
        Value(llvm!(LLVMGetCalledValue(self.raw())))
    }

    pub fn is_assembly(self) -> bool {
        !llvm!(LLVMIsAInlineAsm(self.target().raw())).is_null()
    }

    /// The text and the constraints, if this is inline assembly.
    pub fn assembly(self) -> Option<[&'static [u8]; 2]> {
        let part = |wants_text| {
            borrowed(|length| {
                llvm!(bridge::ct_assembly_part(self.target().raw(), wants_text, length))
            })
        };
        self.is_assembly().then(|| [true, false].map(part))
    }

    pub fn is_volatile_assembly(self) -> bool {
        self.is_assembly() && llvm!(bridge::ct_assembly_is_volatile(self.target().0))
    }

    /// In clang 16 and 19, `-fno-builtin` keeps the attribute from the C library's functions, so their names
    /// count too.
    pub fn returns_twice(self) -> bool {
        const NAMES: [&str; 7] = [
            "setjmp",
            "_setjmp",
            "sigsetjmp",
            "__sigsetjmp",
            "getcontext",
            "vfork",
            "llvm.eh.sjlj.setjmp",
        ];
        self.has("returns_twice") || NAMES.contains(&self.callee_name())
    }

    /// The function type that the caller assumes, which in C may not be the callee's.
    pub fn signature(self) -> Type {
        Type(llvm!(LLVMGetCalledFunctionType(self.raw())))
    }

    /// Replaces this plain call with an `invoke`, which ends its block, and erases it.
    pub fn unwind_to(self, pad: Block) {
        assert!(self.opcode() == Opcode::Call);
        llvm!(bridge::ct_unwind_to(self.raw(), pad.0));
    }

    pub fn callee_name(self) -> &'static str {
        self.callee().map_or("", |callee| callee.name())
    }

    pub fn argument_count(self) -> u32 {
        llvm!(LLVMGetNumArgOperands(self.raw()))
    }

    pub fn is_must_tail(self) -> bool {
        llvm!(bridge::ct_is_must_tail(self.raw()))
    }

    /// Whether the call is known not to use the caller's locals.
    pub fn is_tail(self) -> bool {
        self.opcode() == Opcode::Call && llvm!(LLVMIsTailCall(self.raw())) != 0
    }

    /// The first instruction to run when the call returns. This may split an edge.
    pub fn continuation(self) -> Option<Inst> {
        match self.opcode() {
            Opcode::Call if !self.is_must_tail() => self.next(),
            Opcode::Invoke => Block(llvm!(bridge::ct_own_normal_destination(self.raw())))
                .instructions()
                .find(|inst| inst.opcode() != Opcode::Phi),
            _ => None,
        }
    }

    /// Keeps the caller's frame on the stack during the call, unless the source forbids that.
    pub fn keep_caller_frame(self) {
        if self.opcode() == Opcode::Call && !self.is_must_tail() {
            llvm!(bridge::ct_forbid_tail_call(self.raw()));
        }
    }
}
