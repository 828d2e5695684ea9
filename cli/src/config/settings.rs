//! Several callers' documents, one over another and all over the defaults.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_analyzer::Globs;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::document::{Document, Origin};
use super::keys::{Key, Kind};
use super::validate::validate;

pub struct Settings<'a> {
    documents: &'a [Document],
    current_folder: &'a Path,
    /// By dotted name, with the index of the document that set it.
    values: HashMap<String, (usize, Value)>,
}

impl<'a> Settings<'a> {
    /// Later documents beat earlier ones, key by key.
    pub fn new(documents: &'a [Document], current_folder: &'a Path) -> Result<Settings<'a>> {
        let mut values = HashMap::new();
        for (rank, document) in documents.iter().enumerate() {
            let settings = validate(document)?.into_iter();
            values.extend(settings.map(|(key, value)| (key.dotted(), (rank, value))));
        }
        Ok(Settings { documents, current_folder, values })
    }

    pub fn get<T: DeserializeOwned>(&self, key: &Key) -> T {
        let given = self.values.get(&key.dotted()).map(|(_, value)| value.clone());
        T::deserialize(given.unwrap_or_else(|| default(key.kind)))
            .expect("a type that suits the key")
    }

    /// An empty path is none, which lets a flag undo the file's.
    pub fn path(&self, key: &Key) -> Option<PathBuf> {
        let path = self.get::<Option<String>>(key).filter(|path| !path.is_empty())?;
        Some(self.folder(key).join(path))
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

    /// Whoever set `key`; if nobody did, the command line could have.
    pub fn origin(&self, key: &Key) -> &Origin {
        self.rank(key).map_or(&Origin::Flags, |rank| &self.documents[rank].origin)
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
        Kind::Path(_) | Kind::Shard => Value::Null,
        Kind::Paths | Kind::Globs | Kind::Rules | Kind::CompilerFlags => json!([]),
    }
}
