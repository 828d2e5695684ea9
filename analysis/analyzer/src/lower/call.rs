//! Calls, and what each does with its object and its arguments.

use std::iter;
use std::rc::Rc;

use clang_sys::*;
use heck::ToSnakeCase;

use super::{Lowering, is_function, symbols};
use crate::libclang::Cursor;
use crate::tree::{Call, Callee, Expr, ExprKind, Type, TypeKind, Usage};

/// The first words of methods that give their object a value, whatever it had.
const RESETTING: &[&str] = &["assign", "clear", "init", "initialize", "reinit", "reset"];
/// The methods that give a new value to a standard class that holds at most one.
const STD_RESETTING: &[&str] = &["emplace", "open", "str"];
const STD_SINGLES: &[&str] = &[
    "any",
    "basic_fstream",
    "basic_ifstream",
    "basic_istringstream",
    "basic_ofstream",
    "basic_ostringstream",
    "basic_stringstream",
    "optional",
    "variant",
];
/// The first words of functions that take forwarding references only to read them.
const READERS: &[&str] = &["format", "print", "println"];
/// The first words of functions that forward their arguments to a constructor, which may keep a
/// reference.
const BUILDERS: &[&str] = &["emplace", "make"];

impl Lowering<'_> {
    pub(super) fn call(&mut self, cursor: Cursor) -> Expr {
        let operands = cursor.operands();
        // Without arguments, it is a construction in a template.
        let Some(arguments) = cursor.arguments() else {
            let kind = ExprKind::Other(self.unknown_operands(&operands));
            return self.node(cursor, kind);
        };
        let function = cursor.referenced().filter(|function| is_function(function.kind()));
        // Before C++17, a temporary is passed on by a copy that is elided, and that names no callee.
        if let (None, &[child], &[argument]) = (function, &operands[..], &arguments[..])
            && child.is(argument)
            && cursor.ty().canonical().kind() == CXType_Record
        {
            return self.expression(argument);
        }
        let target = operands.first().map(|&target| without_wrappers(target));
        let mut call = match (function, target) {
            (Some(function), _) if is_direct(cursor, function, target) => {
                self.direct_call(function, target, &arguments)
            }
            _ if operands.first().zip(arguments.first()).is_some_and(|(a, b)| a.is(*b)) => {
                self.unresolved_operator(&operands, &arguments)
            }
            (_, Some(target)) => self.unresolved_call(target, &arguments),
            (_, None) => return self.node(cursor, ExprKind::Other(Vec::new())),
        };
        let is_std = call.is(|callee| callee.is_std)
            || call.callee.is_none() && target.is_some_and(names_std_overloads);
        let wrap: fn(Box<Expr>) -> ExprKind = match (&*call.name, call.arguments.len()) {
            ("move", 1) if is_std && call.receiver.is_none() => ExprKind::Move,
            ("forward", 1) if is_std && call.is(gives_rvalue) => {
                self.unit.text.forwards.insert(call.arguments[0].0.site);
                ExprKind::Move
            }
            ("addressof", 1) if is_std => ExprKind::Address,
            ("__builtin_expect" | "__builtin_expect_with_probability", 1..) => ExprKind::Cast,
            // These do not evaluate their operands.
            (
                "__builtin_constant_p" | "__builtin_object_size" | "__builtin_dynamic_object_size",
                _,
            ) => {
                return self.node(cursor, ExprKind::Other(Vec::new()));
            }
            _ => return self.node(cursor, ExprKind::Call(call.into())),
        };
        self.node(cursor, wrap(call.arguments.swap_remove(0).0.into()))
    }

    fn direct_call(
        &mut self,
        function: Cursor,
        target: Option<Cursor>,
        mut arguments: &[Cursor],
    ) -> Call {
        let callee = self.callee(function);
        let parameters = function.ty().parameters();
        let is_method = function.kind() != CXCursor_FunctionDecl && !callee.is_constructor;
        let object = match target.filter(|&target| is_member_naming(target, function)) {
            Some(access) => Some(self.object(access)),
            // An operator's object is its first argument.
            None if is_method && arguments.len() > parameters.len() => {
                arguments.split_off_first().map(|&object| self.expression(object))
            }
            None => None,
        };
        let receiver = object.map(|object| {
            let usage = if function.is_static_method() || function.kind() == CXCursor_Destructor {
                Usage::Discarded
            } else if function.is_const_method() {
                if is_comparison(&callee) { Usage::Tested } else { Usage::Read }
            } else if resets(&callee.name, &object.ty)
                || function.has_attributes() && function.printed().contains("reinitializes")
            {
                Usage::Overwritten
            } else if function.ty().ref_qualifier() == CXRefQualifier_RValue {
                Usage::Consumed
            } else {
                changing(&callee.name)
            };
            (object, usage)
        });
        let parameters: Vec<_> =
            parameters.into_iter().map(|parameter| self.ty(parameter)).collect();
        // As in `EXPECT_EQ(pointer, nullptr)`.
        let has_null =
            arguments.iter().any(|argument| argument.ty().canonical().kind() == CXType_NullPtr);
        let mut arguments = self.arguments(arguments, &[parameters]);
        let forwarded = forwarded_usage(function, &callee, &arguments);
        for (value, usage) in &mut arguments {
            match usage {
                Usage::Escaped => *usage = forwarded,
                Usage::Read if is_comparison(&callee) || has_null && value.ty.is_pointer() => {
                    *usage = Usage::Tested
                }
                _ => {}
            }
        }
        Call { name: callee.name.clone(), callee: Some(callee), receiver, arguments }
    }

    /// Lowers an operator that a template argument decides. Its name is its second child, between
    /// the operands.
    fn unresolved_operator(&mut self, children: &[Cursor], operands: &[Cursor]) -> Call {
        let name = children
            .get(1)
            .and_then(|&name| overload_set(name))
            .map(Cursor::name)
            .unwrap_or_default();
        let (first, others) = match name.trim_start_matches("operator") {
            "==" | "!=" | "<" | ">" | "<=" | ">=" | "<=>" | "!" | "&&" | "||" => {
                (Usage::Tested, Usage::Tested)
            }
            "&" if operands.len() == 1 => (Usage::Escaped, Usage::Read),
            ">>" | "," => (Usage::Escaped, Usage::Escaped),
            "+" | "-" | "/" | "%" => (Usage::Read, Usage::Read),
            _ => (Usage::Modified, Usage::Read),
        };
        let usages = iter::once(first).chain(iter::repeat(others));
        let arguments =
            operands.iter().map(|&operand| self.expression(operand)).zip(usages).collect();
        Call { callee: None, name: name.into(), receiver: None, arguments }
    }

    /// Lowers a call through a pointer, or one that a template argument decides.
    fn unresolved_call(&mut self, target: Cursor, arguments: &[Cursor]) -> Call {
        let mut signatures = Vec::new();
        let (name, receiver) = if let Some(overloads) = overload_set(target) {
            signatures.extend(overloads.overloads().into_iter().map(Cursor::ty));
            (overloads.name(), None)
        } else if target.kind() == CXCursor_MemberRefExpr
            && target.referenced().is_none_or(|member| member.kind() != CXCursor_FieldDecl)
        {
            let (name, object) = (target.dependent_member_name(), self.object(target));
            let is_reset = resets(&name, &object.ty) || STD_RESETTING.contains(&&*name);
            let usage = if is_reset {
                Usage::Overwritten
            } else if object.ty.is_const {
                Usage::Read
            } else {
                changing(&name)
            };
            (name, Some((object, usage)))
        } else {
            let ty = target.ty().canonical();
            signatures.push(if ty.kind() == CXType_Pointer { ty.pointee() } else { ty });
            let pointer = self.expression(target);
            let usage = if pointer.ty.is_scalar() { Usage::Read } else { Usage::Modified };
            (String::new(), Some((pointer, usage)))
        };
        // A candidate without parameters to go by makes every argument's fate unknown.
        let signatures: Vec<Vec<_>> = signatures
            .into_iter()
            .map(|signature| signature.parameters().into_iter().map(|ty| self.ty(ty)).collect())
            .collect();
        let is_known = signatures.iter().all(|parameters| parameters.len() >= arguments.len());
        let arguments = self.arguments(arguments, if is_known { &signatures } else { &[] });
        Call { callee: None, name: name.into(), receiver, arguments }
    }

    /// Lowers the arguments, each with the usage on which all candidate callees agree.
    fn arguments(
        &mut self,
        arguments: &[Cursor],
        candidates: &[Vec<Rc<Type>>],
    ) -> Vec<(Expr, Usage)> {
        let with_usage = |(index, &argument): (usize, &Cursor)| {
            let value = self.expression(argument);
            let mut usages = candidates.iter().map(|parameters| {
                parameters.get(index).map_or(Usage::Read, |ty| Usage::binding(ty, &value))
            });
            let agreed = usages.next().filter(|&first| usages.all(|usage| usage == first));
            let usage = agreed.unwrap_or(Usage::unknown(&value));
            (value, usage)
        };
        arguments.iter().enumerate().map(with_usage).collect()
    }
}

fn without_wrappers(cursor: Cursor) -> Cursor {
    if !matches!(cursor.kind(), CXCursor_UnexposedExpr | CXCursor_ParenExpr) {
        return cursor;
    }
    if let [inner] = cursor.operands()[..] { without_wrappers(inner) } else { cursor }
}

/// Whether `call` itself calls `function`. For `f()()`, libclang says that the outer call refers to
/// `f` too.
fn is_direct(call: Cursor, function: Cursor, target: Option<Cursor>) -> bool {
    function.kind() == CXCursor_Constructor
        || call.name().starts_with("operator")
        || target.is_none_or(|target| target.kind() != CXCursor_CallExpr)
}

fn is_member_naming(target: Cursor, function: Cursor) -> bool {
    target.kind() == CXCursor_MemberRefExpr
        && target.referenced().is_some_and(|member| member.key() == function.key())
}

fn overload_set(target: Cursor) -> Option<Cursor> {
    let is_set = |set: &Cursor| set.kind() == CXCursor_OverloadedDeclRef;
    target.referenced().filter(|set| target.kind() == CXCursor_DeclRefExpr && is_set(set))
}

fn names_std_overloads(target: Cursor) -> bool {
    overload_set(target).is_some_and(|set| set.overloads().into_iter().any(symbols::is_std))
}

/// What becomes of an argument that is bound to a non-const reference, which may be a forwarding one.
fn forwarded_usage(function: Cursor, callee: &Callee, arguments: &[(Expr, Usage)]) -> Usage {
    let takes_only_forwarding = function.template().is_some_and(|template| {
        let parameters = template.ty().parameters();
        parameters.iter().any(|ty| ty.spelling().contains("&&"))
            && parameters
                .iter()
                .skip(usize::from(&*callee.name == "operator<<" && !callee.is_method))
                .all(|ty| ty.kind() != CXType_LValueReference || ty.pointee().is_const())
    });
    let has_message = arguments.iter().take(2).any(|(value, _)| is_string_literal(value));
    let is_logger = &*callee.name == "operator<<"
        || has_message && matches!(callee.result.kind, TypeKind::Void);
    match &callee.name {
        _ if !takes_only_forwarding => Usage::Escaped,
        name if is_logger || starts_with_word(name, READERS) => Usage::Read,
        name if callee.is_std && starts_with_word(name, BUILDERS) => {
            if callee.is_method && arguments.len() == 1 { Usage::Read } else { Usage::Modified }
        }
        _ => Usage::Escaped,
    }
}

/// Whether `value` is a string literal, or a conversion of one such as to a format string.
fn is_string_literal(value: &Expr) -> bool {
    match value.call().filter(|call| call.is(|callee| callee.is_constructor)) {
        Some(conversion) => conversion.argument(0).is_some_and(is_string_literal),
        None => value.string_literal().is_some(),
    }
}

fn gives_rvalue(callee: &Callee) -> bool {
    matches!(callee.result.kind, TypeKind::RvalueReference(_))
}

fn is_comparison(callee: &Callee) -> bool {
    matches!(&*callee.name, "operator==" | "operator!=")
}

fn resets(method: &str, class: &Type) -> bool {
    method == "operator="
        || starts_with_word(method, RESETTING)
        || STD_RESETTING.contains(&method) && class.is_std(STD_SINGLES)
}

/// The usage of a non-const method's object. `swap` does not care what value it had.
fn changing(method: &str) -> Usage {
    if starts_with_word(method, &["swap"]) { Usage::Escaped } else { Usage::Modified }
}

fn starts_with_word(name: &str, words: &[&str]) -> bool {
    name.to_snake_case().split('_').next().is_some_and(|first| words.contains(&first))
}
