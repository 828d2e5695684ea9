//! Settings as some caller gave them, not yet checked.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::keys::{Flag, Key};

pub struct Document {
    /// Sections, which hold keys.
    pub json: Value,
    pub origin: Origin,
    /// Where its relative paths start.
    pub folder: PathBuf,
}

pub enum Origin {
    Flags,
    File(PathBuf),
}

impl Origin {
    /// What this caller calls `key`.
    pub fn spelling(&self, key: &Key) -> String {
        match (self, &key.flag) {
            (Origin::Flags, Flag::Long(name) | Flag::ShortOrLong(_, name)) => format!("--{name}"),
            (Origin::Flags, Flag::Operands) => "FILE".into(),
            (Origin::Flags, Flag::AfterDashes) => "-- FLAG".into(),
            (Origin::File(_), _) => key.dotted(),
        }
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Origin::Flags => None,
            Origin::File(path) => Some(path),
        }
    }

    /// Adds where the caller should look.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        match self.file() {
            Some(path) => error.context(path.display().to_string()),
            None => error,
        }
    }
}

impl Document {
    /// JSON is YAML, so one parser serves both.
    pub fn read(path: &Path) -> Result<Document> {
        let name = path.display();
        ensure!(!path.is_dir(), "the config {name} is a folder; name a YAML or JSON file");
        let file = File::open(path).with_context(|| format!("cannot read the config {name}"))?;
        let json = serde_saphyr::from_reader(file).map_err(|error: serde_saphyr::Error| {
            anyhow!("{name} is not valid YAML or JSON: {}", error.without_snippet())
        })?;
        let folder = std::path::absolute(path)?.with_file_name("").canonicalize()?;
        Ok(Document { json, origin: Origin::File(path.to_owned()), folder })
    }
}
