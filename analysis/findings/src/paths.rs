//! How files are named in reports.

use std::path::{Path, PathBuf};

/// The folders from which reports name files. Both are absolute and free of symbolic links.
#[derive(Clone, Debug)]
pub struct Folders {
    /// Where the paths of text and JSON start.
    pub current: PathBuf,
    /// Where the paths of SARIF, fingerprints and baselines start.
    pub base: PathBuf,
}

impl Folders {
    /// The base is the Git work tree around `current`, so that it is the same from any folder of a
    /// project; without one, it is `current`.
    pub fn around(current: PathBuf) -> Folders {
        let work_tree = current.ancestors().find(|folder| folder.join(".git").exists());
        Folders { base: work_tree.unwrap_or(&current).to_owned(), current }
    }

    pub fn shown(&self, file: &Path) -> String {
        shorten(file, &self.current).display().to_string()
    }

    /// Names `file` relative to the base, or by its absolute path if it is outside.
    pub(crate) fn in_project(&self, file: &Path) -> PathBuf {
        shorten(file, &self.base)
    }
}

fn shorten(file: &Path, folder: &Path) -> PathBuf {
    let below = |file: &Path| file.strip_prefix(folder).ok().map(Path::to_owned);
    // Build systems record the path by which they were entered, links and all.
    let through_links = || below(&file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    below(file).or_else(through_links).unwrap_or_else(|| file.to_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn paths_start_at_the_work_tree_however_it_was_entered() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("project/src")).unwrap();
        fs::write(top.join("project/.git"), "gitdir: elsewhere").unwrap();
        symlink("project", top.join("link")).unwrap();

        let folders = Folders::around(top.join("project/src"));
        assert_eq!(folders.in_project(&top.join("link/src/a.c")), Path::new("src/a.c"));
        assert_eq!(folders.shown(&top.join("project/src/a.c")), "a.c");
        assert_eq!(folders.in_project(&top.join("project2/a.c")), top.join("project2/a.c"));
    }
}
