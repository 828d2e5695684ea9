//! Which run-time hits the source's comments accept.

use std::collections::{HashMap, HashSet};
use std::iter;

use coretrace_findings::{Cause, Diagnostic, Finding, Location, Ruling, Silence, Suppressions};

use super::diagnostics::{IN_WRAPPER, without_manner};

/// Each of `hits` is one stack, so its causes are the lines of a single path.
pub fn unaccepted(mut hits: Vec<Finding>) -> Vec<Finding> {
    let comments = Suppressions::default();
    hits.retain(|hit| !is_in_region(&hit.diagnostic, &comments));
    // A path that its own comment accepts can leave a shared line with just one, so this repeats.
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

/// A caller's region does not count, since a callback's bugs are not those of the code that calls it.
fn is_in_region(hit: &Diagnostic, comments: &Suppressions) -> bool {
    let in_wrappers = hit.related.iter().filter(|note| note.message == IN_WRAPPER);
    let mut lines = iter::once(&hit.location).chain(in_wrappers.map(|note| &note.location));
    lines.any(|line| comments.silence(&hit.rule_id, line) == Some(Silence::Region))
}

/// For each hit, one for each `ignore` comment on its path.
fn rulings(hits: &[Finding], comments: &Suppressions) -> Vec<Vec<Ruling>> {
    let hits = hits.iter().map(|hit| &hit.diagnostic);
    let mut bugs = HashMap::<_, HashSet<_>>::new();
    for hit in hits.clone() {
        for line in commented_lines(hit, comments) {
            bugs.entry((&hit.rule_id, line)).or_default().insert(bug(hit));
        }
    }
    let of_hit = |hit: &Diagnostic| {
        let rule = &hit.rule_id;
        let lines = commented_lines(hit, comments).into_iter();
        lines.map(|line| comments.ruling(rule, line, bugs[&(rule, line)].len())).collect()
    };
    hits.map(of_hit).collect()
}

fn commented_lines<'a>(hit: &'a Diagnostic, comments: &Suppressions) -> Vec<&'a Location> {
    let lines = iter::once(&hit.location).chain(hit.causes.iter().map(|cause| &cause.location));
    let has_comment = |line: &&Location| {
        line.line > 0 && comments.silence(&hit.rule_id, line) == Some(Silence::Comment)
    };
    lines.filter(has_comment).collect()
}

/// What a baseline tells apart, except that the read and the write of `p[i]++` are one bug.
fn bug(hit: &Diagnostic) -> (&Location, &str, &[Cause]) {
    (&hit.location, without_manner(&hit.message), &hit.causes)
}

fn with_notes((mut hit, rulings): (Finding, Vec<Ruling>)) -> Finding {
    for ruling in rulings {
        if let Ruling::Ambiguous(note) = ruling {
            hit.diagnostic.related.push(note);
        }
    }
    hit
}
