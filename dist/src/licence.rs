//! The licence, which goes with every copy.

use anyhow::Result;

use crate::{File, Tree};

pub const PLACE: &str = "share/doc/coretrace/LICENSE";

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    Ok(vec![tree.source("LICENSE", PLACE)])
}
