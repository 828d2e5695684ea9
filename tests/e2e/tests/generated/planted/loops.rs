//! Random loops. Each has one access to its target that plays the given role.

use super::object::Object;
use super::statements::start_of;
use super::writer::{Role, Writer};

/// Each runs `i` through `0..#`, in some order.
const HEADS: [&str; 6] = [
    "for (@ i = 0; i < #; i++) {",
    "for (@ i = 0; i < (@)(#); i++) {",
    "for (@ i = 0; i != (@)(#); i++) {",
    "for (@ i = 0; i <= (@)(# - 1); i++) {",
    "for (@ i = #; i-- > 0;) {",
    "for (long i = # - 1; i >= 0; i--) {",
];

const COUNTERS: [&str; 6] = ["int", "unsigned", "long", "size_t", "short", "unsigned short"];

const BYSTANDERS: [&str; 6] = [
    "sum += quiet(i);",
    "hide(0);",
    "if (sum == 12345678987654321) break;",
    "if (sum == 12345678987654321) abort();",
    "if (i & 1) sum++;",
    "salt += 3;",
];

/// The indexes `first + step * i`, for `i` in `0..count`.
struct StridedRange {
    first: i64,
    step: i64,
    count: i64,
    /// What `bad` adds to each index.
    shift: &'static str,
    /// What `bad` adds to the count.
    overrun: &'static str,
}

impl StridedRange {
    /// A bad one is shifted over the edge, or runs for one more iteration.
    fn random(writer: &mut Writer, target: &Object, role: Role) -> StridedRange {
        let stride = writer.pick(&[1, 1, 1, 2, 3]);
        let most = target.length / stride;
        let some = writer.rng.i64(2..=most);
        let count = writer.pick(&[some, most]);
        let (is_forward, runs_on) = (!writer.one_in(3), writer.rng.bool());
        let span = (count - 1) * stride + 1;
        let lowest = start_of(writer, target, span, role);
        let step = if is_forward { stride } else { -stride };
        let first = if is_forward { lowest } else { lowest + span - 1 };
        match (role, is_forward) {
            (Role::Over, true) | (Role::Under, false) if runs_on => {
                // The iteration after the last then meets the very next element.
                let first = first + step.signum() - step;
                StridedRange { first, step, count, shift: "", overrun: " + bad" }
            }
            _ => StridedRange { first, step, count, shift: role.slip(), overrun: "" },
        }
    }

    fn open(&self, writer: &mut Writer) {
        let count = writer.number(self.count) + self.overrun;
        let (head, counter) = (writer.pick(&HEADS), writer.pick(&COUNTERS));
        writer.line(head.replace('@', counter).replace('#', &count));
    }

    fn index(&self, writer: &mut Writer) -> String {
        let first = writer.number(self.first);
        let step = if writer.one_in(4) { writer.number(self.step) } else { self.step.to_string() };
        format!("{first} + {step} * (long)i{}", self.shift)
    }
}

/// Correct statements for a loop whose `i` may reach `count`.
fn company(writer: &mut Writer, count: i64) {
    for _ in 0..writer.rng.usize(..2) {
        let other = writer.any_object();
        let index = if other.length > count {
            format!("i + {}", writer.rng.i64(0..other.length - count))
        } else {
            writer.pick(&[format!("i % {}", other.length), format!("i & {}", Object::SHORTEST - 1)])
        };
        writer.access(&other, &other.name, &index, Role::Innocent);
    }
    if writer.one_in(5) {
        let bystander = writer.pick(&BYSTANDERS);
        writer.line(bystander);
    }
}

pub fn counted(writer: &mut Writer, target: &Object, role: Role) {
    let sweep = StridedRange::random(writer, target, role);
    let mut base = target.name.clone();
    // The loop then loads its pointer anew after each store that might have changed it.
    if writer.one_in(3) {
        let holder = writer.fresh("holder");
        let element = target.element.name;
        writer
            .line(format!("{element} *{holder}_slot = {base}, **{holder} = hide(&{holder}_slot);"));
        base = format!("(*{holder})");
    }
    sweep.open(writer);
    company(writer, sweep.count);
    let (index, is_guarded) = (sweep.index(writer), writer.one_in(4));
    if is_guarded {
        writer.line(format!("if (i != {} + (salt & 1) + 1) {{", sweep.count));
    }
    writer.access(target, &base, &index, role);
    if is_guarded {
        writer.line("}");
    }
    company(writer, sweep.count);
    writer.line("}");
}

pub fn walk(writer: &mut Writer, target: &Object, role: Role) {
    let StridedRange { first, step, count, shift, overrun } =
        StridedRange::random(writer, target, role);
    let (first, count) = (writer.number(first), writer.number(count));
    let start = format!("{} *p = {} + {first}{shift}", target.element.name, target.name);
    let test = writer.pick(&["!=", if step > 0 { "<" } else { ">" }]);
    let end = format!("*end = p + {step} * ({count}{overrun})");
    writer.line(format!("for ({start}, {end}; p {test} end; p += {step}) {{"));
    writer.access(target, "p", "0", role);
    writer.line("}");
}

pub fn grid(writer: &mut Writer, target: &Object, role: Role) {
    let columns = writer.rng.i64(2..=target.length / 2);
    let rows = target.length / columns;
    let start = start_of(writer, target, rows * columns, role);
    let [start, rows, width] = [start, rows, columns].map(|value| writer.number(value));
    let mut heads = [
        format!("for (int row = 0; row < {rows}; row++) {{"),
        format!("for (int i = 0; i < {width}; i++) {{"),
    ];
    writer.rng.shuffle(&mut heads);
    heads.into_iter().for_each(|head| writer.line(head));
    company(writer, columns);
    let index = format!("{start} + row * {width} + i{}", role.slip());
    writer.access(target, &target.name, &index, role);
    writer.line("}");
    writer.line("}");
}

/// The indexes come from a table, and one of them is at the edge.
pub fn gather(writer: &mut Writer, target: &Object, role: Role) {
    let (table, count) = (writer.fresh("table"), writer.rng.i64(2..100));
    let (edge, position) = (start_of(writer, target, 1, role), writer.rng.i64(0..count));
    writer.line(format!("int {table}[{count}];"));
    writer.line(format!(
        "for (int i = 0; i < {count}; i++) {table}[i] = (i * salt) % {};",
        target.length
    ));
    writer.line(format!("{table}[{position}] = {edge}{};", role.slip()));
    writer.line(format!("hide({table});"));
    StridedRange { first: 0, step: 1, count, shift: "", overrun: "" }.open(writer);
    company(writer, count);
    writer.access(target, &target.name, &format!("{table}[i]"), role);
    writer.line("}");
}

/// `release` frees the target in one iteration if its `#` holds, and a later access is the bug.
pub fn releasing(writer: &mut Writer, target: &Object, release: &str) {
    let count = writer.rng.i64(3..=target.length);
    let moment = writer.rng.i64(1..count - 1);
    let release = release.replace('#', &format!("bad && i == {}", writer.number(moment)));
    let (index, comes_first) = (writer.pick(&["i", "1"]), writer.rng.bool());
    writer.access(target, &target.name, "1", Role::Innocent);
    // Keeps that access from being merged with the loop's, and frees nothing.
    writer.line("zero = 0;");
    StridedRange { first: 0, step: 1, count, shift: "", overrun: "" }.open(writer);
    if comes_first {
        writer.line(&release);
    }
    company(writer, count);
    writer.access(target, &target.name, index, Role::Stale);
    if !comes_first {
        writer.line(&release);
    }
    writer.line("}");
}
