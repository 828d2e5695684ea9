//! One file of a prefix.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct File {
    /// Where it is now.
    pub built: PathBuf,
    /// Where it goes, relative to the prefix.
    pub place: PathBuf,
}

impl File {
    pub fn new(built: impl Into<PathBuf>, place: impl Into<PathBuf>) -> File {
        File { built: built.into(), place: place.into() }
    }

    /// Replaces the file rather than its contents, since running programs may have it mapped. A
    /// file that is already right keeps its time, so that builds which depend on it stay fresh.
    pub fn install(&self, prefix: &Path) -> Result<()> {
        let target = prefix.join(&self.place);
        let contents = fs::read(&self.built)
            .with_context(|| format!("cannot read {}", self.built.display()))?;
        if fs::read(&target).ok() == Some(contents) {
            return Ok(());
        }
        let staged = target.with_extension("new");
        fs::create_dir_all(target.parent().context("no folder")?)
            .and_then(|()| fs::copy(&self.built, &staged))
            .and_then(|_| fs::rename(&staged, &target))
            .with_context(|| {
                let target = target.display();
                format!("cannot write {target}; choose another PREFIX, or get write access")
            })
    }
}
