//! A node of clang's syntax tree.

use std::ffi::c_int;

use clang_sys::*;

use super::{FromRaw, Position, Type};

#[derive(Clone, Copy)]
pub struct Cursor(pub(super) CXCursor);

impl FromRaw<CXCursor> for Cursor {
    fn from_raw(raw: CXCursor) -> Cursor {
        Cursor(raw)
    }
}

impl FromRaw<CXCursor> for Option<Cursor> {
    fn from_raw(raw: CXCursor) -> Option<Cursor> {
        let invalid = CXCursor_InvalidFile..=CXCursor_InvalidCode;
        (!invalid.contains(&raw.kind)).then_some(Cursor(raw))
    }
}

impl Cursor {
    getters! {
        name -> String = clang_getCursorSpelling;
        /// Names a declaration alike in every unit.
        usr -> String = clang_getCursorUSR;
        ty -> Type = clang_getCursorType;
        result_type -> Type = clang_getCursorResultType;
        referenced -> Option<Cursor> = clang_getCursorReferenced;
        definition -> Option<Cursor> = clang_getCursorDefinition;
        first_declaration -> Cursor = clang_getCanonicalCursor;
        parent -> Option<Cursor> = clang_getCursorSemanticParent;
        /// What this was instantiated from, or specializes.
        template -> Option<Cursor> = clang_getSpecializedCursorTemplate;
        /// The kind that a template's instantiations have.
        templated_kind -> CXCursorKind = clang_getTemplateCursorKind;
        initializer -> Option<Cursor> = clang_Cursor_getVarDeclInitializer;
        linkage -> CXLinkageKind = clang_getCursorLinkage;
        access -> CX_CXXAccessSpecifier = clang_getCXXAccessSpecifier;
        exception_specification -> CXCursor_ExceptionSpecificationKind = clang_getCursorExceptionSpecificationType;
        unary_operator -> CXUnaryOperatorKind = clang_getCursorUnaryOperatorKind;
        binary_operator -> CXBinaryOperatorKind = clang_getCursorBinaryOperatorKind;
        has_attributes -> bool = clang_Cursor_hasAttrs;
        has_static_storage -> bool = clang_Cursor_hasVarDeclGlobalStorage;
        is_definition -> bool = clang_isCursorDefinition;
        is_inline -> bool = clang_Cursor_isFunctionInlined;
        is_const_method -> bool = clang_CXXMethod_isConst;
        is_static_method -> bool = clang_CXXMethod_isStatic;
        is_virtual -> bool = clang_CXXMethod_isVirtual;
        is_defaulted -> bool = clang_CXXMethod_isDefaulted;
        is_deleted -> bool = clang_CXXMethod_isDeleted;
        is_mutable_field -> bool = clang_CXXField_isMutable;
        is_copy_constructor -> bool = clang_CXXConstructor_isCopyConstructor;
        is_move_constructor -> bool = clang_CXXConstructor_isMoveConstructor;
        is_move_assignment -> bool = clang_CXXMethod_isMoveAssignmentOperator;
        location -> CXSourceLocation = clang_getCursorLocation;
        extent -> CXSourceRange = clang_getCursorExtent;
        unit -> CXTranslationUnit = clang_Cursor_getTranslationUnit;
        argument_count -> c_int = clang_Cursor_getNumArguments;
        overload_count -> u32 = clang_getNumOverloadedDecls;
    }

    pub fn kind(self) -> CXCursorKind {
        self.0.kind
    }

    /// Tells one declaration from the others of its unit.
    pub fn key(self) -> usize {
        self.0.data[0] as usize
    }

    /// Whether the two are one expression, however each was reached.
    pub fn is(self, other: Cursor) -> bool {
        self.0.data[1] == other.0.data[1]
    }

    pub fn is_expression(self) -> bool {
        (CXCursor_UnexposedExpr..CXCursor_UnexposedStmt).contains(&self.kind())
    }

    pub fn is_statement(self) -> bool {
        (CXCursor_UnexposedStmt..CXCursor_UnexposedAttr).contains(&self.kind())
    }

    pub fn children(self) -> Vec<Cursor> {
        extern "C" fn push(child: CXCursor, _: CXCursor, list: CXClientData) -> CXChildVisitResult {
            // SAFETY: `list` is the vector below, which nothing else uses meanwhile.
            unsafe { (*list.cast::<Vec<Cursor>>()).push(Cursor(child)) };
            CXChildVisit_Continue
        }
        let mut children = Vec::<Cursor>::new();
        // SAFETY: the vector outlives the call.
        unsafe { clang_visitChildren(self.0, push, (&raw mut children).cast()) };
        children
    }

    /// The children that are expressions.
    pub fn operands(self) -> Vec<Cursor> {
        let mut children = self.children();
        children.retain(|child| child.is_expression());
        children
    }

    /// A call's arguments, or a function's parameters. `None` where libclang cannot tell.
    pub fn arguments(self) -> Option<Vec<Cursor>> {
        let count = u32::try_from(self.argument_count()).ok()?;
        // SAFETY: the index is below the count.
        Some((0..count).map(|at| Cursor(unsafe { clang_Cursor_getArgument(self.0, at) })).collect())
    }

    pub fn overloads(self) -> Vec<Cursor> {
        // SAFETY: the index is below the count.
        let overload = |at| Cursor(unsafe { clang_getOverloadedDecl(self.0, at) });
        (0..self.overload_count()).map(overload).collect()
    }

    /// The nearest base methods that this one overrides.
    pub fn overridden(self) -> Vec<Cursor> {
        let (mut list, mut count) = (std::ptr::null_mut(), 0);
        // SAFETY: libclang returns `count` cursors, which are copied before they are disposed of.
        unsafe {
            clang_getOverriddenCursors(self.0, &mut list, &mut count);
            let methods = (0..count as usize).map(|at| Cursor(*list.add(at))).collect();
            clang_disposeOverriddenCursors(list);
            methods
        }
    }

    /// The value of an expression that clang can fold to an integer.
    pub fn integer(self) -> Option<i64> {
        // SAFETY: the result is read only if it is not null, and before it is disposed of.
        unsafe {
            let result = clang_Cursor_Evaluate(self.0);
            if result.is_null() {
                return None;
            }
            let is_integer = clang_EvalResult_getKind(result) == CXEval_Int;
            let value = is_integer.then(|| clang_EvalResult_getAsLongLong(result));
            clang_EvalResult_dispose(result);
            value
        }
    }

    /// A declaration without its body, after macros. Most attributes show nowhere else.
    pub fn printed(self) -> String {
        // SAFETY: the policy is used before it is disposed of.
        unsafe {
            let policy = clang_getCursorPrintingPolicy(self.0);
            clang_PrintingPolicy_setProperty(policy, CXPrintingPolicy_TerseOutput, 1);
            let text = String::from_raw(clang_getCursorPrettyPrinted(self.0, policy));
            clang_PrintingPolicy_dispose(policy);
            text
        }
    }

    /// The width of a pointer on its unit's target.
    pub fn pointer_bits(self) -> i32 {
        // SAFETY: the description is used before it is disposed of.
        unsafe {
            let target = clang_getTranslationUnitTargetInfo(self.unit());
            let bits = clang_TargetInfo_getPointerWidth(target);
            clang_TargetInfo_dispose(target);
            bits
        }
    }

    pub fn is_in_system_header(self) -> bool {
        // SAFETY: the location is of a unit that is never freed.
        unsafe { clang_Location_isInSystemHeader(self.location()) != 0 }
    }

    pub fn position(self) -> Option<Position> {
        Position::written(self.unit(), self.location())
    }

    pub fn start(self) -> Option<Position> {
        // SAFETY: the range is of a unit that is never freed.
        Position::written(self.unit(), unsafe { clang_getRangeStart(self.extent()) })
    }

    pub fn end(self) -> Option<Position> {
        // SAFETY: the range is of a unit that is never freed.
        Position::written(self.unit(), unsafe { clang_getRangeEnd(self.extent()) })
    }

    /// Where the first token is spelt, which may be in a macro's definition.
    pub fn spelled_start(self) -> Option<Position> {
        // SAFETY: the range is of a unit that is never freed.
        Position::spelled(self.unit(), unsafe { clang_getRangeStart(self.extent()) })
    }

    /// Where the outermost macro around it is used, or else its own position.
    pub fn expansion(self) -> Option<Position> {
        Position::expanded(self.unit(), self.location())
    }

    /// Whether its name comes out of a macro, if only as an argument.
    pub fn is_in_macro(self) -> bool {
        self.expansion() != Position::spelled(self.unit(), self.location())
    }

    /// Whether this is the last character before it, other than space, where the user wrote it.
    pub fn follows(self, character: u8) -> bool {
        // SAFETY: the range is of a unit that is never freed.
        let start = Position::written(self.unit(), unsafe { clang_getRangeStart(self.extent()) });
        let before = start.and_then(|start| start.file.contents().get(..start.offset as usize));
        before.is_some_and(|before| before.trim_ascii_end().last() == Some(&character))
    }

    /// The first token, or nothing.
    pub fn first_token(self) -> String {
        self.spelled_start().and_then(|start| start.tokens(0).pop()).unwrap_or_default()
    }

    /// The name after the dot of a member access that depends on a template parameter.
    pub fn dependent_member_name(self) -> String {
        // SAFETY: the cursor and the range are of a unit that is never freed.
        let start = unsafe { clang_getRangeEnd(self.extent()) };
        let Some(end) = Position::written(self.unit(), start) else { return String::new() };
        let before = end.file.contents().get(..end.offset as usize).unwrap_or_default();
        let word = before.rsplit(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next();
        String::from_utf8_lossy(word.unwrap_or_default()).into()
    }
}
