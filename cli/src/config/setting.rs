//! Typed values that remember who gave them, so that a relative path starts at the right folder and
//! an error uses the caller's own spelling.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use coretrace_analyzer::Globs;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::document::Document;
use super::key::Key;

/// The validated values of several documents, in which a later one overrides an earlier one key by
/// key.
pub struct Layers<'a> {
    current_folder: &'a Path,
    by_dotted_name: HashMap<String, (Value, Source<'a>)>,
    /// The tools that have a key set in their section.
    pub tools: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// The document's position, which is greater for a later one.
    pub rank: usize,
    pub document: &'a Document,
}

pub struct Setting<'a, T> {
    pub value: T,
    key: Key,
    /// `None` if the value is the key's default.
    source: Option<Source<'a>>,
    /// The folder at which relative paths in the value start.
    pub folder: &'a Path,
}

impl<'a> Layers<'a> {
    pub fn new(current_folder: &'a Path) -> Layers<'a> {
        Layers { current_folder, by_dotted_name: HashMap::new(), tools: BTreeSet::new() }
    }

    pub fn set(&mut self, key: &Key, value: Value, source: Source<'a>) {
        self.tools.extend(key.tool().map(str::to_owned));
        self.by_dotted_name.insert(key.dotted(), (value, source));
    }

    pub fn source(&self, key: &Key) -> Option<Source<'a>> {
        self.by_dotted_name.get(&key.dotted()).map(|&(_, source)| source)
    }

    pub fn setting<T: DeserializeOwned>(&self, key: Key) -> Result<Setting<'a, T>> {
        let (json, source) = match self.by_dotted_name.get(&key.dotted()) {
            Some((json, source)) => (json.clone(), Some(*source)),
            None => (key.kind.default_value(), None),
        };
        // Empty text means unset, which lets a flag undo what the config file says.
        let json = if json == "" { Value::Null } else { json };
        let value = T::deserialize(json).with_context(|| key.dotted())?;
        let folder = source.map_or(self.current_folder, |source| &source.document.folder);
        Ok(Setting { value, key, source, folder })
    }
}

impl<T> Setting<'_, T> {
    /// Orders settings by the document that gave them. A default ranks lowest.
    pub fn rank(&self) -> Option<usize> {
        self.source.map(|source| source.rank)
    }

    /// The key as the caller wrote it, or `None` if nobody did.
    pub fn spelling(&self) -> Option<String> {
        self.source.map(|source| source.document.spelling(&self.key))
    }

    /// The config file that gave the value, if one did.
    pub fn file(&self) -> Option<&Path> {
        self.source?.document.file.as_deref()
    }

    /// What the caller who gave this setting would call `key`.
    pub fn spelling_of(&self, key: &Key) -> String {
        self.source.map_or_else(|| key.dotted(), |source| source.document.spelling(key))
    }

    /// Makes an error of the key's name followed by `problem`.
    pub fn complaint(&self, problem: &str) -> anyhow::Error {
        self.locate(anyhow!("{} {problem}", self.spelling_of(&self.key)))
    }

    /// Says that `error` is about this setting's value.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        self.locate(error.context(self.spelling_of(&self.key)))
    }

    /// Adds to `error` the config file that gave this setting.
    fn locate(&self, error: anyhow::Error) -> anyhow::Error {
        match self.source {
            Some(source) => source.document.blame(error),
            None => error,
        }
    }
}

impl Setting<'_, u64> {
    /// Reads the number as a limit, where zero means that there is none.
    pub fn limit(&self) -> Option<u64> {
        (self.value > 0).then_some(self.value)
    }
}

impl Setting<'_, Option<String>> {
    pub fn path(&self) -> Option<PathBuf> {
        self.value.as_ref().map(|path| self.folder.join(path))
    }
}

impl Setting<'_, Vec<String>> {
    pub fn paths(&self) -> Vec<PathBuf> {
        self.value.iter().map(|path| self.folder.join(path)).collect()
    }

    pub fn globs(&self) -> Globs {
        Globs { patterns: self.value.clone(), base: self.folder.to_owned() }
    }
}
