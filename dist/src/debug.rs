//! Unoptimized builds of the parts that can only be tested in a prefix, for coverage and mutants.

use std::ffi::OsString;

use anyhow::Result;
use clap::ValueEnum;

use crate::{File, Tree, build, commands, models, plugin};

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    Plugin,
    /// With the models that they read
    Commands,
}

impl Part {
    pub fn files(self, tree: &Tree, link_flags: &[OsString]) -> Result<Vec<File>> {
        match self {
            Part::Plugin => plugin::debug_files(tree, link_flags),
            Part::Commands => build(tree, &[commands::debug_files, models::files]),
        }
    }
}
