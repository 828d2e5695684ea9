//! The one validator, for every caller's settings.

use anyhow::{Context, Result, bail, ensure};
use coretrace_analyzer::input::Shard;
use serde_json::{Map, Value};

use super::document::Document;
use super::keys::{self, Key, Kind};
use super::{legacy, names};

const VERSION_KEY: &str = "schema_version";
const VERSION: u64 = 1;

pub struct Setting {
    pub key: Key,
    /// In the one form that the key's kind has.
    pub value: Value,
    /// The key as the caller wrote it.
    pub spelling: String,
    pub is_legacy: bool,
}

/// What `document` sets. Legacy spellings come first, so that the current ones replace them.
pub fn validate(document: &Document) -> Result<Vec<Setting>> {
    settings(document).map_err(|error| document.origin.blame(error))
}

fn settings(document: &Document) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    for Entry { section, name, value } in entries(&document.json)? {
        let (key, is_legacy) = match legacy::key(&section, name) {
            Some(key) => (key.clone(), true),
            None => (current_key(&section, name)?, false),
        };
        let spelling = match section.as_str() {
            _ if !is_legacy => document.origin.spelling(&key),
            "" => name.to_owned(),
            _ => format!("{section}.{name}"),
        };
        if !value.is_null() {
            let value = check(key.kind, value).with_context(|| spelling.clone())?;
            settings.push(Setting { key, value, spelling, is_legacy });
        }
    }
    settings.sort_by_key(|setting| !setting.is_legacy);
    Ok(settings)
}

/// A key as it was written.
struct Entry<'a> {
    /// Dotted; empty at the top.
    section: String,
    name: &'a str,
    value: &'a Value,
}

fn entries(json: &Value) -> Result<Vec<Entry<'_>>> {
    let top =
        members(json).with_context(|| format!("expected sections such as 'rules:', not {json}"))?;
    // First, as it would explain any unknown key.
    if let Some(version) = json.get(VERSION_KEY) {
        ensure!(
            number(version) == Some(VERSION),
            "{VERSION_KEY} is {version}, and this CoreTrace reads only {VERSION}"
        );
    }
    let mut entries = Vec::new();
    for (name, value) in top.filter(|(name, _)| *name != VERSION_KEY) {
        if legacy::key("", name).is_some() {
            entries.push(Entry { section: String::new(), name, value });
        } else if name == keys::TOOLS {
            for Entry { name: tool, value, .. } in section(name, "cppcheck", value)? {
                entries.extend(section(&format!("{name}.{tool}"), keys::TOOL_PATH.name, value)?);
            }
        } else if let Some(first) = keys::fixed().find(|key| key.section == *name) {
            entries.extend(section(name, first.name, value)?);
        } else {
            let known = keys::fixed().map(|key| key.section.as_ref());
            return Err(names::unknown("section", name, known.chain([keys::TOOLS, VERSION_KEY])));
        }
    }
    Ok(entries)
}

fn section<'a>(section: &str, example: &str, body: &'a Value) -> Result<Vec<Entry<'a>>> {
    let members = members(body)
        .with_context(|| format!("{section} must hold keys such as '{example}:', not {body}"))?;
    Ok(members.map(|(name, value)| Entry { section: section.to_owned(), name, value }).collect())
}

fn current_key(section: &str, name: &str) -> Result<Key> {
    let known: Vec<Key> = match section.split_once('.') {
        Some((_, tool)) => keys::OF_EACH_TOOL.iter().map(|key| key.of_tool(tool)).collect(),
        None => keys::fixed().filter(|key| key.section == section).cloned().collect(),
    };
    known.iter().find(|key| key.name == name).cloned().ok_or_else(|| {
        names::unknown("key", name, known.iter().map(|key| key.name)).context(section.to_owned())
    })
}

/// In YAML, a file or section with nothing in it is null.
fn members(value: &Value) -> Option<impl Iterator<Item = (&String, &Value)>> {
    (value.is_object() || value.is_null())
        .then(|| value.as_object().into_iter().flat_map(Map::iter))
}

fn check(kind: Kind, value: &Value) -> Result<Value> {
    Ok(match kind {
        Kind::Switch => {
            let switch = value.as_bool().or_else(|| value.as_str()?.parse().ok());
            switch.with_context(|| format!("expected true or false, not {value}"))?.into()
        }
        Kind::Number { max, .. } => number(value)
            .filter(|&number| number <= max)
            .with_context(|| format!("expected a whole number from 0 to {max}, not {value}"))?
            .into(),
        Kind::Choice(choices) => {
            let allowed = choices.iter().copied().filter(|choice| !choice.is_empty());
            // YAML reads a bare `on` as true.
            let switch = value.as_bool().map(|is_on| if is_on { "on" } else { "off" });
            match value.as_str().or(switch.filter(|word| choices.contains(word))) {
                Some(choice) if choices.contains(&choice) => choice.into(),
                Some(other) => return Err(names::unknown("value", other, allowed)),
                None => {
                    bail!("expected one of {}, not {value}", Vec::from_iter(allowed).join(", "))
                }
            }
        }
        Kind::Text(_) => word(value).with_context(|| format!("expected text, not {value}"))?.into(),
        Kind::Path(_) => {
            value.as_str().with_context(|| format!("expected a path, not {value}"))?.into()
        }
        Kind::Shard => {
            let shard = value.as_str().and_then(|text| text.parse().ok());
            let Shard { index, count } = shard.with_context(|| {
                format!("expected I/N with I from 1 to N, such as 2/4, not {value}")
            })?;
            vec![index, count].into()
        }
        Kind::Paths => strings(value)?.into_iter().filter(|path| !path.is_empty()).collect(),
        Kind::Globs | Kind::Arguments => strings(value)?.into(),
        Kind::Names => {
            let lists: Option<Vec<_>> = items(value).iter().map(word).collect();
            let lists = lists
                .with_context(|| format!("expected a name or a list of names, not {value}"))?;
            let names = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
            names.filter(|name| !name.is_empty()).collect()
        }
        Kind::Rules => {
            let ids = strings(value)?.into_iter().flat_map(|list| list.split(',')).map(str::trim);
            ids.map(|id| Ok(names::rule(id, &super::rules::all())?.id)).collect::<Result<_>>()?
        }
    })
}

/// A command line has only strings.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

/// A word of digits needs no quotes.
fn word(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| Some(value.as_u64()?.to_string()))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn strings(value: &Value) -> Result<Vec<&str>> {
    let strings: Option<_> = items(value).iter().map(Value::as_str).collect();
    strings.with_context(|| format!("expected a string or a list of strings, not {value}"))
}
