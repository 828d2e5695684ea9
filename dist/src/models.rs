//! The model files of the stack analyzer's rules.

use anyhow::Result;
use coretrace_abi::layout::{MODEL_DIR, MODELS};

use crate::{File, Tree};

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let file = |name| tree.source(&format!("models/{name}"), format!("{MODEL_DIR}/{name}"));
    Ok(MODELS.iter().map(file).collect())
}
