//! Describes a loop's covered accesses to the runtime, and asks whether they are all good.

use std::ops::Range;

use coretrace_abi::strided_range::{
    MAY_BE_CUT_SHORT, MUST_NOT_CHANGE, ROOT_MOVES, SKIPS_LAST, WORDS, WRITES,
};
use coretrace_abi::symbols::{Direction, RANGES_ARE_VALID};

use super::forecast::{Forecast, Line};
use super::motion::Linear;
use super::plan::{Covered, Plan};
use crate::ir::{Builder, Function, Inst, Predicate, Value};
use crate::runtime;
use crate::selection::UNCHECKED_INSTRUCTION;

/// Bounds the code that one loop's test takes.
pub const MOST_BASES: u64 = 32;

/// Accesses further apart than this may well be in different objects.
pub const WIDEST_SPAN: i64 = 4096;

/// Accesses from one base that share a sweep.
struct Group<'a> {
    first: &'a Covered,
    span: Range<i64>,
    flags: u32,
    has_origin: bool,
}

/// Where a function's loops write their sweeps. It is no larger than need be, for the sake of recursion.
#[derive(Default)]
pub struct Scratch(Option<(Inst, usize)>);

impl Scratch {
    fn with_room(&mut self, function: Function, sweeps: usize) -> Value {
        let start = Builder::at_start(function);
        let (alloca, most) = self.0.get_or_insert_with(|| (start.alloca(start.word(0), 8), 0));
        *most = sweeps.max(*most);
        alloca.set_operand(0, start.word(8 * WORDS * *most as u64));
        **alloca
    }
}

/// The forecast fails unless the runtime says so.
pub fn require_good(plan: &Plan, forecast: &mut Forecast, last: Value, scratch: &mut Scratch) {
    let line_of = |forecast: &mut Forecast, covered: &Covered, offset| {
        let linear = Linear::of_address(&covered.address).expect("a covered access");
        forecast.sum(&Linear { constant: offset, ..linear })
    };
    // Only after this is it known which loads the lines rely on.
    for input in plan.covered.iter().flat_map(|covered| covered.address.base.inputs()) {
        forecast.line(input);
    }
    forecast.fail_if_any_wraps(last);

    let (groups, body) = (groups(plan, forecast), &plan.motions.body);
    let scratch = scratch.with_room(body.header().function(), groups.len());
    let common = if body.may_be_cut_short() { MAY_BE_CUT_SHORT } else { 0 };
    for (position, Group { first, span, flags, has_origin }) in (0..).zip(&groups) {
        let Line { start, step } = line_of(forecast, first, span.start);
        let root = first.address.base.root;
        let root_moves = *has_origin && !plan.motions.is_fixed(root);
        let root = if *has_origin { forecast.line(root).start } else { start };
        let flags = u64::from(flags | common | if root_moves { ROOT_MOVES } else { 0 });
        let size_and_flags = forecast.builder.word((span.end - span.start) as u64 | flags << 32);
        store(&forecast.builder, scratch, position * WORDS, [start, step, root, size_and_flags]);
    }
    let builder = &forecast.builder;
    let arguments = [scratch, builder.word(groups.len() as u64), last];
    let verdict = runtime::query(builder, RANGES_ARE_VALID, builder.module.int_type(8), &arguments);
    forecast.fail_if(builder.compare(**verdict, Predicate::Equal, verdict.ty().constant(0)));
}

fn store(builder: &Builder, scratch: Value, first: u64, words: [Value; WORDS as usize]) {
    for (position, word) in (first..).zip(words) {
        let store = builder.store(word, builder.advance(scratch, builder.word(8 * position)));
        store.set_metadata(UNCHECKED_INSTRUCTION, &[]);
    }
}

fn groups<'a>(plan: &'a Plan, forecast: &Forecast) -> Vec<Group<'a>> {
    let is_relied_on = |covered: &Covered| forecast.loaded_for(covered.access.inst).is_some();
    let relies_on_any = plan.covered.iter().any(is_relied_on);
    let flags_of = |covered: &Covered| {
        let writes = relies_on_any && covered.access.direction == Direction::Write;
        [
            (writes, WRITES),
            (is_relied_on(covered), MUST_NOT_CHANGE),
            (covered.skips_last, SKIPS_LAST),
        ]
        .into_iter()
        .fold(0, |flags, (is_set, flag)| if is_set { flags | flag } else { flags })
    };
    let mut groups: Vec<Group> = Vec::new();
    for covered in &plan.covered {
        let (flags, base) = (flags_of(covered), &covered.address.base);
        let hull =
            |span: &Range<i64>| span.start.min(covered.span.start)..span.end.max(covered.span.end);
        // Fields that must not change may lie on both sides of one that does.
        let straddles = |span: &Range<i64>| {
            const BOTH: u32 = WRITES | MUST_NOT_CHANGE;
            plan.covered.iter().any(|other| {
                other.span.start < span.end
                    && span.start < other.span.end
                    && other.address.base == *base
                    && (flags | flags_of(other)) & BOTH == BOTH
            })
        };
        let can_join = |group: &&mut Group| {
            let span = hull(&group.span);
            (group.flags, &group.first.address.base) == (flags, base)
                && i128::from(span.end) - i128::from(span.start) <= WIDEST_SPAN.into()
                && !straddles(&span)
        };
        if let Some(group) = groups.iter_mut().find(can_join) {
            group.span = hull(&group.span);
            group.has_origin |= covered.has_origin;
        } else {
            let Covered { span, has_origin, .. } = covered;
            groups.push(Group {
                first: covered,
                span: span.clone(),
                flags,
                has_origin: *has_origin,
            });
        }
    }
    groups
}
