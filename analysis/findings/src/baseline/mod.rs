//! Findings that a project has accepted, so that only new ones fail its gate.

mod coverage;
mod entry;
mod file;
mod former;
mod judging;
mod lock;
mod matching;

use std::path::Path;

use anyhow::Result;

use crate::context::Context;
use crate::{Comparison, Report, Standing, Update};
pub(crate) use entry::Entry;
use judging::{Judgement, Match, judge};
pub(crate) use matching::Item;

#[derive(Default)]
pub struct Baseline {
    entries: Vec<Entry>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline> {
        Ok(Baseline { entries: file::read(path)? })
    }

    /// Takes a missing file for an empty baseline, since an update may be the first.
    pub fn read_or_empty(path: &Path) -> Result<Baseline> {
        if path.exists() { Baseline::read(path) } else { Ok(Baseline::default()) }
    }

    /// The findings of a copy of the sources, in which each file is at its own path below `folder`.
    pub fn of_copy(mut report: Report, folder: &Path) -> Baseline {
        let mut sources = report.sources();
        for finding in report.runs.iter_mut().flat_map(|run| &mut run.findings) {
            let causes = finding.diagnostic.causes.iter_mut().map(|cause| &mut cause.location);
            for place in causes.chain([&mut finding.diagnostic.location]) {
                let context = Context::at(place, &mut sources);
                if let Ok(original) = place.file.strip_prefix(folder) {
                    place.file = Path::new("/").join(original);
                }
                finding.contexts.insert(place.clone(), context);
            }
        }
        Baseline { entries: judge(&report, &[], &[]).next }
    }

    /// The id of each entry's rule.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.rule)
    }

    /// Marks each finding as new or known.
    pub fn compare(&self, report: &mut Report) {
        let Judgement { matches, fixed, .. } = judge(report, &self.entries, &self.entries);
        mark(report, matches, fixed, None);
    }

    /// The same, but a finding that another baseline has accepted stays known.
    pub fn excuse(&self, report: &mut Report) {
        let Judgement { mut matches, fixed, .. } = judge(report, &self.entries, &self.entries);
        let known = matches.iter_mut().zip(report.findings()).filter(|(_, it)| it.is_known());
        known.for_each(|(found, _)| *found = Match::Exact);
        mark(report, matches, fixed, None);
    }

    /// Compares, and then writes to `path` the baseline that accepts `report`. Other runs may have
    /// updated the file since this was read from it, and what they added is kept.
    pub fn update(&self, report: &mut Report, path: &Path) -> Result<()> {
        let Judgement { matches, fixed, .. } = judge(report, &self.entries, &self.entries);
        let mut update = Update::Withheld;
        if report.is_complete() {
            let _lock = file::lock(path)?;
            let latest = Baseline::read_or_empty(path)?;
            let entries = judge(report, &latest.entries, &self.entries).next;
            update = Update::Written { entries: entries.len() };
            file::write(path, entries)?;
        }
        mark(report, matches, fixed, Some(update));
        Ok(())
    }
}

fn mark(report: &mut Report, matches: Vec<Match>, fixed: usize, update: Option<Update>) {
    let broad = matches.iter().filter(|&it| *it == Match::Broad).count();
    let findings = report.runs.iter_mut().flat_map(|run| &mut run.findings);
    for (finding, found) in findings.zip(matches) {
        let (standing, new_causes) = match found {
            Match::Exact | Match::Broad => (Standing::Known, Vec::new()),
            Match::Unlisted => (Standing::New, Vec::new()),
            Match::Partial(indices) => (Standing::New, indices),
        };
        finding.standing = Some(standing);
        finding.new_causes =
            new_causes.iter().map(|&at| finding.diagnostic.causes[at].clone()).collect();
    }
    let results = report.results();
    let known = results.iter().filter(|result| result.is_known()).count();
    report.comparison =
        Some(Comparison { new: results.len() - known, known, fixed, broad, update });
}
