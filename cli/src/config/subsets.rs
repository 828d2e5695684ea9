//! Which keys each command has flags for. A config file may hold them all, so that one file serves
//! every command.

use serde_json::Value;

use super::key::{Flag, Key};
use super::keys;

pub trait Subset {
    /// Whether commas separate the items of every list, even of a list of paths.
    const SPLITS_LISTS: bool = false;

    /// The keys, each with the flag that this command gives it.
    fn keys() -> Vec<Key>;

    /// The settings that this command starts from, which the config file overrides.
    fn defaults() -> Value {
        Value::Null
    }
}

/// The keys that say how findings are judged and delivered.
const REPORTING: &[&Key] = &[
    keys::FAIL_ON,
    keys::FORMAT,
    keys::REPORT_FILE,
    keys::BASE_PATH,
    keys::BASELINE,
    keys::UPDATE_BASELINE,
    keys::QUIET,
];

fn with_flags(is_wanted: impl Fn(&Key) -> bool) -> Vec<Key> {
    let all = keys::ALL.iter().copied().filter(|key| !matches!(key.flag, Flag::Omitted));
    all.filter(|key| is_wanted(key)).cloned().collect()
}

pub struct Analyze;

impl Subset for Analyze {
    fn keys() -> Vec<Key> {
        with_flags(|key| key.section != keys::HOST.section)
    }
}

/// The flags of `run` and `merge`, which choose no tools.
pub struct Reporting;

impl Subset for Reporting {
    fn keys() -> Vec<Key> {
        with_flags(|key| REPORTING.iter().any(|other| other.is(key)))
    }
}

pub struct Serve;

impl Subset for Serve {
    fn keys() -> Vec<Key> {
        with_flags(|key| key.section == keys::HOST.section)
    }
}
