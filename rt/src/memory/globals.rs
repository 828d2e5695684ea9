//! The global variables of checked code, as each image's table of records describes them.

use std::ops::Range;

use coretrace_abi::shadow::{GRANULE, Mark};
use coretrace_abi::variable::{GlobalRecord, Variable, described};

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

/// A variable with redzones. It is valid while its image stays loaded.
#[derive(Clone)]
pub struct Global {
    pub range: Range<usize>,
    pub with_redzones: Range<usize>,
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
            // SAFETY: records and their descriptions follow each other to the section's end.
            let global = unsafe { Global::read(rest.start) };
            rest.start += size_of::<GlobalRecord>() + global.description.len();
            Some(global)
        })
    }

    /// Every object file of an image hands in the same table; the first one counts.
    pub fn register(self) {
        TABLES.with(|tables| {
            if !self.0.is_empty() && !tables.contains(&self) {
                self.globals().for_each(|global| global.paint());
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
    /// # Safety
    /// There is a record at this address.
    pub unsafe fn read(record: usize) -> Global {
        // SAFETY: the caller's promise.
        unsafe {
            let distance = (*(record as *const GlobalRecord)).distance;
            Global::placed_at(record.wrapping_add_signed(distance as isize), record)
        }
    }

    /// # Safety
    /// There is a record at `record`, and the variable that it describes is at `start`.
    pub unsafe fn placed_at(start: usize, record: usize) -> Global {
        let text = (record + size_of::<GlobalRecord>()) as *const u8;
        // SAFETY: the caller's promise.
        let record = unsafe { &*(record as *const GlobalRecord) };
        // SAFETY: the record says how long its description is.
        let description =
            unsafe { std::slice::from_raw_parts(text, record.description_length as usize) };
        let end = start + record.size as usize;
        let with_redzones =
            start - record.redzone_before as usize..end + record.redzone_after as usize;
        Global { range: start..end, with_redzones, description }
    }

    pub fn variable(&self) -> Option<Variable<&'static str>> {
        described(str::from_utf8(self.description).ok()?).next()
    }

    pub fn object(&self) -> Option<Object> {
        Some(Object { range: self.range.clone(), storage: Storage::Global(self.variable()?) })
    }

    pub fn paint(&self) {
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
    TABLES.with(|tables| nearest(|| tables.iter().flat_map(Table::globals), address))
}

/// Like [`variable_near`], among the variables that `all` lists.
pub fn nearest<All: Iterator<Item = Global>>(
    all: impl Fn() -> All,
    address: usize,
) -> Option<Object> {
    let owner = all().find(|global| global.with_redzones.contains(&address))?;
    match owner.range.contains(&address) {
        true => owner.object(),
        false => all().min_by_key(|global| ranges::distance(&global.range, address))?.object(),
    }
}
