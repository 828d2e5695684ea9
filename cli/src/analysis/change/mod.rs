//! What has changed in a Git work tree, for `--diff`.

mod earlier;
mod git;
mod snapshot;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coretrace_analyzer::input::{self, path};
use coretrace_driver_shim::Language;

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
        for submodule in Vec::from_iter(
            files.keys().filter(|it| git.root.join(it).join(".git").exists()).cloned(),
        ) {
            files.remove(&submodule);
            let inner = Git { root: git.root.join(&submodule) }.tracked()?;
            files.extend(inner.into_iter().map(|file| (submodule.join(file), None)));
        }
        let is_code = |file: &PathBuf| {
            input::is_source(file) || Language::of_file(file.as_os_str()) == Language::Header
        };
        for file in git.untracked()?.into_iter().filter(is_code) {
            files.entry(file).or_default();
        }
        Ok(Change { git, start, files })
    }

    pub fn could_touch(&self, file: &Path) -> bool {
        path::real(file).starts_with(&self.git.root)
    }

    pub fn removes_files(&self) -> bool {
        self.files.values().flatten().any(|earlier| !self.git.root.join(earlier).exists())
    }

    /// Those of the files that exist.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.keys().map(|file| self.git.root.join(file)).filter(|file| file.is_file())
    }
}
