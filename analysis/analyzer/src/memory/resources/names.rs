//! Finds the places that a function's expressions name.

use std::ptr;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::place::{Place, Root, Step, Tie, Value};
use crate::tree::{
    Call, Expr, ExprKind, Function, Stmt, Storage, SymbolId, Type, TypeKind, Usage, Variable,
};

pub struct Names<'tree> {
    function: &'tree Function,
    /// The roots of the parameters, and of the locals that are only another name for one.
    arguments: FxHashMap<SymbolId, Root>,
    /// The variables that a lambda, a reference or a stored pointer reaches.
    aliased: FxHashSet<SymbolId>,
    temporaries: FxHashMap<*const Expr, usize>,
}

impl<'tree> Names<'tree> {
    /// `expressions` are all of the function's, each before its operands.
    pub fn new(function: &'tree Function, expressions: &[(&'tree Expr, Usage)]) -> Names<'tree> {
        let mut names = Names {
            function,
            arguments: FxHashMap::default(),
            aliased: FxHashSet::default(),
            temporaries: FxHashMap::default(),
        };
        let (mut lent, mut changed) = (FxHashSet::default(), FxHashSet::default());
        let mut copies = Vec::new();
        for (number, &(expression, usage)) in expressions.iter().enumerate() {
            match &expression.kind {
                ExprKind::Call(call) => {
                    names.temporaries.insert(expression, number);
                    let operands = call.receiver.iter().chain(&call.arguments);
                    lent.extend(operands.map(|(it, _)| ptr::from_ref(it.without_casts())));
                }
                ExprKind::New(..) => _ = names.temporaries.insert(expression, number),
                ExprKind::Address(object) if !lent.contains(&ptr::from_ref(expression)) => {
                    // No handle is kept in an array of characters.
                    let is_text =
                        matches!(&object.ty.kind, TypeKind::Array(it) if it.size == Some(1));
                    names.aliased.extend(variable_around(object).filter(|_| !is_text));
                }
                ExprKind::Lambda(lambda) => {
                    lambda.function.body.each_expression_with_lambdas(&mut |inner, _| {
                        names.aliased.extend(inner.variable().map(Variable::id))
                    })
                }
                ExprKind::Variable(variable) if usage.can_change() => {
                    _ = changed.insert(variable.id())
                }
                _ => {}
            }
        }
        function.body.each_statement(&mut |statement| match statement {
            Stmt::Declare(variable, Some(value)) if variable.ty.is_reference() => {
                names.aliased.extend(variable_around(value))
            }
            Stmt::Declare(variable, Some(value)) => copies.push((variable, value)),
            _ => {}
        });
        for (index, parameter) in function.parameters.iter().enumerate() {
            if parameter.ty.is_reference() {
                names.arguments.insert(parameter.id(), Root::Reference(index));
            } else if !changed.contains(&parameter.id()) {
                names.arguments.insert(parameter.id(), Root::Argument(index));
            }
        }
        // As in `struct job *job = data;`.
        copies.retain(|(copy, _)| copy.ty.is_pointer() && copy.storage == Storage::Automatic);
        for (copy, value) in copies {
            let original = names.value(value).place().filter(|it| it.steps.is_empty()).cloned();
            if let Some(root @ (Root::Argument(_) | Root::This)) = original.map(|it| it.root)
                && !changed.contains(&copy.id())
            {
                names.arguments.insert(copy.id(), root);
            }
        }
        names
    }

    pub fn variable(&self, variable: &Variable) -> Place {
        let is_followed = !self.aliased.contains(&variable.id())
            && !variable.has_cleanup
            && variable.storage != Storage::Binding;
        Place::from(match self.arguments.get(&variable.id()) {
            _ if !is_followed => Root::Unknown,
            Some(&root) => root,
            None if variable.ty.is_reference() => Root::Unknown,
            None if self.function.declares(variable) => Root::Local(variable.id()),
            None => Root::Static(variable.id()),
        })
    }

    /// Where the result of a call or a new-expression is.
    pub fn temporary(&self, expression: &Expr) -> Place {
        let number = self.temporaries.get(&ptr::from_ref(expression));
        number.map_or(Root::Unknown, |&number| Root::Temporary(number)).into()
    }

    pub fn place(&self, expression: &Expr) -> Place {
        match &expression.kind {
            ExprKind::Variable(variable) => self.variable(variable),
            ExprKind::This => Root::This.into(),
            ExprKind::Member(object, field) => {
                self.place(object).with(Step::Field(field.symbol.clone()))
            }
            ExprKind::Dereference(pointer) => self.value(pointer).follow(&[Step::Pointee]),
            ExprKind::Index(base, index) => {
                let counter = index.without_casts().variable().filter(|counter| {
                    matches!(self.variable(counter).root, Root::Local(_) | Root::Argument(_))
                });
                match index.constant().map(Step::Element).or(counter.map(|it| Step::At(it.id()))) {
                    Some(step) => self.value(base).follow(&[Step::Pointee, step]),
                    None => Value::default().follow(&[Step::Pointee]),
                }
            }
            ExprKind::Cast(inner) | ExprKind::Move(inner) | ExprKind::Assign(inner, _) => {
                self.place(inner)
            }
            ExprKind::Call(call) => match managed_by(call) {
                Some((owner, "get" | "operator->")) => self.place(owner).with(Step::Managed),
                Some((owner, "operator*")) => {
                    self.place(owner).join(&[Step::Managed, Step::Pointee])
                }
                _ if call.is(|callee| callee.result.is_reference()) => Root::Unknown.into(),
                _ => self.temporary(expression),
            },
            ExprKind::New(..) => self.temporary(expression),
            _ => Root::Unknown.into(),
        }
    }

    pub fn value(&self, expression: &Expr) -> Value {
        match &expression.kind {
            ExprKind::Cast(inner)
            | ExprKind::Move(inner)
            | ExprKind::Comma(_, inner)
            | ExprKind::Assign(inner, _)
            | ExprKind::Block(_, Some(inner)) => self.value(inner),
            ExprKind::DynamicCast(inner) => self.value(inner).loosened(Tie::Inside),
            ExprKind::List(elements) if expression.ty.is_scalar() => {
                elements.first().map_or_else(Value::default, |(only, _)| self.value(only))
            }
            ExprKind::Address(object) => Value::address_of(self.place(object)),
            ExprKind::Conditional(test, then, otherwise) => {
                // GNU's `a ?: b` has nothing in the middle.
                let is_short = matches!(&then.kind, ExprKind::Other(parts) if parts.is_empty());
                let arms = [if is_short { test } else { then }, otherwise];
                let mut sources = arms.map(|arm| self.value(arm).sources).concat();
                // A temporary holds something only on the path that made it.
                let named = sources.iter_mut().filter(|source| !source.place.is_temporary());
                named.for_each(|source| source.tie = Tie::Perhaps);
                Value { sources, object: None }
            }
            ExprKind::Update(pointer, ..) if expression.ty.is_pointer() => {
                self.value(pointer).loosened(Tie::Inside)
            }
            ExprKind::Arithmetic(_, operands) if expression.ty.is_pointer() => {
                let pointer = operands.iter().find(|operand| operand.ty.is_pointer());
                let sources = pointer.map_or_else(Vec::new, |it| self.value(it).sources);
                Value { sources, object: None }.loosened(Tie::Inside)
            }
            _ if can_hold(expression) => Value::of(self.place(expression)),
            _ => Value::default(),
        }
    }
}

/// Whether the expression has a type that handles have, or that contains them.
pub fn can_hold(expression: &Expr) -> bool {
    let is_member = matches!(
        expression.kind,
        ExprKind::Member(..) | ExprKind::Index(..) | ExprKind::Dereference(_)
    );
    type_can_hold(&expression.ty, is_member)
}

/// Most numbers in memory are sizes, so only an `int` there is taken for a possible descriptor.
pub fn type_can_hold(ty: &Type, is_member: bool) -> bool {
    let ty = ty.referent();
    match ty.kind {
        TypeKind::Number if is_member => ty.size == Some(4) && !ty.is_unsigned,
        TypeKind::Number => ty.size >= Some(4),
        TypeKind::Void | TypeKind::Bool | TypeKind::Enum { .. } => false,
        _ => true,
    }
}

/// The `unique_ptr` whose method is called, and that method's name.
pub fn managed_by(call: &Call) -> Option<(&Expr, &str)> {
    call.object().filter(|owner| owner.ty.is_std(&["unique_ptr"])).map(|owner| (owner, &*call.name))
}

/// What a message calls the handle that is reached from an expression by `steps`.
pub fn name(expression: &Expr, steps: &[Step]) -> Arc<str> {
    let field = steps.iter().rev().find_map(|step| match step {
        Step::Field(field) => Some(field.short_name().into()),
        _ => None,
    });
    field.unwrap_or_else(|| match &expression.kind {
        ExprKind::Variable(variable) => variable.symbol.name.clone(),
        ExprKind::Member(_, field) => field.symbol.short_name().into(),
        ExprKind::This => "this".into(),
        ExprKind::Dereference(inner) if !matches!(inner.kind, ExprKind::This) => {
            format!("*{}", name(inner, &[])).into()
        }
        ExprKind::Index(array, index) => {
            let index =
                index.constant().map_or_else(|| name(index, &[]), |it| it.to_string().into());
            format!("{}[{index}]", name(array, &[])).into()
        }
        ExprKind::Call(call) => format!("{}()", call.name).into(),
        ExprKind::New(..) => "new".into(),
        _ => expression.operands(Usage::Read).first().map_or("".into(), |it| name(it.0, &[])),
    })
}

/// The variable that an object is a part of.
fn variable_around(object: &Expr) -> Option<SymbolId> {
    match &object.kind {
        ExprKind::Variable(variable) if !variable.ty.is_reference() => Some(variable.id()),
        ExprKind::Member(whole, _) | ExprKind::Cast(whole) => variable_around(whole),
        ExprKind::Index(base, _) => match &base.kind {
            ExprKind::Address(array) if can_hold(object) => variable_around(array),
            _ => None,
        },
        _ => None,
    }
}
