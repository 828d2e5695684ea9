//! The work tree as it was before a change, in a temporary folder.
//!
//! Only the changed files are written. All else is linked, which is quick and also brings in what
//! the build has generated.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_analyzer::input::{Unit, path, path_in_flag};

use super::Change;
use crate::process::Scratch;

pub struct Snapshot<'a> {
    change: &'a Change,
    /// A file's copy is at its whole path below this.
    pub folder: Scratch,
}

impl<'a> Snapshot<'a> {
    pub fn new(change: &'a Change) -> Result<Snapshot<'a>> {
        let snapshot = Snapshot { change, folder: Scratch::new()? };
        let (git, copy) = (&change.git, snapshot.below(&change.git.root));
        let (tracked, earlier) = (git.tracked()?, change.files.values().flatten());
        let files = tracked.iter().chain(change.files.keys()).chain(earlier);
        let folders = BTreeSet::from_iter(files.flat_map(|file| file.ancestors().skip(1)));
        for folder in &folders {
            fs::create_dir_all(copy.join(folder))?;
            // The change may have removed it.
            for entry in fs::read_dir(git.root.join(folder)).into_iter().flatten() {
                let entry = entry?;
                let name = folder.join(entry.file_name());
                if !folders.contains(&*name) && !change.files.contains_key(&name) {
                    // A link that stays relative leads to the copy of its target.
                    symlink(entry.path().read_link().unwrap_or(entry.path()), copy.join(name))?;
                }
            }
        }
        for (name, earlier) in &change.files {
            let Some(earlier) = earlier else { continue };
            let contents = git.contents(&change.start, earlier)?;
            let is_link = git.root.join(name).is_symlink();
            // A renamed file is known by its new name, and may be included by its old one.
            for name in [name, earlier].map(|name| copy.join(name)) {
                match name.symlink_metadata() {
                    Ok(_) => {}
                    Err(_) if is_link => symlink(OsStr::from_bytes(&contents), name)?,
                    Err(_) => fs::write(name, &contents)?,
                }
            }
        }
        Ok(snapshot)
    }

    fn below(&self, path: &Path) -> PathBuf {
        self.folder.path().join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The copy of a path in the work tree, or else the path itself.
    pub fn copy_of(&self, path: &Path) -> Result<PathBuf> {
        let root = &self.change.git.root;
        let Some(spelling) = path.ancestors().find(|folder| path::real(folder) == *root) else {
            return Ok(path.into());
        };
        // A build may know the work tree by a link to it.
        let alias = self.below(spelling);
        if !alias.exists() {
            alias.parent().map(fs::create_dir_all).transpose()?;
            symlink(self.below(root), alias)?;
        }
        Ok(self.below(path))
    }

    pub fn unit(&self, unit: &Unit) -> Result<Unit> {
        let flag = |flag: &String| {
            let Some(path) = path_in_flag(flag) else { return Ok(flag.clone()) };
            let copy = self.copy_of(Path::new(path))?;
            Ok(format!("{}{}", &flag[..flag.len() - path.len()], copy.display()))
        };
        let flags = unit.flags.iter().map(flag).collect::<Result<_>>()?;
        Ok(Unit { file: self.copy_of(&unit.file)?, flags, ..unit.clone() })
    }
}
