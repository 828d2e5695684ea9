//! Finds the C++ exception handlers of the calls under way, in the tables that a `throw` would read.
//!
//! Another language may keep anything in those tables, so every read is one that cannot fault.

use std::ffi::CStr;

use addr2line::gimli::{self, DwEhPe};

use super::eh_frame::Function;
use super::stack_reader::AnyMemory;
use super::unwind;

const WORD: usize = size_of::<usize>();

/// Ends a chain of actions that loops.
const MOST_CLAUSES: usize = 1024;

/// Whether a call on this stack is inside a `try` that catches the type of this mangled name. A handler
/// for one of its bases, or for everything, does not count.
pub fn has_handler_for(type_name: &CStr) -> bool {
    let end = unwind::walk(|frame| {
        let call = frame.return_address.wrapping_sub(1);
        Table::at(call).is_none_or(|table| !table.catches(call, type_name))
    });
    end == unwind::End::Stopped
}

/// The language-specific data area of one function.
struct Table {
    function: usize,
    site_encoding: DwEhPe,
    sites: usize,
    /// The actions start where the sites end.
    actions: usize,
    type_encoding: DwEhPe,
    /// The types are numbered backwards from here.
    types_end: usize,
}

/// A range of calls that share their handlers.
struct Site {
    offset: usize,
    length: usize,
    /// One more than the offset of its first action, or zero if it has none.
    action: usize,
}

impl Table {
    /// A function that catches nothing has no types, and so no table here.
    fn at(address: usize) -> Option<Table> {
        let function = Function::at(address)?;
        let mut header = Reader::at(function.language_data()?);
        if let Some(landing_pad_base) = header.encoding() {
            header.number(landing_pad_base)?;
        }
        let type_encoding = header.encoding()?;
        let types_end = header.unsigned()?.checked_add(header.address)?;
        let site_encoding = header.encoding()?;
        let actions = header.unsigned()?.checked_add(header.address)?;
        let (function, sites) = (function.start(), header.address);
        Some(Table { function, site_encoding, sites, actions, type_encoding, types_end })
    }

    fn catches(&self, call: usize, type_name: &CStr) -> bool {
        let offset = call - self.function;
        let own = self.sites().find(|site| offset.wrapping_sub(site.offset) < site.length);
        let is_wanted = |type_info| has_name(type_info, type_name);
        own.into_iter().flat_map(|site| self.caught_types(&site)).any(|type_info| match type_info {
            // An inlined `catch (...)` may rethrow, and the optimizer drops the clauses behind it.
            0 => self.sites().any(|site| self.caught_types(&site).any(is_wanted)),
            _ => is_wanted(type_info),
        })
    }

    fn sites(&self) -> impl Iterator<Item = Site> {
        let mut reader = Reader::at(self.sites);
        std::iter::from_fn(move || {
            (reader.address < self.actions).then_some(())?;
            let [offset, length, _landing_pad] =
                [(); 3].map(|()| reader.number(self.site_encoding));
            Some(Site { offset: offset?, length: length?, action: reader.unsigned()? })
        })
    }

    /// The address of the `type_info` of each clause, which is zero for `catch (...)`.
    fn caught_types(&self, site: &Site) -> impl Iterator<Item = usize> + use<'_> {
        let mut next = site.action.checked_sub(1).map(|offset| self.actions.wrapping_add(offset));
        let filters = std::iter::from_fn(move || {
            let mut reader = Reader::at(next?);
            let (filter, link) = (reader.signed()?, reader.address);
            next = reader.signed().filter(|&step| step != 0).map(|it| link.wrapping_add_signed(it));
            Some(filter)
        });
        // The other filters stand for destructors and for exception specifications.
        let catches = filters.take(MOST_CLAUSES).filter(|&filter| filter > 0);
        catches.filter_map(|filter| {
            let distance = filter.cast_unsigned().checked_mul(fixed_size(self.type_encoding)?)?;
            Reader::at(self.types_end.checked_sub(distance)?).pointer(self.type_encoding)
        })
    }
}

/// Names are compared, since each library can have its own copy of a `type_info`.
fn has_name(type_info: usize, name: &CStr) -> bool {
    Reader::at(type_info.wrapping_add(WORD)).fixed(WORD).is_some_and(|text| {
        let mut reader = Reader::at(text);
        name.to_bytes_with_nul().iter().all(|&byte| reader.byte() == Some(byte))
    })
}

fn fixed_size(encoding: DwEhPe) -> Option<usize> {
    match encoding.format() {
        gimli::DW_EH_PE_absptr => Some(WORD),
        gimli::DW_EH_PE_udata4 | gimli::DW_EH_PE_sdata4 => Some(4),
        gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => Some(8),
        _ => None,
    }
}

/// Decodes the table's values, none of which is aligned.
struct Reader {
    address: usize,
    memory: AnyMemory,
}

impl Reader {
    fn at(address: usize) -> Reader {
        Reader { address, memory: AnyMemory::new() }
    }

    fn byte(&mut self) -> Option<u8> {
        let within = self.address % WORD;
        let byte = self.memory.word(self.address - within)?.to_ne_bytes()[within];
        self.address += 1;
        Some(byte)
    }

    /// There is none for a field that was left out.
    fn encoding(&mut self) -> Option<DwEhPe> {
        self.byte().map(DwEhPe).filter(|encoding| !encoding.is_absent())
    }

    fn fixed(&mut self, size: usize) -> Option<usize> {
        (0..size).map(|position| Some(usize::from(self.byte()?) << (8 * position))).sum()
    }

    /// A number in LEB128, and how many bits it was given.
    fn variable(&mut self) -> Option<(usize, u32)> {
        let mut value = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Some((value, shift + 7));
            }
        }
        None
    }

    fn unsigned(&mut self) -> Option<usize> {
        self.variable().map(|(value, _)| value)
    }

    fn signed(&mut self) -> Option<isize> {
        let (value, bits) = self.variable()?;
        let unused = usize::BITS.saturating_sub(bits);
        Some((value << unused).cast_signed() >> unused)
    }

    fn number(&mut self, encoding: DwEhPe) -> Option<usize> {
        match encoding.format() {
            gimli::DW_EH_PE_uleb128 => self.unsigned(),
            gimli::DW_EH_PE_sdata4 => self.fixed(4).map(|value| value as i32 as usize),
            _ => self.fixed(fixed_size(encoding)?),
        }
    }

    fn pointer(&mut self, encoding: DwEhPe) -> Option<usize> {
        let place = self.address;
        let address = match (self.number(encoding)?, encoding.application()) {
            (0, _) => return Some(0),
            (address, gimli::DW_EH_PE_absptr) => address,
            (offset, gimli::DW_EH_PE_pcrel) => place.wrapping_add(offset),
            _ => return None,
        };
        if encoding.is_indirect() { self.memory.word(address) } else { Some(address) }
    }
}
