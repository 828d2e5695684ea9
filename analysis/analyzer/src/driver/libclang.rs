//! Finds libclang and its builtin headers from the names of files alone: loading it, or asking a
//! clang, would take longer than a whole run from the cache.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use coretrace_driver_shim::{CLANG_VARIABLE, llvm};

use crate::input::path::{self, entries};

pub const VARIABLE: &str = "LIBCLANG_PATH";

/// The first that tells operators apart.
const OLDEST_MAJOR: u32 = 17;

/// Since LLVM 13, a library's name may carry this number whatever its version.
const FROZEN_SONAME: u32 = 13;

const HOW_TO_INSTALL: &str = "install one (on Debian and Ubuntu, the packages libclang1-19 and \
    libclang-common-19-dev), or set LIBCLANG_PATH to its file";

#[derive(Debug)]
pub struct Libclang {
    pub library: PathBuf,
    major: u32,
    /// `PREFIX/lib/clang/MAJOR`, which holds the builtin headers.
    resource_dir: PathBuf,
}

impl Libclang {
    /// A chosen clang without a usable libclang is passed over: it was chosen for compiling.
    pub fn find() -> Result<Libclang> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        if let Some(given) = variable(VARIABLE) {
            let found = Libclang::named(&path::absolute(given.as_ref())?);
            return found.with_context(|| format!("{VARIABLE} is '{}'", given.display()));
        }
        let of_chosen_clang =
            variable(CLANG_VARIABLE).and_then(|clang| newest_in(folders_of(clang.as_ref())));
        let installed =
            || newest_in(llvm::library_dirs().into_iter().chain(folders_of("clang".as_ref())));
        of_chosen_clang.or_else(installed).with_context(|| {
            format!("found no libclang {OLDEST_MAJOR} or later with its builtin headers; {HOW_TO_INSTALL}")
        })
    }

    /// `given` is the library or its folder.
    fn named(given: &Path) -> Result<Libclang> {
        if let Some(newest) = newest_in([given.to_owned()]) {
            return Ok(newest);
        }
        match libraries_in(given).pop() {
            Some(library) => Libclang::at(library),
            None if given.is_file() && is_library(given) => Libclang::at(given.to_owned()),
            None => {
                bail!("that is neither a libclang nor a folder with one; correct it, or unset it")
            }
        }
    }

    fn at(library: PathBuf) -> Result<Libclang> {
        let real = library.canonicalize()?;
        let named_major = major_in_name(&real).or_else(|| major_in_name(&library));
        let found = resource_dirs(&library, &real, named_major)
            .find(|&(major, _)| named_major.is_none_or(|named| named == major));
        let name = library.display();
        if let Some(major) = named_major.or(found.as_ref().map(|&(major, _)| major)) {
            ensure!(
                major >= OLDEST_MAJOR,
                "'{name}' is libclang {major}, but {OLDEST_MAJOR} or later is needed; {HOW_TO_INSTALL}"
            );
        }
        let (major, resource_dir) = found.with_context(|| {
            let major = named_major.map_or("N".to_owned(), |major| major.to_string());
            format!(
                "'{name}' lacks its builtin headers, in clang/{major}/include beside it; install \
                 them (on Debian and Ubuntu, the package libclang-common-{major}-dev)"
            )
        })?;
        Ok(Libclang {
            library: if is_library(&real) { real } else { library },
            major,
            resource_dir,
        })
    }

    /// clang-sys looks at every file in the folder of the library that it loads, three times over.
    /// So a link in LLVM's own folder loads sooner than the file among all the system's libraries.
    pub fn name_to_load(&self) -> PathBuf {
        let folder = path::resolve(&self.resource_dir, "../..");
        let link = self.library.file_name().map(|name| folder.join(name));
        link.filter(|link| link.canonicalize().is_ok_and(|real| real == self.library))
            .unwrap_or_else(|| self.library.clone())
    }

    /// The compiler need not exist: clang only starts from its folder to look for libc++.
    pub fn command_start(&self) -> Vec<String> {
        let compiler = path::resolve(&self.resource_dir, "../../../bin/clang");
        vec![
            compiler.display().to_string(),
            format!("-resource-dir={}", self.resource_dir.display()),
        ]
    }
}

fn newest_in(folders: impl IntoIterator<Item = PathBuf>) -> Option<Libclang> {
    let libraries = folders.into_iter().flat_map(|folder| libraries_in(&folder));
    libraries.filter_map(|library| Libclang::at(library).ok()).max_by_key(|found| found.major)
}

/// The library folders of the installation that `clang`, a name or a path, belongs to.
fn folders_of(clang: &Path) -> Vec<PathBuf> {
    let real = which::which(clang).ok().and_then(|program| program.canonicalize().ok());
    real.iter()
        .flat_map(|real| ["../../lib", "../../lib64"].map(|lib| path::resolve(real, lib)))
        .collect()
}

fn libraries_in(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|file| is_library(file)).collect()
}

/// `libclang.so`, `libclang.so.19.1` or `libclang-19.so.1`, but not `libclang-cpp.so`.
fn is_library(file: &Path) -> bool {
    after_library_name(file).is_some_and(|rest| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '.')
            .starts_with("so")
    })
}

fn major_in_name(library: &Path) -> Option<u32> {
    let mut numbers =
        after_library_name(library)?.split(['-', '.']).filter_map(|part| part.parse().ok());
    numbers.next().filter(|&major| major != 1 && major != FROZEN_SONAME)
}

fn after_library_name(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_prefix("libclang")
}

/// With their major versions, the likeliest first.
fn resource_dirs(
    library: &Path,
    real: &Path,
    major: Option<u32>,
) -> impl Iterator<Item = (u32, PathBuf)> {
    let debian = major.map(|major| PathBuf::from(format!("/usr/lib/llvm-{major}/lib/clang")));
    let from_folders =
        |place| [real, library].map(|file| path::resolve(&file.with_file_name(""), place));
    // Debian comes before Fedora's place, where it has links from which libc++ is not found.
    let parents =
        from_folders("clang").into_iter().chain(debian).chain(from_folders("../lib/clang"));
    parents.flat_map(|parent| entries(&parent).into_iter().rev()).filter_map(|folder| {
        let major = llvm::major_in(folder.file_name()?.to_str()?)?;
        folder.join("include/stddef.h").is_file().then_some((major, folder))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The version and the compiler's path, or the error, for `given` in a tree of empty `files`.
    fn named(given: &str, files: &[&str]) -> String {
        let root = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let text = match Libclang::named(&root.path().join(given)) {
            Ok(found) => format!("{} {}", found.major, found.command_start()[0]),
            Err(error) => error.to_string(),
        };
        text.replace(root.path().to_str().unwrap(), "")
    }

    #[test]
    fn the_builtin_headers_are_those_of_the_librarys_version() {
        let headers = ["lib/clang/90/include/stddef.h", "lib/clang/91/include/stddef.h"];
        for (library, major) in [
            ("lib/libclang-90.so.1", 90),
            ("lib/libclang.so.90.1.0", 90),
            ("lib64/libclang.so.90.1", 90),
            ("lib/libclang.so.13", 91),
        ] {
            let files = [library, headers[0], headers[1]];
            assert_eq!(named(library, &files), format!("{major} /bin/clang"), "{library}");
        }
        let files = [
            "lib/libclang-90.so",
            "lib/libclang-91.so",
            "lib/libclang-92.so",
            headers[0],
            headers[1],
        ];
        assert_eq!(named("lib", &files), "91 /bin/clang");
    }

    #[test]
    fn an_unusable_library_is_refused_with_the_cause() {
        for (file, cause) in [
            ("lib/libclang-16.so.1", "is libclang 16, but 17 or later is needed"),
            ("lib/libclang-90.so.1", "libclang-common-90-dev"),
            ("lib/libclang-cpp.so.90", "neither a libclang nor a folder with one"),
        ] {
            for given in [file, "lib"] {
                let error = named(given, &[file]);
                assert!(error.contains(cause), "{error}");
            }
        }
    }
}
