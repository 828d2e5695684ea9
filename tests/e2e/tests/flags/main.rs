//! `coretrace flags` and pkg-config, for builds that keep stock clang as their compiler.

mod build_tools;
mod products;
mod project;
mod settings;
