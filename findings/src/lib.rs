//! The one diagnostic model. Tools produce [`Diagnostic`]s; only this crate turns them into text.
#![forbid(unsafe_code)]

mod diagnostic;
mod suppression;

pub use diagnostic::{Diagnostic, Location, Related, RuleInfo, Severity};
pub use suppression::Suppressions;
