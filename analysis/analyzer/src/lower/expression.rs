//! Expressions other than calls.

use std::rc::Rc;

use clang_sys::*;

use super::{Lowering, copying, is_function};
use crate::libclang::{self, Cursor};
use crate::tree::{Comparison, Expr, ExprKind, Operator, Stmt, Type, TypeKind, Usage};

impl Lowering<'_> {
    pub(super) fn expression(&mut self, cursor: Cursor) -> Expr {
        let kind = match cursor.kind() {
            CXCursor_UnexposedExpr | CXCursor_ParenExpr | CXCursor_PackExpansionExpr => {
                return self.unexposed(cursor);
            }
            CXCursor_CallExpr => return self.call(cursor),
            CXCursor_IntegerLiteral | CXCursor_CharacterLiteral | CXCursor_CXXBoolLiteralExpr => {
                cursor.integer().map(ExprKind::Constant)
            }
            // This is `sizeof` and its kin.
            CXCursor_UnaryExpr => {
                self.note_pointer_size(cursor);
                cursor.integer().map(ExprKind::Constant)
            }
            CXCursor_CXXNullPtrLiteralExpr | CXCursor_GNUNullExpr => Some(ExprKind::Constant(0)),
            CXCursor_StringLiteral => Some(ExprKind::String(cursor.name())),
            CXCursor_CXXThisExpr => Some(ExprKind::This),
            CXCursor_DeclRefExpr => self.reference(cursor),
            CXCursor_MemberRefExpr => Some(self.member(cursor)),
            CXCursor_LambdaExpr => self.lambda(cursor),
            CXCursor_StmtExpr => self.block(cursor),
            CXCursor_CXXNewExpr | CXCursor_CXXDeleteExpr => {
                self.note_form(cursor);
                Some(self.operation(cursor))
            }
            // These do not evaluate their operands, or not all of them.
            CXCursor_SizeOfPackExpr
            | CXCursor_RequiresExpr
            | CXCursor_ConceptSpecializationExpr
            | CXCursor_GenericSelectionExpr => None,
            _ => Some(folded(cursor, self.operation(cursor))),
        };
        let expression = self.node(cursor, kind.unwrap_or(ExprKind::Other(Vec::new())));
        self.note_name(cursor, &expression);
        expression
    }

    /// An expression that decides a branch. If clang can fold it, its value follows a comma.
    pub(super) fn condition(&mut self, cursor: Cursor) -> Expr {
        let written = self.expression(cursor);
        let Some(value) = cursor.integer() else { return written };
        let value = self.node(cursor, ExprKind::Constant(value));
        self.node(cursor, ExprKind::Comma(written.into(), value.into()))
    }

    pub(super) fn node(&mut self, cursor: Cursor, kind: ExprKind) -> Expr {
        Expr::new(kind, self.ty(cursor.ty()), self.site(cursor))
    }

    fn boxed(&mut self, cursor: Cursor) -> Box<Expr> {
        Box::new(self.expression(cursor))
    }

    /// Lowers a node that libclang does not expose: mostly an implicit conversion, or a note about
    /// a temporary's lifetime.
    fn unexposed(&mut self, cursor: Cursor) -> Expr {
        let operands = cursor.operands();
        let kind = match operands[..] {
            [operand] => return self.conversion(cursor, operand),
            // The other children repeat the first.
            [first, ..] if self.current.is_coroutine && cursor.first_token().starts_with("co_") => {
                self.unknown(&[first])
            }
            [test, then, otherwise] if cursor.first_token() == "__builtin_choose_expr" => {
                return self.expression(if test.integer() == Some(0) { otherwise } else { then });
            }
            // GNU's `a ?: b` lists `a` three times.
            [test, again, _, otherwise]
                if test.position() == again.position() && test.end() == again.end() =>
            {
                let same = self.node(cursor, ExprKind::Other(Vec::new()));
                ExprKind::Conditional(self.boxed(test), same.into(), self.boxed(otherwise))
            }
            _ => self.unknown(&operands),
        };
        self.node(cursor, kind)
    }

    fn conversion(&mut self, cursor: Cursor, operand: Cursor) -> Expr {
        let (mut operand, ty) = (self.expression(operand), self.ty(cursor.ty()));
        let kind = match (&operand.ty.kind, &ty.kind) {
            // This is `va_arg`.
            _ if is_va_list(&operand.ty) && !is_va_list(&ty) => {
                ExprKind::Other(vec![(operand, Usage::Escaped)])
            }
            (TypeKind::Array(_), TypeKind::Pointer(_)) => ExprKind::Address(operand.into()),
            (TypeKind::Record(_), TypeKind::Record(_)) if operand.ty.identity != ty.identity => {
                ExprKind::Cast(operand.into())
            }
            // What counts for an address is whether it ends up as a pointer to const.
            (_, TypeKind::Pointer(_)) if matches!(operand.kind, ExprKind::Address(_)) => {
                operand.ty = ty;
                return operand;
            }
            _ => return operand,
        };
        self.node(cursor, kind)
    }

    fn unknown(&mut self, operands: &[Cursor]) -> ExprKind {
        ExprKind::Other(self.unknown_operands(operands))
    }

    pub(super) fn unknown_operands(&mut self, operands: &[Cursor]) -> Vec<(Expr, Usage)> {
        let with_usage = |&operand: &Cursor| {
            let operand = self.expression(operand);
            let usage = Usage::unknown(&operand);
            (operand, usage)
        };
        operands.iter().map(with_usage).collect()
    }

    fn reference(&mut self, cursor: Cursor) -> Option<ExprKind> {
        let declaration = cursor.referenced()?;
        match declaration.kind() {
            CXCursor_EnumConstantDecl => cursor.integer().map(ExprKind::Constant),
            CXCursor_VarDecl | CXCursor_ParmDecl | CXCursor_UnexposedDecl => {
                let variable = self.variable(declaration);
                let could_be_constant = variable.ty.is_const && variable.ty.is_scalar();
                let value = could_be_constant.then(|| cursor.integer()).flatten();
                Some(value.map_or(ExprKind::Variable(variable), ExprKind::Constant))
            }
            _ => {
                let mut functions = declaration.overloads();
                functions.push(declaration);
                for function in
                    functions.into_iter().filter(|function| is_function(function.kind()))
                {
                    let id = self.callee(function).symbol.id;
                    self.unit.address_taken.insert(id);
                }
                is_function(declaration.kind())
                    .then(|| ExprKind::Function(self.callee(declaration)))
            }
        }
    }

    fn member(&mut self, cursor: Cursor) -> ExprKind {
        match cursor.referenced() {
            Some(field) if field.kind() == CXCursor_FieldDecl => {
                ExprKind::Member(self.object(cursor).into(), self.field(field))
            }
            Some(variable) if variable.kind() == CXCursor_VarDecl => {
                ExprKind::Variable(self.variable(variable))
            }
            Some(constant) if constant.kind() == CXCursor_EnumConstantDecl => {
                cursor.integer().map_or(ExprKind::Other(Vec::new()), ExprKind::Constant)
            }
            // A member that a template argument decides is some part of its object.
            _ => {
                let object = self.object(cursor);
                let usage = if object.ty.is_const { Usage::Read } else { Usage::Escaped };
                ExprKind::Other(vec![(object, usage)])
            }
        }
    }

    /// What stands before the dot of a member access, with an arrow spelt as a dereference.
    pub(super) fn object(&mut self, access: Cursor) -> Expr {
        let object = match access.operands().first() {
            Some(&object) => self.expression(object),
            None => {
                let (ty, site) = (self.class_of(access), self.site(access));
                let this = Expr::new(ExprKind::This, ty.clone(), site);
                return Expr::new(ExprKind::Dereference(this.into()), ty, site);
            }
        };
        pointee(object)
    }

    fn class_of(&mut self, access: Cursor) -> Rc<Type> {
        self.ty(access.referenced().and_then(Cursor::parent).unwrap_or(access).ty())
    }

    fn block(&mut self, cursor: Cursor) -> Option<ExprKind> {
        let mut statements = self.statements(&cursor.children().first()?.children());
        let last = match statements.pop() {
            Some(Stmt::Expression(last)) => Some(last.into()),
            other => {
                statements.extend(other);
                None
            }
        };
        Some(ExprKind::Block(statements, last))
    }

    fn operation(&mut self, cursor: Cursor) -> ExprKind {
        let operands = cursor.operands();
        match (cursor.kind(), &operands[..]) {
            (CXCursor_UnaryOperator, &[operand]) => self.unary(cursor, operand),
            (CXCursor_BinaryOperator, &[left, right]) => self.binary(cursor, left, right),
            (CXCursor_CompoundAssignOperator, &[target, value]) => ExprKind::Update(
                self.boxed(target),
                operator(cursor.binary_operator()),
                Some(self.boxed(value)),
            ),
            (CXCursor_ConditionalOperator, &[test, then, otherwise]) => ExprKind::Conditional(
                self.condition(test).into(),
                self.boxed(then),
                self.boxed(otherwise),
            ),
            (CXCursor_ArraySubscriptExpr, &[base, index]) => {
                ExprKind::Index(self.boxed(base), self.boxed(index))
            }
            (CXCursor_InitListExpr, &[only]) if self.ty(cursor.ty()).is_scalar() => {
                ExprKind::Cast(self.boxed(only))
            }
            (CXCursor_InitListExpr, _) => {
                // An element is far more often a copy than a reference.
                let mut elements = self.unknown_operands(&operands);
                let copied = elements.iter_mut().filter(|(value, usage)| {
                    *usage == Usage::Escaped && value.ty.record().is_some()
                });
                copied.for_each(|(_, usage)| *usage = Usage::Modified);
                ExprKind::List(elements)
            }
            (CXCursor_CXXDeleteExpr, &[pointer]) => ExprKind::Delete(self.boxed(pointer)),
            // It evaluates only a polymorphic object, which is a dereference.
            (CXCursor_CXXTypeidExpr, _) => {
                let objects =
                    operands.iter().map(|&object| (self.expression(object), Usage::Discarded));
                ExprKind::Other(
                    objects
                        .filter(|(object, _)| matches!(object.kind, ExprKind::Dereference(_)))
                        .collect(),
                )
            }
            (CXCursor_CXXNewExpr, _) => self.new_expression(&operands),
            (CXCursor_CXXThrowExpr, _) => {
                ExprKind::Throw(operands.first().map(|&value| self.boxed(value)))
            }
            (CXCursor_CXXDynamicCastExpr, &[.., operand]) if can_fail(cursor, operand) => {
                ExprKind::DynamicCast(self.boxed(operand))
            }
            (
                CXCursor_CStyleCastExpr
                | CXCursor_CXXStaticCastExpr..=CXCursor_CXXFunctionalCastExpr,
                &[.., operand],
            ) => ExprKind::Cast(self.boxed(operand)),
            _ => self.unknown(&operands),
        }
    }

    fn new_expression(&mut self, operands: &[Cursor]) -> ExprKind {
        let parts = self.unknown_operands(operands).into_iter().zip(operands);
        let parts = parts.map(|((part, usage), &cursor)| match cursor.follows(b'[') {
            true => {
                (self.node(cursor, ExprKind::Arithmetic(Operator::Brackets, vec![part])), usage)
            }
            false => (part, usage),
        });
        ExprKind::New(parts.collect())
    }

    fn unary(&mut self, cursor: Cursor, operand: Cursor) -> ExprKind {
        let operand = self.boxed(operand);
        let mut one = || Box::new(self.node(cursor, ExprKind::Constant(1)));
        match cursor.unary_operator() {
            CXUnaryOperator_PostInc => ExprKind::Update(operand, Operator::Add, None),
            CXUnaryOperator_PostDec => ExprKind::Update(operand, Operator::Subtract, None),
            CXUnaryOperator_PreInc => ExprKind::Update(operand, Operator::Add, Some(one())),
            CXUnaryOperator_PreDec => ExprKind::Update(operand, Operator::Subtract, Some(one())),
            CXUnaryOperator_AddrOf => ExprKind::Address(operand),
            CXUnaryOperator_Deref => ExprKind::Dereference(operand),
            CXUnaryOperator_LNot => ExprKind::Not(operand),
            CXUnaryOperator_Extension => ExprKind::Cast(operand),
            CXUnaryOperator_Not => ExprKind::Arithmetic(Operator::Complement, vec![*operand]),
            // An error code is as true with either sign.
            CXUnaryOperator_Minus if operand.call().is_some() => ExprKind::Cast(operand),
            code => ExprKind::Arithmetic(Operator::Other(-code), vec![*operand]),
        }
    }

    fn binary(&mut self, cursor: Cursor, left: Cursor, right: Cursor) -> ExprKind {
        let code = cursor.binary_operator();
        let (left, right) = (self.boxed(left), self.boxed(right));
        let comparison = match code {
            CXBinaryOperator_LAnd => return ExprKind::And(left, right),
            CXBinaryOperator_LOr => return ExprKind::Or(left, right),
            CXBinaryOperator_Comma => return ExprKind::Comma(left, right),
            CXBinaryOperator_Assign => return ExprKind::Assign(left, right),
            CXBinaryOperator_MulAssign..=CXBinaryOperator_OrAssign => {
                return ExprKind::Update(left, operator(code), Some(right));
            }
            CXBinaryOperator_EQ | CXBinaryOperator_NE => {
                ExprKind::Compare(Comparison::Equal, left, right)
            }
            CXBinaryOperator_LT | CXBinaryOperator_GE => {
                ExprKind::Compare(Comparison::Less, left, right)
            }
            CXBinaryOperator_GT | CXBinaryOperator_LE => {
                ExprKind::Compare(Comparison::Less, right, left)
            }
            CXBinaryOperator_PtrMemI if left.ty.is_pointer() => {
                return ExprKind::Other(vec![
                    (pointee(*left), Usage::Escaped),
                    (*right, Usage::Read),
                ]);
            }
            // In a template, these may be a stream's operators, or call a method through a pointer.
            CXBinaryOperator_Shl | CXBinaryOperator_Shr | CXBinaryOperator_PtrMemD
                if !left.ty.is_scalar() =>
            {
                let usage = if code == CXBinaryOperator_Shl { Usage::Read } else { Usage::Escaped };
                return ExprKind::Other(vec![(*left, Usage::Escaped), (*right, usage)]);
            }
            _ => return ExprKind::Arithmetic(operator(code), vec![*left, *right]),
        };
        match code {
            CXBinaryOperator_NE | CXBinaryOperator_GE | CXBinaryOperator_LE => {
                ExprKind::Not(self.node(cursor, comparison).into())
            }
            _ => comparison,
        }
    }
}

/// What `object` points to, if it is a pointer, or else `object` itself.
fn pointee(object: Expr) -> Expr {
    match &object.ty.kind {
        TypeKind::Pointer(pointee) => {
            let (ty, site) = (pointee.clone(), object.site);
            Expr::new(ExprKind::Dereference(object.into()), ty, site)
        }
        _ => object,
    }
}

/// clang knows how a cast or an operator wraps a constant.
fn folded(cursor: Cursor, kind: ExprKind) -> ExprKind {
    let is_constant = match &kind {
        ExprKind::Arithmetic(_, operands) => {
            operands.iter().all(|operand| operand.constant().is_some())
        }
        ExprKind::Cast(operand) => operand.constant().is_some(),
        _ => false,
    };
    is_constant.then(|| cursor.integer()).flatten().map_or(kind, ExprKind::Constant)
}

fn operator(code: CXBinaryOperatorKind) -> Operator {
    match code {
        CXBinaryOperator_Add | CXBinaryOperator_AddAssign => Operator::Add,
        CXBinaryOperator_Sub | CXBinaryOperator_SubAssign => Operator::Subtract,
        CXBinaryOperator_Mul => Operator::Multiply,
        CXBinaryOperator_Rem => Operator::Remainder,
        CXBinaryOperator_And => Operator::BitAnd,
        CXBinaryOperator_Or | CXBinaryOperator_OrAssign => Operator::BitOr,
        other => Operator::Other(other),
    }
}

/// A cast to a reference throws instead, and one to `void *` or to a base class cannot fail.
fn can_fail(cast: Cursor, operand: Cursor) -> bool {
    let (target, source) = (cast.ty().canonical(), operand.ty().canonical());
    target.kind() == CXType_Pointer
        && target.pointee().kind() != CXType_Void
        && !derives_from(source.pointee(), target.pointee())
}

/// An instantiation's bases are those of its template, where they may be dependent.
fn derives_from(class: libclang::Type, base: libclang::Type) -> bool {
    let class = class.canonical().unqualified();
    let members = class.declaration().and_then(copying::members).unwrap_or_default();
    let bases = members.into_iter().filter(|member| member.kind() == CXCursor_CXXBaseSpecifier);
    let mut bases = bases.map(|specifier| specifier.ty().canonical());
    class.key() == base.unqualified().key()
        || bases.any(|next| next.kind() == CXType_Record && derives_from(next, base))
}

fn is_va_list(ty: &Type) -> bool {
    match &ty.kind {
        TypeKind::Array(inner) | TypeKind::Pointer(inner) => is_va_list(inner),
        _ => ty.record().is_some_and(|it| it.name.starts_with("__va_list")),
    }
}
