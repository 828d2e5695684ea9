//! Decides whether an access that failed its inline filter is really bad, and what it hit.

use coretrace_abi::kind::Kind;
use coretrace_abi::options::Switch;
use coretrace_abi::shadow::{GRANULE, Mark, decode_distance};
use coretrace_abi::slow_path::Provenance;
use coretrace_abi::symbols::Direction;

use crate::base::{lock, modules};
use crate::checks::provenance;
use crate::diagnosis::report::{self, Action, Doubt, Finding};
use crate::memory::object::{self, Object, Storage};
use crate::memory::{real_stack, shadow, stack_poison};
use crate::sys::cpu::Caller;

/// No object is this large, so such a size is a negative one, and walking it would take minutes.
const ABSURD_SIZE: usize = 1 << 40;
const SEARCHED_OF_ABSURD: usize = 1 << 24;

#[derive(Clone, Copy)]
pub struct Access {
    pub address: usize,
    pub size: usize,
    pub direction: Direction,
    /// The pointer that the program derived the address from; the address itself if unknown.
    pub base: usize,
    pub provenance: Provenance,
}

impl Access {
    #[inline(always)]
    pub fn from_base(base: usize, address: usize, size: usize, direction: Direction) -> Access {
        Access { address, size, direction, base, provenance: Provenance::Likely }
    }

    #[inline(always)]
    pub fn check(address: usize, size: usize, direction: Direction, caller: Caller) {
        let reach = || decode_distance(shadow::byte(address)).saturating_sub(address % GRANULE);
        if address >= shadow::END_OF_MEMORY || size > reach() {
            Access::from_base(address, address, size, direction).check_by_walking(caller);
        }
    }

    #[inline(never)]
    fn check_by_walking(&self, caller: Caller) {
        if self.first_bad_byte().is_some() {
            self.report_if_bad(caller);
        }
    }

    /// Calls no C library function, so the vector registers are as they were.
    #[inline]
    pub fn is_suspect(&self) -> bool {
        self.first_bad_byte().is_some() || provenance::may_stray(self)
    }

    #[inline]
    fn first_bad_byte(&self) -> Option<usize> {
        if self.size < ABSURD_SIZE {
            return shadow::first_bad_byte(self.address, self.size);
        }
        shadow::first_bad_byte(self.address, SEARCHED_OF_ABSURD).or(Some(self.address))
    }

    #[cold]
    #[inline(never)]
    pub fn report_if_bad(&self, caller: Caller) {
        // In a signal handler that interrupted the runtime, looking further could deadlock.
        if !lock::any_held()
            && let Some(finding) = real_stack::with_room_to_unwind(|| self.diagnose())
        {
            report::submit(finding, caller);
        }
    }

    fn diagnose(&self) -> Option<Finding> {
        if object::size_hint(self.base).is_some() {
            real_stack::clear_if_stale(object::header_of(self.base), self.base);
        }
        let mut bad = self.first_bad_byte();
        while bad.is_some_and(|bad| clear_if_stale(bad, self.base)) {
            bad = self.first_bad_byte();
        }
        let (kind, object, doubt) = match provenance::object_left(self) {
            Some(origin) => {
                let is_doubtful = bad.is_none() && !provenance::is_conclusive(self, &origin);
                (overflow_of(&origin), Some(origin), is_doubtful.then_some(Doubt::MayBeMeant))
            }
            None => {
                let (kind, object) = self.classify(bad?)?;
                let is_doubtful = real_stack::may_be_abandoned(bad?, self.base);
                (kind, object, is_doubtful.then_some(Doubt::FrameMayBeDead))
            }
        };
        let action = Action::Access {
            direction: self.direction,
            size: self.size,
            lands_in_another: bad.is_none(),
            doubt,
        };
        Some(Finding { kind, action, address: self.address, object })
    }

    fn classify(&self, bad: usize) -> Option<(Kind, Option<Object>)> {
        let mark = shadow::mark(bad);
        // Code built without the front end's help reads the count of a `new[]` like any other word.
        let reads_word = self.direction == Direction::Read && self.size == GRANULE;
        if mark == Some(Mark::ArrayCookie)
            && reads_word
            && !modules::all_built_with(Switch::SanitizeMarks)
        {
            return None;
        }
        let base = if provenance::may_be_shifted(self) { self.address } else { self.base };
        let holding = [bad, self.address, base].into_iter().find_map(Object::holding);
        let Some(object) = holding.or_else(|| Object::near(bad)) else {
            let kind = match mark {
                Some(Mark::HeapRedzone) => Kind::HeapBufferOverflow,
                Some(Mark::Freed) => Kind::HeapUseAfterFree,
                Some(Mark::StackRedzone) => Kind::StackBufferOverflow,
                Some(Mark::Returned) => Kind::StackUseAfterReturn,
                _ if self.size >= ABSURD_SIZE => Kind::WildAccess,
                _ => Kind::UseAfterPoison,
            };
            return Some((kind, None));
        };
        let is_inside = object.range.contains(&bad) && self.size < ABSURD_SIZE;
        let kind = match (&object.storage, mark) {
            (Storage::Heap(_), _) if !object.is_live() => Kind::HeapUseAfterFree,
            (Storage::Local { .. }, _) if !object.is_live() => Kind::StackUseAfterReturn,
            (_, None | Some(Mark::UserPoison)) if is_inside => Kind::UseAfterPoison,
            (Storage::Local { .. }, _) if is_inside => Kind::StackUseAfterScope,
            _ => overflow_of(&object),
        };
        Some((kind, Some(object)))
    }
}

/// The first byte that the program may not touch. Marks that have outlived their owner do not count.
pub fn first_bad_byte(address: usize, size: usize) -> Option<usize> {
    loop {
        let bad = shadow::first_bad_byte(address, size)?;
        if lock::any_held() || !clear_if_stale(bad, address) {
            return Some(bad);
        }
    }
}

fn clear_if_stale(bad: usize, base: usize) -> bool {
    stack_poison::clear_if_stale(bad) || real_stack::clear_if_stale(bad, base)
}

fn overflow_of(object: &Object) -> Kind {
    match object.storage {
        Storage::Heap(_) | Storage::Mapping(_) => Kind::HeapBufferOverflow,
        Storage::Local { .. } => Kind::StackBufferOverflow,
        Storage::Global(_) => Kind::GlobalBufferOverflow,
        Storage::Member => Kind::IntraObjectOverflow,
    }
}

/// Reports an access that left an array member, unless an ordinary check is about to.
pub fn report_member_overflow(access: Access, member_size: usize, caller: Caller) {
    let Access { address, size, direction, base, .. } = access;
    if size > 0 && access.first_bad_byte().is_none() {
        let object = Object { range: base..base + member_size, storage: Storage::Member };
        let action = Action::Access { direction, size, lands_in_another: false, doubt: None };
        report::submit(
            Finding { kind: overflow_of(&object), action, address, object: Some(object) },
            caller,
        );
    }
}

/// Reports a copy between overlapping ranges. One that overflows has been reported as that.
#[inline]
pub fn check_disjoint(to: (usize, usize), from: (usize, usize), caller: Caller) {
    let ((address, size), (source, source_size)) = (to, from);
    let overlap = address.wrapping_sub(source) < source_size || source.wrapping_sub(address) < size;
    let is_valid = |(at, size)| size < ABSURD_SIZE && shadow::first_bad_byte(at, size).is_none();
    if overlap && size > 0 && source_size > 0 && is_valid(to) && is_valid(from) {
        let (action, object) = (Action::Copy { source, size }, Object::holding(address));
        report::submit(Finding { kind: Kind::MemcpyParamOverlap, action, address, object }, caller);
    }
}
