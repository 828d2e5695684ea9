//! Builds the plugins, the runtime and the commands, and lays them out as a prefix.
//!
//! Cargo cannot make these libraries alone: a plugin needs a bridge for each LLVM, and the runtime
//! needs its symbols reduced.
#![forbid(unsafe_code)]

mod c_library;
mod cmake;
mod cmake_tools;
mod commands;
mod compilerlib;
pub mod deb;
pub mod debug;
mod file;
mod licence;
pub mod llvm;
mod manual;
mod models;
mod pkg_config;
mod plugin;
mod runtime;
pub mod tarball;
mod tool;
mod tree;

use anyhow::Result;

pub use file::File;
pub use tree::Tree;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Builds some files that belong together. Each group is a module.
pub type Group = fn(&Tree) -> Result<Vec<File>>;

/// Everything in a prefix.
#[rustfmt::skip]
pub const PREFIX: &[Group] = &[
    plugin::files,
    runtime::files,
    runtime::links,
    commands::files,
    cmake_tools::files,
    compilerlib::files,
    cmake::files,
    manual::files,
    models::files,
    pkg_config::files,
    licence::files,
];

/// What a prefix has besides, unless it is a package's.
pub const CROSS: &[Group] = &[runtime::cross_files];

/// The compile library alone, for programs that embed it.
pub const COMPILERLIB: &[Group] = &[compilerlib::files, cmake::files, licence::files];

/// What the binaries of `cargo install` hold: all that they need, and nothing that needs them.
pub const ASSETS: &[Group] = &[plugin::files, runtime::files, models::files];

/// The least that can check a C program, for `make demo`.
pub const DEMO: &[Group] = &[plugin::files, runtime::files, commands::demo_files];

pub fn build(tree: &Tree, groups: &[Group]) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for group in groups {
        files.extend(group(tree)?);
    }
    Ok(files)
}
