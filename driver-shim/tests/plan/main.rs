//! Command lines in, command lines out, against an installation made of empty files.

mod choosing_clang;
mod compiling;
mod generated;
mod installation;
mod linking;
mod own_flags;
mod passing_through;
mod standing_in;
