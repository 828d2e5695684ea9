//! Questions to Git.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub struct Git {
    /// The root of the work tree, free of links.
    pub root: PathBuf,
}

impl Git {
    pub fn around(folder: &Path) -> Result<Git> {
        let mut root = Git { root: folder.into() }.ask(["rev-parse", "--show-toplevel"])?;
        root.pop();
        Ok(Git { root: OsString::from_vec(root).into() })
    }

    pub fn merge_base(&self, reference: &str) -> Result<String> {
        let commit = self.ask(["merge-base", "--end-of-options", reference, "HEAD"])?;
        Ok(String::from_utf8_lossy(&commit).trim().into())
    }

    /// Each file that differs from `commit`, with its name there unless it is new.
    pub fn differences(&self, commit: &str) -> Result<Vec<(PathBuf, Option<PathBuf>)>> {
        let options = [
            "--name-status",
            "-z",
            "--find-renames",
            "--ignore-submodules=untracked",
            "--no-relative",
        ];
        let mut fields =
            self.list(&[&["diff"], &options[..], &[commit, "--"]].concat())?.into_iter();
        let mut differences = Vec::new();
        while let Some((status, name)) = fields.next().zip(fields.next()) {
            differences.push(match status.as_os_str().as_bytes() {
                [b'A'] => (name, None),
                [b'R', ..] => (fields.next().context("git diff ended early")?, Some(name)),
                _ => (name.clone(), Some(name)),
            });
        }
        Ok(differences)
    }

    pub fn tracked(&self) -> Result<Vec<PathBuf>> {
        self.list(&["ls-files", "-z"])
    }

    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        self.list(&["ls-files", "-z", "--others", "--exclude-standard"])
    }

    pub fn contents(&self, commit: &str, file: &Path) -> Result<Vec<u8>> {
        let mut name = OsString::from(format!("{commit}:"));
        name.push(file);
        self.ask([OsStr::new("cat-file"), OsStr::new("blob"), &name])
    }

    fn list(&self, arguments: &[&str]) -> Result<Vec<PathBuf>> {
        let output = self.ask(arguments)?;
        let fields = output.split(|&byte| byte == 0).filter(|field| !field.is_empty());
        Ok(fields.map(|field| OsStr::from_bytes(field).into()).collect())
    }

    fn ask(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        let output = Command::new("git").current_dir(&self.root).args(arguments).output();
        let output = output.context("cannot run git")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "git failed ({}) {}", output.status, complaint.trim());
        Ok(output.stdout)
    }
}
