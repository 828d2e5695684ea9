//! The external tools that `coretrace analyze` drives.

mod cppcheck;
mod options;
mod project;
mod real;
mod stand_ins;
