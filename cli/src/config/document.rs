//! Settings as some caller gave them, not yet checked.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use serde_saphyr::UserMessageFormatter;

use super::keys::{self, Key};
use super::{names, spellings};

/// The param that names a config file.
pub const CONFIG_PARAM: &str = "config";

#[derive(Clone)]
pub struct Document {
    /// Sections, which hold keys.
    pub json: Value,
    pub origin: Origin,
    /// Where its relative paths start.
    pub folder: PathBuf,
}

#[derive(Clone)]
pub enum Origin {
    /// Where one command's defaults differ from those of the keys.
    Defaults,
    File(PathBuf),
    Flags,
    CtraceFlags,
    Request,
}

impl Origin {
    /// What this caller calls `key`. For a key that it cannot set, that is the config file's name.
    pub fn spelling(&self, key: &Key) -> String {
        let own = match self {
            Origin::Flags => key.flag.spelling(),
            Origin::CtraceFlags => spellings::ctrace_flag(key).spelling(),
            Origin::Request => spellings::param(key).map(|name| format!("params.{name}")),
            Origin::Defaults | Origin::File(_) => None,
        };
        own.unwrap_or_else(|| key.dotted())
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Origin::File(path) => Some(path),
            _ => None,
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
            let cause = error.without_snippet().render_with_formatter(&UserMessageFormatter);
            anyhow!("{name} is not valid YAML or JSON: {cause}")
        })?;
        let folder = std::path::absolute(path)?.with_file_name("").canonicalize()?;
        Ok(Document { json, origin: Origin::File(path.to_owned()), folder })
    }

    /// From the `params` of `run_analysis`. Reading the file in [`CONFIG_PARAM`] is left to the
    /// caller, who decides which files a request may name.
    pub fn from_request(params: &Value, folder: PathBuf) -> Result<Document> {
        if !(params.is_object() || params.is_null()) {
            bail!("params must be an object, not {params}");
        }
        let mut document = Document { json: Value::Null, origin: Origin::Request, folder };
        let given = params.as_object().into_iter().flatten();
        for (name, value) in given.filter(|(name, _)| *name != CONFIG_PARAM) {
            let Some((_, key)) = spellings::params().find(|(known, _)| known == name) else {
                let known = spellings::params().map(|(known, _)| known);
                return Err(names::unknown("param", name, known.chain([CONFIG_PARAM])));
            };
            match value.as_str() {
                // These say only how the request arrived.
                Some("serve" | "serv" | "server") if key.is(keys::IPC) => {}
                Some(list) if key.kind.is_list() => {
                    document.set(key, list.split(',').map(str::trim).collect())
                }
                _ if value.is_null() => {}
                _ => document.set(key, value.clone()),
            }
        }
        Ok(document)
    }

    fn set(&mut self, key: &Key, value: Value) {
        self.json[key.section.as_ref()][key.name] = value;
    }
}
