//! One file of a prefix.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct File {
    /// Where it is now.
    pub built: PathBuf,
    /// Where it goes, relative to the prefix.
    pub place: PathBuf,
    /// Then `built` is what the symbolic link holds.
    is_link: bool,
}

impl File {
    pub fn new(built: impl Into<PathBuf>, place: impl Into<PathBuf>) -> File {
        File { built: built.into(), place: place.into(), is_link: false }
    }

    pub fn link(to: impl Into<PathBuf>, place: impl Into<PathBuf>) -> File {
        File { is_link: true, ..File::new(to, place) }
    }

    pub fn at(&self, place: impl Into<PathBuf>) -> File {
        File { built: self.built.clone(), place: place.into(), is_link: self.is_link }
    }

    /// Replaces the file rather than its contents, since running programs may have it mapped. A
    /// file that is already right keeps its time, so that builds which depend on it stay fresh.
    pub fn install(&self, prefix: &Path) -> Result<()> {
        let target = prefix.join(&self.place);
        let is_right = if self.is_link {
            target.read_link().is_ok_and(|to| to == self.built)
        } else {
            let contents = fs::read(&self.built)
                .with_context(|| format!("cannot read {}", self.built.display()))?;
            fs::read(&target).ok() == Some(contents)
        };
        if is_right {
            return Ok(());
        }
        let staged = target.with_extension("new");
        fs::create_dir_all(target.parent().context("no folder")?)
            .and_then(|()| {
                if self.is_link {
                    symlink(&self.built, &staged)
                } else {
                    fs::copy(&self.built, &staged).map(drop)
                }
            })
            .and_then(|()| fs::rename(&staged, &target))
            .with_context(|| {
                let target = target.display();
                format!("cannot write {target}; choose another PREFIX, or get write access")
            })
    }
}
