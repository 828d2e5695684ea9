//! The one path from any caller's documents to a [`Config`]: translate the originals' spellings,
//! and then validate the result against the tools that this program has.

#[cfg(test)]
mod generated_tests;
#[cfg(test)]
mod tests;

use std::env;
use std::path::Path;

use anyhow::{Context, Result};

use crate::compat::{self, Remainder};
use crate::config::subsets::Subset;
use crate::config::{Config, Document, Flags, Policy};
use crate::tools;

pub struct Loaded {
    pub config: Config,
    /// The documents as they were given, in rising order of precedence.
    pub documents: Vec<Document>,
    pub remainder: Remainder,
}

impl Loaded {
    pub fn new(documents: Vec<Document>, current_folder: &Path, policy: Policy) -> Result<Loaded> {
        let mut native = documents.clone();
        let remainder = compat::translate(&mut native)?;
        let known_tools = Vec::from_iter(tools::descriptors().chain([compat::RETIRED_TOOL]));
        let config = Config::new(&native, current_folder, &known_tools, policy)?;
        remainder.check_tools(&config.tools, &documents)?;
        Ok(Loaded { config, documents, remainder })
    }

    pub fn from_flags<S: Subset>(flags: &Flags<S>, policy: Policy) -> Result<Loaded> {
        let folder = env::current_dir().context("cannot find the current folder")?;
        Loaded::new(flags.documents(&folder)?, &folder, policy)
    }

    /// The warnings about settings that were accepted, which a front end shows once.
    pub fn warnings(&self) -> Vec<String> {
        self.remainder.warnings(&self.config.tools.unused_settings)
    }
}
