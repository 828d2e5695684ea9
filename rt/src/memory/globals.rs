//! The global variables of checked code, as each image's table of records describes them.

use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::variable::{GlobalRecord, described};

use crate::base::lock::{Lock, RawLock};
use crate::memory::object::{Object, Storage};
use crate::memory::{header, poison, ranges, shadow};
use crate::sys::loader;

/// The records of one loaded image.
#[derive(Clone, PartialEq, Eq)]
pub struct Table(Range<usize>);

static TABLES: Lock<Vec<Table>> = Lock::new(Vec::new());

pub fn lock() -> &'static RawLock {
    TABLES.raw()
}

struct Global {
    range: Range<usize>,
    with_redzones: Range<usize>,
    description: &'static [u8],
}

impl Table {
    /// # Safety
    /// The range is an image's section of records, and the table is not used once that is unloaded.
    pub unsafe fn new(start: usize, end: usize) -> Table {
        Table(start..end)
    }

    fn globals(&self) -> impl Iterator<Item = Global> {
        let mut rest = self.0.clone();
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            let (at, text) = (rest.start, rest.start + size_of::<GlobalRecord>());
            // SAFETY: records and their descriptions follow each other to the section's end.
            let record = unsafe { &*(at as *const GlobalRecord) };
            // SAFETY: the record says how long its description is.
            let description = unsafe {
                std::slice::from_raw_parts(text as *const u8, record.description_length as usize)
            };
            rest.start = text + description.len();
            let start = at.wrapping_add_signed(record.distance as isize);
            let end = start + record.size as usize;
            let with_redzones =
                start - record.redzone_before as usize..end + record.redzone_after as usize;
            Some(Global { range: start..end, with_redzones, description })
        })
    }

    /// Every object file of an image hands in the same table; the first one counts.
    pub fn register(self) {
        TABLES.with(|tables| {
            if !self.0.is_empty() && !tables.contains(&self) {
                self.globals().for_each(Global::paint);
                tables.push(self);
            }
        });
    }

    /// The addresses may be mapped again, for something else.
    pub fn unregister(self) {
        // The executable stays mapped, and the leak check at exit has yet to see its poison.
        let is_in_executable =
            |address| loader::image_without_lock(address).is_some_and(|it| it.path.is_none());
        if poison::may_be_outside_heap()
            && self.globals().next().is_some_and(|it| is_in_executable(it.with_redzones.start))
        {
            return;
        }
        TABLES.with(|tables| {
            for table in tables.extract_if(.., |table| *table == self) {
                table.globals().for_each(|global| shadow::clear(global.with_redzones));
            }
        });
    }
}

impl Global {
    fn paint(self) {
        let Range { start, end } = self.range;
        shadow::paint_mark(self.with_redzones.start..start, Mark::GlobalRedzone);
        shadow::paint_mark(header::address_of(start)..start, Mark::Header);
        // Constants come with their size, and could not be written.
        if header::size_hint(start) != Some(end - start) {
            header::write(start, end - start, Mark::Header);
        }
        shadow::paint_object_end(start..end);
        shadow::paint_mark(
            end.next_multiple_of(GRANULE)..self.with_redzones.end,
            Mark::GlobalRedzone,
        );
    }
}

/// The global that an access at `address` most likely meant. One variable's redzone adjoins the
/// next one's, so the neighbour may be the nearer.
pub fn variable_near(address: usize) -> Option<Object> {
    TABLES.with(|tables| {
        let all = || tables.iter().flat_map(Table::globals);
        let owner = all().find(|global| global.with_redzones.contains(&address))?;
        let global = match owner.range.contains(&address) {
            true => owner,
            false => all().min_by_key(|global| ranges::distance(&global.range, address))?,
        };
        let variable = described(str::from_utf8(global.description).ok()?).next()?;
        Some(Object { range: global.range, storage: Storage::Global(variable) })
    })
}
