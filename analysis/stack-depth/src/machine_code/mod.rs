//! Takes the facts about the optimized code from an object file: each function's frame and calls.

mod aarch64;
mod effect;
mod elf;
mod frame;
pub mod inline_assembly;
mod machine;
mod stack_usage;
#[cfg(test)]
mod tests;
mod x86;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::bitcode::{self, Module, Opcode, Value};
use crate::facts::{Alias, Callees, Code, Definition, Linkage, Transfer, add_aliases};
use effect::Effect;
use elf::ObjectFile;
pub use machine::Machine;

/// Under `-mretpoline` and its kin, an indirect call is a direct call of one of these thunks.
const INDIRECT_CALL_THUNKS: [&str; 2] = ["__llvm_retpoline", "__x86_indirect_thunk"];

/// Under `-mfunction-return=thunk-extern`, a return is a jump to this thunk.
const RETURN_THUNK: &str = "__x86_return_thunk";

/// Describes the functions in `object`. `usage` is clang's `-fstack-usage` table for that file, and
/// `module` is the same unit before optimization.
pub fn definitions(
    machine: Machine,
    object: &[u8],
    usage: &str,
    module: &Module,
) -> Result<Vec<Definition<Code>>> {
    let object = ObjectFile::parse(object)?;
    let sources = Sources::of(module);
    let mut definitions = without_calls(usage, &sources);
    let mut aliases = Vec::new();
    for definition in &mut definitions {
        let Some(function) = object.function(&definition.symbol) else { continue };
        definition.linkage = sources.refine(function.name, function.linkage);
        aliases.extend(object.aliases(function).map(|alias| Alias {
            symbol: alias.name.to_owned(),
            linkage: sources.refine(alias.name, alias.linkage),
            target: function.name.to_owned(),
        }));
        let effects = match machine {
            Machine::X86 { word } => {
                x86::effects(&object, function, word, sources.jumps_only_to_labels(function.name))
            }
            Machine::AArch64 => aarch64::effects(&object, function),
        };
        add_effects(definition, machine, &effects);
        definition.body.has_opaque_assembly =
            object.labels_in(function).any(inline_assembly::is_marker);
    }
    add_aliases(&mut definitions, &aliases);
    Ok(definitions)
}

/// Describes the functions of a target whose code cannot be decoded, by their frames alone.
pub fn frames_only(usage: &str, module: &Module) -> Vec<Definition<Code>> {
    let mut definitions = without_calls(usage, &Sources::of(module));
    add_aliases(&mut definitions, &module.aliases);
    definitions
}

fn without_calls(usage: &str, sources: &Sources) -> Vec<Definition<Code>> {
    let definition = |stack_usage::Row { symbol, bytes, is_dynamic }| Definition {
        symbol: symbol.to_owned(),
        linkage: sources.linkages.get(symbol).copied().unwrap_or(Linkage::Local),
        location: sources.origin(symbol).and_then(|source| source.location.clone()),
        callees: Vec::new(),
        body: Code { frame: bytes, is_dynamic, is_unread: true, ..Code::default() },
    };
    stack_usage::rows(usage).map(definition).collect()
}

fn add_effects(definition: &mut Definition<Code>, machine: Machine, effects: &[Effect]) {
    let (code, mut callees) = (&mut definition.body, Callees::default());
    code.frame = frame::size(code.frame, machine.return_address(), effects);
    code.is_unread = effects.contains(&Effect::Undecodable);
    for effect in effects {
        match *effect {
            Effect::Direct(RETURN_THUNK, Transfer::TailCall) => {}
            Effect::Direct(symbol, _)
                if INDIRECT_CALL_THUNKS.iter().any(|thunk| symbol.starts_with(thunk)) =>
            {
                code.has_indirect_call = true;
            }
            Effect::Direct(symbol, transfer) => code.calls.push((callees.index(symbol), transfer)),
            Effect::Indirect => code.has_indirect_call = true,
            Effect::Grow(_) | Effect::Align(_) | Effect::Undecodable => {}
        }
    }
    code.calls.sort();
    code.calls.dedup();
    definition.callees = callees.symbols;
}

/// What the IR knows of a symbol, and an object file does not.
struct Sources<'a> {
    functions: FxHashMap<&'a str, &'a bitcode::Function>,
    linkages: FxHashMap<&'a str, Linkage>,
    globals: &'a [String],
}

impl<'a> Sources<'a> {
    fn of(module: &'a Module) -> Sources<'a> {
        let mut functions: FxHashMap<_, _> =
            module.functions.iter().map(|it| (it.symbol.as_str(), it)).collect();
        let mut linkages: FxHashMap<_, _> =
            module.functions.iter().map(|it| (it.symbol.as_str(), it.linkage)).collect();
        // The optimizer may give a function the name of its alias.
        for alias in &module.aliases {
            linkages.insert(&alias.symbol, alias.linkage);
            if let Some(&target) = functions.get(alias.target.as_str()) {
                functions.insert(&alias.symbol, target);
            }
        }
        Sources { functions, linkages, globals: &module.globals }
    }

    /// Finds the function that `symbol` was compiled from. The optimizer names its copies of `f`
    /// like `f.specialized.1`.
    fn origin(&self, symbol: &str) -> Option<&'a bitcode::Function> {
        let original = symbol.split('.').next()?;
        self.functions.get(symbol).or_else(|| self.functions.get(original)).copied()
    }

    /// An object file marks inline functions as weak too, so only the IR shows what is overridable.
    fn refine(&self, symbol: &str, in_object: Linkage) -> Linkage {
        match self.linkages.get(symbol) {
            Some(Linkage::Overridable) => Linkage::Overridable,
            _ => in_object,
        }
    }

    /// Whether the function has a computed `goto`, and nothing that could become an indirect tail call.
    /// Such a call may also come from a callee that was inlined.
    fn jumps_only_to_labels(&self, symbol: &str) -> bool {
        let Some(function) = self.origin(symbol) else { return false };
        if function.instructions.iter().all(|it| it.opcode != Opcode::IndirectBranch) {
            return false;
        }
        let (mut seen, mut pending) = (FxHashSet::default(), vec![function]);
        while let Some(function) = pending.pop() {
            for call in function.instructions.iter().filter(|it| it.opcode == Opcode::Call) {
                match call.operands.first() {
                    Some(&Value::Global(index)) if seen.insert(index) => {
                        pending.extend(self.functions.get(self.globals[index].as_str()));
                    }
                    Some(Value::Global(_) | Value::InlineAssembly) => {}
                    _ => return false,
                }
            }
        }
        true
    }
}
