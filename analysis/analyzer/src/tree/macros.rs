//! What macros did in a function, which its statements no longer show.

use serde::{Deserialize, Serialize};

use super::Site;

#[derive(Default, Serialize, Deserialize)]
pub struct Macros {
    /// Where a pointer's name comes out of a macro, if only as an argument. They are sorted.
    pub pointers: Vec<Site>,
    pub assertions: Vec<Assertion>,
}

/// An assertion that this build may have removed. A constant at its site is all that is left.
#[derive(Serialize, Deserialize)]
pub struct Assertion {
    pub site: Site,
    /// The tokens between its parentheses.
    pub tokens: Vec<String>,
}

impl Macros {
    pub fn name_pointer_at(&self, site: Site) -> bool {
        self.pointers.binary_search(&site).is_ok()
    }
}

impl Assertion {
    pub fn mentions(&self, name: &str) -> bool {
        self.tokens.iter().any(|token| token == name)
    }

    /// Whether it says that no run gets here, as `assert(0)` and `assert(!"reason")` do.
    pub fn always_fails(&self) -> bool {
        match &self.tokens[..] {
            [not, text] if not == "!" => text.starts_with('"'),
            [first, rest @ ..] => {
                matches!(&**first, "0" | "false" | "FALSE")
                    && rest.first().is_none_or(|next| next == "&&" || next == ",")
            }
            [] => true,
        }
    }
}
