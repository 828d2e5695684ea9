//! The linked program with its depths and cycles, and what the user asked about it.

use std::path::Path;

use coretrace_findings::{DeepPath, Location, PathStep, RuleInfo};

use crate::depth::{self, Depth};
use crate::facts::{Code, Source, Transfer};
use crate::link::{Id, Linked};
use crate::name;
use crate::recursion::Cycle;

pub struct Request<'a> {
    pub limit: u64,
    pub entry_points: &'a [String],
    pub rules: &'a [&'static RuleInfo],
    pub is_file_wanted: &'a dyn Fn(&Path) -> bool,
    /// The functions to report on. An empty list stands for all.
    pub only_functions: &'a [String],
    /// Whether anyone reads [`Analysis::functions`](crate::Analysis::functions).
    pub lists_functions: bool,
}

/// What the rules look at.
pub struct Context<'a> {
    pub request: &'a Request<'a>,
    pub compiled: Linked<Code>,
    pub depths: Vec<Depth>,
    pub written: Linked<Source>,
    pub cycles: Vec<Cycle>,
}

pub fn is_among(symbol: &str, names: &[String]) -> bool {
    names.iter().any(|given| name::means(given, symbol))
}

impl Request<'_> {
    pub(crate) fn wants(&self, symbol: &str, location: &Location) -> bool {
        (self.is_file_wanted)(&location.file)
            && (self.only_functions.is_empty() || is_among(symbol, self.only_functions))
    }
}

impl Context<'_> {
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

    pub fn start_of_path(&self, depths: &[Depth], start: Id, length: usize) -> DeepPath {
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
}
