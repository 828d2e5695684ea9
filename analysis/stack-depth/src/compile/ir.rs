//! Reads calls, branches and run-time allocations from the IR that clang's front end prints.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::constants;
use super::metadata::{Metadata, unescape};
use crate::facts::{
    Allocation, AllocationKind, Block, Call, Callees, Definition, Linkage, Source, add_aliases,
};

/// The function of a definition or a call: the first name that a parenthesis follows.
static FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[@%](?:"[^"]*"|[-a-zA-Z0-9_.$]+)\("#).expect("it is valid"));

pub fn target(ir: &str) -> &str {
    ir.lines().find_map(|line| line.strip_prefix("target triple = \"")).unwrap_or_default()
}

pub fn definitions(ir: &str) -> Vec<Definition<Source>> {
    let metadata = Metadata::new(ir);
    let (mut definitions, mut aliases) = (Vec::new(), Vec::new());
    let mut lines = ir.lines();
    while let Some(line) = lines.next() {
        if line.starts_with("define ") {
            let body: Vec<_> = lines.by_ref().take_while(|&line| line != "}").collect();
            definitions.extend(definition(line, &body, &metadata));
        } else if line.starts_with('@') {
            aliases.extend(alias(line));
        }
    }
    add_aliases(
        &mut definitions,
        aliases.iter().map(|(name, linkage, target)| (&**name, *linkage, &**target)),
    );
    definitions
}

fn alias(line: &str) -> Option<(String, Linkage, String)> {
    let (name, rest) = line.split_once(" = ")?;
    let (attributes, rest) = rest.split_once("alias ")?;
    Some((symbol(name), linkage(attributes)?, symbol(rest.rsplit_once("ptr ")?.1)))
}

/// `None` for a copy that is there only to be inlined.
fn linkage(attributes: &str) -> Option<Linkage> {
    match attributes.split(' ').next()? {
        "available_externally" => None,
        "internal" | "private" => Some(Linkage::Local),
        "linkonce_odr" | "weak_odr" => Some(Linkage::Weak),
        "linkonce" | "weak" => Some(Linkage::Overridable),
        _ => Some(Linkage::Strong),
    }
}

fn definition(head: &str, body: &[&str], metadata: &Metadata) -> Option<Definition<Source>> {
    let linkage = linkage(head.strip_prefix("define ")?)?;
    let mut function = Definition::<Source>::new(&symbol(function_in(head)?), linkage);
    function.location = metadata.location(head);
    let labels = body.iter().filter_map(|line| label(line));
    let indexes: FxHashMap<_, _> = labels.zip(0..).collect();

    let (mut blocks, mut callees) = (Vec::<Block>::new(), Callees::default());
    for (at, line) in body.iter().enumerate() {
        if label(line).is_some() {
            blocks.push(Block::default());
            continue;
        }
        let block = blocks.last_mut()?;
        let (result, instruction) = match line.trim_start().split_once(" = ") {
            Some((result, instruction)) if result.starts_with('%') => (result, instruction),
            _ => ("", line.trim_start()),
        };
        match instruction.split(' ').next()? {
            "call" | "invoke" if is_opaque(instruction) => {
                block.calls.push(Call { callee: None, location: None });
            }
            opcode @ ("call" | "tail" | "musttail" | "notail" | "invoke") => {
                let Some(callee) = callee(instruction) else { continue };
                // An `invoke` goes on in the next line.
                let end = if opcode == "invoke" { body.get(at + 1)? } else { line };
                block.calls.push(Call {
                    callee: callee.starts_with('@').then(|| callees.index(&symbol(callee))),
                    location: metadata.location(end),
                });
            }
            "alloca" => {
                let found = allocation(result, instruction, body).zip(metadata.location(line));
                let found = found.map(|(kind, location)| Allocation { kind, location });
                function.body.allocations.extend(found);
            }
            "unreachable" | "unreachable," => function.body.has_abrupt_exit = true,
            _ => {
                let normal = instruction.split(" unwind ").next()?.split("label %").skip(1);
                let names = normal.filter_map(|rest| rest.split([',', ' ', ']']).next());
                block.successors.extend(names.filter_map(|name| indexes.get(name)));
            }
        }
    }
    (function.body.blocks, function.callees) = (blocks, callees.symbols);
    Some(function)
}

fn label(line: &str) -> Option<&str> {
    line.split_once(':').map(|(name, _)| name).filter(|_| !line.starts_with([' ', ';']))
}

fn function_in(line: &str) -> Option<&str> {
    FUNCTION.find(line)?.as_str().strip_suffix('(')
}

/// Whether a call that names no function of the program might not come back.
fn is_opaque(call: &str) -> bool {
    [" asm ", "@llvm.trap(", "@llvm.debugtrap("].iter().any(|mark| call.contains(mark))
}

/// `None` for intrinsics.
fn callee(call: &str) -> Option<&str> {
    function_in(call).filter(|name| !name.starts_with("@llvm."))
}

/// Only `alloca` and variable-length arrays have a count after their type.
fn allocation(result: &str, instruction: &str, body: &[&str]) -> Option<AllocationKind> {
    let typed_count = instruction.split_once(", align ")?.0.rsplit_once(", i")?.1;
    let (width, count) = typed_count.split_once(' ')?;
    width.parse::<u32>().ok()?;
    if result.starts_with("%vla") {
        return count.starts_with('%').then_some(AllocationKind::VariableLengthArray);
    }
    let is_of_bytes = instruction.starts_with("alloca i8, ");
    is_of_bytes.then(|| AllocationKind::Alloca(constants::evaluate(count, body)))
}

/// As the assembler spells it. A name from `asm("...")` starts with a byte that says so.
fn symbol(name: &str) -> String {
    let name = unescape(name.trim_start_matches('@').trim_matches('"'));
    name.to_string_lossy().trim_start_matches('\u{1}').to_owned()
}
