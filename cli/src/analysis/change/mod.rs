//! What has changed in a Git work tree, for `--diff`.

mod earlier;
mod git;
mod snapshot;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coretrace_analyzer::input;

pub use earlier::excuse_earlier_findings;
use git::Git;

pub struct Change {
    git: Git,
    /// The commit that the change starts from.
    start: String,
    /// Each file that differs, with the name that it had at the start if it was there. The paths
    /// begin at the work tree's root.
    files: BTreeMap<PathBuf, Option<PathBuf>>,
}

impl Change {
    /// The change from the last commit that `HEAD` shares with `reference`, to the files as they are.
    pub fn since(reference: &str, folder: &Path) -> Result<Change> {
        let git = Git::around(folder).context("--diff needs a Git work tree")?;
        let start = git.merge_base(reference).with_context(|| {
            format!("--diff finds no commit that HEAD shares with '{reference}'; check the name, and fetch its history")
        })?;
        let mut files = BTreeMap::from_iter(git.differences(&start)?);
        // A new header can matter only through a file that has changed to include it.
        let sources = git.untracked()?.into_iter().filter(|file| input::is_source(file));
        for source in sources {
            files.entry(source).or_default();
        }
        Ok(Change { git, start, files })
    }

    /// Those of the files that exist.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.keys().map(|file| self.git.root.join(file)).filter(|file| file.is_file())
    }
}
