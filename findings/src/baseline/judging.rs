//! Decides which of a report's findings a baseline accepts, and what the next baseline holds.

use std::collections::{BTreeMap, BTreeSet};

use super::coverage::Coverage;
use super::entry::{Cause, Entry};
use super::matching::{left_over, pair};
use crate::source::Sources;
use crate::{Finding, Report, ToolKind};

pub struct Judgement {
    /// For each finding, in the report's order.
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
    /// With the indices of the causes that the entry lacks.
    Partial(Vec<usize>),
}

/// `original` is the baseline as the run found it at its start, and `recorded` as it is now. What
/// another run has added in between is never taken for fixed.
pub fn judge(report: &Report, recorded: &[Entry], original: &[Entry]) -> Judgement {
    let (mut sources, coverage) = (Sources::of(report), Coverage::of(report));
    let original = BTreeSet::from_iter(original);
    let found = report.runs.iter().flat_map(|run| run.findings.iter().map(move |it| (run, it)));
    let entry = |(run, finding)| Entry::new(finding, run, &report.folders, &mut sources);
    let mut next = Vec::from_iter(found.clone().map(entry));
    let mut is_taken = vec![false; recorded.len()];
    let partners = pair(&next, recorded, &mut is_taken);

    let mut matches = Vec::new();
    for (((run, _), entry), partner) in found.zip(&mut next).zip(partners) {
        let Some(listed) = partner.map(|at| &recorded[at]) else {
            matches.push(Match::Unlisted);
            continue;
        };
        let is_edited = |cause: &Cause| {
            let file = report.folders.base.join(&cause.file);
            run.kind == ToolKind::Checked && cause.context.has_left(&file, &mut sources)
        };
        let (outcome, mut unseen) = match_causes(&entry.causes, &listed.causes, is_edited);
        // A log of version 1 names no causes, which says nothing about them.
        if original.contains(listed) && !entry.causes.is_empty() {
            unseen.retain(|cause| !coverage.includes_cause(listed, cause, &mut sources));
        }
        entry.causes.extend(unseen.into_iter().cloned());
        matches.push(outcome);
    }
    match_former_identities(report, &mut matches, recorded, &mut is_taken, &mut sources);

    let (fixed, unjudged): (Vec<_>, Vec<_>) = left_over(recorded, &is_taken)
        .partition(|&entry| original.contains(entry) && coverage.includes(entry, &mut sources));
    next.extend(unjudged.into_iter().cloned());
    Judgement { matches, fixed: fixed.len(), next }
}

/// Also returns the listed causes that did not occur. A call whose line `is_edited` is still the
/// same call, since a test's arguments change more often than the bug that it reaches.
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

/// An entry of version 1 accepts all the findings that were then one.
fn match_former_identities(
    report: &Report,
    matches: &mut [Match],
    recorded: &[Entry],
    is_taken: &mut [bool],
    sources: &mut Sources,
) {
    let mut unlisted = Vec::from_iter(report.findings().zip(matches));
    unlisted.retain(|(it, found)| **found == Match::Unlisted && !it.former_identities.is_empty());
    let mut entries = BTreeMap::new();
    for &(finding, _) in &unlisted {
        for identity in &finding.former_identities {
            let entry = Entry::former(finding, identity, &report.folders, sources);
            entries.insert((&finding.diagnostic.rule_id, identity), entry);
        }
    }
    let (identities, entries): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    let partners =
        BTreeMap::from_iter(identities.into_iter().zip(pair(&entries, recorded, is_taken)));
    for (Finding { diagnostic, former_identities, .. }, found) in unlisted {
        let is_accepted = |identity| {
            partners[&(&diagnostic.rule_id, identity)]
                .is_some_and(|at| recorded[at].causes.is_empty())
        };
        if former_identities.iter().all(is_accepted) {
            *found = Match::Broad;
        }
    }
}
