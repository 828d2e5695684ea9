//! The code around a place, by which a baseline knows a finding after lines have moved.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::source::{Sources, unspaced};
use crate::{Location, fingerprint};

/// What a baseline's entry takes from the source. SARIF carries it, for a merge that has no sources.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Context {
    /// The line itself, without its comments.
    pub code: String,
    /// The hashes of the nearest lines of code above and below, which tell equal findings apart.
    pub above: String,
    pub below: String,
}

impl Context {
    pub fn at(&Location { ref file, line, .. }: &Location, sources: &mut Sources) -> Context {
        let source = sources.get(file);
        let neighbour = |lines: &mut dyn Iterator<Item = u32>| {
            let code = lines.map(|line| source.code(line)).find(|code| !code.is_empty());
            fingerprint::hash(&[&unspaced(&code.unwrap_or_default())])
        };
        let lines = source.line_numbers();
        Context {
            code: source.code(line),
            above: neighbour(&mut (lines.start..line.min(lines.end)).rev()),
            below: neighbour(&mut (line..lines.end).skip(1)),
        }
    }

    /// Whether `file` can be read, and no longer has this line of code.
    pub fn has_left(&self, file: &Path, sources: &mut Sources) -> bool {
        let (source, code) = (sources.get(file), unspaced(&self.code));
        !code.is_empty() && !source.line_numbers().is_empty() && !source.has_code(&code)
    }
}
