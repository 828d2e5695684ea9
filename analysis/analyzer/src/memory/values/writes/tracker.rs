//! Follows one object along a function's paths.

use super::super::search::{Effect, Events, Tracker, key};
use super::events::Event;
use super::object::Object;
use crate::flow::Path;
use crate::tree::ExprKind;

/// A jump can pass the declaration, so an object is unset from the function's entry.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    #[default]
    Unset,
    /// The event `fill` has not set it if its result was one of the failures whose bits these are.
    Failed {
        fill: usize,
        failures: u32,
    },
    Set,
}

pub struct Follower<'a, 'b> {
    pub events: &'b Events<Event<'a>>,
    pub object: &'b Object<'a>,
}

impl Follower<'_, '_> {
    /// The failures of `fill` that remain possible after `event`, as bits.
    fn remaining(&self, fill: usize, event: &Event) -> u32 {
        let Some(Event::Fill { call, failures, holder, .. }) = self.events.get(fill) else {
            return 0;
        };
        match *event {
            Event::Tested(tested, bound) => {
                let is_result = match &tested.without_casts().kind {
                    ExprKind::Assign(target, _) => target.spelling() == *holder,
                    _ => {
                        key(tested.without_casts()) == key(call)
                            || holder.is_some() && tested.spelling() == *holder
                    }
                };
                // `-f()` is a cast, too.
                let is_plain = !matches!(tested.kind, ExprKind::Cast(_));
                let admitted = failures.iter().enumerate().filter(|(_, it)| bound.admits(**it));
                match is_result {
                    true => admitted.filter(|_| is_plain).map(|(bit, _)| 1 << bit).sum(),
                    false => u32::MAX,
                }
            }
            Event::Mentioned(variable) if Some(variable) == *holder => 0,
            Event::Assertion if holder.is_some() => 0,
            _ => u32::MAX,
        }
    }
}

impl<'a> Tracker<Event<'a>> for Follower<'a, '_> {
    type State = State;

    fn is_bad(&self, state: &State) -> bool {
        *state != State::Set
    }

    fn is_settled(&self, state: &State) -> bool {
        *state == State::Set
    }

    fn pardon(&self, state: &mut State) {
        *state = State::Set;
    }

    fn apply(&self, id: usize, event: &Event<'a>, state: &mut State, path: &mut Path) -> Effect {
        match event {
            Event::Declare(variable) if variable.id() == self.object.variable.id() => {
                *state = State::Unset
            }
            Event::Write(object) | Event::Escape(object) if object.overlaps(self.object) => {
                *state = State::Set
            }
            Event::Read { object, at, .. } if object.is(self.object) => {
                return Effect::Use(key(at));
            }
            Event::Fill { object, call, failures, .. }
                if object.overlaps(self.object) && *state != State::Set =>
            {
                path.mark(call.site, "this call fails, and does not set it");
                *state = State::Failed { fill: id, failures: (1 << failures.len()) - 1 }
            }
            _ => {
                if let State::Failed { fill, failures } = state {
                    *failures &= self.remaining(*fill, event);
                    if *failures == 0 {
                        *state = State::Set;
                        return Effect::Cleared;
                    }
                }
            }
        }
        Effect::None
    }
}
