//! Random statements. Each has one access to its target that plays the given role.

use super::loops;
use super::object::Object;
use super::writer::{Role, Writer};

type Shape = fn(&mut Writer, &Object, Role);

const SHAPES: [Shape; 12] = [
    single,
    neighbours,
    neighbours,
    block_copy,
    branch,
    repeat,
    loops::counted,
    loops::counted,
    loops::counted,
    loops::walk,
    loops::grid,
    loops::gather,
];

pub fn any(writer: &mut Writer, target: &Object, role: Role) {
    writer.pick(&SHAPES)(writer, target, role);
}

/// A few correct statements.
pub fn noise(writer: &mut Writer) {
    for _ in 0..writer.rng.usize(..3) {
        let target = writer.any_object();
        any(writer, &target, Role::Innocent);
    }
}

/// Where `span` consecutive elements start, if they touch the edge that `role` crosses.
pub fn start_of(writer: &mut Writer, target: &Object, span: i64, role: Role) -> i64 {
    let last = target.length - span;
    let anywhere = writer.rng.i64(0..=last);
    let start = writer.pick(&[0, anywhere, last]);
    match role {
        Role::Over => last,
        Role::Under => 0,
        Role::Innocent | Role::Stale => start,
    }
}

fn single(writer: &mut Writer, target: &Object, role: Role) {
    let start = start_of(writer, target, 1, role);
    let index = writer.number(start) + role.slip();
    writer.access(target, &target.name, &index, role);
}

/// Constant offsets from one base, in any order, with other accesses between them.
fn neighbours(writer: &mut Writer, target: &Object, role: Role) {
    let span = writer.rng.i64(5..=target.length.min(80));
    let (start, base) = (start_of(writer, target, span, role), writer.fresh("base"));
    let start = writer.number(start) + role.slip();
    writer.line(format!("{} *{base} = {} + {start};", target.element.name, target.name));
    // No two touch, or the optimizer would make them one access with one line.
    let mut offsets = [0, writer.rng.i64(2..span - 2), span - 1];
    writer.rng.shuffle(&mut offsets);
    let culprit = match role {
        Role::Under => 0,
        Role::Over => span - 1,
        Role::Innocent | Role::Stale => offsets[0],
    };
    for offset in offsets {
        let is_culprit = offset == culprit;
        // All would be bad, and the optimizer may put any of them first.
        let is_left_out = role == Role::Stale && !is_culprit;
        let (choices, other) = (writer.rng.fork(), writer.any_object());
        let rest = std::mem::replace(&mut writer.rng, choices);
        if !is_left_out {
            let role = if is_culprit { role } else { Role::Innocent };
            writer.access(target, &base, &offset.to_string(), role);
        }
        writer.rng = rest;
        if writer.one_in(3) {
            single(writer, &other, Role::Innocent);
        }
    }
}

fn block_copy(writer: &mut Writer, target: &Object, role: Role) {
    let span = writer.rng.i64(1..=target.length);
    let start = start_of(writer, target, span, role);
    let place = format!("{} + {}{}", target.name, writer.number(start), role.slip());
    let size = format!("{} * sizeof({})", writer.number(span), target.element.name);
    let (copy, mark) = (writer.fresh("copy"), writer.mark(role));
    if writer.rng.bool() {
        return writer.line(format!("memset({place}, salt, {size});{mark}"));
    }
    writer.line(format!("void *{copy} = malloc({size});"));
    writer.line(format!("memcpy({copy}, {place}, {size});{mark}"));
    writer.line(format!("sum += digest({copy}, {size});"));
}

fn branch(writer: &mut Writer, target: &Object, role: Role) {
    let (condition, other) = (writer.number(1), writer.any_object());
    writer.line(format!("if ({condition}) {{"));
    any(writer, target, role);
    if writer.rng.bool() {
        writer.line("} else {");
        any(writer, &other, Role::Innocent);
    }
    writer.line("}");
}

fn repeat(writer: &mut Writer, target: &Object, role: Role) {
    let (round, rounds) = (writer.fresh("round"), writer.number(2));
    writer.line(format!("for (int {round} = 0; {round} < {rounds}; {round}++) {{"));
    any(writer, target, role);
    writer.line("}");
}
