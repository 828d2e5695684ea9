//! A baseline on disk: sorted JSON, made for version control.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::Entry;
use super::lock::Lock;
use crate::{read_text, save};

/// Version 2 added the causes, which a reader of version 1 would pass over.
const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u64,
    findings: Vec<Entry>,
}

pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let name = path.display();
    let text = match read_text(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("the baseline {name} does not exist; make it with --update-baseline")
        }
        text => text.with_context(|| format!("cannot read the baseline {name}"))?,
    };
    let damaged = |cause: &dyn std::fmt::Display| {
        anyhow!(
            "{name} is not a CoreTrace baseline ({cause}); restore it, or remove it and run with \
             --update-baseline"
        )
    };
    // The version comes first, as another one may have another shape.
    let document: serde_json::Value =
        serde_json::from_str(&text).map_err(|error| damaged(&error))?;
    match document["version"].as_u64() {
        Some(1..=VERSION) => {}
        Some(newer) if newer > VERSION => bail!(
            "the baseline {name} has version {newer}, and this CoreTrace reads version {VERSION}; \
             upgrade CoreTrace"
        ),
        _ => return Err(damaged(&"it has no known version")),
    }
    Ok(serde_json::from_str::<Contents>(&text).map_err(|error| damaged(&error))?.findings)
}

/// Keeps other updates out until the result is dropped.
pub fn lock(path: &Path) -> Result<Lock> {
    Lock::beside(path).map_err(|error| unwritable(path, error))
}

pub fn write(path: &Path, mut findings: Vec<Entry>) -> Result<()> {
    findings.iter_mut().for_each(|entry| entry.causes.sort());
    findings.sort();
    let text = serde_json::to_string_pretty(&Contents { version: VERSION, findings })? + "\n";
    save(path, text.as_bytes()).map_err(|error| unwritable(path, error))
}

fn unwritable(path: &Path, error: io::Error) -> anyhow::Error {
    let name = path.display();
    anyhow!("cannot write the baseline {name}: {error}; put it in a folder that you can write to")
}
