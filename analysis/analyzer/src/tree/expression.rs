//! Expressions. Parentheses, and implicit conversions that keep the object, are gone.

use std::cell::Cell;
use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::mem;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::{Function, Site, Stmt, Symbol, Type, Usage, Variable, shared};

#[derive(Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    #[serde(with = "shared")]
    pub ty: Rc<Type>,
    pub site: Site,
    /// Rules ask for the spelling of every part. Working it out each time is cubic in a chain of members.
    #[serde(skip)]
    spelling: OnceCell<Option<u64>>,
}

#[derive(Serialize, Deserialize)]
pub enum ExprKind {
    /// An integer, a truth value, an enumerator or a null pointer.
    Constant(i64),
    /// A string literal as it is spelt, with quotes and escapes.
    String(String),
    Variable(#[serde(with = "shared")] Rc<Variable>),
    Function(Rc<Callee>),
    This,
    /// `p->m` is `(*p).m`.
    Member(Box<Expr>, #[serde(with = "shared")] Rc<Field>),
    Dereference(Box<Expr>),
    /// `&object`, or an array's decay to a pointer.
    Address(Box<Expr>),
    Index(Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    Comma(Box<Expr>, Box<Expr>),
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    /// A compound assignment. `++x` is `x += 1`, and only `x++` and `x--` have no amount.
    Update(Box<Expr>, Operator, Option<Box<Expr>>),
    /// A built-in operator without effects.
    Arithmetic(Operator, Vec<Expr>),
    /// A call of a function, a constructor or an overloaded operator.
    Call(Box<Call>),
    /// `std::move`, or a `std::forward` that gives an rvalue.
    Move(Box<Expr>),
    /// An explicit cast, or an implicit one to a base class.
    Cast(Box<Expr>),
    /// A `dynamic_cast` that can fail.
    DynamicCast(Box<Expr>),
    /// Braces that no constructor takes. Each element is initialized before the next is evaluated.
    List(Vec<(Expr, Usage)>),
    Delete(Box<Expr>),
    /// A `new` expression, with its size, placement and initializer.
    New(Vec<(Expr, Usage)>),
    Lambda(Lambda),
    Throw(Option<Box<Expr>>),
    /// GNU's `({ ... })`, and its last expression.
    Block(Vec<Stmt>, Option<Box<Expr>>),
    /// Anything else, with the parts that it evaluates.
    Other(Vec<(Expr, Usage)>),
}

/// `a > b` is `b < a`, and the rest are negations.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    Less,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Remainder,
    BitAnd,
    BitOr,
    Complement,
    /// The brackets around the length in `new T[length]`.
    Brackets,
    /// Any other operator, by libclang's code for it. That code is negated for a unary operator.
    Other(i32),
}

#[derive(Serialize, Deserialize)]
pub struct Field {
    pub symbol: Symbol,
    #[serde(with = "shared")]
    pub ty: Rc<Type>,
    /// The name of its class.
    pub class: String,
    /// It is an array, and nothing follows it in its class.
    pub is_trailing_array: bool,
    pub is_in_union: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    /// `None` for a call through a pointer, or one that a template argument decides.
    #[serde(with = "shared")]
    pub callee: Option<Rc<Callee>>,
    /// The callee's name without its scope. It is known for most calls in templates too.
    #[serde(with = "shared")]
    pub name: Rc<str>,
    /// The object of a method, or the pointer that is called.
    pub receiver: Option<(Expr, Usage)>,
    pub arguments: Vec<(Expr, Usage)>,
}

/// A function's declaration.
#[derive(Serialize, Deserialize)]
pub struct Callee {
    pub symbol: Symbol,
    #[serde(with = "shared")]
    pub name: Rc<str>,
    /// The name with its namespaces, other than `std`.
    pub full_name: String,
    pub first_declared: Site,
    #[serde(with = "shared")]
    pub result: Rc<Type>,
    #[serde(with = "shared")]
    pub parameters: Vec<Rc<Type>>,
    pub is_method: bool,
    pub is_constructor: bool,
    pub is_copy_or_move_constructor: bool,
    pub is_virtual: bool,
    pub is_std: bool,
    pub is_system: bool,
    /// It is declared not to return, or its lowered body shows that it does not.
    pub is_noreturn: Cell<bool>,
    pub can_throw: bool,
    /// Its thread-safety attributes say that it returns holding a lock.
    pub is_declared_to_lock: bool,
    /// It has the `format` attribute, so clang checks its calls.
    pub is_declared_to_format: bool,
    /// It is a method named like `lock`, of a class that has a mutex as a member.
    pub is_beside_mutex: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Lambda {
    #[serde(with = "shared")]
    pub function: Rc<Function>,
    /// What is copied or moved into it. A capture by reference evaluates nothing.
    pub captures: Vec<(Expr, Usage)>,
}

/// A variable, or a member at any depth of one.
pub struct Place<'tree> {
    pub variable: &'tree Variable,
    pub fields: Vec<&'tree Field>,
}

impl Place<'_> {
    pub fn contains(&self, other: &Place) -> bool {
        self.variable.id() == other.variable.id()
            && self.fields.len() <= other.fields.len()
            && self.fields.iter().zip(&other.fields).all(|(a, b)| a.symbol.id == b.symbol.id)
    }

    pub fn is(&self, other: &Place) -> bool {
        self.contains(other) && other.contains(self)
    }

    pub fn ty(&self) -> &Type {
        self.fields.last().map_or(&self.variable.ty, |field| &field.ty).referent()
    }

    pub fn spelling(&self) -> String {
        let members = self.fields.iter().map(|field| field.symbol.short_name());
        members.fold(self.variable.symbol.name.to_string(), |whole, name| whole + "." + name)
    }
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Rc<Type>, site: Site) -> Expr {
        Expr { kind, ty, site, spelling: OnceCell::new() }
    }

    pub fn place(&self) -> Option<Place<'_>> {
        match &self.kind {
            ExprKind::Variable(variable) => Some(Place { variable, fields: Vec::new() }),
            ExprKind::Member(object, field) => {
                let mut place = object.place()?;
                place.fields.push(field);
                Some(place)
            }
            _ => None,
        }
    }

    pub fn variable(&self) -> Option<&Variable> {
        match &self.kind {
            ExprKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    /// The function that this names, or is the address of.
    pub fn function(&self) -> Option<&Callee> {
        match &self.kind {
            ExprKind::Function(function) => Some(function),
            ExprKind::Address(operand) => operand.function(),
            _ => None,
        }
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.kind {
            ExprKind::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The spelling and the size of the literal that this is the address of.
    pub fn string_literal(&self) -> Option<(&str, u64)> {
        match &self.without_casts().kind {
            ExprKind::Address(array) => array.string_literal(),
            ExprKind::String(text) => Some((text, self.ty.size?)),
            _ => None,
        }
    }

    /// The length in `new T[length]`.
    pub fn array_length(&self) -> Option<&Expr> {
        let ExprKind::New(parts) = &self.kind else { return None };
        parts.iter().find_map(|(part, _)| match &part.kind {
            ExprKind::Arithmetic(Operator::Brackets, length) => length.first(),
            _ => None,
        })
    }

    pub fn constant(&self) -> Option<i64> {
        match self.without_casts().kind {
            ExprKind::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Equal for expressions that are made of the same names in the same way. `None` for one that
    /// changes something, or has a part that the tree does not describe.
    pub fn spelling(&self) -> Option<u64> {
        *self.spelling.get_or_init(|| self.spell())
    }

    fn spell(&self) -> Option<u64> {
        use ExprKind::*;
        let own = match &self.kind {
            Variable(variable) => return Some(variable.id()),
            Cast(operand) => return operand.spelling(),
            Constant(value) => *value as u64,
            String(text) => FxBuildHasher.hash_one(text),
            Member(_, field) => field.symbol.id,
            Compare(comparison, ..) => *comparison as u64,
            Arithmetic(operator, _) => FxBuildHasher.hash_one(operator),
            Call(call) => FxBuildHasher.hash_one(&call.name),
            DynamicCast(_) => self.ty.identity as u64,
            This | Dereference(_) | Address(_) | Index(..) | Not(_) | And(..) | Or(..) => 0,
            _ => return None,
        };
        let operands =
            self.operands(Usage::Read).into_iter().map(|(operand, _)| operand.spelling());
        let mut parts: Vec<u64> = operands.collect::<Option<_>>()?;
        if matches!(self.kind, Compare(Comparison::Equal, ..)) {
            parts.sort_unstable();
        }
        Some(FxBuildHasher.hash_one((mem::discriminant(&self.kind), own, parts)))
    }

    /// The variables in it, at any depth.
    pub fn variables(&self) -> Vec<&Variable> {
        let mut variables = Vec::new();
        self.each_part(Usage::Read, &mut |part, _| variables.extend(part.variable()));
        variables
    }

    pub fn without_casts(&self) -> &Expr {
        match &self.kind {
            ExprKind::Cast(operand) => operand.without_casts(),
            _ => self,
        }
    }

    /// The last value of a chain such as `a = b = c`.
    pub fn without_assignments(&self) -> &Expr {
        match &self.without_casts().kind {
            ExprKind::Assign(_, value) => value.without_assignments(),
            _ => self,
        }
    }

    /// The object that copy and move constructors, if there are any, start from.
    pub fn without_copies(&self) -> &Expr {
        match self.call().filter(|call| call.is(|callee| callee.is_copy_or_move_constructor)) {
            Some(call) => call.argument(0).map_or(self, Expr::without_copies),
            None => self,
        }
    }
}

impl Call {
    pub fn is(&self, test: impl Fn(&Callee) -> bool) -> bool {
        self.callee.as_deref().is_some_and(test)
    }

    pub fn is_std(&self, names: &[&str]) -> bool {
        self.is(|callee| callee.is_std) && names.contains(&&*self.name)
    }

    pub fn object(&self) -> Option<&Expr> {
        self.receiver.as_ref().map(|(object, _)| object)
    }

    pub fn argument(&self, index: usize) -> Option<&Expr> {
        self.arguments.get(index).map(|(argument, _)| argument)
    }
}
