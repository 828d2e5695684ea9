//! Follows a [`Plan`]: summarizes what units call in each other, and then checks every unit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use coretrace_findings::Diagnostic;
use rustc_hash::FxHashMap;
use serde_bytes::ByteBuf;

use super::parallel;
use crate::link::{Answer, Fingerprint, Goal, Name, Outline, Plan, Request};
use crate::tree::SymbolId;

/// Answers a request about the unit with this index, or gives `None` once that unit has failed.
pub type Ask<'a> = &'a (dyn Fn(usize, Request) -> Result<Option<Answer>> + Sync);

/// Units are known by their indexes, which must not depend on the order of the work.
pub struct Linker {
    outlines: Vec<Outline>,
    /// The unit that checks each shared function, which is the first that has it.
    checkers: FxHashMap<Fingerprint, usize>,
}

impl Linker {
    pub fn new(units: usize) -> Linker {
        let outlines = (0..units).map(|_| Outline::default()).collect();
        Linker { outlines, checkers: FxHashMap::default() }
    }

    /// The order of the calls does not matter.
    pub fn add(&mut self, unit: usize, mut outline: Outline) {
        for fingerprint in std::mem::take(&mut outline.shared) {
            let checker = self.checkers.entry(fingerprint).or_insert(unit);
            *checker = unit.min(*checker);
        }
        self.outlines[unit] = outline;
    }

    /// Calls `collect` once for each unit, with its findings.
    pub fn check(
        self,
        jobs: usize,
        ask: Ask,
        mut collect: impl FnMut(Vec<Diagnostic>),
    ) -> Result<()> {
        let plan = Plan::new(&self.outlines);
        let summaries = Summaries::compute(&plan, jobs, ask)?;
        let mut units = Vec::from_iter((0..self.outlines.len()).map(|it| (it, BTreeSet::new())));
        for (fingerprint, unit) in self.checkers {
            units[unit].1.insert(fingerprint);
        }
        let check = |(unit, shared): &(usize, BTreeSet<Fingerprint>)| {
            let shared = shared.iter().copied().collect();
            let goal = Goal::Check { shared };
            let imports = summaries.of(self.outlines[*unit].imports.iter().copied());
            ask(*unit, Request { goal, imports })
        };
        parallel::for_each(&units, jobs, check, |_, answer| {
            collect(answer?.unwrap_or_default().diagnostics);
            Ok(())
        })
    }
}

/// What is known of each of a plan's definitions.
struct Summaries<'a> {
    plan: &'a Plan<'a>,
    known: Vec<Known>,
}

#[derive(Clone, Default)]
struct Known {
    summary: Option<ByteBuf>,
    /// The last stage that summarized the definition, and the last that changed its summary.
    made_in: Option<usize>,
    changed_in: Option<usize>,
}

impl<'a> Summaries<'a> {
    fn compute(plan: &'a Plan, jobs: usize, ask: Ask) -> Result<Summaries<'a>> {
        let mut all = Summaries { plan, known: vec![Known::default(); plan.definitions.len()] };
        for (stage, definitions) in plan.stages().into_iter().enumerate() {
            for (definition, summary) in all.summarize(definitions, jobs, ask)? {
                let known = &mut all.known[definition];
                known.made_in = Some(stage);
                if known.summary != summary {
                    (known.summary, known.changed_in) = (summary, Some(stage));
                }
            }
        }
        Ok(all)
    }

    /// Makes one request to each unit that has a definition whose summary is missing or outdated.
    fn summarize(
        &self,
        definitions: Vec<usize>,
        jobs: usize,
        ask: Ask,
    ) -> Result<Vec<(usize, Option<ByteBuf>)>> {
        let Summaries { plan, known } = self;
        let is_due = |&definition: &usize| {
            let made_in = known[definition].made_in;
            made_in.is_none() || plan.callees(definition).any(|it| known[it].changed_in >= made_in)
        };
        let mut units = BTreeMap::<usize, BTreeMap<SymbolId, usize>>::new();
        for index in definitions.into_iter().filter(is_due) {
            let definition = &plan.definitions[index];
            units.entry(definition.unit).or_default().insert(definition.id(), index);
        }
        let summarize = |(unit, definitions): &(usize, BTreeMap<SymbolId, usize>)| {
            let goal = Goal::Summarize(definitions.keys().copied().collect());
            let imports = self.of(definitions.values().flat_map(|&it| plan.imports(it)));
            ask(*unit, Request { goal, imports })
        };
        let mut made = Vec::new();
        parallel::for_each(&Vec::from_iter(units), jobs, summarize, |(_, definitions), answer| {
            let mut summaries = FxHashMap::from_iter(answer?.unwrap_or_default().summaries);
            made.extend(definitions.iter().map(|(id, &index)| (index, summaries.remove(id))));
            Ok(())
        })?;
        Ok(made)
    }

    /// A function with several definitions is known only if their summaries are the same.
    fn of(&self, names: impl Iterator<Item = Name>) -> Vec<(SymbolId, ByteBuf)> {
        let agreed = |name: Name| {
            let mut all = self.plan.candidates(name).map(|it| self.known[it].summary.as_ref());
            let first = all.next()??;
            all.all(|other| other == Some(first)).then(|| (name.id, first.clone()))
        };
        BTreeSet::from_iter(names).into_iter().filter_map(agreed).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZero;

    use super::*;
    use crate::link::Export;

    /// A unit with one function: its name, its header or `' '`, and the names that it calls.
    type Source = (char, char, &'static str);

    /// Links units whose summaries spell the calls that were known, as in `a(b())`, and returns
    /// what each unit's check was given. A function named `!` fails its unit.
    fn link(sources: &[Source], jobs: usize) -> Vec<String> {
        let mut linker = Linker::new(sources.len());
        for (unit, &(function, header, callees)) in sources.iter().enumerate() {
            let header = NonZero::new(header as u64 - ' ' as u64);
            let name = |letter: char| Name { id: letter.into(), header };
            let imports = (0..callees.len() as u32).collect();
            let exports = vec![Export { name: name(function), imports }];
            let imports = callees.chars().map(name).collect();
            linker.add(unit, Outline { imports, exports, shared: Vec::new() });
        }
        let given = std::sync::Mutex::new(vec![String::new(); sources.len()]);
        let ask = |unit: usize, Request { goal, imports }| {
            let known = imports.iter().map(|(_, text)| String::from_utf8_lossy(text));
            let (function, known) = (sources[unit].0, String::from_iter(known));
            let summary = (function.into(), ByteBuf::from(format!("{function}({known})")));
            if let Goal::Check { .. } = goal {
                given.lock().unwrap()[unit] = known;
            }
            Ok((function != '!').then(|| Answer { summaries: vec![summary], ..Answer::default() }))
        };
        linker.check(jobs, &ask, drop).unwrap();
        given.into_inner().unwrap()
    }

    #[test]
    fn callees_come_first_and_recursions_end_in_any_order() {
        let mut sources = [('m', ' ', "ax"), ('a', ' ', "b"), ('b', ' ', "ac"), ('c', ' ', "")];
        let mut expected = link(&sources, 1);
        assert_eq!(expected[0], "a(b(a(b(a()c()))c()))");
        for jobs in 1..=sources.len() {
            sources.rotate_left(1);
            expected.rotate_left(1);
            assert_eq!(link(&sources, jobs), expected);
        }
    }

    #[test]
    fn a_callee_is_unknown_if_its_definitions_differ_or_its_unit_failed() {
        let first = |sources: &[Source]| link(&[sources, &[('c', ' ', "")]].concat(), 2).remove(0);
        assert_eq!(first(&[('m', ' ', "a"), ('a', ' ', ""), ('a', ' ', "")]), "a()");
        assert_eq!(first(&[('m', ' ', "a"), ('a', ' ', ""), ('a', ' ', "c")]), "");
        assert_eq!(first(&[('m', 'h', "a"), ('a', 'i', ""), ('a', 'h', "c")]), "a(c())");
        assert_eq!(first(&[('m', 'h', "a"), ('a', 'i', "")]), "");
        assert_eq!(first(&[('m', ' ', "!c"), ('!', ' ', "")]), "c()");
    }
}
