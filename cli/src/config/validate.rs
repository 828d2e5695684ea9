//! The one validator, for every caller's settings.

use anyhow::{Context, Result, bail, ensure};
use coretrace_analyzer::input::Shard;
use serde_json::{Map, Value};

use super::document::Document;
use super::keys::{self, Key, Kind};
use super::names;

const VERSION_KEY: &str = "schema_version";
const VERSION: u64 = 1;

/// The keys that `document` sets, each value in the one form that its kind has.
pub fn validate(document: &Document) -> Result<Vec<(&'static Key, Value)>> {
    settings(document).map_err(|error| document.origin.blame(error))
}

fn settings(document: &Document) -> Result<Vec<(&'static Key, Value)>> {
    let sections = || keys::ALL.iter().map(|key| key.section);
    let top = members(&document.json)
        .with_context(|| format!("expected sections such as 'rules:', not {}", document.json))?;
    // First, as it would explain any unknown key.
    if let Some(version) = document.json.get(VERSION_KEY) {
        ensure!(
            number(version) == Some(VERSION),
            "{VERSION_KEY} is {version}, and this CoreTrace reads only {VERSION}"
        );
    }
    let mut settings = Vec::new();
    for (section, body) in top.filter(|(name, _)| *name != VERSION_KEY) {
        let known: Vec<_> =
            keys::ALL.iter().copied().filter(|key| key.section == section).collect();
        let Some(first) = known.first() else {
            return Err(names::unknown("section", section, sections().chain([VERSION_KEY])));
        };
        let body = members(body).with_context(|| {
            format!("{section} must hold keys such as '{}:', not {body}", first.name)
        })?;
        for (name, value) in body {
            let key = known.iter().find(|key| key.name == name).ok_or_else(|| {
                names::unknown("key", name, known.iter().map(|key| key.name))
                    .context(section.clone())
            })?;
            if !value.is_null() {
                let value =
                    check(key.kind, value).with_context(|| document.origin.spelling(key))?;
                settings.push((*key, value));
            }
        }
    }
    Ok(settings)
}

/// In YAML, a file or section with nothing in it is null.
fn members(value: &Value) -> Option<impl Iterator<Item = (&String, &Value)>> {
    (value.is_object() || value.is_null())
        .then(|| value.as_object().into_iter().flat_map(Map::iter))
}

fn check(kind: Kind, value: &Value) -> Result<Value> {
    Ok(match kind {
        Kind::Switch => {
            value.as_bool().with_context(|| format!("expected true or false, not {value}"))?.into()
        }
        Kind::Number { max, .. } => number(value)
            .filter(|&number| number <= max)
            .with_context(|| format!("expected a whole number from 0 to {max}, not {value}"))?
            .into(),
        Kind::Choice(choices) => match value.as_str() {
            Some(choice) if choices.contains(&choice) => choice.into(),
            Some(other) => return Err(names::unknown("value", other, choices.iter().copied())),
            None => bail!("expected one of {}, not {value}", choices.join(", ")),
        },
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
        Kind::Paths | Kind::Globs | Kind::CompilerFlags => strings(value)?.into(),
        Kind::Rules => {
            let ids = strings(value)?.into_iter().flat_map(|list| list.split(',')).map(str::trim);
            ids.map(|id| Ok(names::rule(id)?.info.id)).collect::<Result<_>>()?
        }
    })
}

/// A command line has only strings.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn strings(value: &Value) -> Result<Vec<&str>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let strings: Option<_> = items.iter().map(Value::as_str).collect();
    strings.with_context(|| format!("expected a string or a list of strings, not {value}"))
}
