//! The settings that one caller gave, before validation.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_saphyr::UserMessageFormatter;

use super::key::Key;

#[derive(Clone, Serialize, Deserialize)]
pub struct Document {
    /// An object of sections, each of which is an object of keys.
    pub json: Value,
    /// The config file that the document was read from.
    pub file: Option<PathBuf>,
    /// The folder at which its relative paths start.
    pub folder: PathBuf,
    /// What the caller calls a key, by dotted name, wherever that is not the dotted name itself.
    spellings: BTreeMap<String, String>,
}

impl Document {
    pub fn new(json: Value, folder: &Path) -> Document {
        Document { json, file: None, folder: folder.to_owned(), spellings: BTreeMap::new() }
    }

    /// Reads YAML or JSON. One parser serves both, since JSON is valid YAML.
    pub fn read(path: &Path) -> Result<Document> {
        let name = path.display();
        ensure!(!path.is_dir(), "the config {name} is a folder; name a YAML or JSON file");
        let file = File::open(path).with_context(|| format!("cannot read the config {name}"))?;
        let json = serde_saphyr::from_reader(file).map_err(|error: serde_saphyr::Error| {
            let cause = error.without_snippet().render_with_formatter(&UserMessageFormatter);
            anyhow!("{name} is not valid YAML or JSON: {cause}")
        })?;
        let folder = std::path::absolute(path)?.with_file_name("").canonicalize()?;
        Ok(Document { file: Some(path.to_owned()), ..Document::new(json, &folder) })
    }

    /// Returns the value of `key`. A null counts as absent.
    pub fn get(&self, key: &Key) -> Option<&Value> {
        let section = section_path(&key.section).try_fold(&self.json, |json, name| json.get(name));
        section?.get(key.name).filter(|value| !value.is_null())
    }

    /// Sets `key`, unless its section is malformed, in which case validation rejects the document.
    pub fn set(&mut self, key: &Key, value: Value) {
        let section = section_path(&key.section).try_fold(&mut self.json, |json, name| {
            Some(object_mut(json)?.entry(name).or_insert(Value::Null))
        });
        if let Some(section) = section.and_then(object_mut) {
            section.insert(key.name.to_owned(), value);
        }
    }

    /// Returns the members of a dotted section. The empty name stands for the top level.
    pub fn section_mut(&mut self, section: &str) -> Option<&mut Map<String, Value>> {
        section_path(section)
            .try_fold(&mut self.json, |json, name| json.get_mut(name))?
            .as_object_mut()
    }

    pub fn spelling(&self, key: &Key) -> String {
        let dotted = key.dotted();
        self.spellings.get(&dotted).cloned().unwrap_or(dotted)
    }

    pub fn set_spelling(&mut self, key: &Key, spelling: String) {
        self.spellings.insert(key.dotted(), spelling);
    }

    /// Adds the config file's name to an error about this document.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        match &self.file {
            Some(path) => error.context(path.display().to_string()),
            None => error,
        }
    }
}

/// Splits only at the first dot, because a tool's name may hold more.
fn section_path(section: &str) -> impl Iterator<Item = &str> {
    section.splitn(2, '.').filter(move |_| !section.is_empty())
}

/// Turns a null into an empty object first, because YAML reads an empty section as null.
fn object_mut(json: &mut Value) -> Option<&mut Map<String, Value>> {
    if json.is_null() {
        *json = Map::new().into();
    }
    json.as_object_mut()
}
