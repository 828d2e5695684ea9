//! The one diagnostic model. Tools produce [`Diagnostic`]s; only this crate turns them into text.
#![forbid(unsafe_code)]

pub mod baseline;
mod diagnostic;
mod fingerprint;
mod paths;
mod printable;
pub mod render;
mod report;
mod save;
mod source;
mod suppression;
mod verdict;

pub use diagnostic::{Diagnostic, Location, Related, RuleInfo, Severity};
pub use paths::Folders;
pub use printable::printable;
pub use report::{Failure, Finding, Report, Standing, ToolRun};
pub use save::save;
pub use suppression::Suppressions;
pub use verdict::{FailOn, Verdict};
