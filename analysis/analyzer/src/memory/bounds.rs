//! Finds accesses that are sure to leave a local array.

use std::ptr;

use super::{Context, ranges};
use crate::flow::{self, Action, Graph};
use crate::models::Effect;
use crate::tree::{
    Call, Expr, ExprKind, Function, Operator, Place, Site, Storage, TypeKind, Usage,
};

pub struct Overrun {
    pub site: Site,
    pub buffer: String,
    pub declared_at: Site,
    pub is_write: bool,
    pub extent: Extent,
}

pub enum Extent {
    Index {
        index: i64,
        length: u64,
    },
    /// `bytes` is `None` where nothing limits them.
    Call {
        function: String,
        bytes: Option<u64>,
        room: u64,
    },
}

pub fn find(context: &Context, function: &Function) -> Vec<Overrun> {
    let (mut has_buffer, mut addressed) = (false, Vec::new());
    function.body.each_expression(&mut |expression, _| {
        let is_array =
            matches!(expression.ty.kind, TypeKind::Array(_)) || expression.ty.is_std(&["array"]);
        has_buffer |= is_array && expression.place().is_some();
        if let ExprKind::Address(object) = &expression.kind {
            has_buffer |= object.place().is_some();
            addressed.extend(matches!(object.kind, ExprKind::Index(..)).then_some(&**object));
        }
    });
    if !has_buffer || function.has_undecided_branches {
        return Vec::new();
    }
    let search = Search { context, function, graph: &flow::build(function), addressed };
    let overruns = search.graph.events().filter_map(|action| match *action {
        Action::Evaluate(expression, usage) => search.overrun(expression, usage),
        _ => None,
    });
    let overruns: Vec<_> = overruns.collect();
    let is_reached = |access: &Expr| {
        search.graph.reaches(
            |action| matches!(action, Action::Evaluate(other, _) if ptr::eq(*other, access)),
        )
    };
    overruns
        .into_iter()
        .filter(|(access, _)| is_reached(access))
        .map(|(_, overrun)| overrun)
        .collect()
}

struct Search<'a, 'tree> {
    context: &'a Context<'a>,
    function: &'tree Function,
    graph: &'a Graph<Action<'tree>>,
    /// The elements of which only the address is taken.
    addressed: Vec<&'tree Expr>,
}

impl<'tree> Search<'_, 'tree> {
    fn overrun(&self, access: &'tree Expr, usage: Usage) -> Option<(&'tree Expr, Overrun)> {
        let overrun = match &access.kind {
            ExprKind::Index(..) | ExprKind::Dereference(_) => {
                let (array, index) = subscript(access)?;
                self.element(access, usage, array, index)
            }
            ExprKind::Call(call) if call.is_std(&["operator[]"]) => self.element(
                access,
                usage,
                call.object().filter(|array| array.ty.is_std(&["array"]))?,
                call.argument(0)?,
            ),
            ExprKind::Call(call) => self.context.effects(call).find_map(|effect| match effect {
                Effect::Writes { buffer, size } => self.write(access, call, *buffer, *size),
                _ => None,
            }),
            _ => None,
        };
        Some((access, overrun?))
    }

    fn range(&self, value: &Expr, user: &Expr) -> Option<ranges::Range> {
        ranges::of(self.context, value, user, self.function, self.graph)
    }

    /// The local that is, or has, this object.
    fn local<'e>(&self, object: &'e Expr) -> Option<Place<'e>> {
        if let ExprKind::Index(base, _) = &object.kind
            && let ExprKind::Address(rows) = &base.kind
        {
            return self.local(rows);
        }
        let place = object.place()?;
        let is_own =
            place.variable.storage == Storage::Automatic && !place.variable.ty.is_reference();
        (is_own && place.fields.iter().all(|field| !field.ty.is_reference())).then_some(place)
    }

    fn element(&self, access: &Expr, usage: Usage, array: &Expr, index: &Expr) -> Option<Overrun> {
        let (local, length) = (self.local(array)?, array.ty.size?.checked_div(access.ty.size?)?);
        // Such a member stands for a flexible one, with room behind it in a union.
        if length <= 1 && !local.fields.is_empty() {
            return None;
        }
        let is_row = matches!(access.ty.kind, TypeKind::Array(_));
        let is_address = !is_row
            && (usage == Usage::Escaped
                || self.addressed.iter().any(|&other| ptr::eq(other, access)));
        let valid = 0..i64::try_from(length).ok()? + i64::from(is_address);
        let index = self.range(index, access)?.into_iter().find(|index| !valid.contains(index))?;
        Some(overrun(access, &local, usage.can_change(), Extent::Index { index, length }))
    }

    fn write(
        &self,
        access: &Expr,
        call: &Call,
        buffer: usize,
        size: Option<usize>,
    ) -> Option<Overrun> {
        let (object, offset) = self.target(call.argument(buffer)?, access)?;
        // Clearing several members through the address of the first is an old habit.
        let local = self.local(object).filter(|local| {
            local.fields.is_empty() || matches!(object.ty.kind, TypeKind::Array(_))
        })?;
        let room = object.ty.size?.saturating_sub(offset);
        let bytes = match (size, &call.arguments[buffer + 1..]) {
            (Some(size), _) => Some(self.range(call.argument(size)?, access)?[1].try_into().ok()?),
            (None, []) => None,
            (None, [(text, _)]) => {
                // Either makes the result shorter than the literal.
                let is_plain =
                    |(text, _): &(&str, u64)| !text.contains("\\000") && !text.contains("%%");
                Some(text.string_literal().filter(is_plain)?.1)
            }
            _ => return None,
        };
        let extent = Extent::Call { function: call.name.to_string(), bytes, room };
        bytes.is_none_or(|bytes| bytes > room).then(|| overrun(access, &local, true, extent))
    }

    /// The object that a pointer points into, and how many bytes in at most.
    fn target<'e>(&self, pointer: &'e Expr, user: &Expr) -> Option<(&'e Expr, u64)> {
        let (base, index) = match &pointer.without_casts().kind {
            ExprKind::Address(object) => match &object.kind {
                ExprKind::Index(base, index) => (&**base, &**index),
                _ => return Some((object, 0)),
            },
            _ => sum(pointer.without_casts())?,
        };
        let (object, start) = self.target(base, user)?;
        // With a varying offset, the size may shrink to match.
        let [first, last] = self.range(index, user)?;
        let offset = u64::try_from(last)
            .ok()
            .filter(|_| first == last)?
            .checked_mul(base.ty.target().size?)?;
        Some((object, start.checked_add(offset)?))
    }
}

/// The array and the index of `array[index]` or `*(array + index)`.
fn subscript(access: &Expr) -> Option<(&Expr, &Expr)> {
    let (base, index) = match &access.kind {
        ExprKind::Index(base, index) => (&**base, &**index),
        ExprKind::Dereference(pointer) => sum(pointer)?,
        _ => return None,
    };
    let ExprKind::Address(array) = &base.kind else { return None };
    matches!(array.ty.kind, TypeKind::Array(_)).then_some((array, index))
}

fn sum(expression: &Expr) -> Option<(&Expr, &Expr)> {
    let ExprKind::Arithmetic(Operator::Add, operands) = &expression.kind else { return None };
    operands.first().zip(operands.get(1))
}

fn overrun(access: &Expr, local: &Place, is_write: bool, extent: Extent) -> Overrun {
    Overrun {
        site: access.site,
        buffer: local.spelling(),
        declared_at: local.variable.site,
        is_write,
        extent,
    }
}
