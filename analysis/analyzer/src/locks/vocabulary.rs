//! Which calls and classes are locks, going by their names.

use heck::ToSnakeCase;

use super::event::MutexKind;
use crate::tree::{Call, Callee, Expr, ExprKind, Type, TypeKind, Usage};

/// What a call does to its locks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Lock {
        is_shared: bool,
    },
    /// `success` is whether the result is then other than zero.
    Attempt {
        is_shared: bool,
        success: bool,
    },
    Unlock,
    Adopt,
    /// A guard is tied to a lock, without taking it.
    Defer,
}

const LOCK: Verb = Verb::Lock { is_shared: false };

const MUTEX_NOUNS: &[&str] = &["lock", "lockable", "mtx", "mutex", "rwlock", "section", "spinlock"];
const GUARD_NOUNS: &[&str] = &["guard", "lock", "locker"];
const FILLERS: &[&str] = &["base", "impl", "s", "t", "type", "wrapper"];
const SHARED_WORDS: &[&str] = &["rdlock", "read", "reader", "shared"];

const ATTEMPTS: &[&str] = &["timedlock", "trylock", "tryrdlock", "trywrlock"];

fn words(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').map(String::from).collect()
}

fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&&**word))
}

fn ends_with_noun(class: &str, nouns: &[&str]) -> bool {
    words(class)
        .iter()
        .rfind(|word| !FILLERS.contains(&&***word))
        .is_some_and(|noun| nouns.contains(&&**noun))
}

pub(super) fn is_mutex_class(name: &str) -> bool {
    ends_with_noun(name, MUTEX_NOUNS)
}

/// A mutex, or a guard.
pub(super) fn is_lock_class(ty: &Type) -> bool {
    ty.record().is_some_and(|class| {
        is_mutex_class(&class.name) || ends_with_noun(&class.name, GUARD_NOUNS)
    })
}

/// Whether the operand of a lock operation is beyond doubt a lock.
pub(super) fn is_mutex(operand: &Expr) -> bool {
    operand.ty.is_pointer() || is_lock_class(&operand.ty)
}

pub(super) fn is_std_guard(ty: &Type) -> bool {
    ty.is_std(&["lock_guard", "scoped_lock", "shared_lock", "unique_lock"])
}

pub fn suggests_locking(function: &str) -> bool {
    has_word(function, &["acquire", "begin", "enter", "lock", "rdlock", "wrlock"])
        || has_word(function, ATTEMPTS)
}

/// The name says nothing else.
pub fn means_locking(function: &str) -> bool {
    method_verb(function).is_some_and(|verb| verb != Verb::Unlock)
        || function.eq_ignore_ascii_case("begin")
}

pub fn suggests_an_attempt(function: &str) -> bool {
    suggests_locking(function) && has_word(function, &["try"]) || has_word(function, ATTEMPTS)
}

pub(super) fn suggests_releasing(function: &str) -> bool {
    has_word(function, &["unlock"])
        || has_word(function, &["release"]) && has_word(function, MUTEX_NOUNS)
}

/// Such code usually runs before the threads start, or after they have ended.
pub(super) fn suggests_start_or_end(function: &str) -> bool {
    const WORDS: &[&str] = &[
        "atexit",
        "cleanup",
        "deinit",
        "fini",
        "init",
        "initialise",
        "initialize",
        "setup",
        "shutdown",
        "startup",
        "stop",
        "teardown",
    ];
    has_word(function, WORDS)
}

/// The operand `lock` of the lock operation `call`.
pub(super) fn mutex_kind(call: &Call, lock: &Expr) -> MutexKind {
    let is_plain = ["pthread_rwlock_", "pthread_spin_"].iter().any(|it| call.name.starts_with(it))
        || lock.ty.target().is_std(&["mutex", "shared_mutex", "shared_timed_mutex", "timed_mutex"]);
    match &call.callee {
        _ if is_plain => MutexKind::Plain,
        _ if c_verb(&call.name).is_some() => MutexKind::AsInitialized,
        Some(callee) if !callee.is_system => MutexKind::AsMethod(callee.symbol.id),
        _ => MutexKind::MayBeRecursive,
    }
}

/// The mutex that `call` initializes, and whether it is certainly not recursive.
pub(super) fn initialized_mutex(call: &Call) -> Option<(&Expr, bool)> {
    matches!(&*call.name, "pthread_mutex_init" | "mtx_init").then_some(())?;
    Some((call.argument(0)?, call.argument(1)?.constant() == Some(0)))
}

pub(super) fn destroyed_mutex(call: &Call) -> Option<&Expr> {
    call.argument(0).filter(|_| c_operation(&call.name) == Some("destroy"))
}

/// If `call` starts a thread, the function for it to run and that function's operands.
pub(super) fn thread_start(call: &Call) -> Option<(Option<&Callee>, Vec<&Expr>)> {
    let is_std = call.is_std(&["thread", "jthread", "async"])
        && !call.is(|callee| callee.is_copy_or_move_constructor)
        && !call.arguments.is_empty();
    (is_std || matches!(&*call.name, "pthread_create" | "thrd_create")).then(|| {
        let mut operands = call.arguments.iter().map(|(argument, _)| argument);
        (operands.find_map(|operand| operand.without_casts().function()), operands.collect())
    })
}

/// `new`, or a call of what is named like a factory.
pub(super) fn creates_object(value: &Expr) -> bool {
    match &value.without_casts().without_copies().kind {
        ExprKind::New(_) => true,
        ExprKind::Call(call) => {
            has_word(&call.name, &["calloc", "create", "make", "malloc", "new"])
                && !has_word(&call.name, &["or"])
        }
        _ => false,
    }
}

/// These take a mutex, and hold it again when they return.
pub(super) fn keeps_its_lock(call: &Call) -> bool {
    has_word(&call.name, &["destroy", "init", "timedwait", "wait", "clockwait"])
}

/// The verb and its locks, if `call` is an operation on locks. `result` is the call's type.
pub(super) fn operation<'tree>(
    call: &'tree Call,
    result: &Type,
    usage: Usage,
) -> Option<(Verb, Vec<&'tree Expr>)> {
    let arguments = || call.arguments.iter().map(|(argument, _)| argument);
    if call.is(|callee| callee.is_constructor) {
        return guard_construction(call, result);
    }
    let Some(object) = call.object() else {
        return match &*call.name {
            "lock" if call.is(|callee| callee.is_std) => Some((LOCK, arguments().collect())),
            name => Some((c_verb(name)?, vec![call.argument(0)?])),
        };
    };
    let verb = method_verb(&call.name)?;
    // In a template, `lock` may turn out to be that of a `weak_ptr`.
    let is_lock = match object.ty.kind {
        TypeKind::Unknown => usage == Usage::Discarded || verb != LOCK,
        _ if result.record().is_some() => false,
        // The methods of a class that has a mutex are wrappers, and are followed like any call.
        _ => {
            is_lock_class(&object.ty)
                || call.is(|callee| !callee.is_beside_mutex) && call.arguments.is_empty()
        }
    };
    let lets_go_unlocked = &*call.name == "release" && is_std_guard(&object.ty);
    let is_vague = !is_lock_class(&object.ty) && !call.name.contains("lock");
    (is_lock && !lets_go_unlocked && !is_vague).then(|| (verb, vec![object]))
}

fn c_operation(function: &str) -> Option<&str> {
    let prefixes = ["pthread_mutex_", "pthread_rwlock_", "pthread_spin_", "mtx_"];
    prefixes.iter().find_map(|prefix| function.strip_prefix(prefix))
}

fn c_verb(function: &str) -> Option<Verb> {
    let operation = c_operation(function)?;
    let is_shared = operation.ends_with("rdlock");
    match operation {
        "unlock" => Some(Verb::Unlock),
        "lock" | "rdlock" | "wrlock" => Some(Verb::Lock { is_shared }),
        _ => operation.ends_with("lock").then_some(Verb::Attempt { is_shared, success: false }),
    }
}

fn method_verb(method: &str) -> Option<Verb> {
    let lowered = method.to_ascii_lowercase();
    if !lowered.contains("lock") && !matches!(&*lowered, "acquire" | "release" | "enter" | "leave")
    {
        return None;
    }
    let is_shared = has_word(method, SHARED_WORDS);
    let mut words = words(method);
    words.retain(|word| {
        !SHARED_WORDS[1..].contains(&&**word)
            && !matches!(&**word, "for" | "until" | "write" | "writer")
    });
    match &*words.concat() {
        "lock" | "rdlock" | "wrlock" | "acquire" | "enter" => Some(Verb::Lock { is_shared }),
        "trylock" | "timedlock" => Some(Verb::Attempt { is_shared, success: true }),
        "unlock" | "release" | "leave" => Some(Verb::Unlock),
        _ => None,
    }
}

/// The project's own guards need no guess: their constructors are followed like any call.
fn guard_construction<'tree>(call: &'tree Call, class: &Type) -> Option<(Verb, Vec<&'tree Expr>)> {
    let name = &class.record()?.name;
    let is_guard = call.is(|callee| callee.is_system && !callee.is_copy_or_move_constructor)
        && ends_with_noun(name, GUARD_NOUNS)
        && !has_word(name, &["reverse", "unlock"])
        && (is_std_guard(class) || is_lock_class(call.argument(0)?.ty.target()));
    if !is_guard {
        return None;
    }
    let is_shared = has_word(name, SHARED_WORDS);
    let (mut verb, mut locks) = (Verb::Lock { is_shared }, Vec::new());
    for (argument, _) in &call.arguments {
        match argument.ty.record().map(|class| &*class.name) {
            Some("adopt_lock_t") => verb = Verb::Adopt,
            Some("defer_lock_t") => verb = Verb::Defer,
            Some("try_to_lock_t" | "duration" | "time_point") => {
                verb = Verb::Attempt { is_shared, success: true }
            }
            _ if argument.ty.target().record().is_some() => locks.push(argument),
            _ => {}
        }
    }
    Some((verb, locks))
}
