//! Collects the text of one function and its helpers, and makes its random choices.

use fastrand::Rng;

use super::object::Object;

pub struct Writer {
    pub rng: Rng,
    /// The function's name, which keeps its helpers' names apart from those of others.
    pub name: String,
    /// What any statement may access.
    pub objects: Vec<Object>,
    pub helpers: String,
    pub body: String,
    names_made: usize,
    depth: usize,
    /// Whether the bug is an index far past the redzone.
    pub has_jumped: bool,
}

/// What a statement does to its target when `bad` is 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Innocent,
    /// It stays in bounds, but the target is dead by then.
    Stale,
    /// It goes one element too far.
    Over,
    Under,
}

impl Role {
    /// What to add to the index of the edge.
    pub fn slip(self) -> &'static str {
        match self {
            Role::Over => " + bad",
            Role::Under => " - bad",
            Role::Innocent | Role::Stale => "",
        }
    }
}

/// The comment on the line that the report must name.
pub fn mark_of(function: &str) -> String {
    format!(" // The bug of {function}.")
}

impl Writer {
    pub fn new(name: String, rng: Rng) -> Writer {
        let (objects, helpers, body) = Default::default();
        Writer { rng, name, objects, helpers, body, names_made: 0, depth: 1, has_jumped: false }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    pub fn any_object(&mut self) -> Object {
        self.pick(&self.objects.clone())
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names_made += 1;
        format!("{stem}{}", self.names_made)
    }

    pub fn fresh_global(&mut self, stem: &str) -> String {
        format!("{}_{}", self.name.clone(), self.fresh(stem))
    }

    /// A number that the optimizer may or may not know.
    pub fn number(&mut self, value: i64) -> String {
        if self.rng.bool() {
            return format!("({value})");
        }
        let name = self.fresh("n");
        // At the top, so that the call does not stand between the accesses.
        self.body.insert_str(0, &format!("    long {name} = opaque({value});\n"));
        name
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        self.depth -= usize::from(text.starts_with('}'));
        self.body += &format!("{}{text}\n", "    ".repeat(self.depth));
        self.depth += usize::from(text.ends_with('{'));
    }

    pub fn mark(&self, role: Role) -> String {
        if role == Role::Innocent { String::new() } else { mark_of(&self.name) }
    }

    /// Reads or writes `base[index]`, in place or in a helper. `base` points into `object`.
    pub fn access(&mut self, object: &Object, base: &str, index: &str, role: Role) {
        let action = self.pick(&[
            "sum += @;",
            "sum += @;",
            "sum = sum * 31 + @;",
            "@ = salt;",
            "@ = salt + sum;",
            "@ += salt;",
        ]);
        let (mark, field) = (self.mark(role), self.pick(object.element.fields));
        let on = |base: &str, index: &str| action.replace('@', &format!("{base}[{index}]{field}"));
        if !self.one_in(5) {
            return self.line(on(base, index) + &mark);
        }
        let (helper, element) = (self.fresh_global("touch"), object.element.name);
        let inlining = self.pick(&["", "APART "]);
        self.helpers += &format!(
            "{inlining}static unsigned long {helper}({element} *p, long i, unsigned long sum, \
             unsigned salt) {{\n    {}{mark}\n    return sum;\n}}\n",
            on("p", "i")
        );
        self.line(format!("sum = {helper}({base}, {index}, sum, salt);"));
    }
}
