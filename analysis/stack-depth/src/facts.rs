//! What is kept of one unit.

use coretrace_findings::Location;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Facts {
    /// The functions after optimization.
    pub compiled: Vec<Definition<Code>>,
    /// The functions as they are written, without those of system headers.
    pub written: Vec<Definition<Source>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Definition<Body> {
    pub symbol: String,
    pub linkage: Linkage,
    /// The start of the definition, or `None` if the compiler made the function up.
    pub location: Option<Location>,
    /// Symbols, to which the body refers by index.
    pub callees: Vec<String>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Linkage {
    Local,
    Strong,
    /// The linker may take another unit's, as it does with inline functions and templates.
    Weak,
    /// Declared weak: what the linker takes instead may do something else.
    Overridable,
}

/// A function after optimization.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Code {
    /// The frame's bytes, with the return address, red zone, alignment and outgoing arguments.
    pub frame: u64,
    pub is_dynamic: bool,
    pub has_indirect_call: bool,
    /// It has inline assembly that may use more stack than is counted.
    pub has_opaque_assembly: bool,
    /// Some or all of its instructions could not be decoded, so calls may be missing.
    pub is_unread: bool,
    pub calls: Vec<(usize, Transfer)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Transfer {
    Call,
    /// The caller's frame is gone when the callee starts.
    TailCall,
}

/// A function before optimization.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    /// The basic blocks, with the entry first.
    pub blocks: Vec<Block>,
    pub allocations: Vec<Allocation>,
    /// It throws, or calls a function that does not return.
    pub has_abrupt_exit: bool,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Block {
    pub calls: Vec<Call>,
    /// The blocks that can follow, without those that only an exception reaches.
    pub successors: Vec<usize>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    /// An index into the callees, or `None` for a call through a pointer, a trap or inline assembly.
    pub callee: Option<usize>,
    pub location: Option<Location>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Allocation {
    pub kind: AllocationKind,
    pub location: Location,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AllocationKind {
    VariableLengthArray,
    /// A call of `alloca`, with its size if that is constant.
    Alloca(Option<u64>),
}

/// A second symbol for the function whose symbol is `target`.
pub struct Alias {
    pub symbol: String,
    pub linkage: Linkage,
    pub target: String,
}

/// Makes each alias a copy of its target, so that nothing later needs to know of aliases.
pub fn add_aliases<Body: Clone>(definitions: &mut Vec<Definition<Body>>, aliases: &[Alias]) {
    let mut indexes: FxHashMap<_, _> =
        definitions.iter().map(|it| it.symbol.clone()).zip(0..).collect();
    for Alias { symbol, linkage, target } in aliases {
        if let Some(&target) = indexes.get(target)
            && !indexes.contains_key(symbol)
        {
            indexes.insert(symbol.clone(), definitions.len());
            let (symbol, linkage) = (symbol.clone(), *linkage);
            definitions.push(Definition { symbol, linkage, ..definitions[target].clone() });
        }
    }
}

/// Makes [`Definition::callees`].
#[derive(Default)]
pub struct Callees {
    pub symbols: Vec<String>,
    indexes: FxHashMap<String, usize>,
}

impl Callees {
    pub fn index(&mut self, symbol: &str) -> usize {
        *self.indexes.entry(symbol.to_owned()).or_insert_with(|| {
            self.symbols.push(symbol.to_owned());
            self.symbols.len() - 1
        })
    }
}
