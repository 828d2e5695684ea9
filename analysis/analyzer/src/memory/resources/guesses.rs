//! What a function without a body or a model is likely to do, by its name and its signature.

use heck::ToSnakeCase;

use super::contract::{Contract, Fate, Handling, Operand, Product, Reach};
use super::place::{Step, Tie};
use crate::flow::Range;
use crate::memory::format;
use crate::tree::{Call, ExprKind, Type, TypeKind, Usage};

const MAKING: &[&str] = &["alloc", "allocate", "clone", "create", "dup", "malloc", "new", "open"];
#[rustfmt::skip]
const ENDING: &[&str] = &[
    "close", "dealloc", "deallocate", "del", "delete", "destroy", "dispose", "drop", "finish",
    "free", "release", "unref",
];
#[rustfmt::skip]
const KEEPING: &[&str] = &[
    "add", "adopt", "append", "assign", "attach", "emplace", "enqueue", "init", "insert", "link",
    "own", "post", "prepend", "push", "put", "queue", "ref", "register", "replace", "reset",
    "schedule", "set", "spawn", "start", "store", "submit", "take", "watch", "wrap",
];
/// The functions of the C library that keep a buffer.
#[rustfmt::skip]
const LIBC_KEEPERS: &[&str] = &[
    "fmemopen", "initstate", "openlog", "putenv", "setbuf", "setbuffer", "setstate", "setvbuf",
];
#[rustfmt::skip]
const RETURNING_FIRST: &[&str] = &[
    "memcpy", "memmove", "memset", "strcat", "strcpy", "strncat", "strncpy",
];
#[rustfmt::skip]
const RETURNING_PART: &[&str] = &[
    "basename", "__xpg_basename", "dirname", "fgets", "getcwd", "memchr", "memmem", "memrchr",
    "mkdtemp", "readdir", "stpcpy", "strcasestr", "strchr", "strchrnul", "strpbrk", "strrchr",
    "strstr", "strtok", "strtok_r",
];
#[rustfmt::skip]
const RETURNING_SECOND: &[&str] = &["asctime_r", "ctime_r", "gmtime_r", "localtime_r", "realpath"];
/// The standard classes that copy or read the characters that they are given.
#[rustfmt::skip]
const STD_TEXTS: &[&str] = &[
    "basic_fstream", "basic_ifstream", "basic_iostream", "basic_istream", "basic_istringstream",
    "basic_ofstream", "basic_ostream", "basic_ostringstream", "basic_string", "basic_stringstream",
    "logic_error", "path", "runtime_error",
];
#[rustfmt::skip]
const STD_ALGORITHMS: &[&str] = &[
    "copy", "copy_n", "count", "equal", "fill", "fill_n", "find", "operator!=", "operator+",
    "operator<<", "operator==", "reverse", "sort", "transform",
];

pub struct Guess<'tree> {
    call: &'tree Call,
    result: &'tree Type,
    words: Vec<String>,
    is_system: bool,
    /// It may hand its other arguments to the callback, at any later time.
    has_callback: bool,
}

impl<'tree> Guess<'tree> {
    pub fn new(call: &'tree Call, result: &'tree Type) -> Guess<'tree> {
        Guess {
            call,
            result,
            words: call.name.to_snake_case().split('_').map(String::from).collect(),
            is_system: is_system(call),
            has_callback: has_callback(call),
        }
    }

    /// `only_uses` says which arguments a model vouches for.
    pub fn contract(&self, only_uses: impl Fn(usize) -> bool) -> Contract {
        let mut handlings = self.receiver();
        for index in 0..self.call.arguments.len() {
            handlings.extend(self.argument(index, only_uses(index)));
        }
        Contract { handlings, products: self.products(), reach: reach(self.call) }
    }

    fn says(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&&**word))
    }

    fn is_std(&self) -> bool {
        self.call.is(|callee| callee.is_std)
    }

    fn parameter(&self, index: usize) -> Option<&Type> {
        Some(self.call.callee.as_ref()?.parameters.get(index)?)
    }

    fn products(&self) -> Vec<Product> {
        if !self.says(MAKING) || self.is_std() || self.call.name.starts_with("operator") {
            return Vec::new();
        }
        let product = Product { is_doubtful: true, ..Product::result(None) };
        if self.result.is_pointer() {
            return vec![product];
        }
        let is_out = |index: &usize| {
            let argument = &self.call.arguments[*index].0;
            matches!(&argument.kind, ExprKind::Address(it) if it.ty.is_pointer())
        };
        let through = |index| Product {
            operand: Operand::Argument(index),
            steps: [Step::Pointee].into(),
            failure: Range::default(),
            ..product.clone()
        };
        (0..self.call.arguments.len()).filter(is_out).map(through).collect()
    }

    fn receiver(&self) -> Vec<Handling> {
        let Some((object, usage)) = self.call.receiver.as_ref() else { return Vec::new() };
        let on = |steps, fate| Handling::new(Operand::Receiver, steps, fate);
        let returned = |handling| match self.result.is_pointer() {
            true => Handling { returned: Some(Tie::Perhaps), ..handling },
            false => handling,
        };
        match usage.can_change() && !object.ty.is_scalar() {
            false => Vec::new(),
            true if self.is_std() => {
                vec![Handling { is_written: true, ..on(&[Step::Pointee], Fate::Left) }]
            }
            // A method may register its object somewhere, or delete it.
            true if self.says(ENDING) || self.says(&["ref", "start"]) => vec![on(&[], Fate::Kept)],
            true => vec![returned(on(&[], Fate::Lent))],
        }
    }

    /// An argument that no parameter names.
    pub fn variadic(&self, index: usize) -> Handling {
        let operand = Operand::Argument(index);
        let earlier = self.call.arguments[..index].iter();
        let mut texts = earlier.filter_map(|(argument, _)| argument.string_literal());
        match texts.find(|(text, _)| text.contains('%')) {
            // A library's own conversion may take it over, as SQLite's `%z` does.
            Some((format, _))
                if self.call.name.contains("printf") && format::conversions(format).is_none() =>
            {
                Handling::new(operand, &[], Fate::Lent)
            }
            // A dead handle can still be printed as a number.
            Some((format, _)) => Handling {
                is_accessed: is_text(&self.call.arguments[index].0.ty)
                    && format.contains('s')
                    && !format.contains("%p"),
                ..Handling::new(operand, &[], Fate::Left)
            },
            None if self.call.name.contains("printf") => Handling::new(operand, &[], Fate::Left),
            None => Handling::new(operand, &[], Fate::Lent),
        }
    }

    fn argument(&self, index: usize, is_only_used: bool) -> Vec<Handling> {
        let ((argument, usage), operand) = (&self.call.arguments[index], Operand::Argument(index));
        let ty = self.parameter(index).map_or(&*argument.ty, Type::referent);
        let is_variadic = self.call.callee.is_some() && self.parameter(index).is_none();
        // These give a closed descriptor's number a new meaning.
        if self.is_system && matches!(&*self.call.name, "dup2" | "dup3") && index == 1 {
            return vec![Handling { is_written: true, ..Handling::new(operand, &[], Fate::Kept) }];
        }
        let mut whole = match is_variadic {
            true if is_only_used => Handling { cases: [].into(), ..self.variadic(index) },
            true => self.variadic(index),
            false if is_only_used => Handling {
                is_accessed: ty.is_pointer() || self.is_system,
                ..Handling::new(operand, &[], Fate::Left)
            },
            false => self.unlisted(index, ty),
        };
        whole.is_written = *usage != Usage::Consumed && usage.can_change()
            || matches!(argument.kind, ExprKind::Move(_)) && !ty.is_scalar();
        if self.result.is_pointer() && ty.is_pointer() {
            let name = self.call.name.trim_start_matches("__builtin_");
            whole.returned = Some(match index {
                0 if self.is_system && RETURNING_FIRST.contains(&name) => Tie::Same,
                0 if self.is_system && RETURNING_PART.contains(&name) => Tie::Inside,
                1 if self.is_system && RETURNING_SECOND.contains(&name) => Tie::Inside,
                2 if self.is_system && name == "inet_ntop" => Tie::Inside,
                _ => Tie::Perhaps,
            });
        }
        // As with `memcpy`, the handles in an object may be copied or overwritten. So may one that
        // is passed by its address.
        let object = argument.without_casts();
        let is_out = matches!(object.kind, ExprKind::Address(_)) && object.ty.is_pointer();
        let target = match &object.kind {
            ExprKind::Address(object) => &object.ty,
            _ => object.ty.target(),
        };
        let is_printed = is_variadic && !is_out;
        let has_handles = object.ty.is_pointer() && target.size != Some(1) && !is_printed;
        let is_read = ty.target().is_const;
        let contents =
            (has_handles && (whole.leaves_it() || target.is_scalar())).then(|| Handling {
                is_written: !is_read,
                ..Handling::new(operand, &[Step::Pointee], Fate::Kept)
            });
        contents.into_iter().chain([whole]).collect()
    }

    fn unlisted(&self, index: usize, ty: &Type) -> Handling {
        let (call, operand) = (self.call, Operand::Argument(index));
        let is_opaque = ty.target().size.is_none_or(|size| size == 1);
        let frees = self.words.last().is_some_and(|word| word == "free");
        // A visible structure may be the caller's own, of which only the contents are freed.
        if frees && call.arguments.len() == 1 && ty.is_pointer() && is_opaque && self.is_system {
            return Handling { is_guess: true, ..Handling::new(operand, &[], Fate::Released) };
        }
        let fate = if self.is_std() { self.std_fate(ty) } else { self.fate(ty) };
        // A dead handle can still serve as a key.
        let is_typed = !matches!(ty.target().kind, TypeKind::Void) && !self.is_std();
        Handling {
            is_accessed: ty.is_pointer() && (is_typed || fate == Fate::Left && is_text(ty)),
            is_guess: !self.is_system,
            ..Handling::new(operand, &[], fate)
        }
    }

    fn std_fate(&self, ty: &Type) -> Fate {
        let class = self.call.object().map_or(self.result, |object| &object.ty);
        let copies = class.is_std(STD_TEXTS) || self.call.is_std(STD_ALGORITHMS);
        // A container of strings copies too, but looks like any other.
        let is_used = ty.is_pointer() && copies || ty.is_std(STD_TEXTS);
        if is_used { Fate::Left } else { Fate::Kept }
    }

    fn fate(&self, ty: &Type) -> Fate {
        let name = &*self.call.name;
        let ends = self.says(ENDING) || ["close", "free"].iter().any(|it| name.contains(it));
        let may_keep = self.says(KEEPING)
            || self.says(MAKING)
            || name.ends_with("open")
            || self.has_callback
            || self.call.is(|callee| callee.is_constructor);
        let is_stream = ty.target().record().is_some_and(|it| it.name == "_IO_FILE");
        let is_read = ty.is_pointer() && ty.target().is_const;
        match ty.kind {
            _ if is_stream && self.is_system && !ends && !may_keep => Fate::Left,
            _ if ends || self.is_system && LIBC_KEEPERS.contains(&name) => Fate::Kept,
            _ if is_read && may_keep => Fate::Lent,
            _ if is_read => Fate::Left,
            TypeKind::Pointer(_) if matches!(ty.target().kind, TypeKind::Void) => Fate::Kept,
            TypeKind::Pointer(_) if self.is_system && name.starts_with("pthread_") => Fate::Left,
            _ if may_keep => Fate::Kept,
            TypeKind::Number if self.is_system => Fate::Left,
            _ if self.is_system && is_text(ty) => Fate::Left,
            _ => Fate::Lent,
        }
    }
}

pub fn reach(call: &Call) -> Reach {
    let is_plain = is_system(call) && !has_callback(call) && &*call.name != "operator()";
    if is_plain { Reach::default() } else { Reach::Unknown }
}

fn is_system(call: &Call) -> bool {
    call.is(|callee| callee.is_system) || call.name.starts_with("__builtin")
}

fn has_callback(call: &Call) -> bool {
    call.arguments.iter().map(|(argument, _)| argument.without_casts()).any(|argument| {
        argument.function().is_some() || matches!(argument.kind, ExprKind::Lambda(_))
    })
}

fn is_text(ty: &Type) -> bool {
    ty.is_pointer() && matches!(ty.target().kind, TypeKind::Number) && ty.target().size == Some(1)
}
