//! Follows one pointer along a function's paths.

use std::collections::BTreeMap;
use std::iter;

use super::super::search::{Effect, Events, Tracker, key};
use super::super::syntax::{self, addressed, container, describe};
use super::events::{Event, Origin, Use};
use super::pointer::{Pointer, unwrapped};
use super::{Dereference, Reason};
use crate::flow::{Action, Path};
use crate::memory::Context;
use crate::tree::{Call, Expr, ExprKind, Function, Site, Stmt, TypeKind, Usage};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    #[default]
    Unknown,
    Spared,
    NotNull,
    /// `origin` is the event that made it null, or found it so.
    Null {
        origin: usize,
        may_have_changed: bool,
    },
}

/// Who can change a pointer without naming it.
#[derive(PartialEq)]
enum Reach {
    Nobody,
    /// Code that is given some object.
    Holders,
    Anybody,
}

pub struct Follower<'a, 'b> {
    function: &'b Function,
    events: &'b Events<Event<'a>>,
    pointer: Pointer<'a>,
    inputs: Vec<u64>,
    reach: Reach,
    /// Whether returning it is the use that counts, and no other does.
    follows_returns: bool,
}

impl<'a, 'b> Follower<'a, 'b> {
    pub fn new(
        context: &Context,
        function: &'b Function,
        events: &'b Events<Event<'a>>,
        pointer: Pointer<'a>,
        follows_returns: bool,
    ) -> Self {
        let inputs = pointer.inputs();
        let reach = if has_second_name(context, function, pointer) {
            Reach::Anybody
        } else if pointer.is_local(function) {
            Reach::Nobody
        } else if pointer.place.variables().iter().any(|it| it.is_static()) {
            Reach::Anybody
        } else {
            Reach::Holders
        };
        Follower { function, events, pointer, inputs, reach, follows_returns }
    }

    /// Whether a write to `place` may be one to the pointer, under another name.
    fn may_overlap(&self, place: &Expr) -> bool {
        let is_indirect = place.place().is_none_or(|it| it.variable.ty.is_reference());
        match (&place.kind, &self.pointer.place.kind) {
            (ExprKind::Member(_, written), ExprKind::Member(_, own)) => {
                written.symbol.id == own.symbol.id
                    || written.is_in_union && own.is_in_union
                    || self.reach != Reach::Nobody
                        && place.ty.record().is_some_and(|it| it.name == own.class)
            }
            (ExprKind::Index(..), ExprKind::Index(..)) => {
                place.ty.identity == self.pointer.place.ty.identity
            }
            (ExprKind::Member(..), _) => false,
            _ => {
                self.reach != Reach::Nobody
                    && is_indirect
                    && (place.ty.is_pointer() || place.ty.record().is_some_and(|it| !it.is_std))
            }
        }
    }

    /// Whether the call is likely to have a way to the pointer. One that prints a message is not,
    /// unless it is handed what holds the pointer.
    fn may_change(&self, call: &Call) -> bool {
        let operands = || call.receiver.iter().chain(&call.arguments);
        let is_mutable = |(value, usage): &(Expr, Usage)| {
            let target = value.ty.target();
            usage.can_change()
                || value.ty.is_pointer()
                    && !target.is_const
                    && matches!(
                        target.kind,
                        TypeKind::Record(_) | TypeKind::Void | TypeKind::Pointer(_)
                    )
        };
        let is_holder = |value: &Expr| {
            let spelling = addressed(value).unwrap_or(unwrapped(value)).spelling();
            spelling.is_some_and(|it| it != self.pointer.key && self.inputs.contains(&it))
        };
        if operands().any(|operand| is_mutable(operand) && is_holder(&operand.0)) {
            return true;
        }
        if call.is(|callee| callee.is_system) {
            // Another thread has its turn meanwhile.
            return ["wait", "lock", "once", "sleep", "join", "operator()"]
                .iter()
                .any(|word| call.name.contains(word));
        }
        let has_message = operands().any(|(value, _)| value.string_literal().is_some());
        !has_message && (self.reach == Reach::Anybody || operands().any(is_mutable))
    }

    fn counts(&self, how: Use, state: State) -> bool {
        let is_result = |origin| {
            matches!(
                self.events.get(origin),
                Some(Event::Store { origin: Some(Origin::Result(_)), .. })
            )
        };
        match how {
            Use::Returned => self.follows_returns,
            _ if self.follows_returns => false,
            // Null often stands for an empty array.
            Use::Offset | Use::PassedWithCount(_) => {
                matches!(state, State::Null { origin, .. } if is_result(origin))
            }
            Use::Dereferenced | Use::Passed(_) | Use::PartPassed => true,
        }
    }

    /// Whether the event ends what was known of the pointer.
    fn forgets(&self, event: &Event) -> bool {
        match *event {
            Event::Store { key, .. } => self.inputs.contains(&key),
            Event::Vouch(key) => key == self.pointer.key,
            Event::Change { key, place } => self.inputs.contains(&key) || self.may_overlap(place),
            Event::Call(call) => self.reach != Reach::Nobody && self.may_change(call),
            Event::Assertion(index) => {
                let name = describe(self.pointer.place);
                let last = name.rsplit(['>', '.', '*', ':']).next().unwrap_or_default();
                self.function.macros.assertions[index].mentions(last.trim_end_matches("[]"))
            }
            _ => false,
        }
    }

    /// Finds a use that comes just before the pointer's first test, with nothing in between that
    /// could have ruled out null.
    pub fn late_test(&self) -> Option<Dereference<'a>> {
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
        enum Seen {
            #[default]
            Nothing,
            Use(*const Expr),
            Enough,
        }
        let own = self.pointer.key;
        let (mut uses, mut tests) = (BTreeMap::new(), BTreeMap::new());
        // Most pointers are tested before any use, and so need no run.
        let mut is_used = false;
        self.events.own().find(|event| match **event {
            Event::Use { pointer, how, .. } if pointer.key == own => {
                is_used |= how.is_access();
                false
            }
            Event::Store { key, .. } if key == own => {
                is_used = false;
                false
            }
            Event::Test { pointer, is_weak: false, .. } => pointer.key == own && is_used,
            _ => false,
        })?;
        self.events.run(|event, seen: &mut Seen, path| match *event {
            Event::Use { pointer, at, how }
                if pointer.key == own && how.is_access() && *seen == Seen::Nothing =>
            {
                path.mark(pointer.place.site, "it is used here");
                uses.insert(key(at), (pointer.place, how));
                *seen = Seen::Use(key(at));
            }
            Event::Test { pointer, is_weak, .. } if pointer.key == own => {
                let first = match *seen {
                    Seen::Use(first) if !is_weak => Some((first, path.trace())),
                    _ => None,
                };
                let known = tests.entry(pointer.place.site).or_insert(first.clone());
                *known = known.take().filter(|_| first.is_some());
                *seen = Seen::Enough;
            }
            Event::Vouch(key) if key == own => *seen = Seen::Enough,
            Event::Assertion(_) | Event::Call(_) if self.forgets(event) => *seen = Seen::Enough,
            _ if self.forgets(event) => *seen = Seen::Nothing,
            _ => {}
        });
        let guards = null_guards(self.function);
        let (reason_site, (first, trace)) = tests.into_iter().find_map(|(site, first)| {
            first.filter(|_| guards.contains(&site)).map(|it| (site, it))
        })?;
        let (place, how) = uses[&first];
        let (name, reason) = (describe(place), Reason::TestedLater);
        Some(Dereference {
            name,
            site: place.site,
            how,
            reason,
            reason_site,
            is_sure: false,
            trace,
        })
    }
}

impl<'a> Tracker<Event<'a>> for Follower<'a, '_> {
    type State = State;

    fn is_bad(&self, state: &State) -> bool {
        matches!(state, State::Null { .. })
    }

    fn pardon(&self, state: &mut State) {
        *state = State::Unknown;
    }

    fn apply(&self, id: usize, event: &Event<'a>, state: &mut State, path: &mut Path) -> Effect {
        let (own, null) = (self.pointer.key, State::Null { origin: id, may_have_changed: false });
        match *event {
            Event::Spared(key) if key == own => *state = State::Spared,
            Event::Store { key, origin } if key == own => {
                *state = match origin.filter(|_| *state != State::Spared) {
                    Some(Origin::Constant(site)) => {
                        path.mark(site, "it becomes null here");
                        null
                    }
                    Some(Origin::Result(value)) => {
                        path.mark(value.site, "this gives null");
                        null
                    }
                    None => State::Unknown,
                }
            }
            Event::Test { pointer, is_null, is_weak } if pointer.key == own => {
                match (*state, is_null) {
                    (State::Null { may_have_changed: false, .. }, false) => path.end(),
                    (State::NotNull, true) if self.reach == Reach::Nobody => path.end(),
                    (_, false) => *state = State::NotNull,
                    // Once a result is tested, what follows is judged by the test.
                    (State::Null { origin, .. }, true)
                        if (is_weak || self.follows_returns)
                            && !self.counts(Use::Offset, *state) =>
                    {
                        *state = State::Null { origin, may_have_changed: false }
                    }
                    (_, true) => *state = null,
                }
            }
            Event::Use { pointer, at, how } if pointer.key == own && self.counts(how, *state) => {
                if how.is_access() && !self.is_bad(state) && *state != State::Spared {
                    *state = State::NotNull;
                }
                return Effect::Use(key(at));
            }
            _ if matches!(state, State::Unknown | State::Spared) => {}
            _ if self.forgets(event) => *state = State::Unknown,
            Event::Call(call) if self.reach != Reach::Nobody && !call.is(|it| it.is_system) => {
                if let State::Null { may_have_changed, .. } = state {
                    *may_have_changed = true;
                }
            }
            _ => {}
        }
        Effect::None
    }
}

/// Whether a lambda, a reference or another pointer can reach it. A call that only gets its address
/// may keep that, too.
fn has_second_name(context: &Context, function: &Function, pointer: Pointer) -> bool {
    let wholes = Vec::from_iter(
        iter::successors(Some(pointer.place), |it| container(it)).filter_map(Expr::spelling),
    );
    let captured = syntax::captured(function);
    wholes.iter().any(|whole| captured.contains(whole))
        || pointer.is_local(function)
            && context.graph(function).events().any(|action| match *action {
                Action::Evaluate(place, Usage::Escaped) => {
                    place.spelling().is_some_and(|it| wholes.contains(&it))
                }
                _ => false,
            })
}

/// The sites of the pointers that decide whether an `if` leaves.
fn null_guards(function: &Function) -> Vec<Site> {
    let mut sites = Vec::new();
    function.body.each_statement(&mut |statement| {
        if let Stmt::If { condition, then, .. } = statement
            && then.ends_by_leaving()
        {
            condition.each_part(Usage::Read, &mut |part, _| sites.push(part.site));
        }
    });
    sites
}
