//! Which units include a header. Only a preprocessor can tell, as macros decide it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use coretrace_analyzer::input::{Unit, path};
use rayon::prelude::*;

use crate::config::Config;
use crate::tools::Preprocessor;

#[derive(Default)]
pub struct Includers {
    /// The indexes of the units that include one of the headers.
    pub units: Vec<usize>,
    /// Each name by which a unit reads one of the headers.
    pub spellings: BTreeSet<PathBuf>,
}

/// Finds the units that include any of `headers`, whose paths must be free of links.
pub fn find(headers: &BTreeSet<PathBuf>, units: &[Unit], config: &Config) -> Result<Includers> {
    let preprocessor = Preprocessor::new(&config.folders, &config.policy, config.timeout);
    let included = |unit| {
        let files =
            preprocessor.all_included_files(unit).context("finding who includes a header")?;
        let named = |mut files: Vec<PathBuf>| {
            files.retain(|file| headers.contains(&path::real(file)));
            files
        };
        anyhow::Ok(files.map(named))
    };
    let answers: Vec<_> =
        super::pool(config)?.install(|| units.par_iter().map(included).collect::<Result<_>>())?;
    let mut includers = Includers::default();
    for (index, answer) in answers.into_iter().enumerate() {
        // A unit that clang cannot read may include any header.
        let spellings = answer.unwrap_or_else(|| headers.iter().cloned().collect());
        includers.units.extend((!spellings.is_empty()).then_some(index));
        includers.spellings.extend(spellings);
    }
    Ok(includers)
}
