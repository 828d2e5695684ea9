//! Writes a file whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use tempfile::TempPath;

pub fn save(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut draft = Draft::of(path)?;
    draft.write_all(contents)?;
    draft.finish()
}

/// New contents for a path. What was there stays until they are complete, and its mode and links to
/// it survive.
pub struct Draft {
    file: File,
    /// The draft's own name, and the one that it will take. Devices and pipes cannot be replaced,
    /// and are written directly.
    names: Option<(TempPath, PathBuf)>,
}

impl Draft {
    pub fn of(path: &Path) -> io::Result<Draft> {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file() || names_a_descriptor(path)) {
            return Ok(Draft { file: File::options().append(true).open(path)?, names: None });
        }
        let target = if old.is_some() { fs::canonicalize(path)? } else { path::absolute(path)? };
        let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
        let (file, name) = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .map_err(|error| explain(error, folder))?
            .into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok(Draft { file, names: Some((name, target)) })
    }

    /// What a process would leave behind, if it ended without dropping this.
    pub fn temporary_file(&self) -> Option<&Path> {
        self.names.as_ref().map(|(name, _)| &**name)
    }

    pub fn finish(self) -> io::Result<()> {
        let Some((name, target)) = self.names else { return Ok(()) };
        self.file.sync_all()?;
        Ok(name.persist(target)?)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Rewords a failure to make a file in `folder`, since the draft's name means nothing to the user.
pub(crate) fn explain(error: io::Error, folder: &Path) -> io::Error {
    match error.kind() {
        kind @ io::ErrorKind::NotFound => {
            io::Error::new(kind, format!("there is no folder {}", folder.display()))
        }
        kind => kind.into(),
    }
}

/// Such a path may lead to a plain file, which a shell holds open.
fn names_a_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name))
}

#[test]
fn a_file_is_replaced_through_its_link_and_keeps_its_mode() {
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    save(&file, b"old").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("file", &link).unwrap();
    let reader = File::open(&file).unwrap();

    save(&link, b"new").unwrap();
    assert_eq!(fs::read(&file).unwrap(), b"new");
    assert_eq!(io::read_to_string(reader).unwrap(), "old");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}
