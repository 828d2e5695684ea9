//! Comments that silence findings.

use crate::Location;

/// Reads each source file when it is first asked about.
#[derive(Default)]
pub struct Suppressions {}

impl Suppressions {
    pub fn covers(&self, _rule_id: &str, _location: &Location) -> bool {
        false
    }
}
