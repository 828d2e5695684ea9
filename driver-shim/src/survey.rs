//! The clangs on this machine, for commands that report on them rather than run one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use coretrace_abi::layout::SUPPORTED_LLVM;

use crate::clang::{Clang, compilers_named, programs_named, versioned_names};
use crate::{Environment, Error};

pub struct Found {
    pub path: PathBuf,
    pub major: u32,
    pub plugin: Result<PathBuf, Error>,
}

impl Found {
    fn of(clang: Clang, environment: &Environment) -> Option<Found> {
        Some(Found { major: clang.major()?, plugin: clang.plugin(environment), path: clang.path })
    }

    pub fn is_at(&self, path: &Path) -> bool {
        same_file::is_same_file(&self.path, path).unwrap_or(false)
    }
}

/// The clang that the shim runs.
pub fn chosen(environment: &Environment) -> Result<Found, Error> {
    let clang = Clang::choose(environment)?;
    let path = clang.path.clone();
    Found::of(clang, environment).ok_or(Error::UnknownVersion(path))
}

/// Each clang that has a usual name, once: plain `clang`, and then the newest first.
pub fn all(environment: &Environment) -> Vec<Found> {
    let versioned = SUPPORTED_LLVM.rev().flat_map(versioned_names);
    let mut all: Vec<Found> = Vec::new();
    for name in [PathBuf::from("clang")].into_iter().chain(versioned) {
        let clang = compilers_named(&name, environment).next();
        let clang = clang.filter(|clang| !all.iter().any(|seen| seen.is_at(&clang.path)));
        all.extend(clang.and_then(|clang| Found::of(clang, environment)));
    }
    all
}

/// The clang in a command such as `CC` holds, which may have a launcher before it and flags after.
pub fn in_command(command: &OsStr, environment: &Environment) -> Option<Found> {
    let words = command.as_bytes().split(u8::is_ascii_whitespace).map(OsStr::from_bytes);
    let programs = words.take_while(|word| !word.as_bytes().starts_with(b"-"));
    let mut names = [command].into_iter().chain(programs).filter(|name| !name.is_empty());
    names.find_map(|name| {
        Found::of(programs_named(name, environment).into_iter().next()?, environment)
    })
}
