//! What a function's actions mean for the objects that it must set.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::super::library::{self, Need};
use super::super::search::{Events, key};
use super::super::syntax::{self, ExprSet, addressed, container, without_offset};
use super::object::Object;
use super::summary::Parameter;
use crate::flow::{Action, Bound};
use crate::memory::Context;
use crate::tree::{Call, Expr, ExprKind, Function, Site, Storage, TypeKind, Usage, Variable};

#[derive(Clone)]
pub enum Event<'a> {
    Declare(&'a Variable),
    Write(Object<'a>),
    /// Code out of sight can write it from here on.
    Escape(Object<'a>),
    /// `reader` is the callee that reads it, if the function does not itself.
    Read {
        object: Object<'a>,
        at: &'a Expr,
        site: Site,
        reader: Option<&'a Call>,
    },
    /// The call sets it, unless its result is one of `failures`. `holder` gets that result.
    Fill {
        object: Object<'a>,
        call: &'a Expr,
        failures: Vec<i64>,
        holder: Option<u64>,
    },
    Tested(&'a Expr, Bound),
    /// A variable is used in some way other than a plain test.
    Mentioned(u64),
    /// An assertion that the build has removed.
    Assertion,
    Return,
}

impl<'a> Event<'a> {
    pub fn filler(&self) -> Option<&'a Expr> {
        match self {
            Event::Fill { call, .. } => Some(call),
            _ => None,
        }
    }
}

/// Whether a declaration gives its variable a value. In C++, one that does not still calls a plain
/// struct's constructor, at the site of the name.
pub fn initializes(variable: &Variable, value: Option<&Expr>) -> bool {
    let is_implicit = |value: &Expr| {
        value.site == variable.site
            && value
                .call()
                .is_some_and(|it| it.is(|it| it.is_constructor) && it.arguments.is_empty())
    };
    value.is_some_and(|value| !is_implicit(value))
}

pub fn of<'a>(
    context: &Context<'a>,
    function: &Function,
    is_followed: &dyn Fn(&Variable) -> bool,
) -> Events<Event<'a>> {
    let mut reader = Reader {
        context,
        is_followed,
        holders: syntax::holders(function),
        claimed: ExprSet::default(),
        events: FxHashMap::default(),
    };
    // An operand's meaning depends on what is around it, and that is evaluated after it.
    let actions = Vec::from_iter(context.graph(function).events());
    actions.into_iter().rev().for_each(|&action| reader.survey(action));
    Events::new(context, function, |action, emit| match action {
        Action::Declare { variable, value, .. } if is_followed(variable) => {
            emit(Event::Declare(variable));
            if initializes(variable, value) {
                emit(Event::Write(Object::whole(variable)));
            }
        }
        Action::Evaluate(expression, usage) => {
            reader.events.get(&key(expression)).into_iter().flatten().cloned().for_each(&mut *emit);
            match &expression.kind {
                ExprKind::Variable(variable) if usage != Usage::Tested && !usage.can_change() => {
                    emit(Event::Mentioned(variable.id()))
                }
                ExprKind::Compare(..) | ExprKind::Not(_) => {
                    expression.variables().iter().for_each(|it| emit(Event::Mentioned(it.id())))
                }
                ExprKind::Constant(0) => {
                    let mut assertions = function.macros.assertions.iter();
                    if assertions.any(|it| it.site == expression.site) {
                        emit(Event::Assertion);
                    }
                }
                _ => {}
            }
        }
        Action::Bounded(tested, bound) => emit(Event::Tested(tested, bound)),
        Action::Exit { is_throw: false, .. } => emit(Event::Return),
        _ => {}
    })
}

struct Reader<'a, 'b> {
    context: &'b Context<'a>,
    is_followed: &'b dyn Fn(&Variable) -> bool,
    holders: FxHashMap<*const Expr, u64>,
    /// The expressions whose meaning is known from what is around them.
    claimed: ExprSet,
    events: FxHashMap<*const Expr, Vec<Event<'a>>>,
}

impl<'a> Reader<'a, '_> {
    fn survey(&mut self, action: Action<'a>) {
        match action {
            Action::Declare { variable, value: Some(value), .. } if variable.ty.is_reference() => {
                self.escape(value, Object::of(value.without_casts()))
            }
            Action::Evaluate(expression, usage) if self.claimed.insert(key(expression)) => {
                self.evaluate(expression, usage)
            }
            _ => {}
        }
    }

    fn evaluate(&mut self, expression: &'a Expr, usage: Usage) {
        match &expression.kind {
            ExprKind::Call(call) => return self.call(expression, call, usage),
            // Among these are builtins that do not evaluate their operands, and `asm`.
            ExprKind::Other(parts) => {
                return parts.iter().for_each(|(part, _)| self.escape(part, Object::of(part)));
            }
            ExprKind::Compare(..) => return,
            _ => {}
        }
        let Some((object, mention)) = Object::of(expression) else {
            match Object::behind(expression) {
                Some((_, mention)) if usage == Usage::Tested => self.claim(expression, mention),
                found => self.escape(expression, found),
            }
            return;
        };
        self.claim(expression, mention);
        match usage {
            _ if !(self.is_followed)(object.variable) => {}
            Usage::Discarded => {}
            Usage::Escaped => self.add(expression, Event::Escape(Object::whole(object.variable))),
            Usage::Overwritten => self.add(expression, Event::Write(object)),
            _ => {
                let (at, site) = (expression, mention.site);
                self.add(at, Event::Read { object: object.clone(), at, site, reader: None });
                if usage.can_change() {
                    self.add(at, Event::Write(object));
                }
            }
        }
    }

    fn add(&mut self, at: &Expr, event: Event<'a>) {
        self.events.entry(key(at)).or_default().push(event);
    }

    /// Claims all that lies between an expression and the mention of its variable.
    fn claim(&mut self, outer: &Expr, mention: &Expr) {
        self.claimed.insert(key(outer));
        if key(outer) != key(mention) {
            let first = outer.operands(Usage::Read).first().map(|&(first, _)| first);
            first.into_iter().for_each(|first| self.claim(first, mention));
        }
    }

    fn escape(&mut self, at: &'a Expr, found: Option<(Object<'a>, &'a Expr)>) {
        if let Some((object, mention)) = found.filter(|(it, _)| (self.is_followed)(it.variable)) {
            self.claim(at, mention);
            self.add(at, Event::Escape(Object::whole(object.variable)));
        }
    }

    fn call(&mut self, at: &'a Expr, call: &'a Call, usage: Usage) {
        if let Some(receiver) = call.object().filter(|_| !call.name.is_empty())
            && let Some((object, mention)) = Object::of(receiver.without_casts())
        {
            match &*call.name {
                "operator=" if (self.is_followed)(object.variable) => {
                    self.claim(receiver, mention);
                    self.add(at, Event::Write(object));
                }
                _ => self.escape(receiver, Some((object, mention))),
            }
        }
        let mut afterwards = Vec::new();
        for (index, (argument, binding)) in call.arguments.iter().enumerate() {
            let found = match binding.can_change() {
                true => Object::of(argument.without_casts()),
                false if argument.ty.is_pointer() => Object::behind(argument),
                false => None,
            };
            let Some((object, mention)) = found.filter(|(it, _)| (self.is_followed)(it.variable))
            else {
                continue;
            };
            self.claim(argument, mention);
            let parameter = self.parameter(call, index, argument, &object);
            for members in &parameter.reads {
                let object = object.part(members);
                self.add(at, Event::Read { object, at, site: mention.site, reader: Some(call) });
            }
            // A caller that casts the result away, or hands it on, may know more.
            let holder = self.holders.get(&key(at)).copied();
            let is_result_seen =
                holder.is_some() || matches!(usage, Usage::Tested | Usage::Discarded);
            afterwards.extend(match parameter.written {
                _ if is_result_seen && !parameter.failures.is_empty() => {
                    vec![Event::Fill { object, call: at, failures: parameter.failures, holder }]
                }
                Some(parts) => parts.iter().map(|it| Event::Write(object.part(it))).collect(),
                None if may_reach_whole(call, argument) => {
                    vec![Event::Escape(Object::whole(object.variable))]
                }
                None => vec![Event::Escape(object)],
            });
        }
        afterwards.into_iter().for_each(|event| self.add(at, event));
    }

    /// What the callee does with the object that it gets.
    fn parameter(&self, call: &Call, index: usize, argument: &Expr, object: &Object) -> Parameter {
        if let Some(summary) = self.context.summary(call) {
            return summary.writes.parameter(call, index, argument);
        }
        let members = library::members_read(call, index).iter().map(|&name| vec![Arc::from(name)]);
        let mut reads = Vec::from_iter(members);
        let is_string =
            library::need(call, index) == Some(Need::String) || library::prints_string(call, index);
        if is_string || library::updates(call, index) {
            reads.push(Vec::new());
        }
        let is_input = call.is(|callee| callee.is_system && !callee.is_std)
            && argument.ty.target().is_const
            && library::need(call, index).is_some();
        // A summary does not pass on the failures of the calls in it.
        let is_local = object.variable.storage == Storage::Automatic;
        let failures = if is_local { library::failures(call, index) } else { Vec::new() };
        Parameter { reads, written: is_input.then(Vec::new), failures }
    }
}

/// Whether a callee that gets a member may go on to the object around it: by writing past its end,
/// or by a cast such as `container_of`.
fn may_reach_whole(call: &Call, argument: &Expr) -> bool {
    let part = addressed(argument).unwrap_or(without_offset(argument));
    let is_record = matches!(part.ty.kind, TypeKind::Record(_));
    container(part).is_some()
        && (library::writes_bytes(call) && !matches!(part.ty.kind, TypeKind::Array(_))
            || is_record && !call.is(|callee| callee.is_system))
}
