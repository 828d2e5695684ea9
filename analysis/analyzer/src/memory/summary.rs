//! What callers need to know of a function.

use serde::{Deserialize, Serialize};

use super::Context;
use crate::tree::Function;

/// It has a field for each analysis that looks through calls.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {}

impl Summary {
    pub(super) fn of(_context: &Context, _function: &Function) -> Summary {
        Summary {}
    }
}
