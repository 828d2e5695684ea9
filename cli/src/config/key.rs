//! The description of one setting: its name, its flag and the values that it takes.

use std::borrow::Cow;

use serde_json::{Value, json};

/// The section that holds a section for each tool.
pub const TOOLS: &str = "tools";

#[derive(Clone)]
pub struct Key {
    /// A top-level section, or `tools.NAME`.
    pub section: Cow<'static, str>,
    pub name: &'static str,
    pub flag: Flag,
    pub kind: Kind,
    pub help: &'static str,
}

/// How the command line spells a key.
#[derive(Clone, Copy)]
pub enum Flag {
    Long(&'static str),
    ShortOrLong(char, &'static str),
    Operands,
    AfterDashes,
    /// The key has no flag.
    Omitted,
}

/// The values that a key takes. A kind that names no default starts off, unset or empty.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Switch,
    Number {
        unit: &'static str,
        default: u64,
        max: u64,
    },
    /// One of these words, of which the first is the default.
    Choice(&'static [&'static str]),
    /// A path, for which help shows this placeholder.
    Path(&'static str),
    /// Any text, for which help shows this placeholder.
    Text(&'static str),
    Shard,
    Paths,
    Globs,
    Rules,
    /// A list of words that hold no commas, so that commas can separate them.
    Names,
    /// The words of a command line.
    Arguments,
}

impl Key {
    pub fn dotted(&self) -> String {
        format!("{}.{}", self.section, self.name)
    }

    pub fn is(&self, other: &Key) -> bool {
        self.section == other.section && self.name == other.name
    }

    /// Places a per-tool key in the section of `tool`.
    pub fn of_tool(&self, tool: &str) -> Key {
        Key { section: format!("{TOOLS}.{tool}").into(), ..self.clone() }
    }

    /// The tool whose section holds this key.
    pub fn tool(&self) -> Option<&str> {
        self.section.strip_prefix(TOOLS)?.strip_prefix('.')
    }
}

impl Flag {
    pub fn spelling(self) -> Option<String> {
        match self {
            Flag::Long(name) | Flag::ShortOrLong(_, name) => Some(format!("--{name}")),
            Flag::Operands => Some("FILE".into()),
            Flag::AfterDashes => Some("-- FLAG".into()),
            Flag::Omitted => None,
        }
    }
}

impl Kind {
    pub fn is_list(self) -> bool {
        matches!(self, Kind::Paths | Kind::Globs | Kind::Rules | Kind::Names | Kind::Arguments)
    }

    pub fn default_value(self) -> Value {
        match self {
            Kind::Switch => json!(false),
            Kind::Number { default, .. } => json!(default),
            Kind::Choice(choices) => json!(choices[0]),
            Kind::Path(_) | Kind::Text(_) | Kind::Shard => Value::Null,
            Kind::Paths | Kind::Globs | Kind::Rules | Kind::Names | Kind::Arguments => json!([]),
        }
    }
}
