//! Parses the C++ standard library once for many units, instead of once for each.
//!
//! Any standard header may include any other, so a correct program means the same when it sees them
//! all first. A unit that fails this way is parsed again on its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use tempfile::TempDir;

use crate::examine::Input;
use crate::input::{Unit, flags, modules};

/// A prelude costs about three units' parses, and halves those of the rest.
const MIN_UNITS: usize = 8;

#[rustfmt::skip]
const HEADERS: &[&str] = &[
    "algorithm", "any", "array", "atomic", "chrono", "condition_variable", "deque", "fstream",
    "functional", "iomanip", "iostream", "iterator", "limits", "list", "map", "memory", "mutex",
    "numeric", "optional", "queue", "set", "sstream", "stack", "stdexcept", "string", "thread",
    "tuple", "unordered_map", "unordered_set", "variant", "vector",
];

pub struct Prelude {
    pub precompiled: PathBuf,
    /// The headers in it.
    pub inputs: Vec<Input>,
    _folder: TempDir,
}

/// One for each set of flags that enough units share. Which units have one depends on neither the
/// cache nor the number of jobs.
pub struct Preludes(BTreeMap<Vec<String>, OnceLock<Option<Prelude>>>);

/// Precompiles a header, with these flags, into a file, and returns what it read.
pub type Precompile<'a> = &'a dyn Fn(&Path, &[String], &Path) -> Option<Vec<Input>>;

impl Preludes {
    pub fn for_units(units: &[Unit]) -> Preludes {
        let mut counts = BTreeMap::<_, usize>::new();
        units
            .iter()
            .filter_map(library_flags)
            .for_each(|flags| *counts.entry(flags).or_default() += 1);
        counts.retain(|_, count| *count >= MIN_UNITS);
        Preludes(counts.into_keys().map(|flags| (flags, OnceLock::new())).collect())
    }

    /// It is made when it is first needed.
    pub fn get(
        &self,
        unit: &Unit,
        scratch_root: fn() -> io::Result<PathBuf>,
        precompile: Precompile,
    ) -> Option<&Prelude> {
        let flags = library_flags(unit)?;
        let make = || Prelude::make(&flags, &scratch_root().ok()?, precompile).ok()?;
        self.0.get(&flags)?.get_or_init(make).as_ref()
    }
}

impl Prelude {
    fn make(
        flags: &[String],
        scratch_root: &Path,
        precompile: Precompile,
    ) -> io::Result<Option<Prelude>> {
        let folder = tempfile::tempdir_in(scratch_root)?;
        let (source, precompiled) =
            (folder.path().join("prelude.hpp"), folder.path().join("prelude.pch"));
        let include = |name| format!("#if __has_include(<{name}>)\n#include <{name}>\n#endif\n");
        fs::write(&source, HEADERS.iter().map(include).collect::<String>())?;
        Ok(precompile(&source, flags, &precompiled).map(|mut inputs| {
            inputs.retain(|input| input.is_system);
            Prelude { precompiled, inputs, _folder: folder }
        }))
    }
}

/// Returns the flags of a C++ unit that the standard library can depend on.
fn library_flags(unit: &Unit) -> Option<Vec<String>> {
    let (language, rest) = unit.flags.split_first()?;
    let is_projects_own = |flag: &&String| {
        let macro_name = flag.strip_prefix("-D").or(flag.strip_prefix("-U"));
        macro_name.is_some_and(|name| !name.starts_with('_') && !name.starts_with("NDEBUG"))
            || flags::header_folder(flag).is_some()
            || flag.starts_with(flags::FORCED_INCLUDE)
    };
    let has_own_library =
        rest.iter().any(|flag| flag.starts_with("-nostd") || flag == "-ffreestanding");
    // A module's declaration must come first, and what it brings may clash with the same headers.
    let has_modules =
        rest.iter().any(|flag| flag == modules::INTERFACE || modules::is_import(flag));
    (language == "-xc++" && !has_own_library && !has_modules).then(|| {
        let kept = rest.iter().filter(|flag| !is_projects_own(flag)).cloned();
        ["-xc++-header".to_owned()].into_iter().chain(kept).collect()
    })
}
