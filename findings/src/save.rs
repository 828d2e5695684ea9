//! Writes a file whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path};

/// What was at `path` stays until the new contents are complete. Its mode and links to it survive.
pub fn save(path: &Path, contents: &[u8]) -> io::Result<()> {
    let old = path.metadata().ok();
    // Devices and pipes cannot be replaced.
    if old.as_ref().is_some_and(|old| !old.is_file() || names_a_descriptor(path)) {
        return File::options().append(true).open(path)?.write_all(contents);
    }
    let target = if old.is_some() { fs::canonicalize(path)? } else { path::absolute(path)? };
    let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        // The draft's name would only puzzle.
        .map_err(|error| match error.kind() {
            kind @ io::ErrorKind::NotFound => {
                io::Error::new(kind, format!("there is no folder {}", folder.display()))
            }
            kind => kind.into(),
        })?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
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
