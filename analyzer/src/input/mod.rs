//! Which files to analyze, and with which flags.

use std::path::{Path, PathBuf};

use anyhow::Result;

/// One compilation of one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    /// Absolute, without `.` or `..`.
    pub file: PathBuf,
    pub directory: PathBuf,
    /// What matters to parsing: no compiler, launcher, output or source file.
    pub flags: Vec<String>,
}

/// `path` is a compile database, or a folder that holds `compile_commands.json`.
pub fn from_database(_path: &Path) -> Result<Vec<Unit>> {
    todo!()
}

pub fn from_files(_files: &[PathBuf], _flags: &[String], _directory: &Path) -> Result<Vec<Unit>> {
    todo!()
}

/// Part `index`, from 1, of `count`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

pub fn select(_units: Vec<Unit>, _include: &crate::Globs, _exclude: &crate::Globs, _shard: Option<Shard>) -> Result<Vec<Unit>> {
    todo!()
}
