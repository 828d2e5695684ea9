//! Which run-time hits the source's comments accept.

use std::collections::{HashMap, HashSet};
use std::iter;

use coretrace_findings::{Cause, Diagnostic, Finding, Location, Ruling, Silence, Suppressions};

/// One event of the journal, as a finding. It has one backtrace, so its causes lie on one path.
pub struct Hit {
    pub finding: Finding,
    /// The message without its certainty and direction, which do not tell bugs apart.
    pub description: String,
    /// The lines in allocation wrappers through which a leaked block was handed to its owner.
    pub wrapper_lines: Vec<Location>,
}

/// Returns the findings of the hits that no comment accepts.
pub fn unaccepted(mut hits: Vec<Hit>) -> Vec<Finding> {
    let comments = Suppressions::default();
    hits.retain(|hit| !is_in_region(hit, &comments));
    // Accepting one path can leave a shared line with a single bug, which that line's comment then
    // accepts. So this repeats until nothing changes.
    loop {
        let (rulings, count) = (rulings(&hits, &comments), hits.len());
        let mut left = Vec::from_iter(hits.into_iter().zip(rulings));
        left.retain(|(_, rulings)| !rulings.contains(&Ruling::Accepted));
        if left.len() == count {
            return left.into_iter().map(with_notes).collect();
        }
        hits = left.into_iter().map(|(hit, _)| hit).collect();
    }
}

/// A caller's region does not count, since a callback's bugs are not those of the code that calls
/// it.
fn is_in_region(hit: &Hit, comments: &Suppressions) -> bool {
    let Diagnostic { location, rule_id, .. } = &hit.finding.diagnostic;
    let mut lines = iter::once(location).chain(&hit.wrapper_lines);
    lines.any(|line| comments.silence(rule_id, line) == Some(Silence::Region))
}

/// Returns for each hit the ruling of each `ignore` comment on its path.
fn rulings(hits: &[Hit], comments: &Suppressions) -> Vec<Vec<Ruling>> {
    let mut bugs = HashMap::<_, HashSet<_>>::new();
    for hit in hits {
        let found = &hit.finding.diagnostic;
        for line in commented_lines(found, comments) {
            bugs.entry((&found.rule_id, line)).or_default().insert(bug(hit));
        }
    }
    let of_hit = |hit: &Hit| {
        let rule = &hit.finding.diagnostic.rule_id;
        let lines = commented_lines(&hit.finding.diagnostic, comments).into_iter();
        lines.map(|line| comments.ruling(rule, line, bugs[&(rule, line)].len())).collect()
    };
    hits.iter().map(of_hit).collect()
}

fn commented_lines<'a>(hit: &'a Diagnostic, comments: &Suppressions) -> Vec<&'a Location> {
    let lines = iter::once(&hit.location).chain(hit.causes.iter().map(|cause| &cause.location));
    let has_comment = |line: &&Location| {
        line.line > 0 && comments.silence(&hit.rule_id, line) == Some(Silence::Comment)
    };
    lines.filter(has_comment).collect()
}

/// What a baseline tells apart, except that the read and the write of `p[i]++` are one bug.
fn bug(hit: &Hit) -> (&Location, &str, &[Cause]) {
    let Diagnostic { location, causes, .. } = &hit.finding.diagnostic;
    (location, &hit.description, causes)
}

fn with_notes((Hit { mut finding, .. }, rulings): (Hit, Vec<Ruling>)) -> Finding {
    for ruling in rulings {
        if let Ruling::Ambiguous(note) = ruling {
            finding.diagnostic.related.push(note);
        }
    }
    finding
}
