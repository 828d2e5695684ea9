//! What a function's tree tells of its use of the stack. That is enough to know which units the
//! stack analyzer need not compile. A footprint errs on the side of compiling.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::flow::{self, Action};
use crate::tree::{Call, Expr, ExprKind, Function, Stmt, SymbolId, Type, TypeKind};

/// Stands for the return address and the saved registers.
const FRAME_OVERHEAD: u64 = 64;

/// What a scalar, a reference or the spill around a call is taken to need.
const SLOT: u64 = 8;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Footprint {
    pub function: SymbolId,
    /// The bytes of all its variables and temporaries, as if no two shared their space.
    pub frame: u64,
    /// It has a variable-length array, or calls `alloca`.
    pub allocates: bool,
    /// The project's functions that it calls, or names and so may call once others are inlined.
    pub callees: BTreeSet<SymbolId>,
    /// Those that it calls on two of its paths, which have as few in common as can be. To recurse on
    /// every path, it must do so on both.
    pub callees_on_paths: [BTreeSet<SymbolId>; 2],
}

/// Each footprint of a project, with the source files of the units that have it.
#[derive(Default)]
pub struct Footprints(BTreeMap<Footprint, Vec<Arc<Path>>>);

impl Footprints {
    pub(crate) fn add(&mut self, source: &Path, footprints: Vec<Footprint>) {
        let source = Arc::from(source);
        for footprint in footprints {
            self.0.entry(footprint).or_default().push(Arc::clone(&source));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Footprint, &[Arc<Path>])> {
        self.0.iter().map(|(footprint, sources)| (footprint, &sources[..]))
    }
}

impl Footprint {
    pub(crate) fn of(function: &Function) -> Footprint {
        let mut survey = Survey::default();
        function.parameters.iter().for_each(|parameter| survey.reserve(&parameter.ty));
        function.body.each_statement(&mut |statement| survey.statement(statement));
        function.body.each_expression(&mut |expression, _| survey.expression(expression));

        // The graph has paths that only an exception takes, and those end no recursion.
        let calls = (!survey.callees.is_empty() && !survey.has_try)
            .then(|| flow::build(function).map(callee_of));
        let avoiding = |others: &BTreeSet<SymbolId>| {
            let cost =
                |callee: &SymbolId| if others.contains(callee) { survey.callees.len() } else { 1 };
            match calls.as_ref().and_then(|calls| calls.cheapest_path(cost)) {
                Some(path) => path.into_iter().copied().collect(),
                None => survey.callees.clone(),
            }
        };
        let first = avoiding(&BTreeSet::new());
        let second = avoiding(&first);
        let allocated = survey.largest_constant.saturating_mul(survey.allocated_element);
        Footprint {
            function: function.symbol().id,
            frame: [survey.bytes, survey.largest_argument, allocated]
                .into_iter()
                .fold(FRAME_OVERHEAD, u64::saturating_add),
            allocates: survey.allocated_element > 0,
            callees: survey.callees,
            callees_on_paths: [first, second],
        }
    }
}

#[derive(Default)]
struct Survey {
    bytes: u64,
    /// Calls share the space for what they pass by value.
    largest_argument: u64,
    /// The size of an element of what is allocated at run time, or 0 if nothing is.
    allocated_element: u64,
    /// The optimizer may find that this is the number of those elements.
    largest_constant: u64,
    callees: BTreeSet<SymbolId>,
    has_try: bool,
    /// The initializers, which build an object in its own place and need no temporary.
    in_place: FxHashSet<*const Expr>,
}

impl Survey {
    fn reserve(&mut self, ty: &Type) {
        self.bytes = self.bytes.saturating_add(ty.size.unwrap_or(SLOT));
        self.callees.extend(destructor(ty));
    }

    fn build_in_place(&mut self, value: &Expr) {
        if is_aggregate(&value.ty) {
            self.in_place.insert(value);
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Declare(variable, value) => {
                value.iter().for_each(|value| self.build_in_place(value));
                if !variable.is_static() {
                    self.reserve(&variable.ty);
                }
                if variable.ty.has_variable_length {
                    self.allocate(element(&variable.ty).size.unwrap_or(SLOT));
                }
            }
            Stmt::Initialize(_, value) => self.build_in_place(value),
            Stmt::Try { .. } => self.has_try = true,
            _ => {}
        }
    }

    fn allocate(&mut self, element_bytes: u64) {
        self.allocated_element = self.allocated_element.max(element_bytes).max(1);
    }

    fn expression(&mut self, expression: &Expr) {
        self.callees.extend(called(expression));
        let makes_object = match &expression.kind {
            // Larger constants are limits and masks.
            ExprKind::Constant(value @ 0..=0x4000_0000) => {
                self.largest_constant = self.largest_constant.max(value.unsigned_abs());
                false
            }
            ExprKind::Function(function) => {
                self.callees.extend((!function.is_system).then_some(function.symbol.id));
                false
            }
            ExprKind::Lambda(lambda) => {
                self.callees.insert(lambda.function.symbol().id);
                true
            }
            ExprKind::Call(call) => {
                self.call(call);
                !call.is(|callee| callee.result.is_reference())
            }
            ExprKind::New(parts) | ExprKind::List(parts) => {
                parts.iter().for_each(|(part, _)| self.build_in_place(part));
                true
            }
            ExprKind::Block(statements, _) => {
                for statement in statements {
                    statement.each_statement(&mut |inner| self.statement(inner));
                }
                true
            }
            ExprKind::Other(_) => true,
            _ => false,
        };
        if makes_object
            && is_aggregate(&expression.ty)
            && !self.in_place.contains(&ptr::from_ref(expression))
        {
            self.reserve(&expression.ty);
        }
    }

    fn call(&mut self, call: &Call) {
        self.bytes = self.bytes.saturating_add(SLOT);
        let name = call.name.trim_start_matches("__builtin_");
        if name == "alloca" || name == "_alloca" || call.name.starts_with("__builtin_alloca") {
            // The size is often a count times the size of a word.
            self.allocate(SLOT);
        }
        // C copies an argument with no constructor to show for it, and so does `std::swap`.
        if !call.is(|callee| callee.is_method || callee.is_constructor) {
            let objects = call.arguments.iter().filter(|(value, _)| value.ty.record().is_some());
            let sizes = objects.filter_map(|(value, _)| value.ty.size);
            self.largest_argument = self.largest_argument.max(sizes.fold(0, u64::saturating_add));
        }
    }
}

fn callee_of(action: &Action) -> Option<SymbolId> {
    match action {
        Action::Evaluate(expression, _) => called(expression),
        Action::Destroy(variable) => destructor(&variable.ty),
        _ => None,
    }
}

fn called(expression: &Expr) -> Option<SymbolId> {
    match &expression.kind {
        ExprKind::Call(call) => {
            call.callee.as_ref().filter(|callee| !callee.is_system).map(|callee| callee.symbol.id)
        }
        ExprKind::Delete(pointer) => destructor(pointer.ty.target()),
        _ => None,
    }
}

fn destructor(ty: &Type) -> Option<SymbolId> {
    element(ty).record()?.destructor
}

/// The type itself, unless it is an array.
fn element(ty: &Type) -> &Type {
    match &ty.kind {
        TypeKind::Array(inner) => element(inner),
        _ => ty,
    }
}

fn is_aggregate(ty: &Type) -> bool {
    matches!(ty.kind, TypeKind::Record(_) | TypeKind::Array(_))
}
