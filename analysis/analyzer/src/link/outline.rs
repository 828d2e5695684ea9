//! What a unit needs from others, and what it offers them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::num::NonZero;

use coretrace_abi::language::is_c_or_cxx_source;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Module;
use super::calls::each_direct_callee;
use crate::input::path;
use crate::tree::{Callee, SymbolId, Unit};

/// Equal for the copies of a header's function that mean the same.
pub type Fingerprint = u64;

#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    /// The functions that the unit calls and does not define, other than the system's.
    pub imports: Vec<Name>,
    pub exports: Vec<Export>,
    /// The functions that other units may have too.
    pub shared: Vec<Fingerprint>,
}

/// An external function, as one unit knows it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    pub id: SymbolId,
    /// A digest of the path of the header that first declares it, if a header does.
    pub header: Option<NonZero<u64>>,
}

#[derive(Serialize, Deserialize)]
pub struct Export {
    pub name: Name,
    /// The indexes of the imports that it calls, itself or through the unit's other functions.
    pub imports: Vec<u32>,
}

impl Name {
    fn of(unit: &Unit, callee: &Callee) -> Name {
        let file = unit.files.get(callee.first_declared.file as usize);
        let header = file.filter(|file| !is_c_or_cxx_source(file));
        let header =
            header.and_then(|header| NonZero::new(FxBuildHasher.hash_one(path::real(header))));
        Name { id: callee.symbol.id, header }
    }

    /// Namesakes that two headers declare belong to two programs.
    pub fn may_be(self, other: Name) -> bool {
        self.id == other.id && self.header.zip(other.header).is_none_or(|(a, b)| a == b)
    }
}

impl Outline {
    pub fn of(Module { unit, calls, shared, .. }: &Module) -> Outline {
        let defined: FxHashSet<_> = unit.functions.iter().map(|it| it.symbol().id).collect();
        let (mut imports, mut numbers) = (Vec::new(), BTreeMap::new());
        let mut direct = vec![Vec::new(); unit.functions.len()];
        for (function, direct) in unit.functions.iter().zip(&mut direct) {
            each_direct_callee(function, |callee| {
                if !callee.is_system && !defined.contains(&callee.symbol.id) {
                    direct.push(*numbers.entry(callee.symbol.id).or_insert_with(|| {
                        imports.push(Name::of(unit, callee));
                        imports.len() as u32 - 1
                    }));
                }
            });
        }
        let exported = unit.functions.iter().enumerate().filter(|(_, it)| it.is_exported);
        let exports = exported.map(|(index, function)| {
            let reached = calls.reach([index]).into_iter().flat_map(|index| &direct[index]);
            let imports = Vec::from_iter(BTreeSet::from_iter(reached.copied()));
            Export { name: Name::of(unit, &function.declaration), imports }
        });
        let shared = shared.iter().map(|&(_, fingerprint)| fingerprint).collect();
        Outline { imports, exports: exports.collect(), shared }
    }
}
