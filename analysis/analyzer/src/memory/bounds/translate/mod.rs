//! Reduces a function's actions to the events that bear on bounds.

mod calls;
mod library;
mod values;

use std::{mem, ptr};

use rustc_hash::FxHashSet;

use super::facts::Reason;
use super::places::{Damage, Places, element_of, is_array};
use super::survey::{Setting, Survey};
use super::term::{Key, Kind, Relation, Term, Test};
use crate::flow::{self, Action, Bound, Graph};
use crate::memory::Context;
use crate::memory::origins::{self, Origin};
use crate::tree::{Expr, ExprKind, Function, Operator, Site, Type, TypeKind, Usage, Variable};
use values::{SEQUENCES, bytes_of, kind_of};

pub enum Event<'tree> {
    Set(Key, Term),
    /// The key that the same action has just set is spared.
    Damage(Damage, Option<Key>),
    Test {
        test: Test,
        setting: Setting<'tree>,
    },
    /// The first is at most the second.
    Limit(Key, [Term; 2], Reason),
    /// The value goes through a check that the analysis cannot read.
    Vet(Term),
    /// A step of the trace, for the paths that follow the key.
    Mark(Key, Site, &'static str),
    Access(Access<'tree>),
    Return(Term),
}

pub struct Access<'tree> {
    pub site: Site,
    pub pointer: Term,
    /// The expression that the pointer comes from.
    pub base: &'tree Expr,
    /// `None` where nothing limits them.
    pub bytes: Option<Term>,
    /// The size of an element, unless a stretch of memory is accessed.
    pub element: Option<i64>,
    /// The callee that makes the access.
    pub function: Option<&'tree str>,
    pub is_write: bool,
    pub setting: Setting<'tree>,
}

pub struct Program<'a> {
    pub graph: Graph<Event<'a>>,
    pub places: Places<'a>,
    /// The keys that some round of a loop may step or not.
    pub irregular: FxHashSet<Key>,
    /// The keys of each parameter's value and length.
    pub parameters: Vec<[Option<Key>; 2]>,
}

pub fn translate<'a>(context: &'a Context<'a>, function: &'a Function) -> Program<'a> {
    let (places, survey) = (Places::new(context, function), Survey::of(function));
    let mut translator = Translator {
        context,
        function,
        places,
        survey,
        irregular: FxHashSet::default(),
        events: Vec::new(),
    };
    let graph = context.graph(function).map(|&action| {
        translator.action(action);
        mem::take(&mut translator.events)
    });
    let parameters = function.parameters.iter().map(|parameter| {
        let kind = kind_of(&parameter.ty).filter(|_| !parameter.ty.is_reference());
        let length =
            (kind == Some(Kind::Pointer)).then(|| translator.length_of_variable(parameter));
        [kind.map(|kind| translator.places.variable(parameter, kind)), length]
    });
    Program {
        graph,
        parameters: parameters.collect(),
        places: translator.places,
        irregular: translator.irregular,
    }
}

struct Translator<'a> {
    context: &'a Context<'a>,
    function: &'a Function,
    places: Places<'a>,
    survey: Survey<'a>,
    irregular: FxHashSet<Key>,
    events: Vec<Event<'a>>,
}

impl<'a> Translator<'a> {
    fn action(&mut self, action: Action<'a>) {
        match action {
            Action::Evaluate(expression, usage) => self.evaluation(expression, usage),
            Action::Bounded(operand, bound) => self.test(operand, bound),
            Action::Declare { variable, value, .. } if !variable.is_static() => {
                self.declaration(variable, value)
            }
            Action::Return(value) => {
                let result = self.converted(value, &self.function.declaration.result);
                self.events.push(Event::Return(result));
            }
            _ => {}
        }
    }

    fn evaluation(&mut self, expression: &'a Expr, usage: Usage) {
        match &expression.kind {
            ExprKind::Index(base, _) | ExprKind::Dereference(base) => {
                self.subscript(expression, base, usage)
            }
            ExprKind::Assign(target, value) => {
                let term = self.converted(value, &target.ty);
                self.store(target, term);
                if is_string(&target.ty)
                    && let Some(key) = self.length_key(target)
                {
                    let length = self.length(value);
                    self.events.push(Event::Set(key, length));
                }
            }
            ExprKind::Update(target, operator, amount) => {
                let amount = amount.as_ref().map_or(Term::Number(1), |amount| self.value(amount));
                let term = match operator {
                    Operator::Add => self.moved(target, amount),
                    Operator::Subtract => self.moved(target, amount.times(-1)),
                    _ => Term::Unknown,
                };
                self.store(target, term);
            }
            ExprKind::Arithmetic(operator, operands) => {
                self.remainder(expression, *operator, operands)
            }
            ExprKind::Call(call) => self.call(expression, call, usage),
            ExprKind::New(..) => self.new_expression(expression),
            ExprKind::Other(parts) => {
                parts.iter().for_each(|(part, usage)| self.lend(part, *usage))
            }
            _ => {}
        }
        // The `default` of a switch has no test of its own.
        if usage == Usage::Tested && self.survey.setting(expression).is_switched_on {
            let value = self.value(expression);
            self.events.push(Event::Vet(value));
        }
    }

    fn subscript(&mut self, element: &'a Expr, base: &'a Expr, usage: Usage) {
        let Some(size) = bytes_of(element.ty.referent()) else { return };
        let Some(pointer) = self.element(element).filter(|it| !it.bases().is_empty()) else {
            return;
        };
        let setting = self.survey.setting(element);
        let address = setting.parent.filter(|it| matches!(it.kind, ExprKind::Address(_)));
        let bytes = match address {
            Some(address) if !is_array(element) && !self.is_lent_element(address, element) => 0,
            // Only some members of a struct may be allocated, or used.
            _ if element.ty.record().is_some() => 1,
            _ => size,
        };
        self.events.push(Event::Access(Access {
            site: element.site,
            pointer,
            base,
            bytes: Some(Term::Number(bytes)),
            element: Some(size),
            function: None,
            is_write: usage.can_change(),
            setting,
        }));
    }

    /// Whether `&array[index]` is handed to a call as one element, and not as the end of a range.
    fn is_lent_element(&self, address: &Expr, element: &Expr) -> bool {
        let call = self.survey.setting(address).parent.and_then(Expr::call);
        let (Some(call), ExprKind::Index(base, index)) = (call, &element.kind) else {
            return false;
        };
        let array = base.variables().first().map(|variable| variable.id());
        let mentions = |(argument, _): &&(Expr, Usage)| {
            element_of(&argument.ty).is_some()
                && argument.variables().first().map(|variable| variable.id()) == array
        };
        (element.ty.record().is_some() || element.ty.size > Some(1))
            && !matches!(index.kind, ExprKind::Constant(_) | ExprKind::Arithmetic(..))
            && !call.name.starts_with("mem")
            && (call.arguments.iter().filter(mentions).count() == 1 || !call.is(|it| it.is_std))
    }

    fn declaration(&mut self, variable: &'a Variable, value: Option<&'a Expr>) {
        let is_array = matches!(variable.ty.kind, TypeKind::Array(_));
        let key = kind_of(&variable.ty).filter(|_| !is_array);
        let key = key.map(|kind| self.places.variable(variable, kind));
        if let Some(key) = key {
            let value = value.filter(|_| !variable.ty.is_reference());
            let term = value.map_or(Term::Unknown, |value| self.converted(value, &variable.ty));
            self.events.push(Event::Set(key, term));
        }
        self.events.push(Event::Damage(Damage::Behind(variable.id()), None));
        let length = match value {
            Some(value) if is_string(&variable.ty) => self.length(value),
            Some(value) if variable.ty.is_std(SEQUENCES) => self.initial_length(value),
            _ => return,
        };
        let key = self.length_of_variable(variable);
        self.events.push(Event::Set(key, length));
    }

    fn store(&mut self, target: &Expr, value: Term) {
        let key = self.place(target);
        self.irregular.extend(key.filter(|_| self.survey.setting(target).is_conditional));
        self.events.extend(key.map(|key| Event::Set(key, value)));
        let mut damages = Vec::from_iter(target.spelling().map(Damage::Whole));
        match &target.kind {
            ExprKind::Member(_, field) => damages.push(Damage::Field(field.symbol.id)),
            ExprKind::Index(pointer, _) | ExprKind::Dereference(pointer) => {
                damages.extend(roots(pointer).into_iter().map(Damage::Behind));
                if matches!(target.kind, ExprKind::Dereference(_)) && target.ty.size > Some(1) {
                    damages.push(Damage::Exposed);
                }
            }
            ExprKind::Variable(it) if it.ty.is_reference() => damages.push(Damage::Exposed),
            _ => {}
        }
        self.events.extend(damages.into_iter().map(|damage| Event::Damage(damage, key)));
    }

    /// `x % n` and `x & n` are written to take every value that they can.
    fn remainder(&mut self, expression: &Expr, operator: Operator, operands: &[Expr]) {
        let (most, reason) = match (operator, operands) {
            (Operator::Remainder, [_, divisor]) => (self.value(divisor).shifted(-1), Reason::Test),
            (Operator::BitAnd, [_, mask]) if mask.constant() > Some(0) => {
                let is_field = mask.constant().is_some_and(|mask| mask & mask.wrapping_add(1) == 0);
                (self.value(mask), if is_field { Reason::Mask } else { Reason::Test })
            }
            _ => return,
        };
        if let Some(key) = self.place(expression) {
            self.events.push(Event::Limit(key, [Term::Of(key), most], reason));
        }
    }

    fn test(&mut self, operand: &'a Expr, bound: Bound) {
        let setting = self.survey.setting(operand);
        // The graph also branches on each result that is stored, which shows nothing.
        if !setting.is_tested && !matches!(operand.kind, ExprKind::Compare(..)) {
            return;
        }
        self.vet_opaque(operand);
        let comparison = setting.parent.and_then(|parent| Some((parent, flow::bound_of(parent)?)));
        let test = match (comparison, bound) {
            (Some((parent, (tested, if_true))), _)
                if ptr::eq(tested, operand) && [if_true, if_true.opposite()].contains(&bound) =>
            {
                self.comparison(parent, bound == if_true)
            }
            (_, Bound::TRUE | Bound::FALSE) => self.comparison(operand, bound == Bound::TRUE),
            (_, Bound::Is(case)) => {
                let (left, right) = (self.value(operand), values::number(case, &operand.ty));
                Some(Test { left, relation: Relation::Equal, right, holds: true })
            }
            _ => None,
        };
        self.events.extend(test.map(|test| Event::Test { test, setting }));
    }

    /// Vets the numbers that a test looks at through an operator that terms lack.
    fn vet_opaque(&mut self, tested: &Expr) {
        match &tested.kind {
            ExprKind::Arithmetic(Operator::Add | Operator::Subtract, _)
            | ExprKind::Cast(_)
            | ExprKind::Compare(..) => {
                tested.operands(Usage::Read).iter().for_each(|(part, _)| self.vet_opaque(part))
            }
            ExprKind::Arithmetic(_, operands) if matches!(self.value(tested), Term::Of(_)) => {
                for operand in operands {
                    let value = self.value(operand);
                    self.events.push(Event::Vet(value));
                    self.vet_opaque(operand);
                }
            }
            _ => {}
        }
    }
}

fn is_string(ty: &Type) -> bool {
    element_of(ty).is_some_and(|element| element.size == Some(1))
}

/// The spellings of the pointers and arrays that a pointer is derived from.
fn roots(pointer: &Expr) -> Vec<u64> {
    let pointer = match &pointer.without_casts().kind {
        ExprKind::Update(target, ..) => target,
        ExprKind::Address(array) if is_array(array) => return Vec::from_iter(array.spelling()),
        ExprKind::Arithmetic(_, operands) => {
            let pointers = operands.iter().filter(|it| element_of(&it.ty).is_some());
            return pointers.flat_map(roots).collect();
        }
        _ => pointer,
    };
    let spelling = |(Origin::Value(root) | Origin::Object(root)): Origin| root.spelling();
    origins::of_value(pointer).into_iter().filter_map(spelling).collect()
}
