//! Loads the settings of a command that the user typed.

use anyhow::Result;

use super::delivery;
use crate::config::subsets::Subset;
use crate::config::{Flags, Policy};
use crate::load::Loaded;

/// Reads the config file under `flags`, and prints the warnings about both.
pub fn load<S: Subset>(flags: &Flags<S>) -> Result<Loaded> {
    let loaded = Loaded::from_flags(flags, Policy::User)?;
    delivery::warn(&loaded.warnings());
    Ok(loaded)
}
