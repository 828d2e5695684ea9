//! `cpp-sentinel`, which runs only our own rules and has exit statuses of its own.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::config::subsets::{Analyze, Subset};
use crate::config::{Config, Key, keys};
use crate::statuses::Statuses;

pub const STATUSES: Statuses = Statuses { usage: 2, findings: 1, incomplete: 4 };

/// The flags of `coretrace analyze` that the original lacks, besides those of the stack analyzer.
const LACKING: &[&Key] = &[
    keys::STATIC,
    keys::DYNAMIC,
    keys::INVOKE,
    keys::ENTRY_POINTS,
    keys::INCLUDE_DEPS,
    keys::SKIP_OWN_HEADERS,
    keys::VERBOSE,
    keys::CACHE_SIZE,
    keys::NO_CACHE,
];

/// The flags of `cpp-sentinel analyze`.
pub struct Sentinel;

impl Subset for Sentinel {
    fn keys() -> Vec<Key> {
        let mut keys = Analyze::keys();
        keys.retain(|key| {
            key.section != keys::STACK_LIMIT.section && !LACKING.iter().any(|other| other.is(key))
        });
        keys
    }

    fn defaults() -> Value {
        // The empty database keeps a named file from taking the flags of a database nearby.
        json!({"files": {
            "compile_commands": "", "include_compdb_deps": true, "skip_own_headers": true,
        }})
    }
}

/// Selects our own rules, whichever tools a shared config file chose.
pub fn restrict(config: &mut Config) -> Result<()> {
    ensure!(
        !config.rules.is_empty(),
        "the settings leave no rule to run; enable one that list-rules prints"
    );
    config.tools.select_only(coretrace_analyzer::TOOL);
    Ok(())
}
