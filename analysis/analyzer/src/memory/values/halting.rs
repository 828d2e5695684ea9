//! Calls that do not return, though the callee sometimes does or is not known not to.

use std::rc::Rc;

use heck::ToSnakeCase;
use serde::{Deserialize, Serialize};

use super::search::key;
use super::syntax;
use crate::flow::{self, Action, Analysis, Path, Range};
use crate::memory::{Context, Summary};
use crate::tree::{Call, ExprKind, Function, Variable};

/// Words in the names of functions that end the program or jump far, maybe through a pointer.
const FATAL_WORDS: &[&str] =
    &["abort", "bug", "die", "exit", "fatal", "longjmp", "oom", "panic", "throw", "unreachable"];

/// When a function returns. The default is whatever its arguments.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halting {
    /// What each argument is whenever it returns. It is empty if that can be anything.
    arguments: Vec<Range>,
    /// The arguments that it halts for and for no others, such as a log's fatal level.
    fatal: Vec<(usize, i64)>,
}

#[derive(PartialEq)]
pub enum Halt {
    Sure,
    Likely,
}

impl Halting {
    pub(super) fn returns_for(&self, index: usize, value: i64) -> bool {
        self.arguments.get(index).is_none_or(|range| range.admits(value))
    }
}

pub fn halt(context: &Context, call: &Call) -> Option<Halt> {
    let constants = || {
        let arguments = call.arguments.iter().enumerate();
        arguments.filter_map(|(index, (value, _))| Some((index, value.constant()?)))
    };
    let is_sure = call.is(|callee| callee.is_noreturn.get())
        || context.summary(call).is_some_and(|summary| {
            constants().any(|(index, value)| !summary.halting.returns_for(index, value))
        });
    if is_sure {
        return Some(Halt::Sure);
    }
    let is_likely = if call.is(|callee| callee.is_system) {
        // The first argument of glibc's `error` is the status to exit with, unless it is zero.
        matches!(&*call.name, "raise" | "kill" | "pthread_kill")
            || call.name.starts_with("exec")
            || matches!(&*call.name, "error" | "error_at_line")
                && call.argument(0).is_some_and(|status| status.constant() != Some(0))
    } else {
        let is_fatal =
            |summary: Rc<Summary>| constants().any(|it| summary.halting.fatal.contains(&it));
        sounds_fatal(call) || context.summary(call).is_some_and(is_fatal)
    };
    is_likely.then_some(Halt::Likely)
}

fn sounds_fatal(call: &Call) -> bool {
    let name = match call.object().map(|pointer| &pointer.kind) {
        Some(ExprKind::Member(_, field)) if call.name.is_empty() => field.symbol.short_name(),
        Some(ExprKind::Variable(variable)) if call.name.is_empty() => &variable.symbol.name,
        _ => &call.name,
    };
    let lowercase = name.to_ascii_lowercase();
    // The first test only saves time.
    FATAL_WORDS.iter().any(|word| lowercase.contains(word))
        && name.to_snake_case().split('_').any(|word| FATAL_WORDS.contains(&word))
}

pub fn summarize(context: &Context, function: &Function) -> Halting {
    let own = of_paths(context, function);
    if own == Halting::default() { passed_on(context, function).unwrap_or(own) } else { own }
}

/// What a wrapper takes over from a callee that it always hands a parameter to.
fn passed_on(context: &Context, function: &Function) -> Option<Halting> {
    let (mut found, mut changed) = (Vec::new(), Vec::new());
    function.body.each_expression(&mut |expression, usage| {
        changed.extend(expression.variable().filter(|_| usage.can_change()).map(Variable::id));
        let Some((call, summary)) =
            expression.call().and_then(|it| Some((it, context.summary(it)?)))
        else {
            return;
        };
        for ((argument, _), range) in call.arguments.iter().zip(&summary.halting.arguments) {
            let variable = argument.variable().filter(|_| !range.is_everything());
            found.extend(variable.map(|it| (key(expression), it.id(), range.clone())));
        }
    });
    let unconditional = (!found.is_empty()).then(|| syntax::unconditional(function, &|_| false))?;
    found.retain(|(call, variable, _)| unconditional.contains(call) && !changed.contains(variable));
    let range = |parameter: &Rc<Variable>| {
        found.iter().find(|it| it.1 == parameter.id()).map(|it| it.2.clone()).unwrap_or_default()
    };
    let arguments = Vec::from_iter(function.parameters.iter().map(range));
    (!arguments.iter().all(Range::is_everything)).then(|| Halting { arguments, fatal: Vec::new() })
}

fn of_paths(context: &Context, function: &Function) -> Halting {
    let graph = context.graph(function);
    let halts = |action: &Action| match action {
        Action::Evaluate(value, _) => {
            value.call().is_some_and(|call| halt(context, call) == Some(Halt::Sure))
        }
        Action::Exit { is_throw, .. } => *is_throw,
        _ => false,
    };
    // The graph has no exit where a function with a result runs off its end.
    let may_run_off = function.declaration.result.is_scalar() && !function.body.ends_by_leaving();
    if may_run_off || function.parameters.is_empty() || !graph.events().any(halts) {
        return Halting::default();
    }
    let events = graph.map(|action| match action {
        _ if halts(action) => Some(Event::Halt),
        Action::Exit { .. } => Some(Event::Return),
        _ => None,
    });
    let nothing = vec![Range::of_values([]); function.parameters.len()];
    let mut ends = Ends { returning: nothing.clone(), halting: nothing };
    flow::run(&events, &mut ends);
    let numbers =
        ends.halting.iter().enumerate().filter(|it| !function.parameters[it.0].ty.is_pointer());
    let fatal = numbers.filter_map(|(index, range)| Some((index, range.constant()?))).collect();
    let is_free = ends.returning.iter().all(Range::is_everything);
    Halting { arguments: if is_free { Vec::new() } else { ends.returning }, fatal }
}

/// What each argument can be at either end.
struct Ends {
    returning: Vec<Range>,
    halting: Vec<Range>,
}

enum Event {
    Halt,
    Return,
}

impl Analysis for Ends {
    type Event = Event;
    type State = ();

    fn apply(&mut self, event: &Event, (): &mut (), path: &mut Path) {
        let arguments = match event {
            Event::Halt => &mut self.halting,
            Event::Return => &mut self.returning,
        };
        for (index, range) in arguments.iter_mut().enumerate() {
            *range = range.union(&path.parameter(index));
        }
        path.end();
    }
}
