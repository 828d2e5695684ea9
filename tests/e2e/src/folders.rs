//! Where the sources and the prefix under test are.

use std::env;
use std::path::{Path, PathBuf};

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("a workspace")
}

pub fn prefix() -> PathBuf {
    env::var_os("CORETRACE_PREFIX").map_or(workspace().join("target/stage"), PathBuf::from)
}
