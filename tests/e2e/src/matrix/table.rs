//! Reads a table: rows that start with `[name]` and go on with `key = value` lines.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::FOLDER;
use crate::folders::workspace;

#[derive(Clone)]
pub struct Row {
    pub name: String,
    values: BTreeMap<String, String>,
}

impl Row {
    pub fn optional(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub fn text(&self, key: &str) -> Result<&str> {
        self.optional(key).with_context(|| format!("[{}] has no '{key}'", self.name))
    }

    pub fn number(&self, key: &str) -> Result<usize> {
        self.text(key)?.parse().with_context(|| format!("'{key}' of [{}]", self.name))
    }

    pub fn is(&self, wanted: &str) -> bool {
        self.optional("traits").is_some_and(|traits| traits.split(' ').any(|word| word == wanted))
    }
}

pub fn read(name: &str) -> Result<Vec<Row>> {
    let path = workspace().join(FOLDER).join(name).with_extension("table");
    let mut rows = Vec::new();
    for (index, line) in std::fs::read_to_string(&path)?.lines().enumerate() {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            rows.push(Row { name: name.to_owned(), values: BTreeMap::new() });
        } else if !line.is_empty() && !line.starts_with('#') {
            let (row, (key, value)) =
                rows.last_mut().zip(line.split_once(" = ")).with_context(|| {
                    format!("{}:{}: expected [name] or key = value", path.display(), index + 1)
                })?;
            row.values.insert(key.to_owned(), value.to_owned());
        }
    }
    Ok(rows)
}
