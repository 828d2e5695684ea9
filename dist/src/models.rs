//! The model files of the stack analyzer's rules, and the header that describes OpenMP.

use anyhow::Result;
use coretrace_abi::layout::{FALLBACK_INCLUDE_DIR, MODEL_DIR, MODELS};

use crate::{File, Tree};

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let file =
        |name| tree.source(&format!("analysis/models/{name}"), format!("{MODEL_DIR}/{name}"));
    let openmp =
        tree.source("analysis/analyzer/include/omp.h", format!("{FALLBACK_INCLUDE_DIR}/omp.h"));
    Ok(MODELS.iter().map(file).chain([openmp]).collect())
}
