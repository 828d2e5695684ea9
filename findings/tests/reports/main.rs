//! Reports of made-up findings in real files.

mod baseline;
mod grouping;
mod html;
mod merge;
mod project;
mod sarif;
mod stack_use;
mod text;
