//! The translator for clients of the original `ctrace` and `cpp-sentinel`. It rewrites their flags,
//! params and config forms as native documents, so no layer below knows those spellings.

mod aliases;
pub mod ctrace;
pub mod ignored;
mod legacy;
pub mod plain_paths;
pub mod request;
pub mod sentinel;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::config::validate::{check, check_names, check_version};
use crate::config::{Descriptor, Document, Flag, Key, Kind, TOOLS, Tools, keys, names};

/// A tool of the original that has no successor. Old clients still invoke it beside others, so it
/// counts as not installed, where an unknown name would stop the whole run.
pub const RETIRED_TOOL: Descriptor = Descriptor::external("coretrace-concurrency-analyzer");

pub const SARIF_FORMAT: &Key = &key("output", "sarif_format", Kind::Switch, "Report in SARIF");
pub const IPC: &Key = &key(
    "runtime",
    "ipc",
    Kind::Choice(&["standardIO", "socket", "serve"]),
    "Print the report, also send it to a socket (deprecated), or serve HTTP",
);
pub const IPC_PATH: &Key = &key(
    "runtime",
    "ipc_path",
    Kind::Path("PATH"),
    "The socket [default: coretrace_ipc in the temporary folder]",
);

const fn key(section: &'static str, name: &'static str, kind: Kind, help: &'static str) -> Key {
    Key { section: Cow::Borrowed(section), name, flag: Flag::Omitted, kind, help }
}

/// What the documents held that has no native form.
pub struct Remainder {
    /// One warning for each old spelling.
    deprecations: Vec<String>,
    /// The settings with no effect, as they were spelt.
    ignored: Vec<String>,
    /// The tools that were given one of those settings, each with the position of its document.
    tuned_tools: BTreeMap<String, usize>,
    /// The two transport settings count as ignored too, unless `ctrace` takes them from here.
    ipc: Option<Removed>,
    ipc_path: Option<Removed>,
}

/// A setting that was taken out of the documents.
struct Removed {
    value: Value,
    spelling: String,
    /// The position of the document that gave it.
    rank: usize,
    folder: PathBuf,
}

/// Rewrites `documents` so that they hold only native keys.
pub fn translate(documents: &mut [Document]) -> Result<Remainder> {
    let mut deprecations = Vec::new();
    for document in documents.iter_mut() {
        check_version(document)?;
        deprecations.extend(legacy::translate(document)?);
    }

    let mut ignored_keys = ignored::KEYS.to_vec();
    for tool in configured_tools(documents) {
        ignored_keys.extend(ignored::OF_EACH_TOOL.iter().map(|key| key.of_tool(&tool)));
    }
    let old_keys = [&ignored_keys[..], &[SARIF_FORMAT, IPC, IPC_PATH].map(Key::clone)].concat();
    documents.iter().try_for_each(|document| check_names(document, &old_keys))?;

    let (mut ignored, mut tuned_tools) = (Vec::new(), BTreeMap::new());
    for key in &ignored_keys {
        if let Some(setting) = remove(documents, key)? {
            ignored.push(setting.spelling);
            let tool = key.section.split_once('.').map(|(_, tool)| aliases::native_name(tool));
            tuned_tools.extend(tool.map(|tool| (tool.to_owned(), setting.rank)));
        }
    }

    for document in documents.iter_mut() {
        aliases::translate(document)?;
    }
    translate_sarif_format(documents)?;
    let (ipc, ipc_path) = (remove(documents, IPC)?, remove(documents, IPC_PATH)?);
    Ok(Remainder { deprecations, ignored, tuned_tools, ipc, ipc_path })
}

impl Remainder {
    /// Refuses a misspelt tool whose section held only settings with no effect.
    pub fn check_tools(&self, tools: &Tools, documents: &[Document]) -> Result<()> {
        match self.tuned_tools.iter().find(|(name, _)| !tools.by_name.contains_key(*name)) {
            Some((name, &rank)) => {
                let error = names::unknown("tool", name, tools.by_name.keys());
                Err(documents[rank].blame(error.context(TOOLS)))
            }
            None => Ok(()),
        }
    }

    /// Words the warnings. One of them names all that has no effect, the native `unused` included.
    pub fn warnings(&self, unused: &[String]) -> Vec<String> {
        let transport = self.ipc.iter().chain(&self.ipc_path).map(|setting| &setting.spelling);
        let names = Vec::from_iter(self.ignored.iter().chain(unused).chain(transport).cloned());
        let mut warnings = self.deprecations.clone();
        if !names.is_empty() {
            warnings.push(format!("no effect here: {}", names.join(", ")));
        }
        warnings
    }
}

/// Turns `sarif_format` into `format`, unless the same document sets `format` itself.
fn translate_sarif_format(documents: &mut [Document]) -> Result<()> {
    if let Some(Removed { value, rank, .. }) = remove(documents, SARIF_FORMAT)?
        && value == true
        && documents[rank].get(keys::FORMAT).is_none()
    {
        documents[rank].set(keys::FORMAT, "sarif".into());
    }
    Ok(())
}

fn configured_tools(documents: &[Document]) -> BTreeSet<String> {
    let sections = documents.iter().filter_map(|document| document.json[TOOLS].as_object());
    sections.flat_map(|tools| tools.keys().cloned()).collect()
}

/// Takes `key` out of every document, checks each value, and returns the last one.
fn remove(documents: &mut [Document], key: &Key) -> Result<Option<Removed>> {
    let mut last = None;
    for (rank, document) in documents.iter_mut().enumerate() {
        let value = document.section_mut(&key.section).and_then(|section| section.remove(key.name));
        if let Some(value) = value.filter(|value| !value.is_null()) {
            let spelling = document.spelling(key);
            let value = checked(document, key, &spelling, &value)?;
            last = Some(Removed { value, spelling, rank, folder: document.folder.clone() });
        }
    }
    Ok(last)
}

/// Validates one value, and words an error as the native validator does.
fn checked(document: &Document, key: &Key, spelling: &str, value: &Value) -> Result<Value> {
    check(key.kind, value).map_err(|error| document.blame(error.context(spelling.to_owned())))
}
