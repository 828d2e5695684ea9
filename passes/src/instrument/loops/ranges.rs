//! Describes a loop's hoisted accesses to the runtime as strided ranges, which it validates at once.

use std::ops::Range;

use coretrace_abi::strided_range::{
    MAY_BE_CUT_SHORT, MUST_NOT_CHANGE, ROOT_MOVES, SKIPS_LAST, WORDS, WRITES,
};
use coretrace_abi::symbols::{Direction, RANGES_ARE_VALID};

use super::preheader::{AddRecurrence, Preheader};
use crate::analysis::loops::induction::Linear;
use crate::analysis::loops::plan::{Hoisted, Plan, WIDEST_SPAN};
use crate::backend::runtime;
use crate::ir::{Builder, Function, Inst, Predicate, Value};

/// Accesses from one base that share a strided range.
struct Group<'a> {
    first: &'a Hoisted,
    span: Range<i64>,
    flags: u32,
    has_origin: bool,
}

/// Where a function's loops write their ranges. It is no larger than need be, to spare recursive
/// functions the stack.
#[derive(Default)]
pub struct Scratch(Option<(Inst, usize)>);

impl Scratch {
    fn reserve(&mut self, function: Function, ranges: usize) -> Value {
        let start = Builder::at_start(function);
        let (alloca, most) = self.0.get_or_insert_with(|| (start.alloca(start.word(0), 8), 0));
        *most = ranges.max(*most);
        alloca.set_operand(0, start.word(8 * WORDS * *most as u64));
        **alloca
    }
}

/// Falls back to the original loop unless the runtime finds every range valid.
pub fn require_valid(plan: &Plan, preheader: &mut Preheader, last: Value, scratch: &mut Scratch) {
    let recurrence_of = |preheader: &mut Preheader, hoisted: &Hoisted, offset| {
        let linear = Linear::of_address(&hoisted.address).expect("a hoisted access");
        preheader.sum(&Linear { constant: offset, ..linear })
    };
    // Only after this is it known which loads the recurrences rely on.
    for input in plan.hoisted.iter().flat_map(|hoisted| hoisted.address.base.inputs()) {
        preheader.expand(input);
    }
    preheader.fail_if_any_wraps(last);

    let (groups, body) = (groups(plan, preheader), &plan.induction.body);
    let scratch = scratch.reserve(body.header().function(), groups.len());
    let common = if body.may_be_cut_short() { MAY_BE_CUT_SHORT } else { 0 };
    for (position, Group { first, span, flags, has_origin }) in (0..).zip(&groups) {
        let AddRecurrence { start, step } = recurrence_of(preheader, first, span.start);
        let root = first.address.base.root;
        let root_moves = *has_origin && !plan.induction.is_invariant(root);
        let root = if *has_origin { preheader.expand(root).start } else { start };
        let flags = u64::from(flags | common | if root_moves { ROOT_MOVES } else { 0 });
        let size_and_flags = preheader.builder.word((span.end - span.start) as u64 | flags << 32);
        store(&preheader.builder, scratch, position * WORDS, [start, step, root, size_and_flags]);
    }
    let builder = &preheader.builder;
    let arguments = [scratch, builder.word(groups.len() as u64), last];
    let verdict = runtime::query(builder, RANGES_ARE_VALID, builder.module.int_type(8), &arguments);
    preheader.fail_if(builder.compare(**verdict, Predicate::Equal, verdict.ty().constant(0)));
}

fn store(builder: &Builder, scratch: Value, first: u64, words: [Value; WORDS as usize]) {
    for (position, word) in (first..).zip(words) {
        let store = builder.store(word, builder.advance(scratch, builder.word(8 * position)));
        store.mark_unchecked();
    }
}

fn groups<'a>(plan: &'a Plan, preheader: &Preheader) -> Vec<Group<'a>> {
    let is_relied_on = |hoisted: &Hoisted| preheader.loaded_for(hoisted.access.inst).is_some();
    let relies_on_any = plan.hoisted.iter().any(is_relied_on);
    let flags_of = |hoisted: &Hoisted| {
        let writes = relies_on_any && hoisted.access.direction == Direction::Write;
        [
            (writes, WRITES),
            (is_relied_on(hoisted), MUST_NOT_CHANGE),
            (hoisted.skips_last, SKIPS_LAST),
        ]
        .into_iter()
        .fold(0, |flags, (is_set, flag)| if is_set { flags | flag } else { flags })
    };
    let mut groups: Vec<Group> = Vec::new();
    for hoisted in &plan.hoisted {
        let (flags, base) = (flags_of(hoisted), &hoisted.address.base);
        let hull =
            |span: &Range<i64>| span.start.min(hoisted.span.start)..span.end.max(hoisted.span.end);
        // Fields that must not change may lie on both sides of one that does.
        let straddles = |span: &Range<i64>| {
            const BOTH: u32 = WRITES | MUST_NOT_CHANGE;
            plan.hoisted.iter().any(|other| {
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
            group.has_origin |= hoisted.has_origin;
        } else {
            let Hoisted { span, has_origin, .. } = hoisted;
            groups.push(Group {
                first: hoisted,
                span: span.clone(),
                flags,
                has_origin: *has_origin,
            });
        }
    }
    groups
}
