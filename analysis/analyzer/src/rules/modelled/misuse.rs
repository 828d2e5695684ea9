//! Words the misuses of resources as findings.

use crate::memory::Context;
use crate::memory::resources::{self, Misuse, Violation};
use crate::rules::Finding;
use crate::tree::Function;

pub fn findings(context: &Context, function: &Function, wanted: &[Violation]) -> Vec<Finding> {
    let misuses = resources::find(context, function);
    let misuses = misuses.iter().filter(|misuse| wanted.contains(&misuse.violation));
    misuses.map(|misuse| finding(context, function, misuse)).collect()
}

fn finding(context: &Context, function: &Function, misuse: &Misuse) -> Finding {
    let place = |site| context.unit.location(site);
    let (problem, note) = words(misuse);
    let message = format!("'{}' {problem}", misuse.name);
    let mut finding = Finding::new(place(misuse.site), &function.symbol().name, message)
        .with_trace(&misuse.trace);
    for &cause in &misuse.causes {
        if misuse.violation == Violation::Leak {
            for turn in misuse.losses.turns(misuse.site, cause) {
                finding = finding.with_path(turn.map(|it| it.map(place)), place(cause), note);
            }
        } else {
            finding = finding.with_note(place(cause), note);
        }
    }
    finding = match misuse.end {
        Some(end) => finding.with_step(place(end), note),
        None if misuse.trace.length() > 0 => {
            finding.with_step(place(misuse.site), format!("it {problem}"))
        }
        None => finding,
    };
    match misuse.assumption {
        Some(it) => {
            finding.with_note(place(misuse.site), format!("this assumes that {it}")).into_warning()
        }
        None => finding,
    }
}

/// What follows the handle's name, and the note on each cause.
fn words(Misuse { violation, functions, .. }: &Misuse) -> (String, &'static str) {
    let [maker, releaser] = functions.as_ref().map_or(["", ""], |[a, b]| [a, b]);
    match violation {
        Violation::Leak => {
            ("is acquired here, but not released on every path".into(), "it is lost here")
        }
        Violation::FailedRegrowth => (
            format!("is overwritten with null if '{maker}' fails, which loses the old block"),
            "the function returns here",
        ),
        Violation::KeptMember if functions.is_none() => {
            ("is acquired here, but its class has no destructor to release it".into(), "")
        }
        Violation::KeptMember => (
            format!("is acquired here, but '{releaser}' does not release it"),
            "the object ends here",
        ),
        Violation::Mismatch => (
            format!("comes from '{maker}', but is released by '{releaser}'"),
            "it is acquired here",
        ),
        Violation::DestructorMismatch => (
            format!("comes from '{maker}', but '{releaser}' releases it in another way"),
            "the object ends here",
        ),
        Violation::DoubleRelease => ("is released twice".into(), "it was first released here"),
        Violation::UseAfterRelease => ("is used after its release".into(), "it was released here"),
    }
}
