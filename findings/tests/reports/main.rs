//! Reports of made-up findings in real files.

mod baseline;
mod project;
mod sarif;
mod text;
