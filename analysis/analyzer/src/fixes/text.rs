//! Makes edits in a file's bytes. Nothing is decoded, so its encoding and line endings stay.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use coretrace_findings::{Edit, Location};

/// Replaces the bytes from the first offset up to the second.
type Splice<'a> = (usize, usize, &'a str);

pub struct Splices<'a> {
    text: &'a [u8],
    line_starts: Vec<usize>,
    accepted: BTreeSet<Splice<'a>>,
}

impl<'a> Splices<'a> {
    pub fn new(text: &'a [u8]) -> Splices<'a> {
        // Clang ends a line at a lone carriage return too.
        let ends_line = |&at: &usize| {
            text[at] == b'\n' || text[at] == b'\r' && text.get(at + 1) != Some(&b'\n')
        };
        let later_starts = (0..text.len()).filter(ends_line).map(|at| at + 1);
        Splices {
            text,
            line_starts: [0].into_iter().chain(later_starts).collect(),
            accepted: BTreeSet::new(),
        }
    }

    /// Takes all of the edits or none. Returns false if they were there already.
    pub fn add(&mut self, edits: &'a [Edit]) -> Result<bool> {
        let splice = |edit: &'a Edit| {
            let (start, end) = (self.offset(&edit.start)?, self.offset(&edit.end)?);
            (start <= end).then_some((start, end, &*edit.text))
        };
        let mut splices: Vec<_> =
            edits.iter().map(splice).collect::<Option<_>>().context("lies outside the file")?;
        splices.retain(|splice| !self.accepted.contains(splice));
        // Two insertions at one place have no order.
        let clash = |a: &Splice, b: &Splice| a.0 < b.1 && b.0 < a.1 || a.0 == b.0;
        let overlaps = |new: &Splice| {
            let (earlier, later) =
                (self.accepted.range(..new).next_back(), self.accepted.range(new..).next());
            earlier.into_iter().chain(later).any(|known| clash(known, new))
        };
        ensure!(!splices.iter().any(overlaps), "overlaps another; run again to make it");
        self.accepted.extend(&splices);
        Ok(!splices.is_empty())
    }

    fn offset(&self, place: &Location) -> Option<usize> {
        let line = (place.line as usize).checked_sub(1)?;
        let offset = self.line_starts.get(line)? + (place.column as usize).checked_sub(1)?;
        let limit = self.line_starts.get(line + 1).map_or(self.text.len(), |next| next - 1);
        (offset <= limit).then_some(offset)
    }

    pub fn result(&self) -> Vec<u8> {
        let (mut result, mut copied) = (Vec::new(), 0);
        for &(start, end, replacement) in &self.accepted {
            result.extend_from_slice(&self.text[copied..start]);
            result.extend_from_slice(replacement.as_bytes());
            copied = end;
        }
        result.extend_from_slice(&self.text[copied..]);
        result
    }
}
