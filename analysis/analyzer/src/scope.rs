//! Which files findings are reported in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use coretrace_abi::language::is_c_or_cxx_source;

use crate::globs::{Globs, Matcher};
use crate::headers::Headers;
use crate::input::Unit;

/// The units' own files, the sources that they include, and the headers that count.
pub struct Scope {
    files: BTreeSet<PathBuf>,
    filter: Matcher,
    own_headers: BTreeSet<PathBuf>,
}

impl Scope {
    pub(crate) fn new(files: BTreeSet<PathBuf>, header_filter: &Globs) -> Result<Scope> {
        Ok(Scope { files, filter: header_filter.compile()?, own_headers: BTreeSet::new() })
    }

    /// `read` has the files that the units read, but for the system's.
    pub fn of_units(units: &[Unit], read: &BTreeSet<PathBuf>, headers: &Headers) -> Result<Scope> {
        let sources = || units.iter().map(|unit| &unit.file);
        let mut scope = Scope::new(sources().cloned().collect(), &headers.filter)?;
        if let Some(own) = &headers.own {
            scope.own_headers.extend(own.among(read.iter(), sources())?);
        }
        Ok(scope)
    }

    pub fn contains(&self, file: &Path) -> bool {
        self.is_chosen(file) || self.own_headers.contains(file)
    }

    /// Whether it counts even if the project's headers do not. A finding that could stand in
    /// several files goes in such a one, so that one baseline suits both settings.
    pub(crate) fn is_chosen(&self, file: &Path) -> bool {
        // The units of a unity build only include the real sources.
        is_c_or_cxx_source(file) || self.files.contains(file) || self.filter.matches(file)
    }
}
