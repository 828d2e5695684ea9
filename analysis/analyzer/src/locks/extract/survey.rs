//! What has to be known of a whole function before its lock events can be told.

use std::collections::BTreeSet;
use std::ptr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::{Action, Graph};
use crate::locks::event::{INCOMING, Initialization, Number, Owner, Slot};
use crate::locks::path::Path;
use crate::locks::resolve::{self, Resolver};
use crate::locks::vocabulary::{self, Verb};
use crate::tree::{Call, Expr, ExprKind, Function, Stmt, SymbolId, Usage};

pub struct Survey<'a, 'tree> {
    pub function: &'tree Function,
    pub resolver: Resolver<'a, 'tree>,
    /// The slot of each variable that could be a guard.
    slots: FxHashMap<SymbolId, Slot>,
    /// The owner of the result of each call whose result outlasts its statement.
    owners: FxHashMap<*const Call, Owner>,
    /// The locks that the function unlocks somewhere.
    released: BTreeSet<Path>,
    /// The locks that a cleanup handler, a lambda or a library may unlock.
    pub handed_on: BTreeSet<Path>,
    pub initializations: BTreeSet<Initialization>,
    pub tested_parameters: BTreeSet<usize>,
    /// The calls on whose results the paths part.
    tested_calls: FxHashSet<*const Expr>,
    numbers: FxHashMap<*const (), Number>,
}

impl<'a, 'tree> Survey<'a, 'tree> {
    pub fn of(
        function: &'tree Function,
        actions: &Graph<Action>,
        resolver: Resolver<'a, 'tree>,
    ) -> Self {
        let slots = actions.events().filter_map(|action| match action {
            Action::Declare { variable, slot, .. } => {
                variable.ty.record().map(|_| (variable.id(), *slot))
            }
            _ => None,
        });
        let mut survey = Survey {
            function,
            resolver,
            slots: slots.collect(),
            owners: FxHashMap::default(),
            released: BTreeSet::new(),
            handed_on: BTreeSet::new(),
            initializations: BTreeSet::new(),
            tested_parameters: BTreeSet::new(),
            tested_calls: FxHashSet::default(),
            numbers: FxHashMap::default(),
        };
        actions.events().for_each(|&action| survey.note_action(action));
        function.body.each_statement(&mut |statement| survey.note_statement(statement));
        function
            .body
            .each_expression(&mut |expression, usage| survey.note_expression(expression, usage));
        survey
    }

    fn note_action(&mut self, action: Action) {
        let node = match action {
            Action::Outcome(call, _) => return self.tested_calls.extend([ptr::from_ref(call)]),
            Action::Bounded(value, _) => {
                let variable = value.without_casts().variable();
                return self
                    .tested_parameters
                    .extend(variable.and_then(|it| self.resolver.parameter(it)));
            }
            Action::Evaluate(expression, _) => match expression.kind {
                ExprKind::Call(_) | ExprKind::Delete(_) => ptr::from_ref(expression).cast(),
                _ => return,
            },
            Action::Destroy(variable) => ptr::from_ref(variable).cast(),
            _ => return,
        };
        let next = self.numbers.len() as Number;
        self.numbers.entry(node).or_insert(next);
    }

    /// The number of a call, of a `delete`, or of the destruction of a variable.
    pub fn number<Node>(&self, node: &Node) -> Number {
        self.numbers.get(&ptr::from_ref(node).cast()).copied().unwrap_or(Number::MAX)
    }

    pub fn is_tested(&self, call: &Expr) -> bool {
        self.tested_calls.contains(&ptr::from_ref(call))
    }

    fn note_statement(&mut self, statement: &Stmt) {
        // A local's destructor may unlock what is locked through it, as a guard's does that gets
        // its mutex late.
        if let Stmt::Declare(variable, _) = statement
            && !variable.is_static()
            && variable.ty.record().is_some_and(|class| class.destructor.is_some())
        {
            let path = self.resolver.path_of_variable(variable);
            self.handed_on.extend((path.declaration() == Some(variable.id())).then_some(path));
        }
        match statement {
            Stmt::Declare(variable, Some(value)) => match self.slots.get(&variable.id()) {
                Some(&slot) => self.set_owner(value, Owner::Variable(slot)),
                // Such a pointer serves a cleanup attribute, or `pthread_cleanup_push`.
                None if value.ty.is_pointer()
                    && (variable.has_cleanup || variable.ty.target().record().is_none()) =>
                {
                    self.hand_on(value)
                }
                None => {}
            },
            Stmt::Initialize(_, value) | Stmt::Return(_, Some((value, _))) => {
                self.set_owner(value, Owner::Outliving)
            }
            _ => {}
        }
    }

    fn note_expression(&mut self, expression: &Expr, usage: Usage) {
        match &expression.kind {
            ExprKind::Lambda(lambda) => {
                lambda.function.body.each_expression_with_lambdas(&mut |inner, usage| {
                    self.handed_on.extend(self.unlocked_by(inner, usage));
                    if let Some(helper) =
                        inner.call().filter(|call| vocabulary::suggests_releasing(&call.name))
                    {
                        let operands = helper.receiver.iter().chain(&helper.arguments);
                        self.handed_on.extend(
                            operands.filter_map(|(operand, _)| self.resolver.path(operand)),
                        );
                    }
                })
            }
            ExprKind::Variable(variable) => {
                self.initializations.extend(variable.is_recursive_mutex.map(|is_recursive| {
                    let lock = self.resolver.path_of_variable(variable);
                    Initialization { lock, field: None, is_plain: !is_recursive }
                }))
            }
            ExprKind::Call(call) => self.note_call(expression, call, usage),
            ExprKind::List(parts) | ExprKind::Other(parts) => {
                parts.iter().for_each(|(part, _)| self.hand_on(part))
            }
            _ => {}
        }
    }

    fn note_call(&mut self, expression: &Expr, call: &Call, usage: Usage) {
        let is_followed = call.is(|callee| !callee.is_system && !callee.is_constructor);
        if let Some(value) = call.argument(0).filter(|_| self.assigned_guard(call).is_some()) {
            self.owners.insert(call, Owner::Variable(INCOMING));
            self.set_owner(value, Owner::Variable(INCOMING));
        } else if vocabulary::operation(call, &expression.ty, usage).is_some() {
            self.released.extend(self.unlocked_by(expression, usage));
        } else if let Some((mutex, is_plain)) = vocabulary::initialized_mutex(call) {
            let (lock, field) = (self.resolver.path(mutex), resolve::field(mutex));
            self.initializations.extend(lock.map(|lock| Initialization { lock, field, is_plain }));
        } else if !is_followed && !vocabulary::keeps_its_lock(call) {
            call.arguments.iter().for_each(|(argument, _)| self.hand_on(argument));
        }
    }

    fn set_owner(&mut self, value: &Expr, owner: Owner) {
        let value = value.without_casts();
        let calls =
            [value, value.without_copies().without_casts()].into_iter().filter_map(Expr::call);
        self.owners.extend(calls.map(|call| (ptr::from_ref(call), owner)));
    }

    fn hand_on(&mut self, value: &Expr) {
        let ty = match &value.without_casts().kind {
            ExprKind::Address(object) => &object.ty,
            _ => value.without_casts().ty.target(),
        };
        if ty.is_unknown()
            || ty.record().is_some_and(|class| class.name.is_empty())
            || vocabulary::is_lock_class(ty)
        {
            self.handed_on.extend(self.resolver.path(value));
        }
    }

    fn unlocked_by(&self, expression: &Expr, usage: Usage) -> Option<Path> {
        let (verb, locks) = vocabulary::operation(expression.call()?, &expression.ty, usage)?;
        (verb == Verb::Unlock).then(|| self.resolver.path(locks[0]))?
    }

    pub fn has_objects(&self) -> bool {
        !self.slots.is_empty()
    }

    pub fn slot(&self, expression: &Expr) -> Option<Slot> {
        self.slots.get(&expression.without_casts().variable()?.id()).copied()
    }

    pub fn assigned_guard(&self, call: &Call) -> Option<Slot> {
        let target = call.object().filter(|_| &*call.name == "operator=")?;
        self.slot(target).filter(|_| vocabulary::is_lock_class(&target.ty))
    }

    /// The slot of a local that holds a lock without being one.
    pub fn guard_slot(&self, lock: &Expr) -> Option<Slot> {
        let id = lock.without_casts().variable()?.id();
        let is_itself = self.resolver.path(lock).is_some_and(|path| path.declaration() == Some(id));
        let is_result = self.resolver.aliases.is_result_of_call(id);
        self.slot(lock).filter(|_| vocabulary::is_std_guard(&lock.ty) || !is_itself || is_result)
    }

    pub fn owner_of_result(&self, call: &Call) -> Owner {
        self.owners.get(&ptr::from_ref(call)).copied().unwrap_or(Owner::Temporary)
    }

    /// Whether a missing `unlock` would really be missing.
    pub fn can_follow(&self, lock: &Expr, path: &Path) -> bool {
        // The destructor of a reverse guard takes back what its constructor let go.
        let restores = self.function.declaration.name.starts_with('~') && path.is_borrowed();
        // A class that is no mutex may have a method named `lock`.
        let is_lock = vocabulary::is_mutex(lock) || self.released.contains(path);
        is_lock && !restores && !vocabulary::is_std_guard(&lock.ty)
    }
}
