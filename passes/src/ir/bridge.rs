//! The functions of `queries.cpp`, `debug.cpp` and `loops.cpp` in `bridge/`.

use std::ffi::{c_char, c_int, c_uint, c_void};

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMMetadataRef, LLVMModuleRef, LLVMValueRef};

pub type FlowRef = *mut c_void;
pub type BlockSink = extern "C" fn(list: &mut Vec<LLVMBasicBlockRef>, block: LLVMBasicBlockRef);
/// Takes a member, its struct, and the type that gives the struct its name.
pub type MemberSink = extern "C" fn(&mut Vec<[LLVMMetadataRef; 3]>, &[LLVMMetadataRef; 3]);

#[expect(improper_ctypes, reason = "the bridge only hands each list back to its sink")]
unsafe extern "C" {
    pub fn ct_opcode(value: LLVMValueRef) -> c_uint;
    pub fn ct_raw_opcode(inst: LLVMValueRef) -> c_uint;
    pub fn ct_is_unchecked(inst: LLVMValueRef) -> bool;
    pub fn ct_known_zero_bits(value: LLVMValueRef, module: LLVMModuleRef) -> u64;
    pub fn ct_is_atomic(inst: LLVMValueRef) -> bool;
    pub fn ct_may_write(inst: LLVMValueRef) -> bool;
    pub fn ct_assembly_part(
        code: LLVMValueRef,
        wants_text: bool,
        length: &mut usize,
    ) -> *const c_char;
    pub fn ct_assembly_is_volatile(code: LLVMValueRef) -> bool;
    pub fn ct_is_volatile(inst: LLVMValueRef) -> bool;
    pub fn ct_make_volatile(inst: LLVMValueRef);
    pub fn ct_is_swift_error(value: LLVMValueRef) -> bool;
    pub fn ct_is_must_tail(call: LLVMValueRef) -> bool;
    pub fn ct_forbid_tail_call(call: LLVMValueRef);
    pub fn ct_move_before(inst: LLVMValueRef, position: LLVMValueRef);
    pub fn ct_split_before(inst: LLVMValueRef) -> LLVMBasicBlockRef;
    pub fn ct_own_normal_destination(invoke: LLVMValueRef) -> LLVMBasicBlockRef;
    pub fn ct_unwind_to(call: LLVMValueRef, pad: LLVMBasicBlockRef);
    pub fn ct_keep_globals(
        module: LLVMModuleRef,
        globals: *const LLVMValueRef,
        count: usize,
        from_linker: bool,
    );
    pub fn ct_has_special_placement(global: LLVMValueRef) -> bool;
    pub fn ct_is_no_sanitize_global(global: LLVMValueRef) -> bool;
    pub fn ct_is_dynamically_initialized(global: LLVMValueRef) -> bool;
    pub fn ct_global_alignment(global: LLVMValueRef) -> u64;
    pub fn ct_embed_global(old: LLVMValueRef, storage: LLVMValueRef, offset: c_uint);
    pub fn ct_associate(record: LLVMValueRef, storage: LLVMValueRef);
    pub fn ct_debug_variable(storage: LLVMValueRef) -> LLVMMetadataRef;
    pub fn ct_debug_members(
        module: LLVMModuleRef,
        list: &mut Vec<[LLVMMetadataRef; 3]>,
        add: MemberSink,
    );
    pub fn ct_variable_name(variable: LLVMMetadataRef, length: &mut usize) -> *const c_char;
    pub fn ct_function_name(scope: LLVMMetadataRef, length: &mut usize) -> *const c_char;
    pub fn ct_is_location_in(location: LLVMMetadataRef, function: LLVMValueRef) -> bool;
    pub fn ct_describe_as_indirect(alloca: LLVMValueRef, pointer: LLVMValueRef, offset: c_int);
    pub fn ct_add_constructor(module: LLVMModuleRef, function: LLVMValueRef, priority: c_int);
    pub fn ct_add_destructor(module: LLVMModuleRef, function: LLVMValueRef, priority: c_int);
    pub fn ct_emit_error(module: LLVMModuleRef, message: *const c_char, length: usize);
    pub fn ct_flow_new(function: LLVMValueRef) -> FlowRef;
    pub fn ct_flow_delete(flow: FlowRef);
    pub fn ct_dominator_children(
        flow: FlowRef,
        block: LLVMBasicBlockRef,
        list: &mut Vec<LLVMBasicBlockRef>,
        add: BlockSink,
    );
    pub fn ct_iterated_frontier(
        flow: FlowRef,
        blocks: *const LLVMBasicBlockRef,
        count: usize,
        list: &mut Vec<LLVMBasicBlockRef>,
        add: BlockSink,
    );
    pub fn ct_dominates(flow: FlowRef, a: LLVMBasicBlockRef, b: LLVMBasicBlockRef) -> bool;
    pub fn ct_innermost_loops(flow: FlowRef, list: &mut Vec<LLVMBasicBlockRef>, add: BlockSink);
    pub fn ct_loop_blocks(
        flow: FlowRef,
        header: LLVMBasicBlockRef,
        list: &mut Vec<LLVMBasicBlockRef>,
        add: BlockSink,
    );
    pub fn ct_close_loop(flow: FlowRef, header: LLVMBasicBlockRef);
    pub fn ct_loop_entry(flow: FlowRef, header: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
    pub fn ct_copy_loop(
        blocks: *mut LLVMBasicBlockRef,
        count: usize,
        old_entry: LLVMBasicBlockRef,
        new_entry: LLVMBasicBlockRef,
    );
    pub fn ct_copy_function(function: LLVMValueRef) -> LLVMValueRef;
    pub fn ct_before_loop(flow: FlowRef, block: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
}
