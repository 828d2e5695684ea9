//! Takes one unit from its flags to its facts, by way of the cache or clang.

mod clang;
pub mod dependencies;
mod extract;
mod line_directives;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use coretrace_analyzer::driver::{self, Cache, CacheOptions, Examined};
use coretrace_analyzer::input::{Unit, path};

use crate::extent::Extent;
use crate::facts::Facts;
use clang::Clang;
pub use clang::{Fault, Runner};
use extract::{Error, Extracted, extract};

pub struct Compiler<'a> {
    clang: &'a Path,
    run: Runner<'a>,
    makes_code: bool,
    cache: Option<Cache>,
}

pub struct Compiled {
    pub(crate) facts: Facts,
    /// The source and the headers that are not the system's.
    pub own_files: BTreeSet<PathBuf>,
    pub is_from_cache: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(
        clang: &'a Path,
        run: Runner<'a>,
        extent: &Extent,
        cache: Option<&CacheOptions>,
    ) -> Result<Self> {
        let cache = cache.map(|options| Cache::open(options, clang)).transpose()?;
        Ok(Compiler { clang, run, makes_code: extent.has_code(), cache })
    }

    /// `scratch` is an empty folder. The outer error is not about this unit, and ends the run.
    pub fn compile(&self, unit: &Unit, scratch: &Path) -> Result<Result<Compiled, Fault>> {
        match self.load_or_compile(unit, scratch) {
            Ok(compiled) => Ok(Ok(compiled)),
            Err(Error::Unit(fault)) => Ok(Err(fault)),
            Err(Error::Run(error)) => Err(error),
        }
    }

    fn load_or_compile(&self, unit: &Unit, scratch: &Path) -> Result<Compiled, Error> {
        if let Some(reason) = driver::obstacle(unit) {
            return Err(Fault { reason, details: Vec::new() }.into());
        }
        let flags = [&unit.flags[..], &unit.code_flags].concat();
        let key = (env!("SOURCE_DIGEST"), &unit.file, &flags, self.makes_code);
        let slot = self.cache.as_ref().map(|cache| cache.slot(unit, &key)).transpose()?;
        if let Some(examined) = slot.as_ref().and_then(|slot| slot.load()) {
            return Ok(Compiled::new(examined, true));
        }

        let start = SystemTime::now();
        let clang = Clang { program: self.clang, run: self.run, unit };
        let extract = |flags| extract(&clang, flags, self.makes_code, scratch);
        let Extracted { mut facts, flags, all_files, own_files } = extract(flags)?;
        let hiding = line_directives::hide(&own_files, scratch)?;
        if !hiding.is_empty() {
            match extract([flags, hiding].concat()) {
                Ok(again) => facts = again.facts,
                // Code that depends on its line numbers may not compile without its directives.
                Err(Error::Unit(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let own: BTreeSet<_> = own_files.iter().map(|file| path::normalize(file)).collect();
        facts.written.retain(|it| it.location.as_ref().is_some_and(|at| own.contains(&at.file)));

        let examined = Examined::of_files(&all_files, &own_files, facts)?;
        // The digest of a file that was saved meanwhile is not that of what clang read.
        let is_settled = |file: &PathBuf| {
            let modified = file.metadata().and_then(|file| file.modified());
            modified.is_ok_and(|time| !(start..=SystemTime::now()).contains(&time))
        };
        if let Some(slot) = slot.filter(|_| all_files.iter().all(is_settled)) {
            slot.store(&examined)?;
        }
        Ok(Compiled::new(examined, false))
    }
}

impl Compiled {
    fn new(examined: Examined<Facts>, is_from_cache: bool) -> Compiled {
        let own = examined.inputs.iter().filter(|input| !input.is_system);
        let own_files = own.map(|input| path::normalize(&input.path)).collect();
        Compiled { facts: examined.facts, own_files, is_from_cache }
    }
}
