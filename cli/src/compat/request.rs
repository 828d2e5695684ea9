//! The params of the server's `run_analysis`, which are those of the original's GUI.

use std::path::Path;

use anyhow::{Result, bail};
use coretrace_findings::render::Format;
use serde_json::Value;

use super::{IPC, IPC_PATH, SARIF_FORMAT, ignored};
use crate::config::{Config, Document, Key, keys, names};

/// The param that names a config file.
pub const CONFIG_PARAM: &str = "config";

/// The params that have the names of their keys.
const PLAIN: &[&Key] = &[
    keys::INPUT,
    keys::ENTRY_POINTS,
    keys::COMPILE_COMMANDS,
    keys::INCLUDE_DEPS,
    keys::INVOKE,
    keys::FAIL_ON,
    SARIF_FORMAT,
    keys::REPORT_FILE,
    keys::VERBOSE,
    keys::QUIET,
    keys::JOBS,
    IPC,
    IPC_PATH,
    keys::STACK_LIMIT,
    keys::RESOURCE_MODEL,
    keys::ESCAPE_MODEL,
    keys::BUFFER_MODEL,
];

const RENAMED: &[(&str, &Key)] = &[
    ("static_analysis", keys::STATIC),
    ("dynamic_analysis", keys::DYNAMIC),
    ("stack_analyzer_mode", &ignored::STACK_MODE),
    ("stack_analyzer_output_format", keys::STACK_FORMAT),
    ("stack_analyzer_extra_args", &ignored::EXTRA_ARGS),
];

fn params() -> impl Iterator<Item = (&'static str, &'static Key)> {
    let plain = PLAIN.iter().copied().chain(ignored::with_flags());
    plain.map(|key| (key.name, key)).chain(RENAMED.iter().copied())
}

/// Turns params into a document. The caller reads the file in [`CONFIG_PARAM`], because it decides
/// which files a request may name.
pub fn document(given: &Value, folder: &Path) -> Result<Document> {
    if !(given.is_object() || given.is_null()) {
        bail!("params must be an object, not {given}");
    }
    let mut document = Document::new(Value::Null, folder);
    let given = given.as_object().into_iter().flatten();
    for (name, value) in given.filter(|(name, _)| *name != CONFIG_PARAM) {
        let Some((_, key)) = params().find(|(known, _)| known == name) else {
            let known = params().map(|(known, _)| known);
            return Err(names::unknown("param", name, known.chain([CONFIG_PARAM])));
        };
        let value = match value.as_str() {
            // These values only say how the request arrived.
            Some("serve" | "serv" | "server") if key.is(IPC) => continue,
            Some(list) if key.kind.is_list() => list.split(',').map(str::trim).collect(),
            _ => value.clone(),
        };
        document.set(key, value);
        document.set_spelling(key, format!("params.{name}"));
    }
    Ok(document)
}

/// Applies the default that the GUI relies on: it asks for no format of the stack listing, and can
/// read only JSON.
pub fn apply_defaults(config: &mut Config) {
    config.stack.format.get_or_insert(Format::Json);
}
