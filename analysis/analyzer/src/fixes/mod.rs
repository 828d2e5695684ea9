//! Applies the fixes of findings to the sources.

mod file;
mod text;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use coretrace_findings::{Diagnostic, Fix, Location};

use text::Splices;

/// What was done to one file.
pub struct Change {
    pub file: PathBuf,
    /// The place of each finding that was fixed, as it was before, and what the fix did.
    pub fixes: Vec<(Location, String)>,
    before: Vec<u8>,
    after: Vec<u8>,
}

/// Why a file, or a place in it, was left as it is.
pub struct Refusal {
    pub file: PathBuf,
    pub reason: String,
}

pub fn apply<'a>(findings: impl Iterator<Item = &'a Diagnostic>) -> (Vec<Change>, Vec<Refusal>) {
    let (mut changes, mut refusals) = (Vec::new(), Vec::new());
    // Units may reach one file by several links.
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        let Some(fix) = finding.fix.as_ref().filter(|fix| fix.digest.is_some()) else { continue };
        let file = &finding.location.file;
        let identity = file.metadata().map(|found| (found.dev(), found.ino())).map_err(|_| file);
        by_file.entry(identity).or_default().push((&finding.location, fix));
    }
    let mut groups = Vec::from_iter(by_file.into_values());
    groups.sort();
    for fixes in groups {
        let file = &fixes[0].0.file;
        let mut refuse = |reason| refusals.push(Refusal { file: file.clone(), reason });
        match apply_to(file, &fixes, &mut refuse) {
            Ok(change) => changes.extend((!change.fixes.is_empty()).then_some(change)),
            Err(error) => refuse(format!("{error:#}")),
        }
    }
    (changes, refusals)
}

fn apply_to(
    file: &Path,
    fixes: &[(&Location, &Fix)],
    refuse: &mut dyn FnMut(String),
) -> Result<Change> {
    let before = std::fs::read(file)?;
    let digest = Some(blake3::hash(&before).into());
    ensure!(fixes.iter().all(|(_, fix)| fix.digest == digest), file::CHANGED);
    let (mut splices, mut made) = (Splices::new(&before), Vec::new());
    for &(at, fix) in fixes {
        match splices.add(&fix.edits) {
            Ok(is_new) => made.extend(is_new.then(|| (at.clone(), fix.description.clone()))),
            Err(error) => refuse(format!("the fix for line {} {error}", at.line)),
        }
    }
    let after = splices.result();
    if after != before {
        file::replace(file, &before, &after)?;
    }
    Ok(Change { file: file.to_owned(), fixes: made, before, after })
}

/// Restores the files that nobody has changed since.
pub fn undo(changes: Vec<Change>) -> Vec<Refusal> {
    let refusal = |Change { file, before, after, .. }| {
        let error = file::replace(&file, &after, &before).err()?;
        Some(Refusal { file, reason: format!("{error:#}") })
    };
    changes.into_iter().filter_map(refusal).collect()
}

#[cfg(test)]
mod tests;
