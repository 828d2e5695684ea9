use llvm_sys::LLVMTypeKind;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;
use llvm_sys::target::*;

use super::{Module, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(super) LLVMTypeRef);

impl Type {
    fn is(self, kind: LLVMTypeKind) -> bool {
        llvm!(LLVMGetTypeKind(self.0)) == kind
    }

    pub fn is_pointer(self) -> bool {
        self.is(LLVMTypeKind::LLVMPointerTypeKind)
    }

    /// Other address spaces are relative to a segment register and have no shadow.
    pub fn is_flat_pointer(self) -> bool {
        self.is_pointer() && llvm!(LLVMGetPointerAddressSpace(self.0)) == 0
    }

    pub fn is_float(self) -> bool {
        use LLVMTypeKind::*;
        matches!(llvm!(LLVMGetTypeKind(self.0)), LLVMFloatTypeKind | LLVMDoubleTypeKind)
    }

    /// Whether it is one integer, pointer or floating-point number of any width.
    pub fn is_scalar(self) -> bool {
        use LLVMTypeKind::*;
        self.is_float()
            || self.is_flat_pointer()
            || [LLVMIntegerTypeKind, LLVMHalfTypeKind, LLVMX86_FP80TypeKind, LLVMFP128TypeKind]
                .iter()
                .any(|&kind| self.is(kind))
    }

    pub fn vector(self, lanes: u32) -> Type {
        Type(llvm!(LLVMVectorType(self.0, lanes)))
    }

    /// A vector with this constant in each lane.
    pub fn splat(self, value: u64, lanes: u32) -> Value {
        Value(llvm!(LLVMConstVector(
            vec![self.constant(value).0; lanes as usize].as_mut_ptr(),
            lanes
        )))
    }

    pub fn constant_array(self, elements: &[Value]) -> Value {
        let (list, count) = (elements.as_ptr().cast_mut().cast(), elements.len() as u32);
        #[expect(deprecated, reason = "LLVM 16 lacks its successor")]
        Value(llvm!(LLVMConstArray(self.0, list, count)))
    }

    pub fn is_struct(self) -> bool {
        self.is(LLVMTypeKind::LLVMStructTypeKind)
    }

    pub fn is_named_struct(self) -> bool {
        self.is_struct() && llvm!(LLVMIsLiteralStruct(self.0)) == 0
    }

    pub fn is_packed_struct(self) -> bool {
        self.is_struct() && llvm!(LLVMIsPackedStruct(self.0)) != 0
    }

    pub fn struct_name(self) -> Option<&'static str> {
        let name = self.is_named_struct().then(|| llvm!(LLVMGetStructName(self.0)));
        llvm!(std::ffi::CStr::from_ptr(name.filter(|name| !name.is_null())?)).to_str().ok()
    }

    pub fn is_array(self) -> bool {
        self.is(LLVMTypeKind::LLVMArrayTypeKind)
    }

    pub fn field_count(self) -> u32 {
        assert!(self.is_struct());
        llvm!(LLVMCountStructElementTypes(self.0))
    }

    pub fn array(self, length: u32) -> Type {
        #[expect(deprecated, reason = "LLVM 16 lacks its successor")]
        Type(llvm!(LLVMArrayType(self.0, length)))
    }

    pub fn zero(self) -> Value {
        Value(llvm!(LLVMConstNull(self.0)))
    }

    pub fn integer_bits(self) -> Option<u32> {
        self.is(LLVMTypeKind::LLVMIntegerTypeKind).then(|| llvm!(LLVMGetIntTypeWidth(self.0)))
    }

    pub fn lane_count(self) -> Option<u32> {
        self.is(LLVMTypeKind::LLVMVectorTypeKind).then(|| llvm!(LLVMGetVectorSize(self.0)))
    }

    /// Whether its size is a multiple of the processor's vector length, which no compiler knows.
    pub fn is_scalable(self) -> bool {
        self.is(LLVMTypeKind::LLVMScalableVectorTypeKind)
            || self.is(LLVMTypeKind::LLVMTargetExtTypeKind)
            || self.is_array() && self.element().is_scalable()
            || self.is_struct() && self.field_count() > 0 && self.field(0).is_scalable()
    }

    /// The lanes that a scalable vector has for each 16 bytes of the vector length, and their type.
    pub fn scalable_lanes(self) -> Option<(u32, Type)> {
        self.is(LLVMTypeKind::LLVMScalableVectorTypeKind)
            .then(|| (llvm!(LLVMGetVectorSize(self.0)), Type(llvm!(LLVMGetElementType(self.0)))))
    }

    pub fn scalable_vector(self, lanes: u32) -> Type {
        Type(llvm!(LLVMScalableVectorType(self.0, lanes)))
    }

    /// The element type of an array or vector.
    pub fn element(self) -> Type {
        assert!(self.is_array() || self.lane_count().is_some());
        Type(llvm!(LLVMGetElementType(self.0)))
    }

    pub fn field(self, index: u32) -> Type {
        assert!(index < self.field_count());
        Type(llvm!(LLVMStructGetTypeAtIndex(self.0, index)))
    }

    pub fn constant(self, value: u64) -> Value {
        let bits = self.integer_bits().expect("an integer type").min(64);
        Value(llvm!(LLVMConstInt(self.0, value & (u64::MAX >> (64 - bits)), 0)))
    }

    pub fn function(result: Type, parameters: &[Type]) -> Type {
        let (list, count) = (parameters.as_ptr().cast_mut().cast(), parameters.len() as u32);
        Type(llvm!(LLVMFunctionType(result.0, list, count, 0)))
    }
}

impl Module {
    pub fn int_type(self, bits: u32) -> Type {
        Type(llvm!(LLVMIntTypeInContext(self.context(), bits)))
    }

    pub fn pointer_type(self) -> Type {
        Type(llvm!(LLVMPointerTypeInContext(self.context(), 0)))
    }

    pub fn void_type(self) -> Type {
        Type(llvm!(LLVMVoidTypeInContext(self.context())))
    }

    fn layout(self) -> LLVMTargetDataRef {
        llvm!(LLVMGetModuleDataLayout(self.0))
    }

    /// The distance between array elements of this type; zero for an opaque or a scalable one.
    pub fn size_of(self, ty: Type) -> u64 {
        if llvm!(LLVMTypeIsSized(ty.0)) == 0 || ty.is_scalable() {
            return 0;
        }
        llvm!(LLVMABISizeOfType(self.layout(), ty.0))
    }

    /// The bytes that a load or store of this type touches; zero for a scalable one.
    pub fn store_size_of(self, ty: Type) -> u64 {
        if ty.is_scalable() { 0 } else { llvm!(LLVMStoreSizeOfType(self.layout(), ty.0)) }
    }

    pub fn field_offset(self, ty: Type, index: u32) -> u64 {
        assert!(ty.is_struct());
        llvm!(LLVMOffsetOfElement(self.layout(), ty.0, index))
    }
}
