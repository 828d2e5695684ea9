//! Decides whether an access that failed its fast path is really bad, and what it hit.

use coretrace_abi::kind::Kind;
use coretrace_abi::libc_calls::Function;
use coretrace_abi::options::Switch;
use coretrace_abi::shadow::{GRANULE, Mark, decode_distance};
use coretrace_abi::symbols::Direction;

use super::access::{ABSURD_SIZE, Access};
use crate::base::{lock, modules};
use crate::checks::{extent, globals, provenance, stale_marks};
use crate::diagnosis::finding::{Action, Doubt, Finding};
use crate::diagnosis::report;
use crate::memory::initialization::{self, Verdict};
use crate::memory::object::{Object, Storage};
use crate::memory::ranges::encloses;
use crate::memory::{header, lookup, poison, real_stack, shadow, stack_poison};
use crate::sys::cpu::{Caller, untagged};

/// Checks an access that has no fast path in checked code.
#[inline(always)]
pub fn check(address: usize, size: usize, direction: Direction, caller: Caller) {
    check_for(None, address, size, direction, caller);
}

/// Like [`check`], for an access that a function of the C library may be the one to make.
#[inline(always)]
pub fn check_for(
    function: Option<&'static Function>,
    address: usize,
    size: usize,
    direction: Direction,
    caller: Caller,
) {
    let distance = || decode_distance(shadow::byte(address)).saturating_sub(address % GRANULE);
    if untagged(address) >= shadow::end_of_memory() || size > distance() {
        check_by_walking(&Access::from_base(address, address, size, direction), function, caller);
    }
}

#[inline(never)]
fn check_by_walking(access: &Access, function: Option<&'static Function>, caller: Caller) {
    if !is_addressable(access) {
        report_if_bad(access, function, caller);
    }
}

/// Whether the shadow allows every byte of the access. A long one inside an object without poison needs
/// no walk.
#[inline]
pub fn is_addressable(access: &Access) -> bool {
    const WORTH_A_LOOK_UP: usize = 1024;
    let &Access { address, size, .. } = access;
    let holds_it = |object| encloses(&object, address, size);
    size > WORTH_A_LOOK_UP && extent::intact_object_at(address).is_some_and(holds_it)
        || access.first_bad_byte().is_none()
}

/// Whether the access may be bad. It calls no C library function, so it keeps the vector registers.
#[inline]
pub fn is_suspect(access: &Access) -> bool {
    !is_addressable(access) || provenance::may_stray(access)
}

#[cold]
#[inline(never)]
pub fn report_if_bad(access: &Access, function: Option<&'static Function>, caller: Caller) {
    // In a signal handler that interrupted the runtime, looking further could deadlock.
    if !lock::any_held()
        && let Some(finding) = real_stack::with_stack_to_unwind(|| diagnose(access))
    {
        let library_function = function.map(|function| function.name);
        report::submit(Finding { library_function, ..finding }, caller);
    }
}

fn diagnose(access: &Access) -> Option<Finding> {
    match initialization::judge(access.address, access.size) {
        Some(Verdict::TooEarly(global)) => return Some(globals::early_access(access, &global)),
        Some(Verdict::Allowed) => return None,
        None => {}
    }
    if header::size_hint(access.base).is_some() {
        stale_marks::clear_if_stale(header::address_of(access.base), access.base);
    }
    let mut bad = access.first_bad_byte();
    while bad.is_some_and(|bad| mend_shadow(bad, access.base)) {
        bad = access.first_bad_byte();
    }
    let (kind, object, doubt) = match provenance::object_left(access) {
        Some(origin) => {
            let is_doubtful = bad.is_none() && !provenance::is_conclusive(access, &origin);
            (overflow_of(&origin), Some(origin), is_doubtful.then_some(Doubt::MayBeMeant))
        }
        None => {
            let (kind, object) = classify(access, bad?)?;
            let is_doubtful = stale_marks::may_be_abandoned(bad?, access.base);
            (kind, object, is_doubtful.then_some(Doubt::FrameMayBeDead))
        }
    };
    let action = Action::Access {
        direction: access.direction,
        size: access.size,
        lands_in_another: bad.is_none(),
        doubt,
    };
    Some(Finding { kind, action, address: access.address, object, library_function: None })
}

fn classify(access: &Access, bad: usize) -> Option<(Kind, Option<Object>)> {
    if shadow::gap::guards(bad) {
        return Some((Kind::WildAccess, None));
    }
    let mark = shadow::mark(bad);
    // Code built without the front end's help reads the count of a `new[]` like any other word.
    let reads_word = access.direction == Direction::Read && access.size == GRANULE;
    if mark == Some(Mark::ArrayCookie)
        && reads_word
        && !modules::all_built_with(Switch::SanitizeMarks)
    {
        return None;
    }
    let base = if provenance::may_be_shifted(access) { access.address } else { access.base };
    let holding = [bad, access.address, base].into_iter().find_map(lookup::object_holding);
    let Some(object) = holding.or_else(|| lookup::object_near(bad)) else {
        let kind = match mark {
            Some(Mark::HeapRedzone) => Kind::HeapBufferOverflow,
            Some(Mark::Freed) => Kind::HeapUseAfterFree,
            Some(Mark::StackRedzone) => Kind::StackBufferOverflow,
            Some(Mark::Returned) => Kind::StackUseAfterReturn,
            _ if access.size >= ABSURD_SIZE => Kind::WildAccess,
            _ => kind_of_poison(bad),
        };
        return Some((kind, None));
    };
    let is_inside = object.range.contains(&bad) && access.size < ABSURD_SIZE;
    let kind = match (&object.storage, mark) {
        // Another thread's release may show in the shadow before it does in the block's record.
        (Storage::Heap(_), _) if !object.is_live() || is_inside && mark == Some(Mark::Freed) => {
            Kind::HeapUseAfterFree
        }
        (Storage::Local { .. }, _) if !object.is_live() => Kind::StackUseAfterReturn,
        _ if is_inside && mark.is_none_or(Mark::is_poison) => kind_of_poison(bad),
        (Storage::Local { .. }, _) if is_inside => Kind::StackUseAfterScope,
        _ => overflow_of(&object),
    };
    Some((kind, Some(object)))
}

fn kind_of_poison(bad: usize) -> Kind {
    match poison::mark_at(bad) {
        Mark::SpareCapacity => Kind::ContainerOverflow,
        _ => Kind::UseAfterPoison,
    }
}

/// The first byte that the program may not touch. Marks that have outlived their owner do not count.
pub fn first_bad_byte(address: usize, size: usize) -> Option<usize> {
    let address = untagged(address);
    loop {
        let bad = shadow::first_bad_byte(address, size)?;
        if lock::any_held() || !mend_shadow(bad, address) {
            return Some(bad);
        }
    }
}

/// Whether the shadow was wrong to call this byte bad, and is now right. Its mark may have outlived its
/// owner, or the program may have mapped it unseen in the shadow's range.
fn mend_shadow(bad: usize, base: usize) -> bool {
    if shadow::gap::guards(bad) {
        return !shadow::gap::is_wild(bad);
    }
    stack_poison::clear_if_stale(bad) || stale_marks::clear_if_stale(bad, base)
}

fn overflow_of(object: &Object) -> Kind {
    match object.storage {
        Storage::Heap(_) | Storage::Mapping(_) => Kind::HeapBufferOverflow,
        Storage::Local { .. } => Kind::StackBufferOverflow,
        Storage::Global(_) => Kind::GlobalBufferOverflow,
        Storage::Member(_) => Kind::IntraObjectOverflow,
    }
}

/// Reports an access that the program says is bad, even if we see nothing wrong with it.
pub fn report_on_request(address: usize, size: usize, direction: Direction, caller: Caller) {
    if size >= ABSURD_SIZE || first_bad_byte(address, size).is_some() {
        check(address, size, direction, caller);
    } else if !lock::any_held() {
        let action = Action::Access { direction, size, lands_in_another: false, doubt: None };
        let (kind, object) = (Kind::WildAccess, lookup::object_near(address));
        report::submit(Finding { kind, action, address, object, library_function: None }, caller);
    }
}

/// Reports an access that left an array member, unless an ordinary check is about to.
pub fn report_member_overflow(
    access: Access,
    member_size: usize,
    name: &'static str,
    caller: Caller,
) {
    let Access { address, size, direction, base, .. } = access;
    if size > 0 && access.first_bad_byte().is_none() {
        let object = Object { range: base..base + member_size, storage: Storage::Member(name) };
        let action = Action::Access { direction, size, lands_in_another: false, doubt: None };
        let (kind, object) = (overflow_of(&object), Some(object));
        report::submit(Finding { kind, action, address, object, library_function: None }, caller);
    }
}

/// Reports a copy between overlapping ranges. One that overflows has been reported as that.
#[inline]
pub fn check_disjoint(
    function: &'static str,
    to: (usize, usize),
    from: (usize, usize),
    caller: Caller,
) {
    let ((address, size), (source, source_size)) = (to, from);
    let (address, source) = (untagged(address), untagged(source));
    let overlap = address.wrapping_sub(source) < source_size || source.wrapping_sub(address) < size;
    let is_valid = |(at, size)| size < ABSURD_SIZE && shadow::first_bad_byte(at, size).is_none();
    if overlap && size > 0 && source_size > 0 && is_valid(to) && is_valid(from) && !lock::any_held()
    {
        let (action, object) = (Action::Copy { source, size }, lookup::object_holding(address));
        let (kind, library_function) = (Kind::MemcpyParamOverlap, Some(function));
        report::submit(Finding { kind, action, address, object, library_function }, caller);
    }
}
