//! Turns flags into one line of text.
//!
//! make and CMake hand that line to a shell, which reads quotes. A bare `$CFLAGS`, as in every
//! configure script, is only split at spaces. No spelling of a space suits both, so flags that need
//! quoting go into a response file whose own path needs none.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rustix::process::geteuid;

use crate::user_cache;

/// Joins the flags with the quoting that a shell reads.
pub fn quoted(flags: &[OsString]) -> Vec<u8> {
    spell(flags, |word| {
        let parts: Vec<_> = word.split(|&byte| byte == b'\'').collect();
        [b"'", &*parts.join(&br"'\''"[..]), b"'"].concat()
    })
}

/// Joins the flags into a line that means the same whether or not quotes are read.
pub fn unquoted(flags: &[OsString]) -> Result<Vec<u8>> {
    if flags.iter().all(|flag| is_plain(flag.as_bytes())) {
        return Ok(quoted(flags));
    }
    let escaped = |&byte: &u8| if is_plain(&[byte]) { vec![byte] } else { vec![b'\\', byte] };
    let contents = spell(flags, |word| word.iter().flat_map(escaped).collect());
    let mut failures = String::new();
    for folder in folders().filter(|f| f.is_absolute() && is_plain(f.as_os_str().as_bytes())) {
        match store(&folder, &contents) {
            Ok(file) => return Ok([b"@", file.as_os_str().as_bytes()].concat()),
            Err(error) => failures += &format!("'{}': {error}; ", folder.display()),
        }
    }
    bail!(
        "the flags need quoting, and there is no place for a response file: {failures}set \
         XDG_CACHE_HOME to a folder with a plain path, or add --quoted"
    )
}

fn spell(flags: &[OsString], quote: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let words = flags.iter().map(|flag| flag.as_bytes());
    let words = words.map(|word| if is_plain(word) { word.to_vec() } else { quote(word) });
    words.collect::<Vec<_>>().join(&b' ')
}

fn is_plain(word: &[u8]) -> bool {
    word.iter().all(|b| b.is_ascii_alphanumeric() || !b.is_ascii() || b"-_./=,+:%@".contains(b))
}

/// Lists the folders for a response file, best first. The cache alone is not enough, because a
/// space in the prefix's path is often in the home folder's too.
fn folders() -> impl Iterator<Item = PathBuf> {
    let name = format!("coretrace-flags-{}", geteuid().as_raw());
    let temporary = [env::temp_dir(), "/tmp".into()].map(|folder| folder.join(&name));
    user_cache::folders("flags").chain(temporary)
}

/// The file is named after its contents, so builds with different flags never meet.
fn store(folder: &Path, contents: &[u8]) -> io::Result<PathBuf> {
    // Whoever can write here can make the compiler run their code.
    user_cache::make_private(folder)?;
    let mut digest = DefaultHasher::new();
    digest.write(contents);
    let file = folder.join(format!("{:016x}.rsp", digest.finish()));
    if fs::read(&file).ok().as_deref() != Some(contents) {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(contents)?;
        draft.persist(&file)?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_folder_that_others_can_change_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (own, link) = (folder.path().join("own"), folder.path().join("link"));
        assert_eq!(fs::read(store(&own, b"-a").unwrap()).unwrap(), b"-a");
        std::os::unix::fs::symlink(&own, &link).unwrap();
        assert!(store(&link, b"-a").is_err());
        fs::set_permissions(&own, PermissionsExt::from_mode(0o777)).unwrap();
        assert!(store(&own, b"-a").is_err());
    }
}
