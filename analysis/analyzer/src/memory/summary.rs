//! What callers need to know of a function.

use serde::{Deserialize, Serialize};

use super::values::{halting, nulls, writes};
use super::{Context, bounds, escapes, printers, resources};
use crate::tree::Function;

/// It has a field for each analysis that looks through calls.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub bounds: bounds::Summary,
    /// The parameter that is a format of `printf`.
    pub(super) format: Option<usize>,
    pub(super) halting: halting::Halting,
    pub(super) keeps: escapes::Keeps,
    pub(super) nulls: nulls::Nulls,
    pub(super) writes: writes::Writes,
    pub(super) resources: resources::Contract,
}

impl Summary {
    pub(super) fn of(context: &Context, function: &Function) -> Summary {
        Summary {
            bounds: bounds::summarize(context, function),
            format: printers::summarize(context, function),
            halting: halting::summarize(context, function),
            keeps: escapes::summarize(context, function),
            nulls: nulls::summarize(context, function),
            writes: writes::summarize(context, function),
            resources: resources::summarize(context, function),
        }
    }
}
