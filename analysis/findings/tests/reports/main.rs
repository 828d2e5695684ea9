//! Reports of made-up findings in real files.

mod baseline;
mod code_scanning;
mod damaged;
mod foreign;
mod generated;
mod grouping;
mod html;
mod merge;
mod paths;
mod project;
mod sarif;
mod stack_use;
mod suppression;
mod text;
