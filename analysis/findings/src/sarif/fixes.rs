//! A finding's fix as SARIF has it, in both directions.

use super::read_places::PlaceReader;
use super::shapes::{self, Message};
use super::write_places::PlaceWriter;
use crate::{Edit, Fix};

/// Gives `None` for a fix without edits, which SARIF does not allow.
pub fn write(fix: &Fix, places: &mut PlaceWriter) -> Option<shapes::Fix> {
    let mut changes = Vec::<shapes::ArtifactChange>::new();
    for Edit { start, end, text } in &fix.edits {
        let replacement = shapes::Replacement {
            deleted_region: shapes::Span {
                start_line: start.line,
                start_column: places.column(start),
                end_line: end.line,
                end_column: places.column(end),
            },
            inserted_content: shapes::Content { text: text.clone() },
        };
        let artifact_location = places.artifact(&start.file);
        match changes.iter_mut().find(|change| change.artifact_location == artifact_location) {
            Some(change) => change.replacements.push(replacement),
            None => changes.push(shapes::ArtifactChange {
                artifact_location,
                replacements: vec![replacement],
            }),
        }
    }
    let description = Message::plain(&fix.description);
    (!changes.is_empty()).then_some(shapes::Fix { description, artifact_changes: changes })
}

/// Reads only a fix of ours, because another tool's may change the program's behaviour.
pub fn read(result: &shapes::Outcome, places: &mut PlaceReader) -> Option<Fix> {
    let fix = result.fixes.first().filter(|_| places.run.properties.coretrace.is_some())?;
    let mut edits = Vec::new();
    for change in &fix.artifact_changes {
        let file = places.file(&change.artifact_location)?;
        for shapes::Replacement { deleted_region: span, inserted_content } in &change.replacements {
            edits.push(Edit {
                start: places.in_bytes(file.clone(), span.start_line, span.start_column),
                end: places.in_bytes(file.clone(), span.end_line, span.end_column),
                text: inserted_content.text.clone(),
            });
        }
    }
    Some(Fix { description: fix.description.text.clone(), edits, digest: None })
}
