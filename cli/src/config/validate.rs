//! The one validator, for every caller's settings.

use anyhow::{Context, Result, anyhow, bail};
use coretrace_analyzer::input::Shard;
use serde_json::{Map, Value};

use super::document::Document;
use super::key::{Key, Kind, TOOLS};
use super::{keys, names};

const VERSION_KEY: &str = "schema_version";
const VERSION: u64 = 1;

/// Returns each key that `document` sets, with its value in the canonical form of its kind.
pub fn validate(document: &Document) -> Result<Vec<(Key, Value)>> {
    settings(document).map_err(|error| document.blame(error))
}

/// Fails unless each key is native or among `others`, which the error can then suggest too.
pub fn check_names(document: &Document, others: &[Key]) -> Result<()> {
    let check = |entry: &Entry| find_key(&entry.section, entry.name, others).map(drop);
    let checked = entries(&document.json).and_then(|entries| entries.iter().try_for_each(check));
    checked.map_err(|error| document.blame(error))
}

/// Call before anything else reads `document`, since another version would explain any other fault.
pub fn check_version(document: &Document) -> Result<()> {
    match document.json.get(VERSION_KEY) {
        Some(version) if number(version) != Some(VERSION) => Err(document
            .blame(anyhow!("{VERSION_KEY} is {version}, and this CoreTrace reads only {VERSION}"))),
        _ => Ok(()),
    }
}

fn settings(document: &Document) -> Result<Vec<(Key, Value)>> {
    let mut settings = Vec::new();
    for Entry { section, name, value } in entries(&document.json)? {
        let key = find_key(&section, name, &[])?;
        if !value.is_null() {
            let value = check(key.kind, value).with_context(|| document.spelling(&key))?;
            settings.push((key, value));
        }
    }
    Ok(settings)
}

/// A key as it was written.
struct Entry<'a> {
    section: String,
    name: &'a str,
    value: &'a Value,
}

fn entries(json: &Value) -> Result<Vec<Entry<'_>>> {
    let top =
        members(json).with_context(|| format!("expected sections such as 'rules:', not {json}"))?;
    let mut entries = Vec::new();
    for (name, value) in top.filter(|(name, _)| *name != VERSION_KEY) {
        if name == TOOLS {
            for Entry { name: tool, value, .. } in section(name, "cppcheck", value)? {
                entries.extend(section(&format!("{name}.{tool}"), keys::TOOL_PATH.name, value)?);
            }
        } else if let Some(first) = keys::ALL.iter().copied().find(|key| key.section == *name) {
            entries.extend(section(name, first.name, value)?);
        } else {
            let known = keys::ALL.iter().copied().map(|key| key.section.as_ref());
            return Err(names::unknown("section", name, known.chain([TOOLS, VERSION_KEY])));
        }
    }
    Ok(entries)
}

fn section<'a>(section: &str, example: &str, body: &'a Value) -> Result<Vec<Entry<'a>>> {
    let members = members(body)
        .with_context(|| format!("{section} must hold keys such as '{example}:', not {body}"))?;
    Ok(members.map(|(name, value)| Entry { section: section.to_owned(), name, value }).collect())
}

fn find_key(section: &str, name: &str, others: &[Key]) -> Result<Key> {
    let mut known: Vec<Key> = match section.split_once('.') {
        Some((_, tool)) => keys::OF_EACH_TOOL.iter().map(|key| key.of_tool(tool)).collect(),
        None => keys::ALL.iter().copied().filter(|key| key.section == section).cloned().collect(),
    };
    known.extend(others.iter().filter(|key| key.section == section).cloned());
    known.iter().find(|key| key.name == name).cloned().ok_or_else(|| {
        names::unknown("key", name, known.iter().map(|key| key.name)).context(section.to_owned())
    })
}

/// In YAML, a file or section with nothing in it is null.
fn members(value: &Value) -> Option<impl Iterator<Item = (&String, &Value)>> {
    (value.is_object() || value.is_null())
        .then(|| value.as_object().into_iter().flat_map(Map::iter))
}

/// Checks one value, and returns it in the canonical form of `kind`.
pub fn check(kind: Kind, value: &Value) -> Result<Value> {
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

/// Accepts digits in a string too, because a command line has only strings.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

/// Accepts a number too, because YAML reads unquoted digits as one.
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
