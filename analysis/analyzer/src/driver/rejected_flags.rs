//! Finds the flags that this libclang rejects, by trying them on an empty file. No list could say
//! which values of `-march=` each version of GCC has and each version of clang lacks.

use std::path::Path;

use anyhow::Result;

use crate::examine::{Examination, Task, examine};
use crate::input::flags;

/// A unit would be misread without these flags, so it fails if one of them is rejected.
const VITAL: &[&str] = &["-std=", "--target="];

/// Trials start only after a failure, so they cost most units nothing.
pub fn examine_without(mut task: Task) -> Result<Examination> {
    let first_attempt = examine(&task);
    if let Ok(Examination::Done(_)) = first_attempt {
        return first_attempt;
    }
    let rejected = rejected(&task.command)?;
    if rejected.is_empty() {
        return first_attempt;
    }
    if let Some(flag) = rejected.iter().find(|flag| !flags::is_tuning(flag)) {
        let error = format!(
            "error: libclang rejects '{flag}'; correct the flag, or install a newer libclang"
        );
        return Ok(Examination::DoesNotCompile(vec![error]));
    }
    task.command.retain(|word| !rejected.contains(word));
    examine(&task)
}

fn rejected(command: &[String]) -> Result<Vec<String>> {
    let empty = tempfile::NamedTempFile::new()?;
    let is_vital = |word: &&String| VITAL.iter().any(|start| word.starts_with(start));
    let language = command.iter().filter(|word| word.starts_with("-x"));
    let mut accepted: Vec<_> = command.iter().take(1).chain(language).collect();
    // The target comes before the options that only it has.
    let suspects =
        command.iter().filter(is_vital).chain(command.iter().filter(|word| flags::is_tuning(word)));

    let all: Vec<_> = accepted.iter().copied().chain(suspects.clone()).collect();
    if is_accepted(&all, empty.path()) || !is_accepted(&accepted, empty.path()) {
        return Ok(Vec::new());
    }
    let mut rejected = Vec::new();
    for suspect in suspects {
        accepted.push(suspect);
        if !is_accepted(&accepted, empty.path()) {
            rejected.extend(accepted.pop().cloned());
        }
    }
    Ok(rejected)
}

fn is_accepted(words: &[&String], empty: &Path) -> bool {
    let file = empty.to_string_lossy().into_owned();
    let trial = Task::bare(empty, words.iter().copied().cloned().chain([file]).collect());
    matches!(examine(&trial), Ok(Examination::Done(_)))
}
