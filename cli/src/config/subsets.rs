//! Which keys each command has flags for. A config file may hold them all, so that one file serves
//! every command.

use serde_json::{Value, json};

use super::document::Origin;
use super::keys::{self, Flag, Key};
use super::spellings;

pub trait Subset {
    const ORIGIN: Origin = Origin::Flags;
    /// Whether commas part the items of every list, paths too.
    const SPLITS_LISTS: bool = false;
    /// Whether the config file may choose tools besides our rules.
    const HAS_TOOLS: bool = true;

    fn keys() -> Vec<Key>;

    /// A document that goes under the config file.
    fn defaults() -> Value {
        Value::Null
    }
}

/// How any findings are judged and delivered.
const REPORTING: &[&Key] = &[
    keys::FAIL_ON,
    keys::FORMAT,
    keys::REPORT_FILE,
    keys::BASE_PATH,
    keys::BASELINE,
    keys::UPDATE_BASELINE,
    keys::QUIET,
];

const CHOOSING_TOOLS: &[&Key] = &[keys::STATIC, keys::DYNAMIC, keys::INVOKE, keys::ENTRY_POINTS];

fn with_flags(is_wanted: impl Fn(&Key) -> bool) -> Vec<Key> {
    let all = keys::fixed().filter(|key| !matches!(key.flag, Flag::Omitted));
    all.filter(|key| is_wanted(key)).cloned().collect()
}

fn is_among(key: &Key, keys: &[&Key]) -> bool {
    keys.iter().any(|other| other.is(key))
}

pub struct Analyze;

impl Subset for Analyze {
    fn keys() -> Vec<Key> {
        with_flags(|key| key.section != keys::HOST.section)
    }
}

/// `cpp-sentinel analyze`, which runs only our rules.
pub struct Sentinel;

impl Subset for Sentinel {
    const HAS_TOOLS: bool = false;

    fn keys() -> Vec<Key> {
        let mut keys = Analyze::keys();
        keys.retain(|key| {
            key.section != keys::STACK_LIMIT.section
                && !is_among(key, CHOOSING_TOOLS)
                && !is_among(key, &[keys::INCLUDE_DEPS, keys::SKIP_OWN_HEADERS, keys::VERBOSE])
        });
        keys
    }

    fn defaults() -> Value {
        // With no database, a named file takes no flags from one nearby.
        json!({"files": {
            "compile_commands": "", "include_compdb_deps": true, "skip_own_headers": true,
        }})
    }
}

/// For `run` and `merge`, whose findings come from no tool.
pub struct Reporting;

impl Subset for Reporting {
    fn keys() -> Vec<Key> {
        with_flags(|key| is_among(key, REPORTING))
    }
}

pub struct Serve;

impl Subset for Serve {
    fn keys() -> Vec<Key> {
        with_flags(|key| key.section == keys::HOST.section)
    }
}

pub struct Ctrace;

impl Subset for Ctrace {
    const ORIGIN: Origin = Origin::CtraceFlags;
    const SPLITS_LISTS: bool = true;

    fn keys() -> Vec<Key> {
        spellings::ctrace_keys().collect()
    }

    fn defaults() -> Value {
        json!({"output": {"report_file": "ctrace-report.txt"}})
    }
}
