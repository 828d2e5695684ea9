//! The analyses behind the rules that model files drive. Each looks at one function, and knows of
//! its callees what the models say, or what their summaries show.

pub mod bounds;
pub mod escapes;
mod format;
mod origins;
pub mod printers;
pub mod resources;
mod summary;
pub mod values;

use std::cell::{OnceCell, RefCell};
use std::ptr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::{self, Action, Graph};
use crate::models::{Catalog, Effect};
use crate::tree::{Call, Expr, ExprKind, Function, SymbolId, Unit, Usage};
pub use summary::Summary;
use values::nulls::Habits;

pub struct Context<'a> {
    pub unit: &'a Unit,
    catalog: Catalog<'a>,
    functions: FxHashMap<SymbolId, &'a Function>,
    graphs: FxHashMap<*const Function, Graph<Action<'a>>>,
    /// A summary is `None` while it is being made.
    summaries: RefCell<FxHashMap<SymbolId, Option<Rc<Summary>>>>,
    overruns: RefCell<FxHashMap<*const Function, Rc<[bounds::Overrun]>>>,
    habits: OnceCell<Habits>,
    writers: OnceCell<escapes::Writers>,
    /// The variables that have an alias, for each function.
    aliased: RefCell<FxHashMap<SymbolId, FxHashSet<SymbolId>>>,
    misuses: resources::Misuses,
}

impl<'a> Context<'a> {
    /// `followed` has the functions that will be looked at, and all that they call in the unit.
    /// `imported` has the summaries of other units' functions.
    pub fn new(
        unit: &'a Unit,
        followed: impl Iterator<Item = &'a Function>,
        imported: FxHashMap<SymbolId, Rc<Summary>>,
        catalog: Catalog<'a>,
    ) -> Context<'a> {
        let functions = unit.functions.iter().map(|function| (function.symbol().id, &**function));
        Context {
            unit,
            catalog,
            functions: functions.collect(),
            graphs: followed.map(|it| (ptr::from_ref(it), flow::build(it))).collect(),
            summaries: RefCell::new(imported.into_iter().map(|(id, it)| (id, Some(it))).collect()),
            overruns: RefCell::default(),
            habits: OnceCell::new(),
            writers: OnceCell::new(),
            aliased: RefCell::default(),
            misuses: resources::Misuses::default(),
        }
    }

    /// `function` must be one of the unit's.
    pub fn graph(&self, function: &Function) -> &Graph<Action<'a>> {
        &self.graphs[&ptr::from_ref(function)]
    }

    fn habits(&self) -> &Habits {
        self.habits.get_or_init(|| Habits::of(self.unit))
    }

    fn writers(&self) -> &escapes::Writers {
        self.writers.get_or_init(|| escapes::Writers::of(self.unit))
    }

    /// What the callee does, or `None` if that is not known.
    pub fn summary(&self, call: &Call) -> Option<Rc<Summary>> {
        self.summary_of(call.callee.as_ref().filter(|callee| !callee.is_virtual)?.symbol.id)
    }

    pub fn summary_of(&self, id: SymbolId) -> Option<Rc<Summary>> {
        if let Some(known) = self.summaries.borrow().get(&id) {
            return known.clone();
        }
        let function = self.functions.get(&id).filter(|it| !it.has_undecided_branches)?;
        self.summaries.borrow_mut().insert(id, None);
        let summary = Some(Rc::new(Summary::of(self, function)));
        self.summaries.borrow_mut().insert(id, summary.clone());
        summary
    }

    fn effects(&self, call: &Call) -> impl Iterator<Item = &Effect> {
        let effects = call.callee.iter().flat_map(|callee| {
            self.catalog.effects(&callee.full_name, self.functions.contains_key(&callee.symbol.id))
        });
        effects.collect::<Vec<_>>().into_iter()
    }

    /// Whether a lambda, a reference or a pointer reaches the variable. The out-parameter of an
    /// acquisition does not count.
    fn has_second_name(&self, function: &Function, variable: SymbolId) -> bool {
        let mut aliased = self.aliased.borrow_mut();
        aliased
            .entry(function.symbol().id)
            .or_insert_with(|| self.aliased_in(function))
            .contains(&variable)
    }

    fn aliased_in(&self, function: &Function) -> FxHashSet<SymbolId> {
        let (mut aliased, mut filled) = (FxHashSet::default(), Vec::new());
        let id = |expression: &Expr| expression.variable().map(|variable| variable.id());
        function.body.each_expression(&mut |expression, usage| match &expression.kind {
            ExprKind::Call(call) => filled.extend(self.filled_by(call).map(ptr::from_ref)),
            ExprKind::Lambda(lambda) => lambda
                .function
                .body
                .each_expression_with_lambdas(&mut |inner, _| aliased.extend(id(inner))),
            ExprKind::Address(object) if expression.ty.target().is_const => {
                aliased.extend(id(object))
            }
            _ if usage == Usage::Escaped && !filled.contains(&ptr::from_ref(expression)) => {
                aliased.extend(id(expression))
            }
            _ => {}
        });
        aliased
    }

    /// The objects into which a call acquires a resource.
    fn filled_by<'tree>(&self, call: &'tree Call) -> impl Iterator<Item = &'tree Expr> {
        self.effects(call).filter_map(|effect| {
            let Effect::Fills { argument } = effect else { return None };
            let ExprKind::Address(object) = &call.argument(*argument)?.without_casts().kind else {
                return None;
            };
            Some(&**object)
        })
    }

    fn is_modelled_to_only_use(&self, call: &Call, index: usize) -> bool {
        self.effects(call).any(|effect| effect.only_uses(index))
    }
}
