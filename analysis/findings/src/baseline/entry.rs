//! What a baseline remembers of a finding: nothing that an edit elsewhere would change.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::matching::Item;
use crate::context::Context;
use crate::source::{Sources, unspaced};
use crate::{Finding, Folders, FormerIdentity, ToolRun, fingerprint};

/// The order of the fields is the order of the file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    pub tool: String,
    pub rule: String,
    message: String,
    #[serde(flatten)]
    pub context: Context,
    /// The other analyzed files that the finding spans. A run without them could not repeat it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub other_files: BTreeSet<String>,
    /// An entry without any, as all those of version 1 are, accepts its finding with every cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// The keys of the run-time entries of version 1 that it was made from.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub converted_from: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause {
    pub file: String,
    pub function: String,
    #[serde(flatten)]
    pub context: Context,
}

impl Entry {
    pub fn new(
        finding: &Finding,
        run: &ToolRun,
        folders: &Folders,
        sources: &mut Sources,
    ) -> Entry {
        let found = &finding.diagnostic;
        let file = &found.location.file;
        let other_files = found
            .related
            .iter()
            .map(|related| &related.location.file)
            .filter(|&other| other != file && run.covered_files.contains(other));
        let cause = |cause: &crate::Cause| Cause {
            file: name(&cause.location.file, folders),
            function: cause.function.clone(),
            context: finding.context_at(&cause.location, sources),
        };
        Entry {
            causes: found.causes.iter().map(cause).collect(),
            converted_from: BTreeSet::new(),
            file: name(file, folders),
            function: found.function.clone(),
            tool: found.tool.clone(),
            rule: found.rule_id.clone(),
            message: lasting_message(&found.message, folders),
            context: finding.context_at(&found.location, sources),
            other_files: other_files.map(|other| name(other, folders)).collect(),
        }
    }

    /// The entry that version 1 made for the finding, as far as matching reads it.
    pub fn former(
        finding: &Finding,
        identity: &FormerIdentity,
        folders: &Folders,
        sources: &mut Sources,
    ) -> Entry {
        Entry {
            file: name(&identity.location.file, folders),
            function: identity.function.clone(),
            tool: finding.diagnostic.tool.clone(),
            rule: finding.diagnostic.rule_id.clone(),
            message: lasting_message(&identity.message, folders),
            context: finding.context_at(&identity.location, sources),
            other_files: BTreeSet::new(),
            causes: Vec::new(),
            converted_from: BTreeSet::new(),
        }
    }

    /// The entry's own file, and the files of its causes.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.file).chain(self.causes.iter().map(|cause| &cause.file))
    }
}

impl Item for Entry {
    fn key(&self) -> String {
        let function = self.function.as_deref().unwrap_or_default();
        let code = unspaced(&self.context.code);
        fingerprint::hash(&[&self.tool, &self.rule, &self.file, function, &self.message, &code])
    }

    fn neighbours(&self) -> [&str; 2] {
        [&self.context.above, &self.context.below]
    }
}

impl Item for Cause {
    fn key(&self) -> String {
        fingerprint::hash(&[&self.file, &self.function, &unspaced(&self.context.code)])
    }

    fn neighbours(&self) -> [&str; 2] {
        [&self.context.above, &self.context.below]
    }
}

/// Our own tools keep places out of their messages, but others do not.
fn lasting_message(message: &str, folders: &Folders) -> String {
    static LINE_NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(\b[Ll]ines? |\w\.[A-Za-z+]{1,3}:)\d+(:\d+|, \d+| and \d+)*").expect("a regex")
    });
    let base = format!("{}/", folders.base.display());
    LINE_NUMBERS.replace_all(&message.replace(&base, ""), "${1}N").into_owned()
}

pub fn name(file: &Path, folders: &Folders) -> String {
    folders.in_project(file).to_string_lossy().into_owned()
}
