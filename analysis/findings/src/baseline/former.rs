//! Keeps accepted what a run-time entry of version 1 accepted.
//!
//! Such an entry does not say which programs need it, and the run that converts it may have only some
//! of them. So it becomes exact for the files that the run's paths went through, and stays broad for
//! the others. Its message names the callers, so that concerns only namesakes, such as each `main`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::entry::Entry;
use super::judging::Match;
use super::matching::{Item, pair};
use crate::source::Sources;
use crate::{Diagnostic, FormerIdentity, Report};

/// `outcome` is what the causes of `listed` made of those of `found`.
pub fn accept_causes(outcome: &mut Match, found: &Entry, listed: &Entry) {
    if let Match::Partial(new) = outcome
        && !listed.converted_from.is_empty()
    {
        new.retain(|&at| listed.files().any(|file| *file == found.causes[at].file));
        if new.is_empty() {
            *outcome = Match::Broad;
        }
    }
}

/// An entry of version 1 accepts all the findings that were then one. `outcomes` and `partners` have
/// an item for each finding.
pub fn accept_findings<'a>(
    report: &Report,
    outcomes: impl Iterator<Item = (&'a mut Match, &'a mut Entry)>,
    partners: &[Option<usize>],
    recorded: &[Entry],
    is_taken: &mut [bool],
    sources: &mut Sources,
) {
    let mut unlisted = Vec::from_iter(report.findings().zip(outcomes));
    unlisted.retain(|(it, (outcome, _))| {
        **outcome == Match::Unlisted && !it.former_identities.is_empty()
    });
    let mut entries = BTreeMap::new();
    for &(finding, _) in &unlisted {
        for identity in &finding.former_identities {
            let entry = Entry::former(finding, identity, &report.folders, sources);
            entries.insert((&finding.diagnostic.rule_id, identity.clone()), entry);
        }
    }
    // A finding that kept its identity shares its entry with those that were split from it.
    let mut owners = BTreeMap::new();
    for (finding, partner) in report.findings().zip(partners) {
        let Diagnostic { rule_id, location, function, message, .. } = &finding.diagnostic;
        let (location, function, message) = (location.clone(), function.clone(), message.clone());
        owners.extend(
            partner.map(|at| ((rule_id, FormerIdentity { location, function, message }), at)),
        );
    }
    let unowned = entries.iter().filter(|(identity, _)| !owners.contains_key(*identity));
    let (identities, unowned): (Vec<_>, Vec<_>) =
        unowned.map(|(it, entry)| (it.clone(), entry.clone())).unzip();
    let paired = identities.into_iter().zip(pair(&unowned, recorded, is_taken));
    owners.extend(paired.filter_map(|(identity, at)| Some((identity, at?))));

    let exact_files = exact_files(recorded);
    for (finding, (outcome, entry)) in unlisted {
        let key_if_accepted = |former: &FormerIdentity| {
            let identity = (&finding.diagnostic.rule_id, former.clone());
            let key = entries[&identity].key();
            let is_listed = owners.get(&identity).is_some_and(|&at| recorded[at].causes.is_empty());
            // An entry for a module with a debug file stood for all its sources, which ran as one.
            let is_for_module = former.location.line == 0 && finding.diagnostic.location.line > 0;
            let is_elsewhere =
                |exact: &HashSet<&String>| entry.files().any(|it| !exact.contains(it));
            (is_listed || !is_for_module && exact_files.get(&key).is_some_and(is_elsewhere))
                .then_some(key)
        };
        let keys: Option<BTreeSet<_>> =
            finding.former_identities.iter().map(key_if_accepted).collect();
        if let Some(keys) = keys {
            (*outcome, entry.converted_from) = (Match::Broad, keys);
        }
    }
}

/// Groups the files of exact entries by the key of the entry that they were converted from.
fn exact_files(recorded: &[Entry]) -> HashMap<&String, HashSet<&String>> {
    let mut files = HashMap::<_, HashSet<_>>::new();
    for entry in recorded {
        for key in &entry.converted_from {
            files.entry(key).or_default().extend(entry.files());
        }
    }
    files
}
