//! What a baseline remembers of a finding: nothing that an edit elsewhere would change.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::source::Sources;
use crate::{Diagnostic, Folders, ToolRun, fingerprint};

/// The order of the fields is the order of the file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    pub tool: String,
    pub rule: String,
    message: String,
    code: String,
    /// Hashes of the nearest lines of code, which tell equal findings apart.
    above: String,
    below: String,
    /// The other analyzed files that the finding spans. A run without them could not repeat it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub other_files: BTreeSet<String>,
}

impl Entry {
    pub fn new(
        found: &Diagnostic,
        run: &ToolRun,
        folders: &Folders,
        sources: &mut Sources,
    ) -> Entry {
        let (file, line) = (&found.location.file, found.location.line);
        let source = sources.get(file);
        let neighbour = |lines: &mut dyn Iterator<Item = u32>| {
            let code = lines.map(|line| source.code(line)).find(|code| !code.is_empty());
            fingerprint::hash(&[&unspaced(&code.unwrap_or_default())])
        };
        let lines = source.line_numbers();
        let other_files = found
            .related
            .iter()
            .map(|related| &related.location.file)
            .filter(|&other| other != file && run.covered_files.contains(other));
        Entry {
            file: name(file, folders),
            function: found.function.clone(),
            tool: found.tool.clone(),
            rule: found.rule_id.clone(),
            message: found.message.clone(),
            code: source.code(line),
            above: neighbour(&mut (lines.start..line.min(lines.end)).rev()),
            below: neighbour(&mut (line..lines.end).skip(1)),
            other_files: other_files.map(|other| name(other, folders)).collect(),
        }
    }

    /// Equal for findings that count as the same.
    pub fn key(&self) -> String {
        let function = self.function.as_deref().unwrap_or_default();
        let code = unspaced(&self.code);
        fingerprint::hash(&[&self.tool, &self.rule, &self.file, function, &self.message, &code])
    }

    /// From 0 to 2.
    pub fn shared_neighbours(&self, other: &Entry) -> u8 {
        u8::from(self.above == other.above) + u8::from(self.below == other.below)
    }
}

pub fn name(file: &Path, folders: &Folders) -> String {
    folders.in_project(file).to_string_lossy().into_owned()
}

fn unspaced(code: &str) -> String {
    code.split_whitespace().collect()
}
