//! What is kept of one unit.

use coretrace_findings::Location;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Facts {
    pub compiled: Vec<Definition<Code>>,
    /// Without the functions of system headers.
    pub written: Vec<Definition<Source>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Definition<Body> {
    pub symbol: String,
    pub linkage: Linkage,
    /// `None` if the compiler made the function up.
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
    /// With the return address, the red zone, alignment and outgoing arguments.
    pub frame: u64,
    pub is_dynamic: bool,
    pub has_indirect_call: bool,
    /// It has inline assembly that may use more stack than is counted.
    pub has_opaque_assembly: bool,
    /// It is for a machine whose instructions are not known here.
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
    /// The entry is first.
    pub blocks: Vec<Block>,
    pub allocations: Vec<Allocation>,
    /// It throws, or calls a function that does not return.
    pub has_abrupt_exit: bool,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Block {
    pub calls: Vec<Call>,
    /// Without those that only an exception reaches.
    pub successors: Vec<usize>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    /// `None` for a call through a pointer, a trap or inline assembly.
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
    /// With its size, if that is constant.
    Alloca(Option<u64>),
}

impl<Body: Default> Definition<Body> {
    pub fn new(symbol: &str, linkage: Linkage) -> Self {
        let (symbol, body) = (symbol.to_owned(), Body::default());
        Definition { symbol, linkage, location: None, callees: Vec::new(), body }
    }
}

/// Each alias has a name, a linkage and a target. It becomes a copy of that, so that nothing later
/// need know of aliases.
pub fn add_aliases<'a, Body: Clone>(
    definitions: &mut Vec<Definition<Body>>,
    aliases: impl Iterator<Item = (&'a str, Linkage, &'a str)>,
) {
    let mut indexes: FxHashMap<_, _> =
        definitions.iter().map(|it| it.symbol.clone()).zip(0..).collect();
    for (symbol, linkage, target) in aliases {
        if let Some(&target) = indexes.get(target) {
            indexes.insert(symbol.to_owned(), definitions.len());
            definitions.push(Definition {
                symbol: symbol.to_owned(),
                linkage,
                ..definitions[target].clone()
            });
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
