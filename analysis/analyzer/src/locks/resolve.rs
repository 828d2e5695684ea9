//! Finds the path of the object that an expression stands for.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::path::{Index, Link, Path, Root, Segment};
use super::vocabulary;
use crate::tree::{
    Call, Expr, ExprKind, Function, Stmt, Storage, SymbolId, Type, Unit, Usage, Variable,
};

/// Ends a chain of aliases that leads back to itself.
const MAX_DEPTH: u32 = 32;

/// What the references, pointers and guards of a unit's functions stand for.
pub(super) struct Aliases<'tree> {
    values: FxHashMap<SymbolId, &'tree Expr>,
    /// How often each is given a value.
    bindings: FxHashMap<SymbolId, u32>,
    home: u64,
}

impl<'tree> Aliases<'tree> {
    pub fn of(unit: &'tree Unit, main_file: &std::path::Path) -> Aliases<'tree> {
        let mut aliases = Aliases {
            values: FxHashMap::default(),
            bindings: FxHashMap::default(),
            home: FxBuildHasher.hash_one(main_file),
        };
        for function in &unit.functions {
            function.parameters.iter().for_each(|parameter| aliases.bind(parameter, None));
            function.body.each_statement(&mut |statement| {
                if let Stmt::Declare(variable, Some(value)) = statement {
                    aliases.bind(variable, Some(value));
                }
            });
            function.body.each_expression(&mut |expression, usage| match &expression.kind {
                ExprKind::Assign(target, value) => target
                    .variable()
                    .into_iter()
                    .for_each(|target| aliases.bind(target, Some(value))),
                ExprKind::Call(call) if &*call.name == "operator=" => {
                    if let Some(target) = call.object().and_then(Expr::variable) {
                        aliases.bind(target, call.argument(0));
                    }
                }
                // A pointer or a number that is stepped, or handed to `swap`.
                ExprKind::Variable(variable)
                    if variable.ty.is_scalar()
                        && matches!(usage, Usage::Modified | Usage::Escaped) =>
                {
                    aliases.bind(variable, None);
                }
                _ => {}
            });
        }
        aliases
    }

    fn bind(&mut self, variable: &Variable, value: Option<&'tree Expr>) {
        let is_empty_guard = value.and_then(Expr::call).is_some_and(|call| {
            call.is(|callee| callee.is_constructor) && call.arguments.is_empty()
        });
        let assigns_through =
            variable.ty.is_reference() && self.bindings.contains_key(&variable.id());
        if !is_empty_guard && !assigns_through {
            *self.bindings.entry(variable.id()).or_default() += 1;
            self.values.extend(value.map(|value| (variable.id(), value)));
        }
    }

    fn is_rebound(&self, variable: SymbolId) -> bool {
        self.bindings.get(&variable).is_some_and(|&count| count > 1)
    }

    /// Whether a function, not a constructor, made the variable's value.
    pub fn is_result_of_call(&self, variable: SymbolId) -> bool {
        let call = self.values.get(&variable).and_then(|value| value.without_copies().call());
        call.is_some_and(|call| call.is(|callee| !callee.is_constructor))
    }
}

pub(super) struct Resolver<'a, 'tree> {
    pub aliases: &'a Aliases<'tree>,
    function: &'tree Function,
    /// The values with which a constructor initializes its pointer and reference members.
    members: FxHashMap<SymbolId, &'tree Expr>,
}

impl<'a, 'tree> Resolver<'a, 'tree> {
    pub fn new(aliases: &'a Aliases<'tree>, function: &'tree Function) -> Self {
        let mut members = FxHashMap::default();
        function.body.each_statement(&mut |statement| match statement {
            Stmt::Initialize(Some(field), value) if is_indirect(&field.ty) => {
                _ = members.insert(field.symbol.id, value)
            }
            _ => {}
        });
        Resolver { aliases, function, members }
    }

    pub fn path(&self, expression: &Expr) -> Option<Path> {
        self.follow(expression, MAX_DEPTH)
    }

    pub fn path_of_variable(&self, variable: &Variable) -> Path {
        self.variable(variable, MAX_DEPTH)
    }

    fn follow(&self, expression: &Expr, depth: u32) -> Option<Path> {
        let depth = depth.checked_sub(1)?;
        let or_opaque = |object| self.follow(object, depth).unwrap_or(Path::new(Root::Opaque(0)));
        match &expression.kind {
            ExprKind::This => Some(Path::new(Root::This)),
            ExprKind::Variable(variable) => Some(self.variable(variable, depth)),
            ExprKind::Dereference(inner)
            | ExprKind::Address(inner)
            | ExprKind::Cast(inner)
            | ExprKind::DynamicCast(inner)
            | ExprKind::Move(inner) => self.follow(inner, depth),
            ExprKind::Member(object, field) => {
                let (object, is_indirect) = (or_opaque(object), is_indirect(&field.ty));
                let given =
                    self.members.get(&field.symbol.id).filter(|_| object == Path::new(Root::This));
                given.and_then(|value| self.follow(value, depth)).or_else(|| {
                    // What is inside a mutex class is that mutex.
                    let is_inner = !is_indirect && vocabulary::is_mutex_class(&field.class);
                    let link = Link { symbol: field.symbol.clone(), is_indirect };
                    Some(if is_inner { object } else { object.then(Segment::Member(link)) })
                })
            }
            ExprKind::Index(base, index) => Some(or_opaque(base).then(self.element(index))),
            ExprKind::Call(call) => self.result(call, &expression.ty, depth).or_else(|| {
                let selects =
                    call.is(|callee| is_indirect(&callee.result)) && !call.arguments.is_empty();
                Some(Path::new(Root::Opaque(self.steady_spelling(expression).filter(|_| selects)?)))
            }),
            // Braces or parentheses around an initializer.
            ExprKind::List(parts) | ExprKind::Other(parts)
                if parts.len() == 1 && parts[0].0.ty.identity == expression.ty.identity =>
            {
                self.follow(&parts[0].0, depth)
            }
            _ => None,
        }
    }

    fn variable(&self, variable: &Variable, depth: u32) -> Path {
        let (id, is_indirect) = (variable.id(), is_indirect(&variable.ty));
        let named = |home| {
            let link = Link { symbol: variable.symbol.clone(), is_indirect };
            Path::new(Root::Named { link, home })
        };
        let opaque = Path::new(Root::Opaque(id));
        if let Storage::Static { is_exported, .. } = variable.storage {
            return named(is_exported.then_some(self.aliases.home));
        }
        if self.aliases.is_rebound(id) {
            return opaque;
        }
        if variable.storage == Storage::Parameter {
            return self
                .parameter(variable)
                .map_or(opaque, |index| Path::new(Root::Parameter(index)));
        }
        let value = self
            .aliases
            .values
            .get(&id)
            .filter(|_| is_indirect || vocabulary::is_lock_class(&variable.ty));
        match value.and_then(|value| self.follow(value, depth)) {
            Some(path) => path,
            None if is_indirect
                || variable.ty.is_unknown()
                || variable.storage == Storage::Binding =>
            {
                opaque
            }
            None => named(None),
        }
    }

    fn element(&self, index: &Expr) -> Segment {
        Segment::Element(self.number(index))
    }

    pub fn number(&self, number: &Expr) -> Index {
        if let Some(value) = number.constant() {
            return Index::Constant(value);
        }
        let Some(spelling) = number.spelling() else { return Index::Any };
        let mut inputs = Vec::new();
        number.each_part(Usage::Read, &mut |part, _| inputs.extend(input(part)));
        let mut locals = number.variables();
        locals.retain(|variable| !variable.is_static());
        let parameter = match locals[..] {
            [only] if !self.aliases.is_rebound(only.id()) => self.parameter(only),
            _ => None,
        };
        Index::Computed { spelling, inputs, parameter }
    }

    pub fn parameter(&self, variable: &Variable) -> Option<usize> {
        self.function.parameters.iter().position(|parameter| parameter.id() == variable.id())
    }

    /// `None` if the same text may mean one lock where it is taken, and another where it is released.
    fn steady_spelling(&self, expression: &Expr) -> Option<u64> {
        let is_steady =
            expression.variables().iter().all(|variable| !self.aliases.is_rebound(variable.id()));
        expression.spelling().filter(|_| is_steady)
    }

    fn result(&self, call: &Call, ty: &Type, depth: u32) -> Option<Path> {
        let callee = call.callee.as_ref()?;
        let first = || self.follow(call.argument(0)?, depth);
        if callee.is_constructor {
            // A guard stands for its mutex, and a copy of a smart pointer for the same object.
            let is_guard =
                vocabulary::is_lock_class(ty) && !call.argument(0)?.ty.target().is_scalar();
            return if is_guard || is_indirect(ty) { first() } else { None };
        }
        let Some(object) = call.object() else {
            if call.is_std(&["ref", "cref", "forward"]) {
                return first();
            }
            let is_accessor =
                call.arguments.is_empty() && callee.result.is_reference() || is_singleton(call);
            let link = Link { symbol: callee.symbol.clone(), is_indirect: false };
            return is_accessor.then(|| Path::new(Root::Named { link, home: None }));
        };
        let object = self.follow(object, depth).unwrap_or(Path::new(Root::Opaque(0)));
        match (&*call.name, call.argument(0)) {
            ("operator[]" | "at", Some(index)) => Some(object.then(self.element(index))),
            ("operator*" | "operator->", None) if !is_iterator(call) => Some(object),
            ("get" | "lock" | "mutex" | "native_handle" | "value", None) if callee.is_std => {
                Some(object)
            }
            (_, None) if !callee.is_system && is_indirect(&callee.result) => {
                Some(object.then(Segment::Member(Link {
                    symbol: callee.symbol.clone(),
                    is_indirect: true,
                })))
            }
            _ => None,
        }
    }
}

/// The variable or field that an expression names, as [`Path::inputs`] knows it.
pub(super) fn input(expression: &Expr) -> Option<SymbolId> {
    match &expression.kind {
        ExprKind::Variable(variable) => Some(variable.id()),
        ExprKind::Member(_, field) => Some(field.symbol.id),
        _ => None,
    }
}

/// The field that an operand is, or is the address of.
pub(super) fn field(operand: &Expr) -> Option<SymbolId> {
    match &operand.without_casts().kind {
        ExprKind::Address(inner) | ExprKind::Dereference(inner) => field(inner),
        ExprKind::Member(_, field) => Some(field.symbol.id),
        _ => None,
    }
}

fn is_singleton(call: &Call) -> bool {
    let name = call.name.to_ascii_lowercase();
    call.arguments.is_empty()
        && ["instance", "mutex", "lock"].iter().any(|end| name.ends_with(end))
        && call.is(|callee| callee.result.is_pointer())
}

fn is_iterator(call: &Call) -> bool {
    call.object()
        .and_then(|object| object.ty.record())
        .is_some_and(|class| class.name.contains("terator"))
}

fn is_indirect(ty: &Type) -> bool {
    ty.is_reference()
        || ty.is_pointer()
        || ty.is_smart_pointer()
        || ty.is_std(&["reference_wrapper"])
}
