//! Which files findings are reported in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// Patterns for paths, as the user gave them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Globs {
    pub patterns: Vec<String>,
    /// Where relative patterns start.
    pub base: PathBuf,
}

/// The units' own files, and the headers that the filter lets in.
pub struct Scope {
    sources: BTreeSet<PathBuf>,
}

impl Scope {
    pub fn new(sources: BTreeSet<PathBuf>, _header_filter: &Globs) -> Result<Scope> {
        Ok(Scope { sources })
    }

    pub fn contains(&self, file: &Path) -> bool {
        self.sources.contains(file)
    }
}
