//! The inline tests that spare most calls of the C library their hooks.
//!
//! A hook does nothing when the ranges that its rules name are addressable. So it is skipped if one
//! shadow byte vouches for a range that holds each of them, or if the range is in a string literal,
//! which is never freed or poisoned. A test may fail needlessly, since the hook looks again.

use coretrace_abi::libc_calls::{Argument, FUNCTIONS, Rule, slot};
use coretrace_abi::symbols::WHOLE_STRINGS;

use crate::analysis::libc_calls::LibcCall;
use crate::backend::shadow::Shadow;
use crate::backend::{Bound, runtime};
use crate::ir::{Builder, Value};

/// What must hold for a rule to have nothing to report.
#[derive(Clone, Copy)]
pub enum Test {
    /// The argument is good for this size.
    Range(Argument, Size),
    /// The user has not asked for strings to be checked to their ends.
    NotStrict,
    /// The hook before the call has left nothing for the one after it.
    NothingNoted,
}

#[derive(Clone, Copy)]
pub enum Size {
    Bytes(usize),
    /// `(count, item size)`: as many items as the argument says.
    Given(Argument, Option<Argument>),
    /// `(item size)`: as many items as the call returns.
    Returned(Option<Argument>),
    /// The length that the call returns, and a terminator.
    Measured,
    /// `(length, limit)`: up to the end of the match that the call returns, or without one the limit.
    Matched(usize, Option<Argument>),
}

/// The tests that stand for the hook before the call, if its rules all have some.
pub fn before(libc: &LibcCall) -> Option<Vec<Test>> {
    all(libc, Rule::applies_before, |rule| match rule {
        Rule::Text(string, _) if constant_size(libc, string).is_some() => Some(vec![]),
        Rule::Items(_, pointer, count, size) => {
            Some(vec![Test::Range(pointer, Size::Given(count, size))])
        }
        Rule::Fill(..) if libc.object_size.is_none() => Some(vec![]),
        Rule::Take(_, count, size @ Some(_)) => {
            Some(vec![Test::Range(0, Size::Given(count, size))])
        }
        Rule::Compare { limit, .. } => {
            // A comparison ends with the shorter string at the latest.
            let constant = [0, 1].into_iter().find_map(|side| constant_size(libc, side));
            let known_limit = limit.and_then(|limit| libc.argument(limit).as_constant());
            let size = match constant {
                Some(size) => {
                    Size::Bytes(size.min(known_limit.map_or(size, |limit| limit as usize)))
                }
                None => Size::Given(limit?, None),
            };
            Some([0, 1].into_iter().flat_map(|side| start_of_string(libc, side, size)).collect())
        }
        _ => None,
    })
}

/// Like [`before`], for the hook after the call.
pub fn after(libc: &LibcCall) -> Option<Vec<Test>> {
    all(libc, Rule::applies_after, |rule| match rule {
        Rule::Measure(_) => Some(start_of_string(libc, 0, Size::Measured)),
        Rule::Search(limit) if FUNCTIONS[libc.row].is_strict => {
            Some(start_of_string(libc, 0, Size::Matched(1, limit)))
        }
        // The others, such as `rawmemchr`, go on past a terminator, even that of a constant.
        Rule::Search(limit) => Some(vec![Test::Range(0, Size::Matched(1, limit))]),
        Rule::SearchText => {
            Some(start_of_string(libc, 0, Size::Matched(constant_size(libc, 1)? - 1, None)))
        }
        Rule::Fill(pointer, _, size) => Some(vec![Test::Range(pointer, Size::Returned(size))]),
        Rule::Take(..) => Some(vec![Test::NothingNoted]),
        _ => None,
    })
}

fn all(
    libc: &LibcCall,
    applies: fn(Rule) -> bool,
    tests_of: impl Fn(Rule) -> Option<Vec<Test>>,
) -> Option<Vec<Test>> {
    let rules = libc.live_rules().copied().filter(|&rule| applies(rule));
    let tests: Vec<Vec<Test>> = rules.map(tests_of).collect::<Option<_>>()?;
    (!libc.is_wide()).then(|| tests.concat())
}

/// The tests for a string of which the call reads `size` bytes, and nothing past the terminator.
fn start_of_string(libc: &LibcCall, string: Argument, size: Size) -> Vec<Test> {
    match constant_size(libc, string) {
        Some(_) => vec![],
        None if FUNCTIONS[libc.row].is_strict => vec![Test::Range(string, size), Test::NotStrict],
        None => vec![Test::Range(string, size)],
    }
}

/// The size of an argument with its terminator, if it is a string literal that has one. A constant array
/// with an address of its own does not count, since the program may poison it.
fn constant_size(libc: &LibcCall, string: Argument) -> Option<usize> {
    let literal = libc.argument(string).as_global().filter(|global| global.is_mergeable())?;
    let bytes = literal.constant_text()?;
    Some(bytes.iter().position(|&byte| byte == 0)? + 1)
}

/// Emits tests at one place.
pub struct Tester<'a> {
    pub builder: &'a Builder,
    pub shadow: Shadow,
    /// Gives the word that is in a slot there.
    pub slot: &'a dyn Fn(usize) -> Value,
    pub result: Value,
}

impl Tester<'_> {
    /// Whether any test fails. It is frozen, so that it is an instruction even between constants.
    pub fn any_fails(&self, tests: &[Test]) -> Value {
        let bounds = Vec::from_iter(tests.iter().flat_map(|&test| self.bounds(test)));
        self.builder.freeze(self.builder.any(bounds.iter().map(|bound| bound.fails(self.builder))))
    }

    fn bounds(&self, test: Test) -> Vec<Bound> {
        let builder = self.builder;
        let is_zero = |value| vec![Bound { value, limit: builder.word(0) }];
        match test {
            Test::Range(pointer, size) => {
                let pointer = self.argument(pointer);
                self.shadow.range_bounds(builder, pointer, self.size(size, pointer)).into()
            }
            Test::NotStrict => {
                is_zero(runtime::load_word(builder, runtime::data(builder, WHOLE_STRINGS)))
            }
            Test::NothingNoted => is_zero((self.slot)(slot::SCRATCH)),
        }
    }

    fn argument(&self, position: Argument) -> Value {
        (self.slot)(slot::FIRST_ARGUMENT + usize::from(position))
    }

    fn size(&self, size: Size, start: Value) -> Value {
        let (builder, result) = (self.builder, self.result);
        match size {
            Size::Bytes(bytes) => builder.word(bytes as u64),
            Size::Given(count, item_size) => self.product(self.argument(count), item_size),
            Size::Returned(item_size) => self.product(result, item_size),
            Size::Measured => builder.add(result, builder.word(1)),
            Size::Matched(length, limit) => {
                let matched = builder.add(builder.sub(result, start), builder.word(length as u64));
                let unmatched = limit.map_or(builder.word(u64::MAX), |limit| self.argument(limit));
                let is_found = Bound { value: result, limit: builder.word(0) }.fails(builder);
                builder.select(is_found, matched, unmatched)
            }
        }
    }

    /// The size of `count` items, or else one that is too large to pass. The factors' upper halves are
    /// kept, so a product that wraps cannot look small.
    fn product(&self, count: Value, item_size: Option<Argument>) -> Value {
        let builder = self.builder;
        let item_size = item_size.map(|position| self.argument(position));
        let Some(item_size) = item_size.filter(|size| size.as_constant() != Some(1)) else {
            return count;
        };
        let upper_halves = builder.and(builder.or(count, item_size), builder.word(u64::MAX << 32));
        builder.or(builder.mul(count, item_size), upper_halves)
    }
}
