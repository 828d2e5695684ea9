//! Several callers' documents, one over another and all over the defaults.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use coretrace_analyzer::Globs;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::document::{Document, Origin};
use super::keys::{self, Key, Kind};
use super::validate::{Setting, validate};

pub struct Settings<'a> {
    documents: &'a [Document],
    current_folder: &'a Path,
    /// By dotted name, with the index of the document that set it.
    values: HashMap<String, (usize, Setting)>,
    /// One for each legacy spelling.
    pub warnings: Vec<String>,
}

impl<'a> Settings<'a> {
    /// Later documents beat earlier ones, key by key.
    pub fn new(documents: &'a [Document], current_folder: &'a Path) -> Result<Settings<'a>> {
        let (mut values, mut warnings) = (HashMap::new(), Vec::new());
        for (rank, document) in documents.iter().enumerate() {
            for setting in validate(document)? {
                let dotted = setting.key.dotted();
                if setting.is_legacy {
                    warnings.push(format!("{} is an old spelling of {dotted}", setting.spelling));
                }
                values.insert(dotted, (rank, setting));
            }
        }
        Ok(Settings { documents, current_folder, values, warnings })
    }

    pub fn get<T: DeserializeOwned>(&self, key: &Key) -> T {
        let given = self.values.get(&key.dotted()).map(|(_, setting)| setting.value.clone());
        T::deserialize(given.unwrap_or_else(|| default(key.kind)))
            .expect("a type that suits the key")
    }

    /// Empty text is none.
    pub fn text(&self, key: &Key) -> Option<String> {
        self.get::<Option<String>>(key).filter(|text| !text.is_empty())
    }

    /// Zero is none.
    pub fn limit(&self, key: &Key) -> Option<u64> {
        Some(self.get(key)).filter(|&limit| limit > 0)
    }

    /// An empty path is none, which lets a flag undo the file's.
    pub fn path(&self, key: &Key) -> Option<PathBuf> {
        Some(self.folder(key).join(self.text(key)?))
    }

    pub fn paths(&self, key: &Key) -> Vec<PathBuf> {
        self.get::<Vec<String>>(key).iter().map(|path| self.folder(key).join(path)).collect()
    }

    pub fn globs(&self, key: &Key) -> Globs {
        Globs { patterns: self.get(key), base: self.folder(key).to_owned() }
    }

    /// Where relative paths in `key` start.
    pub fn folder(&self, key: &Key) -> &Path {
        self.rank(key).map_or(self.current_folder, |rank| &self.documents[rank].folder)
    }

    /// Whoever set `key`; if nobody did, the last caller could have.
    pub fn origin(&self, key: &Key) -> &Origin {
        self.rank(key).map_or(self.caller(), |rank| &self.documents[rank].origin)
    }

    pub fn caller(&self) -> &Origin {
        self.documents.last().map_or(&Origin::Flags, |document| &document.origin)
    }

    /// `key` as it was written, if it was.
    pub fn spelling(&self, key: &Key) -> Option<&str> {
        self.values.get(&key.dotted()).map(|(_, setting)| setting.spelling.as_str())
    }

    /// `problem` follows the key's name, as spelt by whoever set it.
    pub fn complaint(&self, key: &Key, problem: &str) -> anyhow::Error {
        let origin = self.origin(key);
        let spelling = self.spelling(key).map_or_else(|| origin.spelling(key), str::to_owned);
        origin.blame(anyhow!("{spelling} {problem}"))
    }

    /// Says that `error` is about the value of `key`.
    pub fn blame(&self, key: &Key, error: anyhow::Error) -> anyhow::Error {
        let spelling = self.spelling(key).map_or_else(|| key.dotted(), str::to_owned);
        self.origin(key).blame(error.context(spelling))
    }

    /// The tools that have a section.
    pub fn tools(&self) -> BTreeSet<&str> {
        let sections = self.values.values().map(|(_, setting)| &setting.key.section);
        sections.filter_map(|name| name.strip_prefix(keys::TOOLS)?.strip_prefix('.')).collect()
    }

    /// Greater for a key that a later document set.
    pub fn rank(&self, key: &Key) -> Option<usize> {
        self.values.get(&key.dotted()).map(|(rank, _)| *rank)
    }
}

fn default(kind: Kind) -> Value {
    match kind {
        Kind::Switch => json!(false),
        Kind::Number { default, .. } => json!(default),
        Kind::Choice(choices) => json!(choices[0]),
        Kind::Path(_) | Kind::Text(_) | Kind::Shard => Value::Null,
        Kind::Paths | Kind::Globs | Kind::Rules | Kind::Names | Kind::Arguments => json!([]),
    }
}
