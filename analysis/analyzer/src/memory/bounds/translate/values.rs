//! Turns expressions into terms. A term is evaluated after its expression's effects.

use super::Translator;
use crate::memory::bounds::Region;
use crate::memory::bounds::places::{element_of, is_array, is_placeholder, region_of};
use crate::memory::bounds::term::{Key, Kind, Relation, Source, Term, Test};
use crate::memory::format;
use crate::tree::{Call, Comparison, Expr, ExprKind, Operator, Storage, Type, TypeKind, Variable};

/// A constant beyond this is a type's limit or a mask, and no size.
const MAX_NUMBER: u64 = 1 << 40;

/// The containers whose length is followed.
pub const SEQUENCES: &[&str] = &["basic_string", "basic_string_view", "deque", "span", "vector"];

pub fn kind_of(ty: &Type) -> Option<Kind> {
    match ty.referent().kind {
        TypeKind::Pointer(_) | TypeKind::Array(_) => Some(Kind::Pointer),
        TypeKind::Bool | TypeKind::Number | TypeKind::Enum { .. } => Some(Kind::Number),
        _ => None,
    }
}

pub fn bytes_of(ty: &Type) -> Option<i64> {
    ty.size.filter(|&bytes| bytes > 0)?.try_into().ok()
}

/// The bytes by which a pointer moves when 1 is added to it.
pub fn stride_of(pointer: &Type) -> Option<i64> {
    let element = element_of(pointer)?;
    if matches!(element.kind, TypeKind::Void) { Some(1) } else { bytes_of(element) }
}

pub fn is_unsigned_comparison(left: &Type, right: &Type) -> bool {
    let wins = |it: &Type, other: &Type| it.is_unsigned && it.size >= other.size.max(Some(4));
    wins(left, right) || wins(right, left)
}

pub fn number(value: i64, ty: &Type) -> Term {
    match value {
        // This is how an unsigned variable is compared with an error code.
        0xffff_ffff if ty.is_unsigned && ty.size == Some(4) => Term::Number(-1),
        _ if value.unsigned_abs() > MAX_NUMBER => Term::Unknown,
        _ => Term::Number(value),
    }
}

impl Translator<'_> {
    pub(super) fn value(&mut self, expression: &Expr) -> Term {
        match &expression.kind {
            ExprKind::Constant(value) => number(*value, &expression.ty),
            // The tree has the negation of a call as a cast.
            ExprKind::Cast(operand)
                if operand.call().is_some() && operand.ty.identity == expression.ty.identity =>
            {
                Term::Unknown
            }
            ExprKind::Cast(operand) => self.converted(operand, &expression.ty),
            ExprKind::Comma(_, last) => self.value(last),
            ExprKind::Update(target, operator, None) => {
                self.moved(target, Term::Number(if *operator == Operator::Add { -1 } else { 1 }))
            }
            ExprKind::Assign(target, _) | ExprKind::Update(target, ..) => self.value(target),
            ExprKind::Address(object) => self.address(object),
            ExprKind::Conditional(test, then, otherwise) => match self.comparison(test, true) {
                Some(test) => {
                    Term::Choice(test.into(), [self.value(then), self.value(otherwise)].into())
                }
                None => Term::Unknown,
            },
            ExprKind::Arithmetic(operator, operands) => match (operator, &operands[..]) {
                (Operator::Add | Operator::Subtract, [left, right]) => {
                    self.sum(left, *operator, right)
                }
                (Operator::Multiply, [left, right])
                    if left.constant().or(right.constant()).is_some() =>
                {
                    self.value(left).product(self.value(right))
                }
                _ => self.place(expression).map_or(Term::Unknown, Term::Of),
            },
            ExprKind::Call(call) => self.result(expression, call),
            ExprKind::New(..) => Term::Of(self.places.result(expression, Kind::Pointer)),
            ExprKind::Variable(_)
            | ExprKind::Member(..)
            | ExprKind::Dereference(_)
            | ExprKind::Index(..) => self.place(expression).map_or(Term::Unknown, Term::Of),
            _ => Term::Unknown,
        }
    }

    pub(super) fn place(&mut self, expression: &Expr) -> Option<Key> {
        let kind = kind_of(&expression.ty).filter(|_| !is_array(expression))?;
        self.places.spelt(expression, kind)
    }

    pub(super) fn converted(&mut self, expression: &Expr, ty: &Type) -> Term {
        let value = self.value(expression);
        match (&ty.kind, ty.size) {
            _ if ty.identity == expression.ty.identity => value,
            _ if kind_of(ty) != kind_of(&expression.ty) => Term::Unknown,
            (TypeKind::Bool, _) => Term::Narrowed(value.into(), 0, 1),
            (_, Some(bytes @ 1..=2)) => {
                let count = 1 << (8 * bytes);
                let least = if ty.is_unsigned { 0 } else { -count / 2 };
                Term::Narrowed(value.into(), least, least + count - 1)
            }
            _ => value,
        }
    }

    pub(super) fn moved(&mut self, start: &Expr, amount: Term) -> Term {
        self.value(start).plus(scaled(amount, &start.ty))
    }

    fn sum(&mut self, left: &Expr, operator: Operator, right: &Expr) -> Term {
        let sign = if operator == Operator::Add { 1 } else { -1 };
        let (first, second) = (self.value(left), self.value(right).times(sign));
        match (element_of(&left.ty), element_of(&right.ty)) {
            (Some(_), Some(_)) => stride_of(&left.ty)
                .map_or(Term::Unknown, |bytes| Term::Quotient(first.plus(second).into(), bytes)),
            (None, Some(_)) => second.plus(scaled(first, &right.ty)),
            _ => first.plus(scaled(second, &left.ty)),
        }
    }

    pub(super) fn address(&mut self, object: &Expr) -> Term {
        let is_whole = object.variable().is_some_and(|variable| {
            // A linker's symbols are declared as single bytes.
            !(variable.ty.is_reference() || variable.is_static() && variable.ty.size == Some(1))
        });
        match &object.kind {
            _ if is_array(object) => self.array(object),
            ExprKind::Variable(_) if matches!(object.ty.kind, TypeKind::Array(_)) => {
                self.value(object)
            }
            // Clearing several members through the address of the first is an old habit, so a
            // member that is no array is no buffer.
            ExprKind::Variable(_) if is_whole => self.whole(object),
            _ => self.element(object).unwrap_or(Term::Unknown),
        }
    }

    fn whole(&mut self, object: &Expr) -> Term {
        let Some(bytes) = bytes_of(&object.ty) else { return Term::Unknown };
        Term::Of(self.places.buffer(object, region_of(object), Term::Number(bytes)))
    }

    fn array(&mut self, array: &Expr) -> Term {
        // A pointer into the first row is the usual way to walk through all the rows.
        let is_first_row =
            matches!(&array.kind, ExprKind::Index(_, at) if at.constant() == Some(0));
        let parent = |it: &Expr| self.survey.setting(it).parent;
        let element = parent(array).and_then(parent);
        let is_only_indexed = element.is_some_and(|element| {
            matches!(element.kind, ExprKind::Index(..))
                && !parent(element).is_some_and(|it| matches!(it.kind, ExprKind::Address(_)))
        });
        match is_placeholder(array) || is_first_row && !is_only_indexed {
            true => Term::Unknown,
            false => self.whole(array),
        }
    }

    /// The address of what a subscript or a dereference gives.
    pub(super) fn element(&mut self, element: &Expr) -> Option<Term> {
        match &element.kind {
            ExprKind::Dereference(pointer) => Some(self.value(pointer)),
            ExprKind::Index(base, index) => Some(self.sum(base, Operator::Add, index)),
            ExprKind::Call(call) if call.is_std(&["operator[]"]) => {
                let bytes = bytes_of(element.ty.referent())?;
                let start = self.contents(call.object()?, bytes)?;
                Some(start.plus(self.value(call.argument(0)?).times(bytes)))
            }
            _ => None,
        }
    }

    /// The address of a container's elements, each of which has so many bytes.
    fn contents(&mut self, container: &Expr, bytes: i64) -> Option<Term> {
        let container = container.without_casts();
        if container.ty.is_std(&["array"]) {
            return Some(self.whole(container));
        }
        let length = self.length_of_container(container)?;
        let terminator = container.ty.is_std(&["basic_string"]).into();
        let bytes = Term::Of(length).shifted(terminator).times(bytes);
        Some(Term::Of(self.places.buffer(container, Region::Heap, bytes)))
    }

    pub(super) fn length_of_container(&mut self, container: &Expr) -> Option<Key> {
        let container = Some(container).filter(|it| it.ty.referent().is_std(SEQUENCES))?;
        self.places.spelt(container, Kind::Length(Source::Program))
    }

    fn result(&mut self, expression: &Expr, call: &Call) -> Term {
        let known = match (&*call.name, call.object(), call.argument(0)) {
            ("strlen" | "__builtin_strlen", None, Some(string)) => Some(self.length(string)),
            (_, Some(object), _) if call.is_std(&["size", "length"]) => {
                match object.ty.record().and_then(|record| record.length) {
                    Some(length) => Some(Term::Number(length)),
                    None => self.length_of_container(object).map(Term::Of),
                }
            }
            (_, Some(object), _) if call.is_std(&["data", "c_str"]) => {
                stride_of(&expression.ty).and_then(|bytes| self.contents(object, bytes))
            }
            _ if call.is_std(&["operator[]"]) => self.place(expression).map(Term::Of),
            _ => None,
        };
        let unknown = || Some(Term::Of(self.places.result(expression, kind_of(&expression.ty)?)));
        known.or_else(unknown).unwrap_or(Term::Unknown)
    }

    /// The length of the string that a pointer points to.
    pub(super) fn length(&mut self, string: &Expr) -> Term {
        if let Some((literal, _)) = string.string_literal() {
            return format::bytes(literal)
                .map_or(Term::Unknown, |it| Term::Number(it.len() as i64));
        }
        self.length_key(string).map_or(Term::Unknown, Term::Of)
    }

    pub(super) fn length_key(&mut self, string: &Expr) -> Option<Key> {
        let (string, kind) = (string.without_casts(), Kind::Length);
        match &string.kind {
            ExprKind::Address(array) if matches!(array.ty.kind, TypeKind::Array(_)) => {
                self.length_key(array)
            }
            ExprKind::Assign(target, _) => self.length_key(target),
            ExprKind::Call(call) if call.is_std(&["c_str"]) => {
                self.length_of_container(call.object()?)
            }
            ExprKind::Call(call) => {
                let source = if &*call.name == "getenv" { Source::User } else { Source::Program };
                Some(self.places.result(string, kind(source)))
            }
            ExprKind::Variable(variable) => Some(self.length_of_variable(variable)),
            ExprKind::Index(list, _) if list.variable().is_some_and(|it| self.is_argv(it)) => {
                self.places.spelt(string, kind(Source::User))
            }
            _ => self.places.spelt(string, kind(Source::Program)),
        }
    }

    pub(super) fn length_of_variable(&mut self, variable: &Variable) -> Key {
        let source = match variable.storage {
            Storage::Static { .. } if &*variable.symbol.name == "optarg" => Source::User,
            Storage::Parameter if element_of(&variable.ty).is_some() => Source::Caller,
            _ => Source::Program,
        };
        self.places.variable(variable, Kind::Length(source))
    }

    fn is_argv(&self, variable: &Variable) -> bool {
        &*self.function.declaration.name == "main" && variable.storage == Storage::Parameter
    }

    /// The test that a condition makes, unless it is made of several.
    pub(super) fn comparison(&mut self, condition: &Expr, holds: bool) -> Option<Test> {
        let condition = condition.without_casts();
        let (left, relation, right, holds) = match &condition.kind {
            ExprKind::Not(opposite) => return self.comparison(opposite, !holds),
            ExprKind::Compare(comparison, left, right) => {
                let relation = match comparison {
                    Comparison::Equal => Relation::Equal,
                    _ if is_unsigned_comparison(&left.ty, &right.ty) => Relation::UnsignedLess,
                    Comparison::Less => Relation::Less,
                };
                // Whether a pointer is null says nothing about bounds.
                let sides = [left, right];
                if sides.iter().any(|it| element_of(&it.ty).is_some())
                    && sides.iter().any(|it| it.constant().is_some())
                {
                    return None;
                }
                (self.value(left), relation, self.value(right), holds)
            }
            ExprKind::Call(call) if call.is_std(&["empty"]) => {
                let length = self.length_of_container(call.object()?)?;
                (Term::Of(length), Relation::Equal, Term::Number(0), holds)
            }
            _ if kind_of(&condition.ty) == Some(Kind::Number) => {
                (self.value(condition), Relation::Equal, Term::Number(0), !holds)
            }
            _ => return None,
        };
        Some(Test { left, relation, right, holds })
    }
}

/// Turns a number of elements into bytes, if `ty` is a pointer.
fn scaled(amount: Term, ty: &Type) -> Term {
    match element_of(ty) {
        Some(_) => stride_of(ty).map_or(Term::Unknown, |bytes| amount.times(bytes)),
        None => amount,
    }
}
