//! Joins what the units showed into figures and findings.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use coretrace_findings::{DeepPath, Diagnostic, Location, Suppressions};

use crate::compile::Compiled;
use crate::context::{Context, Request, is_among};
use crate::facts::{Code, Source};
use crate::link::{Id, Linked, Linker};
use crate::listing::Row;
use crate::selection::Selection;
use crate::{depth, name, recursion, rules};

/// This limits the list without entry points, where a library has a path for each export.
const PATHS_SHOWN: usize = 10;

#[derive(Default)]
pub struct Program {
    compiled: Linker<Code>,
    written: Linker<Source>,
}

pub struct Analysis {
    /// The rows of the list of functions, in the order of their places.
    pub functions: Vec<Row>,
    /// The paths from the entry points, or else from the uncalled functions, deepest first.
    pub paths: Vec<DeepPath>,
    /// The findings that are not suppressed, sorted and without repeats.
    pub diagnostics: Vec<Diagnostic>,
    pub selection: Selection,
    /// The entry points of the request that match no function.
    pub unknown_entry_points: Vec<String>,
    pub unknown_only_functions: Vec<String>,
}

impl Program {
    /// `number` must differ between units. They may be added in any order.
    pub fn add(&mut self, number: usize, unit: Compiled) {
        self.compiled.add(number, unit.facts.compiled);
        self.written.add(number, unit.facts.written);
    }

    pub fn analyze(self, request: &Request) -> Analysis {
        let (compiled, written) = (self.compiled.link(), self.written.link());
        let is_entry =
            |&id: &Id| is_among(&compiled.functions[id].symbol.name, request.entry_points);
        let entries: Vec<_> = (0..compiled.functions.len()).filter(is_entry).collect();
        let (depths, cycles) =
            (depth::measure(&compiled, |_, _| false), recursion::cycles(&written));
        let context = Context { request, compiled, depths, written, cycles };
        Analysis {
            functions: if request.lists_functions { context.rows() } else { Vec::new() },
            paths: context.paths(entries),
            diagnostics: context.diagnostics(),
            selection: Selection::new(request.only_functions, &context.written),
            unknown_entry_points: unknown(request.entry_points, &context.compiled),
            unknown_only_functions: unknown(request.only_functions, &context.written),
        }
    }
}

fn unknown<Body>(names: &[String], program: &Linked<Body>) -> Vec<String> {
    let is_known =
        |given: &str| program.functions.iter().any(|it| name::means(given, &it.symbol.name));
    names.iter().filter(|given| !is_known(given)).cloned().collect()
}

impl Context<'_> {
    fn paths(&self, mut roots: Vec<Id>) -> Vec<DeepPath> {
        let limit = if roots.is_empty() { PATHS_SHOWN } else { roots.len() };
        if roots.is_empty() {
            roots.extend(self.wanted().map(|(id, _)| id).filter(|&id| !self.depths[id].is_called));
        }
        roots.sort_by_key(|&id| Reverse(self.depths[id].bytes));
        let mut seen = BTreeSet::new();
        roots.retain(|&id| seen.insert(self.identity(id)));
        roots.into_iter().take(limit).map(|id| self.path(&self.depths, id)).collect()
    }

    /// Returns a key that is equal for the variants of a constructor, and for the copies of a
    /// function in several units.
    fn identity(&self, id: Id) -> (&Option<Location>, String) {
        let function = &self.compiled.functions[id];
        (&function.location, name::full(&function.symbol.name))
    }

    fn rows(&self) -> Vec<Row> {
        let members = |only_endless: bool| -> BTreeSet<_> {
            let cycles = self.cycles.iter().filter(|cycle| cycle.is_endless || !only_endless);
            let functions =
                cycles.flat_map(|it| &it.members).map(|&id| &self.written.functions[id]);
            functions.map(|function| &function.symbol).collect()
        };
        let (recursive, endless) = (members(false), members(true));
        let chains: Arc<[_]> = (self.compiled.functions.iter().zip(&self.depths))
            .map(|(it, depth)| (name::short(&it.symbol.name), depth.next.map(|(callee, _)| callee)))
            .collect();
        let row = |(id, location): (Id, &Location)| {
            let (function, depth) = (&self.compiled.functions[id], &self.depths[id]);
            Row {
                location: location.clone(),
                name: name::full(&function.symbol.name),
                frame: function.body.frame,
                is_dynamic: function.body.is_dynamic,
                is_frame_a_lower_bound: function.body.is_dynamic
                    || function.body.has_opaque_assembly,
                path: self.start_of_path(&self.depths, id, 1),
                id,
                chains: Arc::clone(&chains),
                is_recursive: depth.is_recursive || recursive.contains(&function.symbol),
                is_endless: endless.contains(&function.symbol),
            }
        };
        let mut rows: Vec<_> = self.wanted().map(row).collect();
        rows.sort_by_cached_key(|it| {
            (it.location.clone(), it.name.clone(), Reverse(it.path.bytes))
        });
        rows.dedup_by(|a, b| (&a.location, &a.name) == (&b.location, &b.name));
        rows
    }

    fn diagnostics(&self) -> Vec<Diagnostic> {
        let suppressions = Suppressions::default();
        let mut diagnostics = rules::check(self);
        diagnostics.retain(|found| !suppressions.covers(&found.rule_id, &found.location));
        diagnostics.sort();
        // A template's instantiations find the same thing.
        diagnostics.dedup_by(|a, b| (&a.location, &a.rule_id) == (&b.location, &b.rule_id));
        diagnostics
    }
}
