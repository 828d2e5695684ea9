//! What an expression does with each of its operands.

use serde::{Deserialize, Serialize};

use super::{Call, Expr, ExprKind, Type, TypeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Usage {
    Discarded,
    /// Read, for a comparison or a branch only.
    Tested,
    Read,
    /// Read and changed.
    Modified,
    /// The value is moved from, if it is an rvalue.
    Consumed,
    /// Given a new value, whatever the old one was.
    Overwritten,
    /// Handed to code that may read or write it.
    Escaped,
}

/// Methods of the standard library that change nothing themselves, but have a non-const overload.
const ELEMENT_ACCESSORS: &[&str] =
    &["operator[]", "at", "front", "back", "top", "value", "operator*"];
const POSITION_ACCESSORS: &[&str] =
    &["begin", "end", "rbegin", "rend", "find", "lower_bound", "upper_bound", "data"];

impl Usage {
    pub fn can_change(self) -> bool {
        !matches!(self, Usage::Discarded | Usage::Tested | Usage::Read)
    }

    /// Returns the usage of `value` when it becomes a parameter or a result of type `target`.
    pub fn binding(target: &Type, value: &Expr) -> Usage {
        match &target.kind {
            _ if target.is_reference() && target.referent().is_const => Usage::Read,
            TypeKind::LvalueReference(_) => Usage::Escaped,
            // In a template, this is a forwarding reference.
            TypeKind::RvalueReference(referent) if referent.is_unknown() => Usage::unknown(value),
            TypeKind::RvalueReference(_) => Usage::Consumed,
            _ if matches!(value.kind, ExprKind::Move(_)) => Usage::Consumed,
            _ => Usage::Read,
        }
    }

    /// Returns the usage of `value` when it initializes a variable or a member. Naming an rvalue
    /// moves nothing.
    pub fn initializing(target: &Type, value: &Expr) -> Usage {
        match Usage::binding(target, value) {
            Usage::Consumed if target.is_reference() => Usage::Escaped,
            usage => usage,
        }
    }

    /// Returns the usage of `value` when what it is bound to is unknown.
    pub fn unknown(value: &Expr) -> Usage {
        match value.kind {
            ExprKind::Move(_) => Usage::Consumed,
            _ if value.ty.is_const || value.ty.is_scalar() => Usage::Read,
            _ => Usage::Escaped,
        }
    }
}

impl Expr {
    /// Returns the operands with their usages, in an order in which they can be evaluated.
    pub fn operands(&self, usage: Usage) -> Vec<(&Expr, Usage)> {
        use ExprKind::*;
        use Usage::*;
        match &self.kind {
            Constant(_) | String(_) | Variable(_) | Function(_) | This => Vec::new(),
            Cast(operand) if matches!(self.ty.kind, TypeKind::Void) => vec![(operand, Discarded)],
            Member(operand, _) | Cast(operand) | DynamicCast(operand) => vec![(operand, usage)],
            Dereference(pointer) | Delete(pointer) => vec![(pointer, Read)],
            Address(operand) if self.ty.target().is_const => vec![(operand, Read)],
            Address(operand) => vec![(operand, Escaped)],
            Index(base, index) => match &base.kind {
                Address(array) => vec![(array, part_usage(usage)), (index, Read)],
                _ if base.ty.is_unknown() => vec![(base, Modified), (index, Read)],
                _ => vec![(base, Read), (index, Read)],
            },
            Not(operand) => vec![(operand, Tested)],
            And(left, right) | Or(left, right) | Compare(_, left, right) => {
                vec![(left, Tested), (right, Tested)]
            }
            Comma(left, right) => vec![(left, Discarded), (right, usage)],
            Conditional(test, then, otherwise) => {
                vec![(test, Tested), (then, usage), (otherwise, usage)]
            }
            Assign(target, value) => {
                let is_moved = matches!(value.kind, Move(_));
                vec![(value, if is_moved { Consumed } else { Read }), (target, Overwritten)]
            }
            Update(target, _, value) => {
                value.iter().map(|value| (&**value, Read)).chain([(&**target, Modified)]).collect()
            }
            Arithmetic(_, operands) => operands.iter().map(|operand| (operand, Read)).collect(),
            Call(call) => call.operands(usage),
            Move(operand) if usage == Discarded => vec![(operand, Discarded)],
            Move(operand) => vec![(operand, Consumed)],
            Throw(value) => value.iter().map(|value| (&**value, Usage::unknown(value))).collect(),
            Block(_, last) => last.iter().map(|last| (&**last, usage)).collect(),
            Lambda(super::Lambda { captures: parts, .. })
            | List(parts)
            | New(parts)
            | Other(parts) => parts.iter().map(|(part, usage)| (part, *usage)).collect(),
        }
    }

    /// Visits this expression and those inside it, outside the bodies of lambdas.
    pub fn each_part<'tree>(&'tree self, usage: Usage, visit: &mut dyn FnMut(&'tree Expr, Usage)) {
        visit(self, usage);
        if let ExprKind::Block(statements, _) = &self.kind {
            statements.iter().for_each(|statement| statement.each_expression(visit));
        }
        for (operand, usage) in self.operands(usage) {
            operand.each_part(usage, visit);
        }
    }
}

/// How a container is used, when one of its elements is used like this.
fn part_usage(usage: Usage) -> Usage {
    if usage.can_change() { Usage::Modified } else { Usage::Read }
}

impl Call {
    fn operands(&self, result_usage: Usage) -> Vec<(&Expr, Usage)> {
        let receiver = self.receiver.iter().map(|(object, usage)| match usage {
            Usage::Modified => (object, self.accessor_usage(object, result_usage)),
            _ => (object, *usage),
        });
        let mut arguments: Vec<_> =
            self.arguments.iter().map(|(value, usage)| (value, *usage)).collect();
        // Arguments may be evaluated in any order: take the worst one. Braces and operators fix
        // the order, and libclang does not tell braces from parentheses.
        if !self.is(|callee| callee.is_constructor) && !self.name.starts_with("operator") {
            arguments.sort_by_key(|(value, _)| {
                value.call().is_none() || !matches!(value.without_copies().kind, ExprKind::Move(_))
            });
        }
        receiver.chain(arguments).collect()
    }

    fn accessor_usage(&self, object: &Expr, result_usage: Usage) -> Usage {
        let inserts = &*self.name == "operator[]" && object.ty.is_std(&["map", "unordered_map"]);
        if self.is_std(ELEMENT_ACCESSORS) && !inserts {
            part_usage(result_usage)
        } else if self.is_std(POSITION_ACCESSORS) && result_usage == Usage::Tested {
            Usage::Read
        } else {
            Usage::Modified
        }
    }
}
