//! Joins what the units showed into figures and findings.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use coretrace_findings::{DeepPath, Diagnostic, Location, PathStep, RuleInfo, Suppressions};

use crate::compile::Compiled;
use crate::depth::{self, Depth};
use crate::facts::{Code, Source, Transfer};
use crate::link::{Id, Linked, Linker};
use crate::listing::Row;
use crate::recursion::{self, Cycle};
use crate::{Selection, name, rules};

/// Without entry points, a library has a path for each function that it exports.
const PATHS_SHOWN: usize = 10;

#[derive(Default)]
pub struct Program {
    compiled: Linker<Code>,
    written: Linker<Source>,
}

pub struct Request<'a> {
    pub limit: u64,
    pub entry_points: &'a [String],
    pub rules: &'a [&'static RuleInfo],
    pub is_file_wanted: &'a dyn Fn(&Path) -> bool,
    /// Empty for all.
    pub only_functions: &'a [String],
    /// Whether anyone reads [`Analysis::functions`].
    pub lists_functions: bool,
}

pub struct Analysis {
    /// In the order of their places.
    pub functions: Vec<Row>,
    /// From the entry points, or else from the functions that nothing calls; the deepest first.
    pub paths: Vec<DeepPath>,
    /// Sorted, each once, and without the suppressed ones.
    pub diagnostics: Vec<Diagnostic>,
    pub selection: Selection,
    /// Those of the request that match no function.
    pub unknown_entry_points: Vec<String>,
    pub unknown_only_functions: Vec<String>,
}

/// What the rules look at.
pub(crate) struct Whole<'a> {
    pub request: &'a Request<'a>,
    pub compiled: Linked<Code>,
    pub depths: Vec<Depth>,
    pub written: Linked<Source>,
    pub cycles: Vec<Cycle>,
}

impl Program {
    /// `number` is the unit's alone. The order of the calls does not matter.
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
        let whole = Whole { request, compiled, depths, written, cycles };
        Analysis {
            functions: if request.lists_functions { whole.rows() } else { Vec::new() },
            paths: whole.paths(entries),
            diagnostics: whole.diagnostics(),
            selection: Selection::new(request.only_functions, &whole.written),
            unknown_entry_points: unknown(request.entry_points, &whole.compiled),
            unknown_only_functions: unknown(request.only_functions, &whole.written),
        }
    }
}

fn unknown<Body>(names: &[String], program: &Linked<Body>) -> Vec<String> {
    let is_known =
        |given: &str| program.functions.iter().any(|it| name::means(given, &it.symbol.name));
    names.iter().filter(|given| !is_known(given)).cloned().collect()
}

fn is_among(symbol: &str, names: &[String]) -> bool {
    names.iter().any(|given| name::means(given, symbol))
}

impl Request<'_> {
    pub(crate) fn wants(&self, symbol: &str, location: &Location) -> bool {
        (self.is_file_wanted)(&location.file)
            && (self.only_functions.is_empty() || is_among(symbol, self.only_functions))
    }
}

impl Whole<'_> {
    /// The compiled functions to report on, with their places.
    pub fn wanted(&self) -> impl Iterator<Item = (Id, &Location)> {
        self.compiled.functions.iter().enumerate().filter_map(|(id, function)| {
            let location = function.location.as_ref()?;
            self.request.wants(&function.symbol.name, location).then_some((id, location))
        })
    }

    pub fn path(&self, depths: &[Depth], start: Id) -> DeepPath {
        self.start_of_path(depths, start, usize::MAX)
    }

    fn start_of_path(&self, depths: &[Depth], start: Id, length: usize) -> DeepPath {
        let step = |id: Id| {
            let function = &self.compiled.functions[id];
            let is_replaced = matches!(depths[id].next, Some((_, Transfer::TailCall)));
            PathStep {
                function: name::short(&function.symbol.name),
                location: function.location.clone(),
                bytes: if is_replaced { 0 } else { function.body.frame },
            }
        };
        let steps = depth::path(depths, start).take(length).map(step).collect();
        DeepPath { bytes: depths[start].bytes, gaps: self.gaps(start), steps }
    }

    fn gaps(&self, id: Id) -> Vec<&'static str> {
        self.depths[id].gaps.iter().map(|gap| gap.describe()).collect()
    }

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

    /// The same for the variants of a constructor, and for the copies that units have of a function.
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
        diagnostics.retain(|found| {
            self.request.rules.iter().any(|rule| rule.id == found.rule_id)
                && !suppressions.covers(&found.rule_id, &found.location)
        });
        diagnostics.sort();
        // A template's instantiations find the same thing.
        diagnostics.dedup_by(|a, b| (&a.location, &a.rule_id) == (&b.location, &b.rule_id));
        diagnostics
    }
}
