//! The functions and relocations of an ELF object file.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolFlags, elf,
};
use rustc_hash::FxHashMap;

use super::effect::Effect;
use crate::facts::{Linkage, Transfer};

/// A byte of an object file, whose sections have no addresses yet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub section: usize,
    pub offset: u64,
}

impl Address {
    pub fn plus(self, bytes: i64) -> Address {
        Address { offset: self.offset.wrapping_add_signed(bytes), ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub name: &'a str,
    pub linkage: Linkage,
    pub start: Address,
    pub code: &'a [u8],
}

impl Function<'_> {
    pub fn end(&self) -> Address {
        self.start.plus(self.code.len() as i64)
    }
}

#[derive(Clone, Copy)]
pub struct Relocation<'a> {
    pub kind: elf::RelocationType,
    pub target: Target<'a>,
}

/// What a relocation or a branch refers to.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// A symbol that the linker resolves.
    Symbol(&'a str),
    /// A place in this file, which is how assemblers refer to what is local. It includes the addend.
    Local(Address),
}

impl Target<'_> {
    pub fn plus(self, bytes: i64) -> Self {
        match self {
            Target::Symbol(_) => self,
            Target::Local(address) => Target::Local(address.plus(bytes)),
        }
    }
}

#[derive(Default)]
pub struct ObjectFile<'a> {
    by_name: FxHashMap<&'a str, Function<'a>>,
    /// Aliases share an address, and so does an empty function with the one after it.
    by_start: BTreeMap<Address, Vec<Function<'a>>>,
    labels: BTreeMap<Address, Vec<&'a str>>,
    pub relocations: BTreeMap<Address, Relocation<'a>>,
}

impl<'a> ObjectFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<ObjectFile<'a>> {
        let file = object::File::parse(bytes)?;
        let mut parsed = ObjectFile::default();
        for symbol in file.symbols() {
            let (Some(start), Ok(name)) = (address(&symbol), symbol.name()) else { continue };
            match symbol_type(&symbol) {
                Some(elf::STT_FUNC) if !name.starts_with(".L") => {
                    let section = file.section_by_index(object::SectionIndex(start.section))?;
                    let code = section.data_range(start.offset, symbol.size())?.unwrap_or_default();
                    parsed.add(Function { name, linkage: linkage(&symbol), start, code });
                }
                Some(elf::STT_NOTYPE) => parsed.labels.entry(start).or_default().push(name),
                // An ifunc has the address of its resolver, but calls of it go somewhere else.
                _ => {}
            }
        }
        for section in file.sections() {
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type: kind }) =
                    (relocation.target(), relocation.flags())
                else {
                    continue;
                };
                let symbol = file.symbol_by_index(index)?;
                let name = symbol.name().unwrap_or_default();
                let is_anonymous =
                    symbol_type(&symbol) == Some(elf::STT_SECTION) || name.starts_with(".L");
                let target = match address(&symbol) {
                    Some(base) if is_anonymous => {
                        Target::Local(base.plus(addend(&section, offset, &relocation)?))
                    }
                    _ => Target::Symbol(name),
                };
                let place = Address { section: section.index().0, offset };
                parsed.relocations.insert(place, Relocation { kind, target });
            }
        }
        Ok(parsed)
    }

    pub fn add(&mut self, function: Function<'a>) {
        self.by_name.insert(function.name, function);
        self.by_start.entry(function.start).or_default().push(function);
    }

    pub fn function(&self, name: &str) -> Option<Function<'a>> {
        self.by_name.get(name).copied()
    }

    /// The other symbols that stand for the code of `function`.
    pub fn aliases(&self, function: Function<'a>) -> impl Iterator<Item = &Function<'a>> {
        self.by_start[&function.start].iter().filter(move |other| {
            other.name != function.name && other.code.len() == function.code.len()
        })
    }

    pub fn labels_in(&self, function: Function) -> impl Iterator<Item = &'a str> {
        let (start, end) = (function.start, function.end());
        let inside = self.labels.range(start..).take_while(move |&(&at, _)| at < end);
        inside.flat_map(|(_, names)| names).copied()
    }

    /// Says what a call or a jump from `caller` to `target` does. It is `None` for a branch inside
    /// the function, and for the call with which 32-bit code learns its own address.
    pub fn transfer(
        &self,
        caller: Function<'a>,
        target: Target<'a>,
        transfer: Transfer,
    ) -> Option<Effect<'a>> {
        let address = match target {
            Target::Symbol(name) => return Some(Effect::Direct(name, transfer)),
            Target::Local(address) => address,
        };
        if address == caller.start {
            return (transfer == Transfer::Call).then_some(Effect::Direct(caller.name, transfer));
        }
        let candidates = self.by_start.get(&address).into_iter().flatten();
        // Another unit cannot override the callee of a call that the assembler has resolved.
        match candidates.min_by_key(|it| (it.code.is_empty(), it.linkage)) {
            Some(callee) => Some(Effect::Direct(callee.name, transfer)),
            None if (caller.start..=caller.end()).contains(&address) => None,
            None => Some(Effect::Indirect),
        }
    }
}

fn address(symbol: &object::Symbol) -> Option<Address> {
    Some(Address { section: symbol.section_index()?.0, offset: symbol.address() })
}

fn symbol_type(symbol: &object::Symbol) -> Option<elf::SymbolType> {
    match symbol.flags() {
        SymbolFlags::Elf { st_info, .. } => Some(st_info.st_type()),
        _ => None,
    }
}

fn linkage(symbol: &object::Symbol) -> Linkage {
    if symbol.is_local() {
        Linkage::Local
    } else if symbol.is_weak() {
        Linkage::Weak
    } else {
        Linkage::Strong
    }
}

/// 32-bit x86 keeps an addend in the four bytes that the relocation applies to.
fn addend(section: &object::Section, offset: u64, relocation: &object::Relocation) -> Result<i64> {
    if !relocation.has_implicit_addend() {
        return Ok(relocation.addend());
    }
    let rest = section.data()?.get(offset as usize..);
    let bytes = rest.context("a relocation is outside its section")?.first_chunk();
    Ok(bytes.map_or(0, |&bytes| i32::from_le_bytes(bytes).into()))
}
