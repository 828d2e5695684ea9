//! Reads a module's globals, and pairs its function bodies with their declarations.

use std::iter;

use anyhow::{Context, Result};

use super::bitstream::{self, Record};
use super::codes::{block, module};
use super::debug_info::DebugInfo;
use super::function;
use super::ir::{Function, Module, Value};
use super::values::{self, Types};
use crate::facts::{Alias, Linkage};

pub fn read(file: &[u8]) -> Result<Module> {
    let root = bitstream::parse(file)?;
    let contents = root.children(block::MODULE).next().context("it has no module")?;
    let strings = root.records_in(block::STRTAB).next().map_or(&[][..], |record| record.blob);
    let records = |code| contents.records.iter().filter(move |record| record.code == code);

    // The values are numbered in this order: globals, the module's constants, and then the
    // arguments, constants and results of the function at hand.
    let globals = (contents.records.iter())
        .filter(|record| is_global(record))
        .map(|record| symbol(record, strings))
        .collect::<Result<Vec<_>>>()?;
    let types = Types::of(contents)?;
    let mut values = Vec::from_iter((0..globals.len()).map(Value::Global));
    values::add_constants(contents, &types, &mut values)?;
    let mut debug_info = DebugInfo::default();
    debug_info.add(contents)?;
    let (module_values, module_nodes) = (values.len(), debug_info.nodes.len());

    let mut has_inline_assembly =
        records(module::ASM).next().is_some() || values.contains(&Value::InlineAssembly);
    let mut functions = Vec::new();
    let mut bodies = contents.children(block::FUNCTION);
    // [name offset, name size, type, calling convention, is a declaration, linkage]
    for record in records(module::FUNCTION) {
        if record.field(4)? != 0 {
            continue;
        }
        let body = bodies.next().context("a function has no body")?;
        values.extend(iter::repeat_n(Value::Other, types.signature(record.field(2)?)?.parameters));
        values::add_constants(body, &types, &mut values)?;
        has_inline_assembly |= values[module_values..].contains(&Value::InlineAssembly);
        debug_info.add(body)?;
        if let Some(linkage) = linkage(record.field(5)?) {
            functions.push(Function {
                symbol: symbol(record, strings)?,
                linkage,
                location: debug_info.location_of_function(body),
                instructions: function::instructions(body, &types, &debug_info, &mut values)?,
            });
        }
        values.truncate(module_values);
        debug_info.nodes.truncate(module_nodes);
    }

    let mut aliases = Vec::new();
    // [name offset, name size, type, address space, target, linkage]
    for record in records(module::ALIAS) {
        let target = globals.get(record.field(4)? as usize).cloned();
        if let (Some(target), Some(linkage)) = (target, linkage(record.field(5)?)) {
            aliases.push(Alias { symbol: symbol(record, strings)?, linkage, target });
        }
    }
    let triple = records(module::TRIPLE).next().context("it names no target")?.text(0);
    Ok(Module { triple, globals, functions, aliases, has_inline_assembly })
}

fn is_global(record: &Record) -> bool {
    matches!(record.code, module::GLOBALVAR | module::FUNCTION | module::ALIAS | module::IFUNC)
}

/// Returns a global's name as the linker sees it, without the byte that marks an `asm("...")` name.
fn symbol(global: &Record, strings: &[u8]) -> Result<String> {
    let (offset, size) = (global.field(0)? as usize, global.field(1)? as usize);
    let name = strings.get(offset..).and_then(|rest| rest.get(..size));
    let name = String::from_utf8_lossy(name.context("a name is outside the string table")?);
    Ok(name.trim_start_matches('\u{1}').to_owned())
}

/// Returns `None` for a definition that is there only to be inlined.
fn linkage(encoded: u64) -> Option<Linkage> {
    const INTERNAL: u64 = 3;
    const PRIVATE: u64 = 9;
    const AVAILABLE_EXTERNALLY: u64 = 12;
    const WEAK_ANY: u64 = 16;
    const WEAK_ODR: u64 = 17;
    const LINKONCE_ANY: u64 = 18;
    const LINKONCE_ODR: u64 = 19;

    match encoded {
        AVAILABLE_EXTERNALLY => None,
        INTERNAL | PRIVATE => Some(Linkage::Local),
        WEAK_ODR | LINKONCE_ODR => Some(Linkage::Weak),
        WEAK_ANY | LINKONCE_ANY => Some(Linkage::Overridable),
        _ => Some(Linkage::Strong),
    }
}
