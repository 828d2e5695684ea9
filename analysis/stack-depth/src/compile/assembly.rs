//! Reads frames and calls from clang's assembly, and from its `-fstack-usage` table.

use rustc_hash::{FxHashMap, FxHashSet};

use super::inline_assembly;
use super::machine::{Effect, Machine};
use crate::facts::{Callees, Code, Definition, Linkage, Source, add_aliases};

pub fn definitions(
    assembly: &str,
    usage: &str,
    machine: Option<Machine>,
    written: &[Definition<Source>],
) -> Vec<Definition<Code>> {
    let symbols = Symbols::new(assembly);
    let places: FxHashMap<_, _> = written.iter().map(|it| (&*it.symbol, &it.location)).collect();
    // Assembly does not tell these from inline functions.
    let overridable = written.iter().filter(|it| it.linkage == Linkage::Overridable);
    let overridable: FxHashSet<_> = overridable.map(|it| &*it.symbol).collect();
    let linkage = |symbol| {
        if overridable.contains(symbol) { Linkage::Overridable } else { symbols.linkage(symbol) }
    };
    let mut definitions = Vec::new();
    for (symbol, frame, is_dynamic) in usage.lines().filter_map(usage_row) {
        let mut function = Definition::new(symbol, linkage(symbol));
        // The optimizer names its copies of `f` like `f.specialized.1`.
        let place = places.get(symbol).or_else(|| places.get(symbol.split('.').next()?));
        function.location = place.and_then(|&place| place.clone());
        function.body = Code { frame, is_dynamic, ..Code::default() };
        match machine.zip(symbols.bodies.get(symbol)) {
            Some((machine, body)) => read_body(&mut function, body, machine),
            None => function.body.is_unread = true,
        }
        definitions.push(function);
    }
    let aliases = symbols.aliases.iter().filter(|it| !symbols.resolved.contains(it.0));
    add_aliases(&mut definitions, aliases.map(|&(alias, target)| (alias, linkage(alias), target)));
    definitions
}

/// `FILE:SYMBOL`, the size, and `static` or `dynamic`, with tabs between.
fn usage_row(line: &str) -> Option<(&str, u64, bool)> {
    let mut fields = line.rsplit('\t');
    let (kind, size, place) = (fields.next()?, fields.next()?, fields.next()?);
    Some((
        place.rsplit(':').next()?.trim_start_matches('\u{1}'),
        size.parse().ok()?,
        kind != "static",
    ))
}

/// Clang's figure is what the prologue reserves. It lacks the return address, what realigning the
/// stack skips, and arguments that are pushed just before a call.
fn read_body(function: &mut Definition<Code>, body: &[&str], machine: Machine) {
    let (reserved, mut callees) = (function.body.frame, Callees::default());
    let (mut prologue, mut skipped, mut pushed, mut most_pushed) = (0_u64, 0, 0_u64, 0);
    for effect in body.iter().filter_map(|line| machine.effect(line)) {
        match effect {
            Effect::Grow(bytes) if prologue < reserved => {
                prologue = prologue.saturating_add_signed(bytes.max(0))
            }
            Effect::Grow(bytes) => {
                pushed = pushed.saturating_add_signed(bytes);
                most_pushed = most_pushed.max(pushed);
            }
            Effect::Align(alignment) => skipped = skipped.max(alignment),
            Effect::Indirect => function.body.has_indirect_call = true,
            Effect::Direct(symbol, transfer) => {
                function.body.calls.push((callees.index(symbol), transfer));
            }
        }
    }
    function.callees = callees.symbols;
    let code = &mut function.body;
    // Inline assembly can name any amount.
    let parts = [machine.return_address(), reserved.max(prologue), skipped, most_pushed];
    code.frame = parts.into_iter().fold(0, u64::saturating_add);
    code.has_opaque_assembly = inline_assembly::is_opaque(body);
    code.calls.sort();
    code.calls.dedup();
}

#[derive(Default)]
struct Symbols<'a> {
    bodies: FxHashMap<&'a str, Vec<&'a str>>,
    exported: FxHashMap<&'a str, Linkage>,
    /// Each with its target.
    aliases: Vec<(&'a str, &'a str)>,
    /// Chosen when the program loads. One looks like an alias of the function that chooses it.
    resolved: FxHashSet<&'a str>,
}

impl<'a> Symbols<'a> {
    fn new(assembly: &'a str) -> Symbols<'a> {
        let mut symbols = Symbols::default();
        let mut current = None;
        for line in assembly.lines() {
            let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
            let mut next = || words.next().unwrap_or_default().trim_matches('"');
            match [next(), next(), next()] {
                [".globl", name, _] => _ = symbols.exported.insert(name, Linkage::Strong),
                [".weak", name, _] => _ = symbols.exported.insert(name, Linkage::Weak),
                [".type", name, "@function" | "%function"] => current = Some(name),
                [".type", name, "@gnu_indirect_function"] => _ = symbols.resolved.insert(name),
                [".set", alias, target] | [alias, "=", target] => {
                    symbols.aliases.push((alias, target))
                }
                [".size", name, _] if current == Some(name) => current = None,
                _ => {
                    if let Some(name) = current {
                        symbols.bodies.entry(name).or_default().push(line);
                    }
                }
            }
        }
        symbols
    }

    fn linkage(&self, symbol: &str) -> Linkage {
        self.exported.get(symbol).copied().unwrap_or(Linkage::Local)
    }
}
