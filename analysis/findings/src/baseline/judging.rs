//! Decides which of a report's findings a baseline accepts, and what the next baseline holds.

use std::collections::BTreeSet;

use super::coverage::Coverage;
use super::entry::{Cause, Entry};
use super::former;
use super::matching::{Item, left_over, pair};
use crate::{Report, ToolKind};

pub struct Judgement {
    /// How each finding matches the baseline, in the report's order.
    pub matches: Vec<Match>,
    pub fixed: usize,
    /// The report's entries, and all that was recorded and that the report cannot judge.
    pub next: Vec<Entry>,
}

#[derive(PartialEq)]
pub enum Match {
    Unlisted,
    Exact,
    /// The entry is older, and would accept the finding's neighbours as well.
    Broad,
    /// The finding is listed, but its entry lacks the causes at these indices.
    Partial(Vec<usize>),
}

/// `original` is the baseline as the run found it at its start, and `recorded` as it is now. What
/// another run has added in between is never taken for fixed.
pub fn judge(report: &Report, recorded: &[Entry], original: &[Entry]) -> Judgement {
    let (mut sources, coverage) = (report.sources(), Coverage::of(report));
    let original = BTreeSet::from_iter(original);
    let found = report.runs.iter().flat_map(|run| run.findings.iter().map(move |it| (run, it)));
    let entry = |(run, finding)| Entry::new(finding, run, &report.folders, &mut sources);
    let mut next = Vec::from_iter(found.clone().map(entry));
    let mut is_taken = vec![false; recorded.len()];
    let partners = pair(&next, recorded, &mut is_taken);

    let mut matches = Vec::new();
    for (((run, _), entry), partner) in found.zip(&mut next).zip(&partners) {
        let Some(listed) = partner.map(|at| &recorded[at]) else {
            matches.push(Match::Unlisted);
            continue;
        };
        let is_edited = |cause: &Cause| {
            let file = report.folders.base.join(&cause.file);
            run.kind == ToolKind::Checked && cause.context.has_left(&file, &mut sources)
        };
        let (mut outcome, mut unseen) = match_causes(&entry.causes, &listed.causes, is_edited);
        entry.converted_from = listed.converted_from.clone();
        if outcome == Match::Broad && run.kind == ToolKind::Checked {
            entry.converted_from.insert(listed.key());
        }
        former::accept_causes(&mut outcome, entry, listed);
        // A log of version 1 names no causes, which says nothing about them.
        if original.contains(listed) && !entry.causes.is_empty() {
            unseen.retain(|cause| !coverage.includes_cause(listed, cause, &mut sources));
        }
        entry.causes.extend(unseen.into_iter().cloned());
        matches.push(outcome);
    }
    let outcomes = matches.iter_mut().zip(&mut next);
    former::accept_findings(report, outcomes, &partners, recorded, &mut is_taken, &mut sources);

    let (fixed, unjudged): (Vec<_>, Vec<_>) = left_over(recorded, &is_taken)
        .partition(|&entry| original.contains(entry) && coverage.includes(entry, &mut sources));
    next.extend(unjudged.into_iter().cloned());
    Judgement { matches, fixed: fixed.len(), next }
}

/// Matches a finding's causes with its entry's, and also returns the listed causes that did not
/// occur. A call whose line `is_edited` is still the same call, since a test's arguments change
/// more often than the bug that it reaches.
fn match_causes<'a>(
    found: &[Cause],
    listed: &'a [Cause],
    mut is_edited: impl FnMut(&Cause) -> bool,
) -> (Match, Vec<&'a Cause>) {
    if listed.is_empty() && !found.is_empty() {
        return (Match::Broad, Vec::new());
    }
    let mut is_taken = vec![false; listed.len()];
    let partners = pair(found, listed, &mut is_taken);
    let (mut new, mut unseen) = (Vec::new(), Vec::from_iter(left_over(listed, &is_taken)));
    for (index, cause) in found.iter().enumerate().filter(|&(index, _)| partners[index].is_none()) {
        let was_this = |old: &&Cause| {
            (&old.file, &old.function) == (&cause.file, &cause.function) && is_edited(old)
        };
        match unseen.iter().position(was_this) {
            Some(at) => _ = unseen.remove(at),
            None => new.push(index),
        }
    }
    (if new.is_empty() { Match::Exact } else { Match::Partial(new) }, unseen)
}
