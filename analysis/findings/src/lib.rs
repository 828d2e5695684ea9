//! The one diagnostic model. Tools produce [`Diagnostic`]s; only this crate turns them into text.
#![forbid(unsafe_code)]

pub mod baseline;
mod context;
mod cwe;
mod diagnostic;
mod fingerprint;
mod gate;
mod grouping;
mod merge;
pub mod names;
mod paths;
mod printable;
pub mod render;
mod report;
pub mod sarif;
mod save;
mod source;
mod stack_use;
mod suppression;
mod text;
mod verdict;

pub use diagnostic::{
    Cause, Diagnostic, Edit, Fix, Frame, Location, Related, Rule, RuleInfo, Severity, Stack,
};
pub use gate::{Comparison, FailOn, Update};
pub use paths::Folders;
pub use printable::printable;
pub use report::{
    Failure, Finding, FormerIdentity, Output, Report, Standing, Stream, ToolKind, ToolRun,
};
pub use save::{Draft, save};
pub use source::Source;
pub use stack_use::{DeepPath, Listing, PathStep, StackUse};
pub use suppression::{Ruling, Silence, Suppressions};
pub use text::{decode_text, read_text};
pub use verdict::Verdict;
